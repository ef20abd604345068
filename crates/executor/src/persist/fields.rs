//! How each part of a state goes into a blob.

use super::{Damaged, Loaded, Reader, Writer};
use crate::{
    EdgeId, State,
    entry::{Amount, Choice, Node as InputNode, Nodes},
    inputs::{Inputs, Role, Source},
    list::{Link, List},
    memory::{Contents, Kind, Life, Memory, Object, ObjectId, PAGE_BYTES, Page, Write},
    path::{Group, Path},
    shapes::{Origin, ShapeId},
    state::{Frame, Mode},
    story::{Output, Passage},
    threads::search::{Given, KnownSource, Lineage, Postponed, Replay, Search},
    tree::{MAX_HEIGHT, Node, Tree},
    value::{Cause, Rich, Value},
};
use std::rc::Rc;
use unmaze_ir::{BlockId, SymbolId};
use unmaze_solver::ByteSet;
use unmaze_term::Var;

pub(super) trait Field: Sized {
    fn write(&self, writer: &mut Writer);
    fn read(reader: &mut Reader) -> Loaded<Self>;
}

/// A type that is written as another one is.
macro_rules! by_way_of {
    ($($name:ty as $other:ty: $there:expr, $back:expr;)*) => {$(
        impl Field for $name {
            fn write(&self, writer: &mut Writer) {
                let there: fn(&Self) -> $other = $there;
                there(self).write(writer);
            }

            fn read(reader: &mut Reader) -> Loaded<Self> {
                let back: fn($other) -> Option<Self> = $back;
                back(<$other>::read(reader)?).ok_or(Damaged)
            }
        }
    )*};
}

macro_rules! structures {
    ($($name:ident { $($field:ident),* $(; $($skipped:ident),*)? })*) => {$(
        impl Field for $name {
            fn write(&self, writer: &mut Writer) {
                $(self.$field.write(writer);)*
            }

            fn read(reader: &mut Reader) -> Loaded<Self> {
                Ok(Self { $($field: Field::read(reader)?,)* $($($skipped: Default::default()),*)? })
            }
        }
    )*};
}

macro_rules! choices {
    ($($name:ident { $($variant:ident),* })*) => {
        by_way_of! { $($name as u64: |choice| *choice as u64, |code| [$(Self::$variant),*].into_iter().find(|choice| *choice as u64 == code);)* }
    };
}

by_way_of! {
    u32 as u64: |number| (*number).into(), |number| number.try_into().ok();
    u8 as u64: |number| (*number).into(), |number| number.try_into().ok();
    bool as u64: |truth| (*truth).into(), |number| Some(number != 0);
    SymbolId as u32: |id| id.0, |number| Some(Self(number));
    BlockId as u32: |id| id.0, |number| Some(Self(number));
    EdgeId as u32: |id| id.0, |number| Some(Self(number));
    ObjectId as u32: |id| id.0, |number| Some(Self(number));
    Var as u32: |var| var.0, |number| Some(Self(number));
    Cause as u32: |cause| cause.0.get(), |number| number.try_into().ok().map(Self);
    ShapeId as u32: |id| id.0, |number| Some(Self(number));
    Origin as (u8, SymbolId): |origin| match *origin {
        Self::Arguments => (0, SymbolId(0)),
        Self::Global(symbol) => (1, symbol),
        Self::Result(symbol) => (2, symbol),
        Self::Heap => (3, SymbolId(0)),
    }, |(tag, symbol)| {
        [Self::Arguments, Self::Global(symbol), Self::Result(symbol), Self::Heap].get(usize::from(tag)).copied()
    };
    Amount as (u8, (Var, u32)): |amount| match *amount {
        Self::Fixed(count) => (0, (Var(0), count)),
        Self::Counted(first, bytes) => (1, (first, bytes)),
        Self::Open => (2, (Var(0), 0)),
        Self::Known => (3, (Var(0), 0)),
    }, |(tag, (first, number))| {
        [Self::Fixed(number), Self::Counted(first, number), Self::Open, Self::Known].get(usize::from(tag)).copied()
    };
    // Most bytes are free.
    ByteSet as [u64; 4]: |set| set.words().map(|word| !word), |words| Some(Self::from_words(words.map(|word| !word)));
}

choices! {
    Mode { Forking, Following, Probing }
    Kind { Stack, Heap, Global, Constant, Function, Absent }
    Life { Live, OutOfScope, Ended }
    Role { Object, Length, Input, Argument, Choice, Node }
}

structures! {
    State { frame, callers, memory, path, inputs, nodes, mode, doubt, heading, forks, covers_new, carried, passages, output, threads }
    Frame { function, block, at, registers, objects, variadic, stack_bytes }
    Memory { objects, slots, gap, free }
    Object { id, kind, life, size, symbolic_size, contents, next_free }
    Contents { fill, pages, writes }
    Write { offset, value }
    Rich { bits, undefined, cause, object }
    Path { conditions, groups, vars, tied; lists, example_id }
    Group { values, allowed, pinned }
    Inputs { sources, objects, choices, buffer }
    Source { role, name, first, size }
    Nodes { all, steps }
    InputNode { object, origin, shape, amount, is_open, is_cut_short, vars, choices }
    Choice { at, targets, function }
    Passage { function, block, side }
    Output { stream, bytes }
    Search { base, max_threads, graph, agenda, lineage, replay; recording }
    Lineage { given, sources; snapshots }
    Given { after, conditions, goal }
    KnownSource { after, nth, first, size }
    Postponed { graph, alternative, path, forks, lineage }
    Replay { kept, path, given; has_begun }
}

