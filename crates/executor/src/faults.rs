//! Checks for faults, and the reports of those that can happen.

use crate::{
    Bug, Cut, End, Example, Executor, Reason, StackFrame, State,
    oracle::Solution,
    outcome::Flow,
    state::{Frame, Mode},
    value::{Poison, Rich, Value},
};
use unmaze_ir::PlaceId;
use unmaze_term::Term;

/// A report holds this many frames.
const MAX_REPORTED_FRAMES: usize = 64;

pub const ASSERTION: &str = "assertion";
pub const DIVISION_BY_ZERO: &str = "division-by-zero";
pub const NULL_DEREFERENCE: &str = "null-dereference";
pub const OUT_OF_BOUNDS: &str = "out-of-bounds";
pub const SIGNED_OVERFLOW: &str = "signed-overflow";
pub const OVER_WIDE_SHIFT: &str = "over-wide-shift";
pub const UNDEFINED_BEHAVIOUR: &str = "undefined-behaviour";

/// The kinds of fault that every path is checked for.
pub const KINDS: [&str; 21] = [
    ASSERTION,
    "abort",
    OUT_OF_BOUNDS,
    NULL_DEREFERENCE,
    "use-after-free",
    "use-after-return",
    "use-after-scope",
    "double-free",
    "invalid-free",
    "overlapping-copy",
    "write-to-constant",
    "invalid-call",
    DIVISION_BY_ZERO,
    SIGNED_OVERFLOW,
    OVER_WIDE_SHIFT,
    "uninitialised-use",
    "unreachable",
    "uncaught-exception",
    crate::threads::DATA_RACE,
    crate::threads::DEADLOCK,
    "thread-misuse",
];

/// What is wrong.
pub struct Complaint {
    pub message: String,
    /// Conditions under which a native run shows the fault best, from the best. The first that can be met is.
    pub wishes: Vec<Term>,
}

impl<T: Into<String>> From<T> for Complaint {
    fn from(message: T) -> Self {
        Self { message: message.into(), wishes: Vec::new() }
    }
}

impl Poison {
    fn kind_and_message(self) -> (&'static str, &'static str) {
        match self {
            Self::SignedOverflow => (SIGNED_OVERFLOW, "the result of signed arithmetic does not fit its type"),
            Self::WideShift => (OVER_WIDE_SHIFT, "a shift by the width of its type or more"),
            Self::BrokenPromise => (UNDEFINED_BEHAVIOUR, "arithmetic wraps around or is inexact where it must not be"),
        }
    }
}

