//! Searches, lengths and comparisons, as conditions on stretches of the input.

use super::{Translation, numbers};
use crate::{
    Recording,
    lowering::Lowering,
    recording::Snapshot,
    text::{MAX_TEXT_BYTES, Text},
};
use std::ops::Range;
use unmaze_abi::trace::{
    Label, Node, NodeKind,
    TextOp::{self, *},
};
use unmaze_solver::strings::{Expr, Op, Place, Stretch};

/// A pointer is searched for the calls that it comes from through this many nodes.
const MAX_NODES_OF_A_POINTER: usize = 32;

/// A string function of a stretch of the input as it is, and of constant bytes.
#[derive(Clone)]
pub struct Call {
    op: TextOp,
    /// The offsets of its text in the input, without a terminator.
    span: Range<usize>,
    pattern: Vec<u8>,
    /// The offset in the input at which a search or a length stopped.
    stop: Option<usize>,
    result: i128,
    /// The label of the text's address.
    pub pointer: Label,
    /// The truth value that a search finds nothing, once it is translated.
    pub is_missing: Option<Expr>,
    /// What a search gives then.
    pub none: u64,
}

fn compares(op: TextOp) -> bool {
    matches!(op, CompareBytes | CompareStrings | CompareStringsFolded)
}

fn is_fixed(snapshot: &Snapshot) -> bool {
    snapshot.labels().all(|byte| byte.label().is_concrete())
}

fn ends_at_zero(op: TextOp) -> bool {
    !matches!(op, CompareBytes | FindInBytes | FindLastInBytes | FindBytes)
}

impl Call {
    pub fn of(lowering: &mut Lowering, recording: &Recording, node: &Node) -> Option<Self> {
        let op = TextOp::from_code(node.op).filter(|op| !matches!(op, Number | NumberOverflows | NumberShape))?;
        let is_swapped = compares(op) && is_fixed(&recording.snapshot(node.a)?);
        let (own, other) = if is_swapped { (node.b(), node.a) } else { (node.a, node.b()) };
        let pattern = match op {
            StringLength => &[],
            _ => recording.snapshot(other).filter(|pattern| is_fixed(pattern) && !pattern.values.is_empty())?.values,
        };
        let text = Text::of(lowering, recording, own, MAX_TEXT_BYTES)?;
        let plain = text.plain_start(&lowering.terms).filter(|plain| plain.end <= recording.input.len())?;
        let zero = text.values[..plain.len()].iter().position(|&byte| byte == 0 && ends_at_zero(op));
        let span = plain.start..zero.map_or(plain.end, |zero| plain.start + zero);
        let none = text.values.len() as u64;
        let stop = (!compares(op) && node.value < none).then(|| span.start + node.value as usize);
        let (pattern, result) = (pattern.to_vec(), numbers::signed(node)?);
        let is_followed = stop.map_or(!matches!(op, StringLength | SpanInside), |stop| stop <= span.end);
        is_followed.then_some(Self { op, span, pattern, stop, result, pointer: node.c(), is_missing: None, none })
    }
}

impl Translation<'_, '_> {
    /// The result of the call at `label`. What keeps its match where the gaps take it joins the path.
    pub(super) fn call(&mut self, label: Label) -> Option<Expr> {
        let call = self.calls.get(&label)?.clone();
        let start = self.start(label, &call);
        let Some(stop) = call.stop else {
            let stretch = start..self.end(&call);
            self.keep_unterminated(&call, stretch.clone());
            return Some(if compares(call.op) {
                self.comparison(&call, stretch)
            } else {
                self.miss(label, &call, stretch)
            });
        };
        let before = start..Place::past_gap(stop);
        let end = if call.op == StringLength { self.end(&call) } else { before.end };
        self.query.open_gap(end.offset.min(stop));
        self.keep_unterminated(&call, before.clone());
        let is_sequence = matches!(call.op, FindBytes | FindString | FindStringFolded);
        let past_match = (stop + if is_sequence { call.pattern.len() } else { 1 }).min(self.recording.input.len());
        self.query.pin(stop..past_match);
        let is_first = match call.op {
            _ if is_sequence => {
                let whole = Place::past_gap(stop)..Place::before_gap(past_match);
                self.keep_length(whole);
                let earlier = start..Place::before_gap(past_match.saturating_sub(1)).max(before.end);
                let has_earlier = self.query.make(Op::Contains(earlier, call.pattern));
                self.query.make(Op::Not(has_earlier))
            }
            FindLastInBytes | FindLastInString => {
                let after = Place::before_gap(past_match)..Place::past_gap(call.span.end.max(past_match));
                self.query.make(Op::Avoids(after, call.pattern))
            }
            SpanInside => {
                let outside = (0..=u8::MAX).filter(|byte| !call.pattern.contains(byte)).collect();
                self.query.make(Op::Avoids(before.clone(), outside))
            }
            _ => self.query.make(Op::Avoids(before.clone(), call.pattern)),
        };
        self.query.assume(is_first, false);
        if !matches!(call.op, StringLength | SpanInside | SpanOutside) {
            self.calls.get_mut(&label)?.is_missing = Some(self.number(0));
        }
        Some(self.query.make(Op::Length(before)))
    }

