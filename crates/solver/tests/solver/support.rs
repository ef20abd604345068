//! What the tests share.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use unmaze_solver::{Answer, Budget, Config, Patch, Solver, Stage, Verdict};
use unmaze_term::smtlib::{Formula, Script};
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

/// A path that is written in SMT-LIB. Its input starts as 64 letters A. The constants are bytes
/// `b0` and so on, and little-endian words `h0`, `w0` and `q0` of 2, 4 and 8 bytes at that offset.
pub struct Walk {
    pub terms: Terms,
    pub input: Vec<u8>,
    pub conditions: Vec<Term>,
}

impl Walk {
    pub fn new(definitions: &str, conditions: &[&str]) -> Self {
        let mut text: String = (0..64).map(|at| format!("(declare-const b{at} (_ BitVec 8))")).collect();
        for (name, half, bytes) in [("h", "b", 2), ("w", "h", 4), ("q", "w", 8)] {
            for at in (0..64).step_by(bytes) {
                text += &format!(
                    "(define-const {name}{at} (_ BitVec {}) (concat {half}{} {half}{at}))",
                    8 * bytes,
                    at + bytes / 2
                );
            }
        }
        text += definitions;
        conditions.iter().for_each(|condition| text += &format!("\n(check-sat-assuming ({condition}))"));
        let script = Script::parse(&text).unwrap();
        let mut input = vec![b'A'; 64];
        input.resize(script.terms.var_limit(), 0);
        Self { conditions: script.checks.iter().map(|check| check.assertion).collect(), terms: script.terms, input }
    }

    /// Solves condition `index` under those before it, which must hold.
    pub fn solve(&self, solver: &mut Solver, index: usize, budget: Budget) -> Answer {
        solver.begin(&self.input);
        for &earlier in &self.conditions[..index] {
            assert!(solver.assume(&self.terms, earlier));
        }
        solver.solve(&self.terms, self.conditions[index], budget)
    }

    /// Solves the last condition under the others.
    pub fn solve_last(&self, solver: &mut Solver, budget: Budget) -> Answer {
        self.solve(solver, self.conditions.len() - 1, budget)
    }

    /// Passes the conditions one after another, as a fuzzer would, and returns the stage of each.
    #[track_caller]
    pub fn pass_all(&mut self, solver: &mut Solver, budget: Budget) -> Vec<Stage> {
        let mut stages = Vec::new();
        for index in 0..self.conditions.len() {
            let answer = self.solve(solver, index, budget);
            assert_eq!(answer.verdict, Verdict::Sat, "condition {index}: {answer:?}");
            let patch = answer.patch.unwrap();
            assert!(satisfies(&self.terms, &self.input, &patch, &self.conditions[..=index]));
            patch.apply(&mut self.input);
            stages.extend(answer.stage);
        }
        stages
    }
}
