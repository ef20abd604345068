//! How each kind of engine is started, where it takes our inputs, and where it leaves its own.

use crate::{
    OUR_NAME,
    spec::{IN, Kind, OUT, Spec},
};
use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

const PLACEHOLDER: &str = "@@";
/// The name of AFL++'s instance in its private folder.
const AFL_INSTANCE: &str = "engine";
/// libFuzzer ends if an input outlasts its limit, and counts the time in which it is paused.
const PAUSE_ALLOWANCE: Duration = Duration::from_secs(30);
/// The user's own values win.
const AFL_VARIABLES: [(&str, &str); 7] = [
    ("AFL_NO_UI", "1"),
    ("AFL_NO_AFFINITY", "1"),
    ("AFL_SKIP_CPUFREQ", "1"),
    ("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1"),
    ("AFL_FAST_CAL", "1"),
    ("AFL_SYNC_TIME", "1"),
    ("AFL_FORKSRV_INIT_TMOUT", "600000"),
];

/// What an engine should know of the campaign.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// What follows `@@` there, with its dot.
    pub extension: String,
    pub timeout: Duration,
    pub memory: u64,
    pub max_length: usize,
}

/// One start of an engine.
pub(crate) struct Recipe {
    pub command: Command,
    /// Where it finds the inputs that it starts with, and those that come later.
    pub seeds: PathBuf,
    pub feed: PathBuf,
    pub outputs: Vec<PathBuf>,
    /// The folders that must exist before it starts, beside `seeds` and `feed`, and the empty files.
    pub folders: Vec<PathBuf>,
    pub markers: Vec<PathBuf>,
    pub standard_input: Option<PathBuf>,
}

/// The name under which an engine gets one of our inputs.
pub(crate) fn name_of_seed(number: usize) -> String {
    format!("{OUR_NAME}-{number:06}")
}

/// The same for one that comes later. Those are numbered apart.
pub(crate) fn name_of_fed(kind: Kind, number: usize) -> String {
    if kind == Kind::Afl { format!("id:{number:06}") } else { format!("{OUR_NAME}-fed-{number:06}") }
}

impl Recipe {
    /// `work` is an empty folder.
    pub fn new(spec: &Spec, subject: &Subject, work: &Path, seed: u32) -> Self {
        let (seeds, out) = (work.join("in"), work.join("out"));
        let mut recipe = Self {
            command: Command::new(&spec.executable),
            feed: seeds.clone(),
            seeds,
            outputs: vec![out.clone()],
            folders: vec![out.clone()],
            markers: Vec::new(),
            standard_input: None,
        };
        match spec.kind {
            Kind::Afl => recipe.for_afl(spec, subject, &out, seed),
            Kind::LibFuzzer => recipe.for_libfuzzer(spec, subject, &out, seed),
            Kind::Honggfuzz => recipe.for_honggfuzz(spec, subject, &out, work),
            Kind::Fuzzer => recipe.fill_in(spec, &[(IN, &recipe.seeds.clone()), (OUT, &out)]),
            Kind::OnePath => recipe.for_one_path(spec, &out),
        }
        recipe
    }

