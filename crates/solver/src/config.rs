//! How a solver is set up.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Stage;
use crate::smt::Kind;

#[derive(Clone)]
pub struct Config {
    /// The optional stages that are switched off.
    pub disabled: Vec<Stage>,
    /// For random choices.
    pub seed: u64,
    /// The SMT solvers to use. Each is recognised by its file name.
    pub smt_solvers: Vec<PathBuf>,
    /// The address space of each SMT solver, in bytes.
    pub smt_memory: u64,
    /// Asked between stages, and every few milliseconds while an SMT solver runs. If it says yes, the answer is unknown.
    pub should_stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            disabled: Stage::ALL.iter().copied().filter(|stage| !stage.is_on_by_default()).collect(),
            seed: 0,
            smt_solvers: installed_smt_solvers(),
            smt_memory: 2 << 30,
            should_stop: None,
        }
    }
}

impl Config {
    pub(crate) fn is_stopped(&self) -> bool {
        self.should_stop.as_ref().is_some_and(|should_stop| should_stop())
    }

    pub(crate) fn enables(&self, stage: Stage) -> bool {
        !stage.is_optional() || !self.disabled.contains(&stage)
    }
}

/// The first each of `z3`, `bitwuzla`, `yices-smt2` and `cvc5` on `PATH`.
pub fn installed_smt_solvers() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let runs =
        |file: &PathBuf| file.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0);
    let find = |kind: &Kind| std::env::split_paths(&path).map(|folder| folder.join(kind.program())).find(runs);
    Kind::ALL.iter().filter_map(find).collect()
}
