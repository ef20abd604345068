//! Starting at any function, with objects that get their contents at their first use.
//!
//! Each pointer of the input has a byte that chooses its value: 0 is null, 1 an object that was set
//! aside for it, and the others earlier objects. So testing and following it are ordinary forks.

mod example;
mod objects;
pub mod shapes;

use crate::{
    End, Executor, Reason,
    calls::Values,
    memory::{Kind, ObjectId},
    outcome::Flow,
    value::Value,
};
use shapes::{Entry, Graph, Origin, Parameter, ShapeId};
use std::rc::Rc;
use unmaze_ir::{SymbolId, Terminator};
use unmaze_term::{Term, Var};

/// `() -> parameters`
pub const ENTER: &str = "__unmaze_enter";

/// The most instructions of a path. One through shared objects gets fewer, since a cycle of them never ends.
const MAX_STEPS: u64 = 1 << 22;
const MAX_ALIASED_STEPS: u64 = 1 << 14;
/// The bounds are checked after this many.
pub const SLICE_STEPS: u64 = 1 << 12;

const OWN: u8 = 1;

/// How many elements an object will have.
#[derive(Clone, Copy, PartialEq)]
pub enum Amount {
    Fixed(u32),
    /// As many as these variables say.
    Counted(Var, u32),
    Open,
    /// Those of the same node in the witness.
    Known,
}

/// A pointer in an object.
#[derive(Clone)]
pub struct Choice {
    pub at: u32,
    /// The nodes that it can lead to, its own first. If there are none, it leads to `function`.
    pub targets: Vec<u32>,
    pub function: SymbolId,
}

#[derive(Clone)]
pub struct Node {
    pub object: ObjectId,
    pub origin: Origin,
    pub shape: ShapeId,
    pub amount: Amount,
    pub is_open: bool,
    /// Whether it is text whose last byte is a zero only because of the bound.
    pub is_cut_short: bool,
    /// Its variables, once it has been used.
    pub vars: Option<(Var, u32)>,
    pub choices: Vec<Choice>,
}

/// What a path has of its input.
#[derive(Clone, Default)]
pub struct Nodes {
    pub all: Rc<Vec<Node>>,
    pub steps: u64,
}

impl Node {
    fn selector(&self, choice: &Choice) -> Var {
        Var(self.vars.map_or(0, |(first, _)| first.0) + choice.at)
    }
}