    /// Where a text starts: past the gap there, if it starts at what an earlier search found.
    fn start(&mut self, label: Label, call: &Call) -> Place {
        let first = call.span.start;
        let Some(pointer) = self.meanings.get(&call.pointer).map(|pointer| pointer.value) else {
            // A copy has lost its pointer.
            let ends_here =
                |(&other, it): (&Label, &Call)| other < label && it.stop == Some(first) && it.span.start < first;
            return Place { offset: first, is_past_gap: self.calls.iter().any(ends_here) };
        };
        let sources = self.sources(call.pointer);
        let last_stop = sources.iter().filter_map(|source| source.stop).max();
        if last_stop > Some(first) || sources.is_empty() && first > 0 {
            // It is counted back from a later place, so what follows it keeps its length.
            let stop = last_stop.unwrap_or(self.recording.input.len());
            self.query.open_gap(first);
            self.keep_length(Place::past_gap(first)..Place::past_gap(stop));
            return Place::past_gap(first);
        }
        // It is counted on from an earlier one, so what lies between keeps its length.
        let start = Place { offset: first, is_past_gap: last_stop == Some(first) };
        if let Some(stop) = last_stop.filter(|_| self.query.present(pointer) != 0) {
            self.keep_length(Place::past_gap(stop)..start);
        }
        start
    }

    /// The calls whose results a pointer is computed from.
    fn sources(&self, pointer: Label) -> Vec<&Call> {
        let (mut pending, mut sources) = (vec![pointer], Vec::new());
        for _ in 0..MAX_NODES_OF_A_POINTER {
            let Some(label) = pending.pop() else { break };
            match self.recording.node(label) {
                Some((NodeKind::Text | NodeKind::Lookup, _)) => sources.extend(self.calls.get(&label)),
                _ => self.recording.each_operand(label, |operand| pending.push(operand)),
            }
        }
        sources
    }

    /// Where a text ends, with a gap there. A line keeps its end.
    fn end(&mut self, call: &Call) -> Place {
        let end = call.span.end;
        if self.recording.input[call.span.clone()].ends_with(b"\n") {
            self.query.open_gap(end - 1);
            return Place::before_gap(end);
        }
        self.query.open_gap(end);
        Place::past_gap(end)
    }

    fn keep_unterminated(&mut self, call: &Call, stretch: Stretch) {
        if ends_at_zero(call.op) {
            let goes_on = self.query.make(Op::Avoids(stretch, vec![0]));
            self.query.assume(goes_on, false);
        }
    }

    fn keep_length(&mut self, stretch: Stretch) {
        let length = self.query.make(Op::Length(stretch));
        let present = self.number(self.query.present(length));
        let is_kept = self.query.make(Op::Same(length, present));
        self.query.assume(is_kept, false);
    }

    /// The result of a search that found nothing.
    fn miss(&mut self, label: Label, call: &Call, stretch: Stretch) -> Expr {
        // The end of a block may lie inside something that has to stay whole.
        if !ends_at_zero(call.op) {
            self.query.open_gap(stretch.start.offset);
        }
        let (is_missing, sought) = if let FindBytes | FindString | FindStringFolded = call.op {
            let is_found = self.query.make(Op::Contains(stretch.clone(), call.pattern.clone()));
            (self.query.make(Op::Not(is_found)), &call.pattern[..])
        } else {
            (self.query.make(Op::Avoids(stretch.clone(), call.pattern.clone())), &call.pattern[..1])
        };
        self.calls.entry(label).and_modify(|call| call.is_missing = Some(is_missing));
        let (none, index) = (self.number(call.result), self.query.make(Op::IndexOf(stretch, sought.into())));
        self.query.make(Op::Choice(is_missing, none, index))
    }

    /// Only equality is followed: texts that differ keep their order.
    fn comparison(&mut self, call: &Call, stretch: Stretch) -> Expr {
        let pattern = &call.pattern;
        let zero = pattern.iter().position(|&byte| byte == 0);
        let terminator =
            zero.filter(|&zero| ends_at_zero(call.op) || zero + 1 == pattern.len() && zero >= call.span.len());
        let (text, mut wanted) =
            (&self.recording.input[call.span.clone()], pattern[..terminator.unwrap_or(pattern.len())].to_vec());
        let is_folded = call.op == CompareStringsFolded;
        let agrees = |(own, other): &(&u8, &u8)| own == other || is_folded && own.eq_ignore_ascii_case(other);
        let same = text.iter().zip(&wanted).take_while(agrees).count();
        wanted[..same].copy_from_slice(&text[..same]);
        self.query.open_gap(call.span.start + same);
        if call.result == 0 {
            self.query.pin(call.span.start..call.span.start + same);
        }
        let test = if terminator.is_some() { Op::Equals } else { Op::StartsWith };
        let is_equal = self.query.make(test(stretch, wanted));
        let (zero, other) = (self.number(0), self.number(if call.result == 0 { 1 } else { call.result }));
        self.query.make(Op::Choice(is_equal, zero, other))
    }
}
