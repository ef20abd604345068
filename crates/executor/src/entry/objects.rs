//! Gives an object of the input its size and its contents.

use super::{
    Amount, Choice, Node, OWN,
    shapes::{Condition, Extent, Form, GraphNode, Link, Origin, Relation, Shape, Side, Slot, Sort, Target},
};
use crate::{
    Cut, End, Executor, Reason,
    inputs::Role,
    memory::Contents,
    outcome::Flow,
    value::{Rich, Value},
};
use std::rc::Rc;
use unmaze_term::{BinaryOp::*, Term, Var};

/// The earlier objects that one pointer can lead to.
const MAX_CANDIDATES: usize = 3;
/// An array of pointers whose length is open has this many.
const OPEN_POINTERS: u32 = 2;

impl Executor<'_> {
    /// Returns the address of its object. A copy that is forked here finds the work done.
    pub(super) fn fill_node(&mut self, index: u32) -> Flow<u64> {
        let (entry, node) = (self.entry(), self.state.nodes.all[index as usize].clone());
        if node.vars.is_some() {
            return Ok(node.object.address());
        }
        let shape = entry.shape(node.shape);
        let known =
            self.known_graph().filter(|_| node.amount == Amount::Known).map(|graph| &graph.nodes[index as usize]);
        let (room, mut size) = match known {
            Some(known) => (known.bytes.len() as u32, None),
            None => self.measure(&node, shape)?,
        };
        let first = self.add_node_vars(&node, shape, room, known)?;
        let (mut contents, mut choices, mut conditions) = (Contents::default(), Vec::new(), Term::TRUE);
        for at in 0..room {
            let byte = self.word(Var(first.0 + at), 1);
            let byte = Value::of(&self.terms, byte);
            contents.write(&mut self.terms, at.into(), 1, byte);
        }
        Rc::make_mut(&mut self.state.nodes.all)[index as usize].vars = Some((first, room));
        for start in shape.elements(room).take_while(|_| shape.form == Form::Record || shape.has_pointers()) {
            for field in &shape.fields {
                let at = start + field.slot.at;
                if let Sort::Pointer { target, may_be_null } = field.sort {
                    let choice = self.choice(at, target, Var(first.0 + start), known)?;
                    let pointer = self.pointer(&choice, Var(first.0 + at), may_be_null, known.is_some());
                    contents.write(&mut self.terms, at.into(), 8, pointer);
                    choices.push(choice);
                } else if field.sort == Sort::Truth && known.is_none() {
                    self.confine(Var(first.0 + at), 0, 1);
                }
            }
            for condition in shape.conditions.iter().filter(|_| !matches!(node.origin, Origin::Result(_))) {
                let holds = self.condition(condition, Var(first.0 + start));
                conditions = self.terms.and(conditions, holds);
            }
        }
        if node.is_open && shape.form == Form::Text && known.is_none() {
            self.confine(Var(first.0 + room - 1), 0, 0);
            Rc::make_mut(&mut self.state.nodes.all)[index as usize].is_cut_short = true;
        }
        if let Some((tail, Extent::Counted(slot))) =
            shape.tail.as_ref().map(|tail| (tail, tail.extent)).filter(|_| known.is_none())
        {
            let count = self.number(slot, first, false, 64);
            let fits = self.terms.binary_constant(Ule, count, ((room - tail.at) / tail.element_size).into());
            self.bound(fits, "an array may be longer than its bound")?;
            let bytes = self.terms.binary_constant(Mul, count, tail.element_size.into());
            size = Some(self.terms.binary_constant(Add, bytes, tail.at.into()));
        }
        Rc::make_mut(&mut self.state.nodes.all)[index as usize].choices = choices;
        let least = size.map_or(room.into(), |size| self.terms.facts(size).min);
        let object = self.state.memory.object_mut(node.object);
        (object.size, object.symbolic_size, object.contents) = (least, size, contents);
        if shape.is_narrowed {
            self.cuts.push(Cut::general(
                Reason::Concretisation,
                format!("a union in {} was taken for its pointer", shape.name),
            ));
        }
        self.assume(conditions).map(|()| node.object.address())
    }

    /// The most bytes that a new object can have, and its size if that is symbolic.
    fn measure(&mut self, node: &Node, shape: &Shape) -> Flow<(u32, Option<Term>)> {
        let bounds = self.entry().bounds;
        let is_alike =
            |other: &&Node| other.shape == node.shape && other.origin == Origin::Heap && other.vars.is_some();
        if shape.form == Form::Record && self.state.nodes.all.iter().filter(is_alike).count() >= bounds.objects as usize
        {
            self.cuts.push(Cut::general(
                Reason::Depth,
                format!("a path uses over {} objects of {}", bounds.objects, shape.name),
            ));
            return Err(End::Cut);
        }
        let fitting = |bytes: u32, size: u32| (bytes / size.max(1)).max(1);
        let count = match (node.amount, &shape.tail) {
            (_, Some(tail)) => {
                let count = match tail.extent {
                    Extent::Fixed(count) => count,
                    Extent::Counted(_) => fitting(bounds.length, tail.element_size),
                    Extent::Open => fitting(bounds.open_length, tail.element_size),
                };
                return Ok((shape.size.max(tail.at + count * tail.element_size), None));
            }
            (Amount::Counted(first, bytes), _) => {
                let most = if shape.has_pointers() { bounds.objects } else { fitting(bounds.length, shape.size) };
                let count = self.number(Slot { at: 0, size: bytes }, first, false, 64);
                let fits = self.terms.binary_constant(Ule, count, most.into());
                self.bound(fits, "a buffer may be longer than its bound")?;
                // Its high bits are zero now, and a narrow count makes easier queries.
                let count = self.terms.extract(count, 0, (most.max(1).ilog2() + 1).next_multiple_of(8));
                let count = self.terms.zero_extend(count, 64);
                return Ok((most * shape.size, Some(self.terms.binary_constant(Mul, count, shape.size.into()))));
            }
            (Amount::Fixed(count), _) => count,
            _ if shape.has_pointers() => OPEN_POINTERS,
            _ => fitting(bounds.open_length, shape.size),
        };
        Ok((count * shape.size, None))
    }

    /// In the first example each pointer has an object of its own, which takes a path furthest.
    fn add_node_vars(&mut self, node: &Node, shape: &Shape, room: u32, known: Option<&GraphNode>) -> Flow<Var> {
        let mut values = known.map_or_else(|| vec![0; room as usize], |known| known.bytes.clone());
        match known {
            Some(known) => known.links.iter().for_each(|&(at, _)| values[at as usize] = OWN),
            None => {
                let pointers = || shape.fields.iter().filter(|field| matches!(field.sort, Sort::Pointer { .. }));
                shape
                    .elements(room)
                    .for_each(|start| pointers().for_each(|field| values[(start + field.slot.at) as usize] = OWN));
            }
        }
        let name = match node.origin {
            Origin::Arguments => "arguments".into(),
            Origin::Global(symbol) | Origin::Result(symbol) => self.code.module.symbol(symbol).name.clone(),
            Origin::Heap => shape.name.clone(),
        };
        self.add_source(Role::Node, name, room.into(), Some(&values))
    }

    /// Where a pointer can lead. `element` is the first variable of the record that holds it.
    fn choice(&mut self, at: u32, target: Target, element: Var, known: Option<&GraphNode>) -> Flow<Choice> {
        let link = known.and_then(|known| known.links.iter().find(|link| link.0 == at)).map(|link| link.1);
        let (shape, extent) = match (target, link) {
            (Target::Function(function), _) => return Ok(Choice { at, targets: Vec::new(), function }),
            (_, Some(Link::Node(node))) => return Ok(Choice { at, targets: vec![node], function: Default::default() }),
            _ if known.is_some() => return Ok(Choice { at, targets: Vec::new(), function: Default::default() }),
            (Target::Objects(shape, extent), _) => (shape, extent),
        };
        let amount = match extent {
            Extent::Fixed(count) => Amount::Fixed(count),
            Extent::Counted(slot) => Amount::Counted(Var(element.0 + slot.at), slot.size),
            Extent::Open => Amount::Open,
        };
        let (entry, nodes) = (self.entry(), &self.state.nodes.all);
        // Arguments can share an object that neither has used yet.
        let holds_arguments = nodes[0].vars.is_some_and(|(first, _)| first == element);
        let can_share = |node: &Node| {
            (node.origin, node.shape, node.amount) == (Origin::Heap, shape, amount)
                && (holds_arguments || node.vars.is_some())
        };
        let candidates = (0..nodes.len() as u32).rev().filter(|&node| can_share(&nodes[node as usize]));
        let earlier: Vec<u32> = candidates.take(if entry.bounds.aliases > 0 { MAX_CANDIDATES } else { 0 }).collect();
        let is_open =
            amount == Amount::Open || entry.shape(shape).tail.as_ref().is_some_and(|tail| tail.extent == Extent::Open);
        let own = self.set_aside(Origin::Heap, shape, amount, is_open)?;
        Ok(Choice { at, targets: std::iter::once(own).chain(earlier).collect(), function: Default::default() })
    }

    fn pointer(&mut self, choice: &Choice, selector: Var, may_be_null: bool, is_known: bool) -> Value {
        let objects = choice.targets.iter().map(|&node| self.state.nodes.all[node as usize].object);
        let function = choice.targets.is_empty().then(|| self.code.object_of(choice.function));
        let addresses: Vec<u64> =
            std::iter::once(0).chain(objects.chain(function).map(|object| object.address())).collect();
        let example = self.state.path.value(selector);
        let (lowest, highest) =
            if is_known { (example, example) } else { (u8::from(!may_be_null), addresses.len() as u8 - 1) };
        self.confine(selector, lowest, highest);
        let (byte, mut pointer) = (self.word(selector, 1), self.terms.constant(addresses[usize::from(highest)], 64));
        for value in lowest..highest {
            let (is_that, address) = (
                self.terms.binary_constant(Eq, byte, value.into()),
                self.terms.constant(addresses[usize::from(value)], 64),
            );
            pointer = self.terms.ite(is_that, address, pointer);
        }
        Rich::defined(pointer).settled(&self.terms)
    }

    /// The example must be in that range.
    fn confine(&mut self, var: Var, lowest: u8, highest: u8) {
        let byte = self.terms.var(var);
        let above = self.terms.binary_constant(Sub, byte, lowest.into());
        let is_within = self.terms.binary_constant(Ule, above, (highest - lowest).into());
        self.keep_only(is_within);
    }

    fn number(&mut self, slot: Slot, element: Var, is_signed: bool, width: u32) -> Term {
        let word = self.word(Var(element.0 + slot.at), slot.size.min(8));
        if is_signed { self.terms.sign_extend(word, width) } else { self.terms.zero_extend(word, width) }
    }

    fn condition(&mut self, condition: &Condition, element: Var) -> Term {
        let is_large = |side: &Side| matches!(side, Side::Field { slot, is_signed: false } if slot.size >= 8);
        let may_be_negative = |side: &Side| matches!(side, Side::Number(..0) | Side::Field { is_signed: true, .. });
        let (is_signed, sides) = (condition.sides.iter().any(may_be_negative), condition.sides);
        let width = if is_signed && sides.iter().any(is_large) { 72 } else { 64 };
        let [a, b] = sides.map(|side| match side {
            Side::Field { slot, is_signed } => self.number(slot, element, is_signed, width),
            Side::Number(number) => {
                let number = self.terms.constant(number as u64, 64);
                self.terms.sign_extend(number, width)
            }
        });
        let op = match (condition.relation, is_signed) {
            (Relation::Equal, _) => Eq,
            (Relation::Unequal, _) => Ne,
            (Relation::Below, true) => Slt,
            (Relation::Below, false) => Ult,
            (Relation::AtMost, true) => Sle,
            (Relation::AtMost, false) => Ule,
        };
        self.terms.binary(op, a, b)
    }
}
