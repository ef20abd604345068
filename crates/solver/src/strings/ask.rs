//! The dialogue with the z3 that answers string queries.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::layout::{Filling, Freedom, Layout};
use super::{Expr, StringQuery, write};
use crate::smt::{Child, Kind};
use crate::{Config, Stage, Verdict};

/// The longest sleep between two looks at the clock and at the request to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Z3 does not always keep its time limit on strings. If it is this late, it is killed.
const GRACE: Duration = Duration::from_millis(250);
/// Its start, and a first trivial query, may take this long and are not charged to a query.
const START_TIME: Duration = Duration::from_secs(5);
/// Z3 grows with every query, so it is replaced after this many.
const QUERIES_PER_PROCESS: u32 = 200;

/// Of several attempts at one query, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StringVerdict {
    /// Z3 refuted every attempt.
    Unsat,
    /// Not worth more time, though nothing was refuted: there was no formula, a too large one, or a wrong model.
    Futile,
    /// More time may tell.
    Unknown,
    Sat,
}

impl From<StringVerdict> for Verdict {
    fn from(verdict: StringVerdict) -> Self {
        match verdict {
            StringVerdict::Sat => Self::Sat,
            StringVerdict::Unsat => Self::Unsat,
            StringVerdict::Futile | StringVerdict::Unknown => Self::Unknown,
        }
    }
}

pub struct StringSolver {
    program: PathBuf,
    memory: u64,
    should_stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    child: Option<Child>,
    queries: u32,
    /// The times that z3 died or printed nonsense, since the caller last took this.
    pub failures: u64,
}

impl StringSolver {
    /// `None` if the stage is off, or there is no z3.
    pub fn new(config: &Config) -> Option<Self> {
        let program = config.smt_solvers.iter().find(|program| Kind::of(program) == Some(Kind::Z3))?.clone();
        let (memory, should_stop) = (config.smt_memory, config.should_stop.clone());
        (config.enables(Stage::Smt) && config.enables(Stage::Strings)).then_some(Self {
            program,
            memory,
            should_stop,
            child: None,
            queries: 0,
            failures: 0,
        })
    }

    /// Inputs that satisfy `goal`.
    pub fn solve(&mut self, query: &StringQuery, goal: Expr, mut time: Duration) -> (StringVerdict, Vec<Vec<u8>>) {
        let (mut attempts, mut last_script) = (Vec::new(), String::new());
        for freedom in [Freedom::Append, Freedom::Insert, Freedom::Replace, Freedom::Relax] {
            let Some(layout) = Layout::new(query, goal, freedom) else { continue };
            if layout.is_too_large() {
                attempts.push(StringVerdict::Futile);
                continue;
            }
            let script = write::script(&layout);
            if script == last_script {
                continue;
            } else if self.start().is_err() {
                return (StringVerdict::Unknown, Vec::new());
            }
            // A later attempt is often the easier one, so each leaves it some time.
            let (now, share) = (Instant::now(), if freedom == Freedom::Relax { time } else { time / 2 });
            attempts.push(match self.ask(&script, layout.holes.len(), now + share) {
                Ok(fillings) if layout.is_satisfied_by(&fillings) => {
                    return (StringVerdict::Sat, inputs(&layout, fillings));
                }
                Ok(_) => StringVerdict::Futile,
                Err(Verdict::Unsat) => StringVerdict::Unsat,
                Err(_) => StringVerdict::Unknown,
            });
            (last_script, time) = (script, time.saturating_sub(now.elapsed()));
        }
        (attempts.into_iter().max().unwrap_or(StringVerdict::Futile), Vec::new())
    }

    fn start(&mut self) -> Result<(), Verdict> {
        if self.child.is_none() || self.queries == QUERIES_PER_PROCESS {
            self.child = Child::spawn(&self.program, Kind::Z3.arguments(), self.memory).ok();
            self.queries = 0;
            self.exchange("(push 1)\n(check-sat)\n", Instant::now() + START_TIME)?;
        }
        Ok(())
    }

    fn ask(&mut self, script: &str, holes: usize, deadline: Instant) -> Result<Vec<Filling>, Verdict> {
        let milliseconds = deadline.saturating_duration_since(Instant::now()).as_millis().min(i32::MAX as u128);
        if milliseconds == 0 {
            return Err(Verdict::Unknown);
        }
        self.queries += 1;
        // The limit is lifted again, since it would also cancel the commands that follow.
        let check = format!("(set-option :timeout {milliseconds})\n(check-sat)\n(set-option :timeout {})\n", u32::MAX);
        match self.exchange(&format!("(pop 1)\n(push 1)\n{script}{check}"), deadline)?.as_str() {
            "sat" => {}
            "unsat" => return Err(Verdict::Unsat),
            "unknown" => return Err(Verdict::Unknown),
            _ => return Err(self.fail()),
        }
        let reply = self.exchange(&write::request_for_lengths(holes), deadline)?;
        let mut fillings = write::blank_fillings(&reply, holes).ok_or_else(|| self.fail())?;
        let reply = self.exchange(&write::request_for_bytes(&fillings), deadline)?;
        write::read_bytes(&reply, &mut fillings).ok_or_else(|| self.fail())?;
        Ok(fillings)
    }

    fn send(&mut self, commands: &str) {
        if let Some(child) = &mut self.child {
            child.send(commands);
        }
    }

    /// Sends commands, of which one has a reply, and waits for that.
    fn exchange(&mut self, commands: &str, deadline: Instant) -> Result<String, Verdict> {
        self.send(commands);
        let deadline = deadline.max(Instant::now()) + GRACE;
        while Instant::now() < deadline && !self.should_stop.as_ref().is_some_and(|should_stop| should_stop()) {
            match self.child.as_mut().map(Child::exchange) {
                Some(Ok(Some(reply))) => return Ok(reply),
                Some(Ok(None)) => Child::wait_for_any(self.child.iter(), POLL_INTERVAL),
                None | Some(Err(_)) => return Err(self.fail()),
            }
        }
        self.child = None;
        Err(Verdict::Unknown)
    }

    fn fail(&mut self) -> Verdict {
        (self.child, self.failures) = (None, self.failures + 1);
        Verdict::Unknown
    }
}

/// The input of a model, and before it one with a spare byte after each new text: a program's next
/// search starts there, and one that meets no input at all cannot be followed.
fn inputs(layout: &Layout, mut fillings: Vec<Filling>) -> Vec<Vec<u8>> {
    layout.tidy(&mut fillings);
    let tight = layout.input(&fillings);
    for (index, hole) in layout.holes.iter().enumerate() {
        let Filling { text, padding } = &fillings[index];
        if hole.filler.is_some() && *padding == 0 && *text != layout.query.input[hole.replaced.clone()] {
            layout.try_change(&mut fillings, index, |filling| filling.padding = 1);
        }
    }
    let mut inputs = vec![layout.input(&fillings), tight];
    inputs.dedup();
    inputs
}
