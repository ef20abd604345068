//! Races between the SMT solvers that are installed.

use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

use unmaze_term::smtlib::Formula;

use super::child::Child;
use super::patience::Patience;
use super::schedule::Schedule;
use super::session::Session;
use super::{Features, Kind, Outcome, conformance};
use crate::{Config, Stage};

/// The longest sleep between two looks at the clock and at the request to stop.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A solver runs alone for this many times its expected time, and at least `MIN_SLICE`.
const SLICE_FACTOR: u32 = 4;
const MIN_SLICE: Duration = Duration::from_millis(20);

/// In the first race that has a winner, and then in one of this many, the losers get a quarter of the query's time to finish.
const AUDIT_PERIOD: u64 = 16;
const MAX_AUDIT_TIME: Duration = Duration::from_secs(2);

const CONFORMANCE_TIME: Duration = Duration::from_secs(5);
const MAX_DISPUTES: usize = 16;

pub struct Portfolio {
    sessions: Vec<Session>,
    schedule: Schedule,
    patience: Patience,
    /// The whole budget of the query under way, if `patience` may cut it.
    pub cuttable: Option<Duration>,
    should_stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    races: u64,
    /// The solver whose answer was the last to be returned.
    winner: Option<usize>,
    pub events: Events,
    /// The scripts on which solvers disagreed.
    pub disputes: Vec<String>,
}

/// What has happened since the caller last took these.
#[derive(Default)]
pub struct Events {
    pub failures: u64,
    pub disagreements: u64,
    /// Whether several solvers ran at once.
    pub raced: bool,
    /// Whether a formula got less time than was left.
    pub was_cut: bool,
}

impl Portfolio {
    pub fn new(config: &Config) -> Self {
        let mut sessions: Vec<_> =
            config.smt_solvers.iter().filter_map(|program| Session::new(program, config.smt_memory)).collect();
        if !config.enables(Stage::Portfolio) {
            sessions.sort_by_key(|session| session.kind != Kind::Z3);
            sessions.truncate(1);
        }
        let (schedule, should_stop) = (Schedule::default(), config.should_stop.clone());
        Self {
            sessions,
            schedule,
            patience: Patience::default(),
            cuttable: None,
            should_stop,
            races: 0,
            winner: None,
            events: Events::default(),
            disputes: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    /// Reports that the last model did not satisfy its formula.
    pub fn reject_last_model(&mut self) {
        self.events.failures += 1;
        if let Some(winner) = self.winner {
            self.sessions[winner].kill();
        }
    }

    /// The first answer. It is never `Failed`, nor an `Unsat` from a solver that is not trusted.
    pub fn solve(&mut self, formula: &Formula, features: Features, deadline: Instant) -> Outcome {
        let Some(budget) = self.cuttable else { return self.race(formula, features, deadline) };
        let started = Instant::now();
        let end = deadline.min(started + self.patience.allowance(features, budget));
        self.events.was_cut |= end < deadline;
        let outcome = self.race(formula, features, end);
        if outcome != Outcome::Unknown {
            self.patience.record_answer(features, started.elapsed());
        } else if Instant::now() >= end {
            self.patience.record_timeout(features);
        }
        outcome
    }

    fn race(&mut self, formula: &Formula, features: Features, mut deadline: Instant) -> Outcome {
        let accepting = (0..self.sessions.len()).filter(|&solver| self.sessions[solver].accepts(formula));
        let mut waiting: Vec<_> = accepting
            .map(|solver| (self.schedule.expected(features, solver, self.sessions[solver].kind), solver))
            .collect();
        waiting.sort_unstable_by(|a, b| b.cmp(a));
        let (mut running, mut answers) = (Vec::new(), Vec::new());
        let (mut next_start, mut raced) = (Instant::now(), false);
        let audit_time = (deadline.saturating_duration_since(next_start) / 4).min(MAX_AUDIT_TIME);
        while !self.is_stopped() {
            let now = Instant::now();
            let may_join = answers.is_empty() && now < deadline && (running.is_empty() || now >= next_start);
            if may_join && let Some((expected, solver)) = waiting.pop() {
                self.sessions[solver].ask(formula, deadline);
                next_start = now + (SLICE_FACTOR * expected).max(MIN_SLICE).min((deadline - now) / 2);
                running.push((solver, now));
                raced |= running.len() > 1;
            }
            running.retain(|&(solver, started)| {
                let Some(outcome) = self.sessions[solver].poll(formula) else { return true };
                let answered = matches!(outcome, Outcome::Sat(_) | Outcome::Unsat);
                self.events.failures += u64::from(outcome == Outcome::Failed);
                self.schedule.record(
                    features,
                    solver,
                    if answered { started.elapsed() } else { deadline - started },
                    answered,
                );
                if answered {
                    answers.push((solver, outcome));
                }
                false
            });
            answers.retain(|(solver, outcome)| {
                *outcome != Outcome::Unsat || self.is_trusted(*solver, formula.uses_floats)
            });
            if !answers.is_empty() {
                deadline = deadline.min(Instant::now() + audit_time);
            }
            let auditing = self.races.is_multiple_of(AUDIT_PERIOD) && now < deadline && !running.is_empty();
            if if answers.is_empty() {
                running.is_empty() && (waiting.is_empty() || now >= deadline)
            } else {
                !auditing
            } {
                break;
            } else if !running.is_empty() {
                Child::wait_for_any(self.sessions.iter().filter_map(Session::running), POLL_INTERVAL);
            }
        }
        for (loser, started) in running {
            self.sessions[loser].kill();
            self.schedule.record(features, loser, started.elapsed(), false);
        }
        self.races += u64::from(raced && !answers.is_empty());
        self.events.raced |= raced;
        self.settle(answers, formula)
    }

    fn settle(&mut self, answers: Vec<(usize, Outcome)>, formula: &Formula) -> Outcome {
        if answers.windows(2).any(|pair| discriminant(&pair[0].1) != discriminant(&pair[1].1)) {
            self.events.disagreements += 1;
            if self.disputes.len() < MAX_DISPUTES {
                self.disputes.push(formula.script());
            }
            return Outcome::Unknown;
        }
        let Some((winner, outcome)) = answers.into_iter().next() else { return Outcome::Unknown };
        self.winner = Some(winner);
        outcome
    }

    fn is_stopped(&self) -> bool {
        self.should_stop.as_ref().is_some_and(|should_stop| should_stop())
    }

    /// Whether an idle solver has passed the conformance set, which it takes now if it has not yet.
    fn is_trusted(&mut self, solver: usize, floats: bool) -> bool {
        let examinee = (self.sessions[solver].program.clone(), floats);
        if let Some(passed) = conformance::result(&examinee) {
            return passed;
        }
        let mut passed = true;
        for (formula, satisfiable) in conformance::cases(floats) {
            self.sessions[solver].ask(&formula, Instant::now() + CONFORMANCE_TIME);
            let outcome = loop {
                match self.sessions[solver].poll(&formula) {
                    Some(outcome) => break outcome,
                    None if self.is_stopped() => break Outcome::Unknown,
                    None => Child::wait_for_any(self.sessions[solver].running().into_iter(), POLL_INTERVAL),
                }
            };
            if matches!(outcome, Outcome::Unknown | Outcome::Failed) {
                self.sessions[solver].kill();
                return false;
            }
            passed &= (outcome != Outcome::Unsat) == satisfiable;
        }
        conformance::record(examinee, passed);
        passed
    }
}
