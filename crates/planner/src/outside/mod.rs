//! Asks an outside planner on a thread of its own, so that nothing waits for it.

mod command;
mod endpoint;
mod schema;
#[cfg(test)]
mod tests;

pub use endpoint::Endpoint;

use crate::{
    admission::{Flaw, Rejection},
    advice::{Advice, Briefing},
    frontier::Frontier,
    state::Origin,
};
use std::{
    io,
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};
use unmaze_runner::Stop;

/// A planner is asked no more after failing this often in a row.
const MOST_FAILURES: u32 = 4;
/// The pause after a failure. It doubles with each.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Nor is one that wants us to wait for longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const POLL_PAUSE: Duration = Duration::from_millis(10);
/// At the end, a command gets this long to be killed.
const FAREWELL: Duration = Duration::from_millis(200);

pub enum Outside {
    /// A program and its arguments.
    Command(Vec<String>),
    Endpoint(Box<Endpoint>),
}

/// Why an attempt brought no advice.
#[derive(Debug)]
struct Failure {
    rejection: Rejection,
    /// What the planner asked for before the next attempt.
    pause: Duration,
    is_final: bool,
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self { rejection, pause: Duration::ZERO, is_final: false }
    }
}

impl Failure {
    fn passing(reason: impl ToString) -> Self {
        Flaw::NoReply.because(reason).into()
    }

    fn lasting(reason: impl ToString) -> Self {
        Self { is_final: true, ..Self::passing(reason) }
    }
}

/// What came of one attempt.
pub(crate) struct Reply {
    pub advice: Advice,
    /// What the planner was shown. None if it failed.
    pub frontier: Option<Frontier>,
    pub model_tokens: u64,
    /// Whether the planner is asked no more.
    pub is_last: bool,
}

pub(crate) struct Advisor {
    pub origin: Origin,
    questions: Option<Sender<(Briefing, Frontier)>>,
    replies: Receiver<Reply>,
    is_asked: bool,
    thread: JoinHandle<()>,
    stop: Stop,
}

impl Advisor {
    /// Each attempt may take `timeout`.
    pub fn start(mut outside: Outside, timeout: Duration) -> io::Result<Self> {
        let origin = if matches!(outside, Outside::Command(_)) { Origin::Command } else { Origin::Endpoint };
        let ((questions, asked), (answered, replies), stop) = (mpsc::channel(), mpsc::channel(), Stop::default());
        let own_stop = stop.clone();
        let thread = thread::Builder::new().name("outside planner".into()).spawn(move || {
            asked.into_iter().for_each(|question| outside.answer(question, timeout, &own_stop, &answered));
        })?;
        Ok(Self { origin, questions: Some(questions), replies, is_asked: false, thread, stop })
    }

    pub fn is_asked(&self) -> bool {
        self.is_asked
    }

    pub fn can_be_asked(&self) -> bool {
        !self.is_asked && self.questions.is_some()
    }

    pub fn ask(&mut self, briefing: Briefing, frontier: Frontier) {
        self.is_asked = self.questions.as_ref().is_some_and(|questions| questions.send((briefing, frontier)).is_ok());
    }

    /// Never waits.
    pub fn reply(&mut self) -> Option<Reply> {
        let reply = self.replies.try_recv().ok()?;
        self.is_asked = reply.frontier.is_none() && !reply.is_last;
        self.questions.take_if(|_| reply.is_last);
        Some(reply)
    }
}

impl Drop for Advisor {
    /// A request cannot be called off, so its thread may be left to the end of the process.
    fn drop(&mut self) {
        self.stop.raise();
        self.questions = None;
        pause_until(FAREWELL, || self.thread.is_finished());
    }
}

impl Outside {
    /// Tries until there is advice or no hope of any, and tells of each attempt.
    fn answer(
        &mut self,
        (briefing, frontier): (Briefing, Frontier),
        timeout: Duration,
        stop: &Stop,
        replies: &Sender<Reply>,
    ) {
        for failures in (1..=MOST_FAILURES).take_while(|_| !stop.is_raised()) {
            let (text, model_tokens) = match self {
                Self::Command(words) => (command::ask(words, &briefing, timeout, stop), 0),
                Self::Endpoint(endpoint) => endpoint.ask(&briefing, timeout),
            };
            match text.and_then(|text| Ok(Advice::read(&text, frontier.limits.input_bytes)?)) {
                Ok(advice) => {
                    _ = replies.send(Reply { advice, frontier: Some(frontier), model_tokens, is_last: false });
                    return;
                }
                Err(Failure { rejection, pause, is_final }) => {
                    let is_last = is_final || failures == MOST_FAILURES || pause > LONGEST_PAUSE;
                    let advice = Advice { rejections: vec![rejection], ..Advice::default() };
                    if replies.send(Reply { advice, frontier: None, model_tokens, is_last }).is_err() || is_last {
                        return;
                    }
                    pause_until(pause.max(FIRST_PAUSE * (1 << (failures - 1))), || stop.is_raised());
                }
            }
        }
    }
}

fn pause_until(longest: Duration, is_over: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_over() && started.elapsed() < longest {
        thread::sleep(POLL_PAUSE);
    }
}