impl Executor<'_> {
    pub(crate) fn place_of(&self, frame: &Frame) -> PlaceId {
        let block = self.code.function(frame.function).block(frame.block);
        block.instructions.get(frame.at as usize).map_or(block.place, |instruction| instruction.place)
    }

    /// The innermost place in the user's own code.
    fn own_place(&self, state: &State) -> Option<(PlaceId, usize)> {
        let is_own = |(_, frame): &(usize, &Frame)| !self.code.module.symbol(frame.function).is_model;
        state.frames().enumerate().find(is_own).map(|(depth, frame)| (self.place_of(frame), depth))
    }

    /// The frames of the source from `skipped` on, with `innermost` for the place of the first.
    fn stack(&self, state: &State, skipped: usize, innermost: PlaceId) -> impl Iterator<Item = StackFrame> {
        let frames = state.frames().skip(skipped).filter(|frame| !self.code.is_scaffold(frame.function));
        frames.enumerate().flat_map(move |(depth, frame)| {
            self.code.frames_at(frame.function, if depth == 0 { innermost } else { self.place_of(frame) })
        })
    }

    /// Where a state is in the user's own code.
    pub fn whereabouts(&self, state: &State) -> Option<StackFrame> {
        let (place, depth) = self.own_place(state)?;
        self.stack(state, depth, place).next()
    }

    /// Notes something that was left out here.
    pub(crate) fn cut(&mut self, reason: Reason, detail: impl Into<String>) -> End {
        self.cuts.push(Cut { reason, detail: detail.into(), place: self.whereabouts(&self.state) });
        End::Cut
    }

    fn fault_key(&self, kind: &str, origin: Option<PlaceId>) -> (PlaceId, String) {
        (origin.or_else(|| Some(self.own_place(&self.state)?.0)).unwrap_or_default(), kind.into())
    }

    /// Reports a fault that the example has, unless its place has one of that kind.
    fn report(&mut self, kind: &str, origin: Option<PlaceId>, complain: impl FnOnce(&mut Self) -> Complaint) {
        let is_excused = matches!(kind, "use-after-free" | "double-free") && self.shares_what_it_owns();
        if is_excused || !self.reported.insert(self.fault_key(kind, origin)) {
            return;
        }
        let complaint = complain(self);
        let mut path = self.state.path.clone();
        for wish in complaint.wishes {
            if self.holds(wish) {
                break;
            } else if let Solution::Found(patch) = self.solve(wish) {
                path.apply(&patch);
                break;
            }
        }
        let innermost = origin.unwrap_or_else(|| self.place_of(&self.state.frame));
        let stack: Vec<_> = self.stack(&self.state, 0, innermost).take(MAX_REPORTED_FRAMES).collect();
        let place = if origin.is_some() { stack.first().cloned() } else { self.whereabouts(&self.state) };
        let example = Example { schedule: self.state.schedule(), ..self.example_on(&self.state, &path) };
        let (message, interleaving) = (complaint.message, self.interleaving(kind));
        self.bugs.push(Bug {
            kind: kind.into(),
            message,
            place: place.unwrap_or_default(),
            stack,
            example,
            interleaving,
        });
    }

    /// Ends the path with a fault that all of its inputs have.
    pub(crate) fn fail(&mut self, kind: &str, complaint: impl Into<Complaint>) -> End {
        self.report(kind, None, |_| complaint.into());
        End::Faulted
    }

    /// Leaves a copy to show the fault that `bad` stands for. Says whether it may be possible.
    fn look_into(&mut self, bad: Term, kind: &str, origin: Option<PlaceId>) -> bool {
        (!self.reported.is_empty() && self.reported.contains(&self.fault_key(kind, origin)))
            || self.fork(bad, |copy| copy.mode = Mode::Probing)
    }

    /// Goes on with the inputs that meet `good`. For the others the path ends with a fault.
    #[inline]
    pub(crate) fn require(&mut self, good: Term, kind: &str, complain: impl FnOnce(&mut Self) -> Complaint) -> Flow {
        if good == Term::TRUE || self.was_just_decided(good) {
            return Ok(());
        }
        let bad = self.terms.not(good);
        if self.holds(good) {
            if self.look_into(bad, kind, None) {
                self.keep_only(good);
            }
            return Ok(());
        }
        self.fork(good, |_| {});
        self.constrain(bad);
        self.report(kind, None, complain);
        Err(End::Faulted)
    }

    /// Reports `poison` if `bad` can hold. The path goes on in any case, as the machine would.
    pub(crate) fn beware(&mut self, bad: Term, poison: Poison, origin: Option<PlaceId>) {
        let (kind, message) = poison.kind_and_message();
        self.beware_of(bad, kind, message, origin);
    }

    pub(crate) fn beware_of(&mut self, bad: Term, kind: &str, message: &str, origin: Option<PlaceId>) {
        if bad == Term::FALSE {
        } else if self.holds(bad) {
            self.report(kind, origin, |_| message.into());
        } else {
            self.look_into(bad, kind, origin);
        }
    }

    /// Checks that a value which decides something is defined.
    #[inline]
    pub(crate) fn used(&mut self, value: Value) -> Flow<Value> {
        match value {
            Value::Rich(rich) if !rich.is_defined() => self.use_undefined(rich),
            _ => Ok(value),
        }
    }

    fn use_undefined(&mut self, rich: Rich) -> Flow<Value> {
        let bad = rich.has_undefined(&mut self.terms);
        match rich.cause.poison() {
            Some((poison, origin)) => self.beware(bad, poison, Some(origin)),
            None => {
                let good = self.terms.not(bad);
                self.require(good, "uninitialised-use", |_| "a value that was never set decides what happens".into())?;
            }
        }
        Ok(Rich { object: rich.object, ..Rich::defined(rich.bits) }.settled(&self.terms))
    }

    /// The term of a value of `width` bits that must be defined.
    pub(crate) fn used_term(&mut self, value: Value, width: u32) -> Flow<Term> {
        Ok(self.used(value)?.rich(&mut self.terms, width).bits)
    }
}
