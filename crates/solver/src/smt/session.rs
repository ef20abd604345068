//! The dialogue with one SMT solver, which lives across queries and is restarted when it misbehaves.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use unmaze_term::Var;
use unmaze_term::smtlib::Formula;

use super::child::Child;

/// Z3's incremental core starts at once but is weak, so it gets this long before the full strategy.
const Z3_QUICK_TIME: Duration = Duration::from_millis(20);

/// Z3 keeps its own time limit. If it is this late, it is killed.
const Z3_GRACE: Duration = Duration::from_millis(25);

/// Solvers grow with every query, so each is replaced after this many.
const QUERIES_PER_PROCESS: u32 = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Yices,
    Bitwuzla,
    Z3,
    Cvc5,
}

impl Kind {
    /// From the one that is usually fastest.
    pub const ALL: [Self; 4] = [Self::Yices, Self::Bitwuzla, Self::Z3, Self::Cvc5];

    pub fn program(self) -> &'static str {
        match self {
            Self::Yices => "yices-smt2",
            Self::Bitwuzla => "bitwuzla",
            Self::Z3 => "z3",
            Self::Cvc5 => "cvc5",
        }
    }

    /// The solver that a program's name starts with.
    pub fn of(program: &Path) -> Option<Self> {
        let name = program.file_name()?.to_str()?;
        Self::ALL.into_iter().find(|kind| name.starts_with(kind.program()))
    }

    pub fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Yices => &["--incremental"],
            Self::Bitwuzla => &[],
            Self::Z3 => &["-in", "-smt2"],
            Self::Cvc5 => &["--incremental", "--lang=smt2", "--fp-exp"],
        }
    }

    fn logic(self) -> &'static str {
        match self {
            Self::Yices => "(set-logic QF_BV)\n",
            Self::Bitwuzla | Self::Cvc5 => "(set-logic QF_BVFP)\n",
            Self::Z3 => "",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Sat(Vec<(Var, u8)>),
    Unsat,
    Unknown,
    /// The solver died or printed nonsense.
    Failed,
}

#[derive(Clone, Copy)]
enum Awaited {
    QuickVerdict,
    Verdict,
    Model,
}

pub struct Session {
    pub kind: Kind,
    pub program: PathBuf,
    memory: u64,
    child: Option<Child>,
    queries: u32,
    /// The texts on the solver's stack between two queries, one for each level.
    frames: Vec<String>,
    /// The reply that is due, and the time for it.
    awaited: Option<(Awaited, Instant)>,
}

impl Session {
    /// A session with `program`, if its name is that of a known solver. Nothing is started yet.
    pub fn new(program: &Path, memory: u64) -> Option<Self> {
        let kind = Kind::of(program)?;
        Some(Self { kind, program: program.into(), memory, child: None, queries: 0, frames: Vec::new(), awaited: None })
    }

    pub fn accepts(&self, formula: &Formula) -> bool {
        !formula.uses_floats || self.kind != Kind::Yices
    }

    /// The process, while a reply is due from it.
    pub fn running(&self) -> Option<&Child> {
        self.awaited.and(self.child.as_ref())
    }

    pub fn is_busy(&self) -> bool {
        self.awaited.is_some()
    }

    /// Ends the process. The next query starts another.
    pub fn kill(&mut self) {
        (self.child, self.awaited, self.queries) = (None, None, 0);
        self.frames.clear();
    }

    pub fn ask(&mut self, formula: &Formula, deadline: Instant) {
        if self.queries == QUERIES_PER_PROCESS || self.is_busy() {
            self.kill();
        }
        if self.child.is_none() {
            self.child = Child::spawn(&self.program, self.kind.arguments(), self.memory).ok();
            self.send("(set-option :print-success false)\n(set-option :produce-models true)\n");
            self.send(self.kind.logic());
        }
        self.queries += 1;
        self.assert(formula);
        self.awaited = Some((Awaited::Verdict, deadline));
        match self.kind {
            Kind::Z3 if formula.uses_floats => self.use_z3_strategy(formula, deadline),
            Kind::Z3 => {
                self.check_within("(check-sat)", deadline.saturating_duration_since(Instant::now()).min(Z3_QUICK_TIME));
                self.awaited = Some((Awaited::QuickVerdict, deadline));
            }
            _ => self.send("(check-sat)\n"),
        }
    }