    /// It is a secondary, and our inputs pose as those of its main instance.
    fn for_afl(&mut self, spec: &Spec, subject: &Subject, out: &Path, seed: u32) {
        let (ours, theirs) = (out.join(OUR_NAME), out.join(AFL_INSTANCE));
        (self.feed, self.markers) = (ours.join("queue"), vec![ours.join("is_main_node")]);
        self.outputs = vec![theirs.join("queue"), theirs.join("crashes")];
        self.command.envs(AFL_VARIABLES.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
        self.command.args(["-S", AFL_INSTANCE, "-i"]).arg(&self.seeds).arg("-o").arg(out);
        let timeout = format!("{}+", subject.timeout.as_millis().max(5));
        let max_length = subject.max_length.min(1 << 20).to_string();
        self.add_flags(spec, [("-t", timeout), ("-G", max_length), ("-s", seed.to_string())]);
        if !spec.program.is_empty() {
            self.command.arg("--").args(&spec.program);
            return;
        }
        self.command.args(subject.extension.strip_prefix('.').into_iter().flat_map(|extension| ["-e", extension]));
        let extended = format!("{PLACEHOLDER}{}", subject.extension);
        let bare = |word: &OsString| word.to_str().map_or(word.clone(), |it| it.replace(&extended, PLACEHOLDER).into());
        self.command.arg("--").args(subject.command.iter().map(bare));
    }

    /// It reads its one corpus again each second.
    fn for_libfuzzer(&mut self, spec: &Spec, subject: &Subject, out: &Path, seed: u32) {
        self.outputs.push(self.seeds.clone());
        self.command.args([
            format!("-seed={}", seed.max(1)),
            format!("-max_len={}", subject.max_length),
            format!("-rss_limit_mb={}", subject.memory.div_ceil(1 << 20)),
            format!("-timeout={}", (subject.timeout + PAUSE_ALLOWANCE).as_secs()),
        ]);
        self.command.arg(joined(&["-artifact_prefix=".as_ref(), out, "/".as_ref()]));
        self.command.args(&spec.arguments).arg(&self.seeds);
    }

    fn for_honggfuzz(&mut self, spec: &Spec, subject: &Subject, out: &Path, work: &Path) {
        self.feed = work.join("fed");
        let folders =
            [("-i", &*self.seeds), ("--dynamic_input", &self.feed), ("--covdir_new", out), ("--crashdir", out)];
        for (flag, folder) in folders.into_iter().chain([("-W", work)]) {
            self.command.arg(flag).arg(folder);
        }
        // It would otherwise add to its seeds, and read those as it goes.
        self.folders.push(work.join("kept"));
        self.command.arg("-o").arg(work.join("kept")).arg("--verbose");
        let timeout = subject.timeout.as_secs_f64().ceil().to_string();
        self.add_flags(spec, [("-n", "1".into()), ("-t", timeout), ("-F", subject.max_length.to_string())]);
        self.command.arg("--").args(spec.program.iter().map(|word| word.replace(PLACEHOLDER, "___FILE___")));
    }

    /// The variables are those of SymCC and of SymSan.
    fn for_one_path(&mut self, spec: &Spec, out: &Path) {
        let input = self.seeds.join(name_of_seed(0));
        let takes_path = spec.arguments.iter().any(|word| word.contains(PLACEHOLDER));
        self.fill_in(spec, &[(PLACEHOLDER, &input), (OUT, out)]);
        let (tainted, given) = (if takes_path { &input } else { Path::new("stdin") }, env::var_os("TAINT_OPTIONS"));
        let mut options = joined(&["taint_file=".as_ref(), tainted, ":output_dir=".as_ref(), out]);
        options.extend(given.into_iter().flat_map(|given| [":".into(), given]));
        self.command.env("SYMCC_OUTPUT_DIR", out).env("TAINT_OPTIONS", options);
        if takes_path {
            self.command.env("SYMCC_INPUT_FILE", input);
        } else {
            self.command.env_remove("SYMCC_INPUT_FILE");
            self.standard_input = Some(input);
        }
    }

    /// Adds the user's flags, and those of `ours` that are not among them.
    fn add_flags<const N: usize>(&mut self, spec: &Spec, ours: [(&str, String); N]) {
        for (flag, value) in ours {
            if !spec.arguments.iter().any(|word| word.starts_with(flag)) {
                self.command.arg(flag).arg(value);
            }
        }
        self.command.args(&spec.arguments);
    }

    fn fill_in(&mut self, spec: &Spec, paths: &[(&str, &Path)]) {
        let fill = |word: String, (mark, path): &(&str, &Path)| word.replace(mark, &path.to_string_lossy());
        self.command.args(spec.arguments.iter().map(|word| paths.iter().fold(word.clone(), fill)));
    }
}

fn joined(parts: &[&Path]) -> OsString {
    parts.iter().map(|part| part.as_os_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(spec: &str) -> String {
        let command = ["./view", "--in=@@.png"].map(OsString::from).into();
        let (timeout, extension) = (Duration::from_millis(1500), ".png".into());
        let subject = Subject { command, extension, timeout, memory: 1 << 30, max_length: 99 };
        let recipe = Recipe::new(&spec.parse().unwrap(), &subject, Path::new("/w"), 7);
        recipe.command.get_args().map(|word| word.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_campaigns_limits_are_passed_on_unless_the_user_gives_others() {
        assert_eq!(arguments("afl=-t20"), "-S engine -i /w/in -o /w/out -G 99 -s 7 -t20 -e png -- ./view --in=@@");
        assert!(arguments("honggfuzz=-n 2 -- ./p @@").ends_with("-t 2 -F 99 -n 2 -- ./p ___FILE___"));
        assert_eq!(arguments("fuzzer=x --to={out}/ {in} @@"), "--to=/w/out/ /w/in @@");
        assert_eq!(arguments("one-path=x {out} @@"), "/w/out /w/in/unmaze-000000");
    }
}