impl Field for u64 {
    fn write(&self, writer: &mut Writer) {
        writer.number(*self);
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        reader.number()
    }
}

impl Field for String {
    fn write(&self, writer: &mut Writer) {
        writer.bytes(self.as_bytes());
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        Self::from_utf8(reader.bytes()?).map_err(|_| Damaged)
    }
}

impl Field for Value {
    fn write(&self, writer: &mut Writer) {
        matches!(self, Self::Rich(_)).write(writer);
        match self {
            Self::Plain(bits) => bits.write(writer),
            Self::Rich(rich) => rich.write(writer),
        }
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        if bool::read(reader)? { Rich::read(reader).map(Self::Rich) } else { u64::read(reader).map(Self::Plain) }
    }
}

impl Field for Page {
    fn write(&self, writer: &mut Writer) {
        writer.bytes(&self.bytes);
        writer.bytes(&self.marks);
        self.values.write(writer);
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        let mut array = || <[u8; PAGE_BYTES]>::try_from(reader.bytes()?).map_err(|_| Damaged);
        Some(Self { bytes: array()?, marks: array()?, values: Field::read(reader)? })
            .filter(Self::is_whole)
            .ok_or(Damaged)
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn write(&self, writer: &mut Writer) {
        self.0.write(writer);
        self.1.write(writer);
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        Ok((A::read(reader)?, B::read(reader)?))
    }
}

impl<T: Field> Field for Option<T> {
    fn write(&self, writer: &mut Writer) {
        self.is_some().write(writer);
        self.iter().for_each(|item| item.write(writer));
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        bool::read(reader)?.then(|| T::read(reader)).transpose()
    }
}

impl<T: Field> Field for Vec<T> {
    fn write(&self, writer: &mut Writer) {
        writer.number(self.len() as u64);
        self.iter().for_each(|item| item.write(writer));
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        (0..reader.number()?).map(|_| T::read(reader)).collect()
    }
}

impl<T: Field, const N: usize> Field for [T; N] {
    fn write(&self, writer: &mut Writer) {
        self.iter().for_each(|item| item.write(writer));
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        (0..N).map(|_| T::read(reader)).collect::<Loaded<Vec<T>>>()?.try_into().map_err(|_| Damaged)
    }
}

impl<T: Field + 'static> Field for Rc<T> {
    fn write(&self, writer: &mut Writer) {
        let digest = writer.memo.digest_of(self).unwrap_or_else(|| {
            let digest = writer.blob(|writer| T::write(self, writer));
            writer.memo.note(self, digest);
            digest
        });
        writer.child(digest);
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        let digest = reader.child()?;
        if let Some(item) = reader.memo.find(digest) {
            return Ok(item);
        }
        let item = Self::new(reader.blob(digest, T::read)?);
        reader.memo.note(&item, digest);
        Ok(item)
    }
}

impl<T: Field + 'static> Field for Node<T> {
    fn write(&self, writer: &mut Writer) {
        match self {
            Self::Empty => writer.number(0),
            Self::Leaf(item) => (1u8, item.clone()).write(writer),
            Self::Branch(children) => (2u8, children.clone()).write(writer),
        }
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        match reader.number()? {
            0 => Ok(Self::Empty),
            1 => Field::read(reader).map(Self::Leaf),
            _ => Field::read(reader).map(Self::Branch),
        }
    }
}

impl<T: Field + 'static> Field for Tree<T> {
    fn write(&self, writer: &mut Writer) {
        self.height.write(writer);
        self.root.write(writer);
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        let height = Some(u32::read(reader)?).filter(|&height| height <= MAX_HEIGHT).ok_or(Damaged)?;
        Ok(Self { height, root: Node::read(reader)? })
    }
}

/// A link's blob starts with the list before it. Lists are long, so neither way recurses along one.
impl<T: Field + 'static> Field for List<T> {
    fn write(&self, writer: &mut Writer) {
        let links = std::iter::successors(self.0.as_ref(), |link| link.older.0.as_ref());
        let unsaved: Vec<_> = links.take_while(|link| writer.memo.digest_of(link).is_none()).collect();
        for link in unsaved.into_iter().rev() {
            let digest = writer.blob(|writer| {
                link.older.write(writer);
                link.item.write(writer);
            });
            writer.memo.note(link, digest);
        }
        let newest = self.0.as_ref().and_then(|link| writer.memo.digest_of(link));
        newest.is_some().write(writer);
        newest.into_iter().for_each(|digest| writer.child(digest));
    }

    fn read(reader: &mut Reader) -> Loaded<Self> {
        let newest = |reader: &mut Reader| bool::read(reader)?.then(|| reader.child()).transpose();
        let (mut list, mut unread, mut next) = (Self::default(), Vec::new(), newest(reader)?);
        while let Some(digest) = next {
            if let Some(link) = reader.memo.find::<Link<T>>(digest) {
                list = Self(Some(link));
                break;
            }
            let rest;
            (next, rest) = reader.blob(digest, |reader| Ok((newest(reader)?, std::mem::take(&mut reader.rest))))?;
            unread.push((digest, rest));
        }
        for (digest, rest) in unread.into_iter().rev() {
            list.push(reader.within(rest, T::read)?);
            list.0.iter().for_each(|link| reader.memo.note(link, digest));
        }
        Ok(list)
    }
}
