//! What happened on a path, for a reader.

use crate::{Executor, StackFrame, State, inputs::Role, value::Value};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use unmaze_ir::{BlockId, SymbolId, Terminator};
use unmaze_term::{Term, Var};

/// The most characters of one condition.
const MAX_CONDITION_LENGTH: usize = 240;

/// A side that was taken where the input could have had a say.
#[derive(Clone, Copy)]
pub struct Passage {
    pub function: SymbolId,
    pub block: BlockId,
    pub side: u32,
}

#[derive(Clone)]
pub struct Output {
    pub stream: String,
    pub bytes: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub place: StackFrame,
    /// `true`, `false`, `default`, or `case` and its values.
    pub side: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Story {
    /// The branches of the user's code that depend on the input.
    pub turns: Vec<Turn>,
    /// All of these hold on the path, and on no other.
    pub conditions: Vec<String>,
    /// The exit status as a formula, and for the example.
    pub status: Option<(String, i32)>,
    /// For the example, by stream.
    pub output: BTreeMap<String, Vec<u8>>,
}

impl Executor<'_> {
    /// Of a state that has ended, if [`keeps_story`](crate::Options::keeps_story) is set.
    pub fn story(&mut self, state: &mut State, has_exited: bool) -> Story {
        let own =
            state.passages.since(0).into_iter().filter(|passage| !self.code.module.symbol(passage.function).is_model);
        let turns = own.map(|passage| self.turn(passage)).collect();
        let conditions =
            state.path.conditions.since(0).into_iter().map(|&condition| self.show(state, condition)).collect();
        let mut output: BTreeMap<String, Vec<u8>> = BTreeMap::new();
        for Output { stream, bytes } in state.output.clone().since(0) {
            output
                .entry(stream.clone())
                .or_default()
                .extend(bytes.iter().map(|&byte| self.evaluate(state, byte) as u8));
        }
        let status = state.carried.filter(|_| has_exited).map(|status| {
            let example = self.evaluate(state, status) as i32;
            (if let Value::Rich(rich) = status { self.show(state, rich.bits) } else { example.to_string() }, example)
        });
        Story { turns, conditions, status, output }
    }

    fn evaluate(&mut self, state: &mut State, value: Value) -> u64 {
        match value {
            Value::Plain(bits) => bits,
            Value::Rich(rich) => self.oracle.value(&self.terms, &mut state.path, rich.bits),
        }
    }

    fn turn(&self, passage: &Passage) -> Turn {
        let block = self.code.function(passage.function).block(passage.block);
        let side = match &block.terminator {
            Terminator::Switch(_) if passage.side == 0 => "default".into(),
            Terminator::Switch(switch) => {
                let values = switch.cases.iter().filter(|case| case.1 == passage.side).map(|case| case.0.to_string());
                format!("case {}", values.collect::<Vec<_>>().join(", "))
            }
            _ => (passage.side == 0).to_string(),
        };
        Turn { place: self.code.frames_at(passage.function, block.place).next().unwrap_or_default(), side }
    }

    fn show(&self, state: &State, term: Term) -> String {
        let sources = state.inputs.sources.since(0);
        let name = |var: Var, bytes: u32| {
            let index = sources.partition_point(|source| source.first <= var).checked_sub(1)?;
            let (source, at) = (sources[index], var.0 - sources[index].first.0);
            let is_alike = |other: &&&crate::inputs::Source| (other.role, &other.name) == (source.role, &source.name);
            let mut name = match source.role {
                Role::Object | Role::Node => source.name.clone(),
                Role::Length => "length".into(),
                Role::Input => "input".into(),
                Role::Argument => "argument".into(),
                Role::Choice => "choice".into(),
            };
            if sources.iter().filter(is_alike).count() > 1 {
                name = format!("{name}#{}", sources[..index].iter().filter(is_alike).count() + 1);
            }
            match bytes {
                _ if at + bytes > source.size => None,
                _ if bytes == source.size && source.role != Role::Input => Some(name),
                1 => Some(format!("{name}[{at}]")),
                _ => Some(format!("{name}[{at}..{}]", at + bytes)),
            }
        };
        self.terms.display(term, MAX_CONDITION_LENGTH, &name)
    }
}
