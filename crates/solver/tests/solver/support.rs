//! What the tests share.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use unmaze_solver::{Config, Patch, Solver, Stage};
use unmaze_term::smtlib::Formula;
use unmaze_term::{Evaluator, Term, Terms, Walker};

/// A solver with only `stages`, beside the one that is always on.
pub fn solver_with(stages: &[Stage]) -> Solver {
    let disabled = Stage::ALL.iter().copied().filter(|stage| !stages.contains(stage)).collect();
    Solver::new(Config { disabled, ..Config::default() })
}

/// Whether all of `conditions` hold once `patch` is applied to `assignment`.
pub fn satisfies(terms: &Terms, assignment: &[u8], patch: &Patch, conditions: &[Term]) -> bool {
    let mut patched = assignment.to_vec();
    patch.apply(&mut patched);
    let values = Evaluator::of(terms, &patched);
    conditions.iter().all(|&condition| values.value(condition) == 1)
}

/// Z3 as the judge, with none of the solver's code between.
pub struct Z3 {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Z3 {
    pub fn start() -> Self {
        let spawned = Command::new("z3").arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = spawned.expect("the tests need z3");
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// Whether `conditions` can all hold, unless that takes z3 too many steps.
    pub fn is_satisfiable(&mut self, terms: &Terms, conditions: &[Term]) -> Option<bool> {
        let formula = Formula::new(terms, conditions, &mut Walker::default());
        let check = if formula.uses_floats { "(check-sat-using qffpbv)" } else { "(check-sat)" };
        let script =
            format!("(push)\n{}(set-option :rlimit 2000000){check}(set-option :rlimit 0)(pop)\n", formula.text);
        self.process.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
        let mut reply = String::new();
        self.output.read_line(&mut reply).unwrap();
        match reply.trim() {
            "sat" => Some(true),
            "unsat" => Some(false),
            _ => {
                assert!(reply.trim() == "unknown" || reply.contains("limit"), "z3 said {reply} to {script}");
                *self = Self::start();
                None
            }
        }
    }
}

impl Drop for Z3 {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
