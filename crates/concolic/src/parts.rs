//! Which optional parts of tracing and solving had a hand in a goal, so that each gets its counts.

use crate::{Recording, Switches};
use std::ops::{BitOr, BitOrAssign};
use unmaze_abi::{
    op::{BinaryOp, UnaryOp},
    trace::{Label, Node, NodeKind, TraceFeatures},
};
use unmaze_solver::{Answer, Relaxation, Stage};

/// By bit. The solver's stages follow these.
const NAMES: [&str; 6] = ["length", "tables", "floats", "checksums", "faults", "resize"];

/// A set of [`crate::Switch`]es.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Parts(u64);

impl Parts {
    pub const LENGTH: Self = Self(1);
    pub const TABLES: Self = Self(1 << 1);
    pub const FLOATS: Self = Self(1 << 2);
    pub const CHECKSUMS: Self = Self(1 << 3);
    pub const FAULTS: Self = Self(1 << 4);
    pub const RESIZE: Self = Self(1 << 5);

    /// Those that are switched on.
    pub fn of(switches: &Switches) -> Self {
        let traces = |feature: u32| switches.trace_features & feature != 0;
        let stages = Stage::ALL.iter().filter(|stage| !switches.disabled_stages.contains(stage));
        stages.fold(Self(0), |all, &stage| all | Self::of_stage(Some(stage)))
            | Self::LENGTH.only_if(traces(TraceFeatures::LENGTH))
            | Self::TABLES.only_if(traces(TraceFeatures::TABLES))
            | Self::FLOATS.only_if(traces(TraceFeatures::FLOATS))
            | Self::CHECKSUMS.only_if(switches.repairs_checksums)
            | Self::FAULTS.only_if(switches.seeks_faults)
            | Self::RESIZE.only_if(switches.resizes)
    }

    fn of_stage(stage: Option<Stage>) -> Self {
        stage.filter(|stage| stage.is_optional()).map_or(Self(0), |stage| Self(1 << (NAMES.len() + stage as usize)))
    }

    /// The stage that gave an answer's verdict, or else its relaxed patch.
    pub(crate) fn of_answer(answer: &Answer) -> Self {
        let relaxer = answer.relaxation.and_then(|relaxation| match relaxation {
            Relaxation::WithoutSoft => None,
            Relaxation::Backsolved => Some(Stage::Backsolver),
            Relaxation::BytesOnly | Relaxation::GoalAlone => Some(Stage::Optimistic),
        });
        Self::of_stage(answer.stage) | Self::of_stage(relaxer)
    }

    fn of_node(kind: NodeKind, node: &Node) -> Self {
        use {BinaryOp::*, UnaryOp::*};
        match kind {
            NodeKind::Length => Self::LENGTH,
            NodeKind::Lookup => Self::TABLES,
            // A float that decides anything is compared or converted in the end.
            NodeKind::Unary => {
                Self::FLOATS.only_if(matches!(UnaryOp::from_code(node.op), Some(FloatToSigned | FloatToUnsigned)))
            }
            NodeKind::Binary | NodeKind::BinaryWithLeft | NodeKind::BinaryWithRight => Self::FLOATS
                .only_if(matches!(BinaryOp::from_code(node.op), Some(FloatEq | FloatLt | FloatLe | FloatUnordered))),
            _ => Self(0),
        }
    }

    /// These parts if `condition` holds, and otherwise none.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self(0) }
    }

    /// Those that are no stages of the solver, which counts its own queries.
    pub fn without_stages(self) -> Self {
        Self(self.0 & ((1 << NAMES.len()) - 1))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let all = NAMES.into_iter().chain(Stage::ALL.iter().map(|stage| stage.name()));
        (0..u64::BITS - self.0.leading_zeros()).zip(all).filter(move |(bit, _)| self.0 >> bit & 1 != 0).map(|it| it.1)
    }
}

impl BitOr for Parts {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Parts {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The parts of tracing that the labels of one trace rest on, found on demand.
#[derive(Default)]
pub(crate) struct Reliance {
    /// By label: the low bits of its [`Parts`], once they are known.
    known: Vec<Option<u8>>,
    pending: Vec<Label>,
}

impl Reliance {
    pub fn clear(&mut self) {
        self.known.clear();
    }

    /// What the event at `index` rests on.
    pub fn of_event(&mut self, recording: &Recording, index: usize) -> Parts {
        let Some((_, event, _)) = recording.event(index) else { return Parts(0) };
        self.known.resize(self.known.len().max(event.label.0 as usize + 1), None);
        self.pending.push(event.label);
        while let Some(&label) = self.pending.last() {
            let waiting = self.pending.len();
            if self.known[label.0 as usize].is_none() {
                let mut bits = recording.node(label).map_or(0, |(kind, node)| Parts::of_node(kind, &node).0 as u8);
                recording.each_operand(label, |operand| match self.known[operand.0 as usize] {
                    Some(more) => bits |= more,
                    None => self.pending.push(operand),
                });
                if self.pending.len() > waiting {
                    continue;
                }
                self.known[label.0 as usize] = Some(bits);
            }
            self.pending.pop();
        }
        Parts(self.known[event.label.0 as usize].unwrap_or(0).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_has_the_name_of_its_switch() {
        for name in Parts::of(&Switches::choose(|_| true)).names() {
            assert_eq!(Parts::of(&Switches::choose(|switch| switch.name == name)).names().collect::<Vec<_>>(), [name]);
        }
    }
}