    /// Sends a formula, but for those of its first frames that the solver holds already.
    fn assert(&mut self, formula: &Formula) {
        let starts = std::iter::once(&0).chain(&formula.frame_ends);
        let frames: Vec<&str> =
            starts.zip(&formula.frame_ends).map(|(&start, &end)| &formula.text[start..end]).collect();
        let kept = self.frames.iter().zip(&frames).take_while(|(held, wanted)| held == *wanted).count();
        if kept < self.frames.len() {
            self.send(&format!("(pop {})\n", self.frames.len() - kept));
        }
        self.frames.truncate(kept);
        self.frames.extend(frames[kept..].iter().map(|&frame| frame.to_owned()));
        let top = &formula.text[formula.frame_ends.last().map_or(0, |&end| end)..];
        for text in frames[kept..].iter().chain([&top]) {
            self.send("(push 1)\n");
            self.send(text);
        }
    }

    fn send(&mut self, text: &str) {
        if let Some(child) = &mut self.child {
            child.send(text);
        }
    }

    /// Z3's limit is lifted again, since it would also cancel the commands that follow.
    fn check_within(&mut self, command: &str, limit: Duration) {
        let milliseconds = limit.as_millis().clamp(1, i32::MAX as u128);
        self.send(&format!("(set-option :timeout {milliseconds})\n{command}\n(set-option :timeout {})\n", u32::MAX));
    }

    fn use_z3_strategy(&mut self, formula: &Formula, deadline: Instant) {
        let command = if formula.uses_floats { "(check-sat-using qffpbv)" } else { "(check-sat-using qfbv)" };
        self.check_within(command, deadline.saturating_duration_since(Instant::now()));
        self.awaited = Some((Awaited::Verdict, deadline));
    }

    /// Carries the dialogue on as far as it goes without waiting. It returns the outcome once.
    pub fn poll(&mut self, formula: &Formula) -> Option<Outcome> {
        let (awaited, deadline) = self.awaited?;
        let grace = if self.kind == Kind::Z3 { Z3_GRACE } else { Duration::ZERO };
        let outcome = match (awaited, self.child.as_mut().map(Child::exchange)) {
            (_, None | Some(Err(_))) => Outcome::Failed,
            (_, Some(Ok(None))) if Instant::now() < deadline + grace => return None,
            (_, Some(Ok(None))) => {
                self.kill();
                return Some(Outcome::Unknown);
            }
            (Awaited::Model, Some(Ok(Some(reply)))) => {
                parse_model(&reply, &formula.vars).map_or(Outcome::Failed, Outcome::Sat)
            }
            (_, Some(Ok(Some(reply)))) => match reply.as_str() {
                "sat" if formula.vars.is_empty() => Outcome::Sat(Vec::new()),
                "sat" => {
                    let mut request = String::from("(get-value (");
                    formula.vars.iter().for_each(|var| _ = write!(request, " v{}", var.0));
                    self.send(&(request + "))\n"));
                    self.awaited = Some((Awaited::Model, deadline.max(Instant::now() + Z3_GRACE)));
                    return None;
                }
                "unsat" => Outcome::Unsat,
                "unknown" if matches!(awaited, Awaited::QuickVerdict) && Instant::now() < deadline => {
                    self.use_z3_strategy(formula, deadline);
                    return None;
                }
                "unknown" => Outcome::Unknown,
                // Z3 reports a time-out in some of its strategies as an error.
                _ if reply.contains("canceled") => {
                    self.kill();
                    return Some(Outcome::Unknown);
                }
                _ => Outcome::Failed,
            },
        };
        self.awaited = None;
        self.send("(pop 1)\n");
        if outcome == Outcome::Failed {
            self.kill();
        }
        Some(outcome)
    }
}

/// The values in a reply to `get-value`, if it has exactly those of `vars`.
fn parse_model(reply: &str, vars: &[Var]) -> Option<Vec<(Var, u8)>> {
    let mut words = reply.split(|c: char| c.is_whitespace() || c == '(' || c == ')').filter(|word| !word.is_empty());
    let binding = |&var: &Var| {
        (words.next()?.strip_prefix('v')?.parse() == Ok(var.0)).then_some(())?;
        let value = match words.next()?.split_at_checked(2) {
            Some(("#x", digits)) => u8::from_str_radix(digits, 16).ok()?,
            Some(("#b", digits)) => u8::from_str_radix(digits, 2).ok()?,
            _ => (words.next()?.strip_prefix("bv")?.parse().ok()?, words.next()?).0,
        };
        Some((var, value))
    };
    vars.iter().map(binding).collect()
}
