//! How to start at any function: the shapes of what it can reach, as its debug types give them.

use serde::{Deserialize, Serialize};
use unmaze_ir::{SymbolId, Width};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ShapeId(pub u32);

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub function: SymbolId,
    pub shapes: Vec<Shape>,
    /// The arguments are the fields of one record, from which each of the function's parameters is taken.
    pub arguments: ShapeId,
    pub parameters: Vec<Parameter>,
    /// The variables that may hold anything.
    pub globals: Vec<(SymbolId, ShapeId)>,
    /// The functions without a body that give any result, in ascending order.
    pub stubs: Vec<(SymbolId, ShapeId)>,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Parameter {
    Value {
        at: u32,
        width: Width,
    },
    Address {
        at: u32,
    },
    /// The address of room for a result of this size.
    Room(u32),
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Bounds {
    /// Of one path: the records of each type, and the pointers that lead to an earlier one's object.
    pub objects: u32,
    pub aliases: u32,
    /// The bytes of a buffer whose length a field gives, and of one whose length nothing does.
    pub length: u32,
    pub open_length: u32,
}

/// A type, with the records and arrays in it laid flat.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Shape {
    pub name: String,
    pub size: u32,
    pub form: Form,
    pub fields: Vec<Field>,
    pub conditions: Vec<Condition>,
    /// An array of no fixed length at its end.
    pub tail: Option<Tail>,
    /// Whether it has a union, of which only the member with a pointer is tried.
    pub is_narrowed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Form {
    #[default]
    Record,
    Scalar,
    /// A `char`. A buffer of them whose length is open ends in a zero.
    Text,
}

#[derive(Clone, Debug, Serialize)]
pub struct Field {
    pub name: String,
    pub slot: Slot,
    pub sort: Sort,
}

/// Bytes of a shape.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Slot {
    pub at: u32,
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Sort {
    Integer { is_signed: bool },
    Truth,
    Float,
    Bytes,
    Pointer { target: Target, may_be_null: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Target {
    Objects(ShapeId, Extent),
    /// A stub.
    Function(SymbolId),
}

/// How many elements there are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Extent {
    Fixed(u32),
    /// As many as that field of the same record says.
    Counted(Slot),
    /// Nothing says, so going outside them is no bug.
    Open,
}

#[derive(Clone, Debug, Serialize)]
pub struct Tail {
    pub name: String,
    pub at: u32,
    pub element_size: u32,
    pub extent: Extent,
}

/// A precondition. Its sides are compared as the numbers that they are.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Condition {
    pub sides: [Side; 2],
    pub relation: Relation,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Side {
    Number(i64),
    Field { slot: Slot, is_signed: bool },
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum Relation {
    Equal,
    Unequal,
    Below,
    AtMost,
}

/// The input of a function. Its first node is the arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<GraphNode>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GraphNode {
    pub origin: Origin,
    pub shape: ShapeId,
    /// With zeros for its pointers.
    pub bytes: Vec<u8>,
    /// The pointers that are not null, by their offset.
    pub links: Vec<(u32, Link)>,
    pub is_open: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    #[default]
    Arguments,
    Global(SymbolId),
    /// What one call of a stub gives. Those of one stub are in the order of its calls.
    Result(SymbolId),
    Heap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    Node(u32),
    Function(SymbolId),
}

impl Entry {
    pub fn shape(&self, id: ShapeId) -> &Shape {
        &self.shapes[id.0 as usize]
    }
}

impl Shape {
    pub fn has_pointers(&self) -> bool {
        self.fields.iter().any(|field| matches!(field.sort, Sort::Pointer { .. }))
    }

    /// Where each element of an object of `size` bytes starts.
    pub fn elements(&self, size: u32) -> impl Iterator<Item = u32> + use<> {
        let (count, step) = (if self.tail.is_some() { 1 } else { size / self.size.max(1) }, self.size);
        (0..count).map(move |index| index * step)
    }
}

impl Slot {
    pub fn range(self) -> std::ops::Range<usize> {
        self.at as usize..(self.at + self.size) as usize
    }
}
