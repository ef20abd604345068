//! What a rank may use of its machine, and what it has used.

use std::{
    collections::HashMap,
    env, fs,
    num::NonZero,
    os::unix::process::parent_id,
    path::{Path, PathBuf},
    process, thread,
};

const CGROUPS: &str = "/sys/fs/cgroup";

pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().into()
}

/// The cores that a thread may run on. Threads and processes that it starts later inherit them.
#[derive(Clone, Copy)]
pub struct Affinity(libc::cpu_set_t);

impl Affinity {
    /// Those that Open MPI has bound this rank to without being asked, and those of the launcher. Ask before
    /// [`crate::Link::open`] clears the environment.
    pub fn default_binding() -> Option<(Self, Self)> {
        let is_set = |name| env::var_os(name).is_some();
        let is_default = is_set("OMPI_MCA_orte_bound_at_launch")
            && !["OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile"]
                .into_iter()
                .any(is_set)
            && !env::var("OMPI_MCA_rmaps_base_mapping_policy")
                .is_ok_and(|policy| policy.to_lowercase().contains("pe="));
        Self::of(0).zip(Self::of(parent_id())).filter(|_| is_default)
    }

    fn of(process: u32) -> Option<Self> {
        // SAFETY: zero bytes are an empty set, and the call writes no more than the size that it is given.
        unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            (libc::sched_getaffinity(process as i32, size_of_val(&set), &mut set) == 0).then_some(Self(set))
        }
    }

    pub fn count(&self) -> usize {
        // SAFETY: it only reads the set.
        unsafe { libc::CPU_COUNT(&self.0) as usize }
    }

    /// The kernel keeps it within the cgroup's cores. If it refuses, all stays as it was.
    pub fn adopt(&self) {
        // SAFETY: it only reads the set.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), &self.0) };
    }
}

/// An amount that a rank may have to share.
pub struct Allowance {
    pub amount: u64,
    /// The same for all ranks of a host that draw on it.
    pub source: String,
}

/// The cores that affinity and the cgroup's quota leave.
pub fn cores() -> Allowance {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let list = status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or_default();
    Allowance { amount: thread::available_parallelism().map_or(1, NonZero::get) as u64, source: list.into() }
}

/// The lowest limit on memory among this process's cgroups and their ancestors, if there is one.
pub fn memory() -> Option<Allowance> {
    let files = memory_limit_files(&fs::read_to_string("/proc/self/cgroup").ok()?);
    let limit = |file: PathBuf| {
        let amount = fs::read_to_string(&file).ok()?.trim().parse().ok()?;
        Some(Allowance { amount, source: file.to_string_lossy().into() })
    };
    files.into_iter().filter_map(limit).min_by_key(|allowance| allowance.amount)
}

/// For both versions of cgroups.
fn memory_limit_files(memberships: &str) -> Vec<PathBuf> {
    let files = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let file = match controllers {
            "" => "memory.max",
            _ if controllers.split(',').any(|name| name == "memory") => "memory.limit_in_bytes",
            _ => return None,
        };
        let root = Path::new(CGROUPS).join(controllers);
        Some(Path::new(group).ancestors().map(|group| root.join(group).join(file)).collect::<Vec<_>>())
    };
    memberships.lines().filter_map(files).flatten().collect()
}

/// The CPU time of this process and of all that it has started, living or not.
pub fn cpu_seconds() -> f64 {
    let mut children: HashMap<u32, Vec<(u32, u64)>> = HashMap::new();
    let (mut ticks, mut pending) = (0, vec![process::id()]);
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        match fs::read_to_string(entry.path().join("stat")).ok().as_deref().and_then(parent_and_ticks) {
            Some((_, own)) if id == process::id() => ticks += own,
            Some((parent, used)) => children.entry(parent).or_default().push((id, used)),
            None => {}
        }
    }
    while let Some(parent) = pending.pop() {
        for (child, used) in children.remove(&parent).unwrap_or_default() {
            ticks += used;
            pending.push(child);
        }
    }
    // SAFETY: it touches no memory.
    ticks as f64 / unsafe { libc::sysconf(libc::_SC_CLK_TCK) }.max(1) as f64
}

/// The ticks are those in user and kernel mode, of the process and of the children that it has waited for.
fn parent_and_ticks(stat: &str) -> Option<(u32, u64)> {
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let ticks = fields.get(11..15)?.iter().map(|field| field.parse::<u64>().ok()).sum::<Option<u64>>()?;
    Some((fields[1].parse().ok()?, ticks))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limits_of_both_versions_and_of_all_ancestors_count() {
        let files = memory_limit_files("5:cpu,cpuacct:/x\n4:memory:/job\n0::/slurm/step\n");
        let files: Vec<_> = files.iter().map(|file| file.strip_prefix(CGROUPS).unwrap().to_str().unwrap()).collect();
        assert_eq!(files[..2], ["memory/job/memory.limit_in_bytes", "memory/memory.limit_in_bytes"]);
        assert_eq!(files[2..], ["slurm/step/memory.max", "slurm/memory.max", "memory.max"]);
    }

    #[test]
    fn a_name_cannot_confuse_the_reading_of_times() {
        assert_eq!(parent_and_ticks("9 (a) 1 (b) R 7 9 9 0 -1 4 5 0 0 0 10 20 30 40 20 0 1"), Some((7, 100)));
        assert_eq!(parent_and_ticks("9 (a) R 7"), None);
    }
}