impl<'a> Executor<'a> {
    fn entry(&self) -> &'a Entry {
        self.code.entry.as_ref().expect("only the code for an entry makes nodes")
    }

    fn known_graph(&self) -> Option<&'a Graph> {
        self.options.witness.as_ref()?.graph.as_ref()
    }

    /// Makes a node whose object is still empty.
    fn set_aside(&mut self, origin: Origin, shape: ShapeId, amount: Amount, is_open: bool) -> Flow<u32> {
        let object = match origin {
            Origin::Global(symbol) => self.code.object_of(symbol),
            Origin::Heap => self.allocate(Kind::Heap, Value::ZERO, None)?,
            _ => self.allocate(Kind::Global, Value::ZERO, None)?,
        };
        self.state.memory.object_mut(object).size = 0;
        let nodes = Rc::make_mut(&mut self.state.nodes.all);
        nodes.push(Node {
            object,
            origin,
            shape,
            amount,
            is_open,
            is_cut_short: false,
            vars: None,
            choices: Vec::new(),
        });
        Ok(nodes.len() as u32 - 1)
    }

    pub(crate) fn enter_entry(&mut self) -> Flow {
        let entry = self.entry();
        match self.known_graph() {
            _ if !self.state.nodes.all.is_empty() => {}
            Some(graph) => {
                for node in &graph.nodes {
                    self.set_aside(node.origin, node.shape, Amount::Known, node.is_open)?;
                }
            }
            None => {
                let globals = entry.globals.iter().map(|&(symbol, shape)| (Origin::Global(symbol), shape));
                for (origin, shape) in std::iter::once((Origin::Arguments, entry.arguments)).chain(globals) {
                    self.set_aside(origin, shape, Amount::Fixed(1), false)?;
                }
            }
        }
        let (record, mut values) = (self.fill_node(0)?, Values::new());
        for &parameter in &entry.parameters {
            values.push(match parameter {
                Parameter::Value { at, width } => {
                    self.load(Value::Plain(record + u64::from(at)), u32::from(width).div_ceil(8))?
                }
                Parameter::Address { at } => Value::Plain(record + u64::from(at)),
                Parameter::Room(size) => self.allocate_on_stack(Value::Plain(size.into()))?,
            });
        }
        self.finish_call(&values);
        Ok(())
    }

    /// The shape of what a function gives, if it is a stub.
    pub(crate) fn stub_shape(&self, function: SymbolId) -> Option<ShapeId> {
        let stubs = &self.code.entry.as_ref()?.stubs;
        Some(stubs[stubs.binary_search_by_key(&function, |stub| stub.0).ok()?].1)
    }

    pub(crate) fn call_stub(&mut self, function: SymbolId, shape: ShapeId) -> Flow {
        let (caller, origin) = (self.code.function(self.state.frame.function), Origin::Result(function));
        let block = caller.block(self.state.frame.block);
        if block.terminator == Terminator::Unreachable && self.state.frame.at as usize + 1 == block.instructions.len() {
            return Err(End::Excluded);
        }
        let nodes = &self.state.nodes.all;
        // A function with no result needs one node, which says that it was called.
        let is_next =
            |node: &Node| node.origin == origin && (node.vars.is_none() || self.entry().shape(shape).size == 0);
        let node = match nodes.iter().position(is_next) {
            Some(node) => node as u32,
            None => self.set_aside(origin, shape, Amount::Fixed(1), false)?,
        };
        let (record, mut at, mut values) = (self.fill_node(node)?, 0u32, Values::new());
        for to in self.call_of(&self.state.frame).iter().flat_map(|call| &call.results) {
            let bytes = u32::from(caller.registers[to.index()]).div_ceil(8);
            at = at.next_multiple_of(bytes.next_power_of_two());
            let bytes = bytes.min(self.entry().shape(shape).size.saturating_sub(at));
            values.push(if bytes == 0 { Value::ZERO } else { self.load(Value::Plain(record + u64::from(at)), bytes)? });
            at += bytes;
        }
        self.finish_call(&values);
        Ok(())
    }

    /// Gives an object its contents if it is part of the input, and has none yet.
    #[inline]
    pub(crate) fn use_object(&mut self, id: ObjectId) -> Flow {
        if self.state.nodes.all.is_empty() || self.state.memory.live(id).is_none_or(|object| object.size > 0) {
            return Ok(());
        }
        let node = self.state.nodes.all.iter().position(|node| node.object == id);
        node.map_or(Ok(()), |node| self.fill_node(node as u32).map(drop))
    }

    /// Leaves out an access of the zero that the bound has put at the end of a text, which may really go on.
    pub(crate) fn stay_in_text(&mut self, id: ObjectId, offset: Term, bytes: Term, size: Term) -> Flow {
        if !self.state.nodes.all.iter().any(|node| node.is_cut_short && node.object == id) {
            return Ok(());
        }
        let end = self.terms.binary(unmaze_term::BinaryOp::Add, offset, bytes);
        let ends_elsewhere = self.terms.binary(unmaze_term::BinaryOp::Ne, end, size);
        self.bound(ends_elsewhere, "a string may be longer than its bound")
    }

    /// An access outside a buffer whose length nothing gives is no bug, and is left out. Says whether it is such a one.
    pub(crate) fn stay_in_open_buffer(&mut self, id: ObjectId, is_inside: Term) -> Flow<bool> {
        if is_inside == Term::TRUE || !self.state.nodes.all.iter().any(|node| node.is_open && node.object == id) {
            return Ok(false);
        }
        self.bound(is_inside, "an access may go outside a buffer whose length is not stated").map(|()| true)
    }

    /// The pointers that the example takes to an earlier one's object.
    fn aliases(&self) -> impl Iterator<Item = &Node> {
        let path = &self.state.path;
        let aliasing = move |node: &'_ Node, choice| path.value(node.selector(choice)) > OWN;
        self.state
            .nodes
            .all
            .iter()
            .flat_map(move |node| node.choices.iter().filter(move |choice| aliasing(node, choice)).map(move |_| node))
    }

    /// Code that frees what a record points to takes that for its own, so two fields that share it are no input.
    pub(crate) fn shares_what_it_owns(&self) -> bool {
        self.aliases().any(|node| node.origin != Origin::Arguments)
    }

    /// After a path has run `steps` more instructions.
    pub(crate) fn check_bounds(&mut self, steps: u64) -> Flow {
        self.state.nodes.steps += steps;
        let (most, aliases) = (self.entry().bounds.aliases as usize, self.aliases().count());
        let detail = if self.state.nodes.steps > if aliases > 0 { MAX_ALIASED_STEPS } else { MAX_STEPS } {
            "a path is very long, or goes round a cycle of objects".into()
        } else if aliases > most {
            format!("a path has more aliases than {most}")
        } else {
            return Ok(());
        };
        self.cuts.push(crate::Cut::general(Reason::Depth, detail));
        Err(End::Cut)
    }
}
