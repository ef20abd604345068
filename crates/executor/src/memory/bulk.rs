//! Copying and filling many bytes. A symbolic size forks for each of its values.

use super::{Contents, Kind, ObjectId, access::Access};
use crate::{Executor, Reason, outcome::Flow, value::Value};
use unmaze_term::{BinaryOp::*, Term};

/// The most bytes of one copy or fill, unless it fills a whole object.
const MAX_BYTES: u64 = 1 << 32;
/// Up to this many go to a symbolic offset as they are. For more, that forks.
const MAX_SCATTERED_BYTES: u64 = 1 << 10;
/// The most bytes of a text that the executor itself reads.
const MAX_TEXT_BYTES: u64 = 1 << 12;

type Spot = (ObjectId, Term);

impl Executor<'_> {
    /// `None` if there are no bytes, and then the pointer may be anything.
    fn size_of_some(&mut self, size: Value) -> Flow<Option<Term>> {
        let size = self.used_term(size, 64)?;
        let is_zero = self.terms.binary_constant(Eq, size, 0);
        Ok((!self.decide(is_zero)).then_some(size))
    }

    fn each_size(&mut self, size: Term) -> Flow<u64> {
        let bytes = self.each(size);
        if bytes > MAX_BYTES {
            return Err(self.cut(Reason::Memory, format!("a copy of over {} GiB", MAX_BYTES >> 30)));
        }
        Ok(bytes)
    }

    /// Settles a spot's offset if many bytes go there, and returns it if pages alone hold those bytes.
    fn in_pages(&mut self, (id, offset): &mut Spot, bytes: u64) -> Option<u64> {
        if bytes > MAX_SCATTERED_BYTES {
            let at = self.each(*offset);
            *offset = self.terms.constant(at, 64);
        }
        let at = self.terms.as_constant(*offset)?;
        (!self.state.memory.object(*id).contents.may_be_overwritten(&self.terms, &(at..at + bytes))).then_some(at)
    }

    /// The offsets and sizes of the words that make up `bytes` bytes.
    fn words(&self, bytes: u64, offsets: &[Term]) -> impl Iterator<Item = (u64, u32)> + use<> {
        let bits = offsets.iter().fold(bytes | 8, |bits, &offset| bits | self.terms.facts(offset).possible);
        let size = 1 << bits.trailing_zeros();
        (0..bytes).step_by(size).map(move |at| (at, size as u32))
    }

    pub(crate) fn copy(&mut self, to: Value, from: Value, size: Value, may_overlap: bool) -> Flow {
        if let (true, Value::Plain(bytes)) = (self.state.has_threads(), size) {
            self.watch_direct(from, bytes, Access::Read, None);
            self.watch_direct(to, bytes, Access::Write, None);
        }
        if let Value::Plain(bytes) = size
            && let Some(((target, at), (source, start))) =
                self.state.memory.directly(to, bytes).zip(self.state.memory.directly(from, bytes))
            && target.kind != Kind::Constant
            && (may_overlap || target.id != source.id || at.abs_diff(start) >= bytes)
        {
            let (id, source) = (target.id, source.contents.clone());
            self.state.memory.object_mut(id).contents.copy_range(at, &source, start, bytes);
            return Ok(());
        }
        let Some(size) = self.size_of_some(size)? else { return Ok(()) };
        let (mut source, mut target) = (self.locate(from, size, Access::Read)?, self.locate(to, size, Access::Write)?);
        if !may_overlap && source.0 == target.0 {
            let terms = &mut self.terms;
            let mut is_apart = terms.equal(source.1, target.1);
            for (low, high) in [(source.1, target.1), (target.1, source.1)] {
                let end = terms.binary(Add, low, size);
                let is_before = terms.binary(Ule, end, high);
                is_apart = terms.or(is_apart, is_before);
            }
            self.require(is_apart, "overlapping-copy", |_| "the two ranges of a `memcpy` overlap".into())?;
        }
        let bytes = self.each_size(size)?;
        if let (Some(start), Some(at)) = (self.in_pages(&mut source, bytes), self.in_pages(&mut target, bytes)) {
            let contents = self.state.memory.object(source.0).contents.clone();
            self.state.memory.object_mut(target.0).contents.copy_range(at, &contents, start, bytes);
            return Ok(());
        }
        let mut words = Vec::new();
        for (at, size) in self.words(bytes, &[source.1, target.1]) {
            let offset = self.terms.binary_constant(Add, source.1, at);
            words.push((at, size, self.read_at(source.0, offset, size)));
        }
        for (at, size, word) in words {
            let offset = self.terms.binary_constant(Add, target.1, at);
            self.write_at(target.0, offset, size, word);
        }
        Ok(())
    }

    /// `byte` has 8 bits.
    pub(crate) fn fill(&mut self, to: Value, byte: Value, size: Value) -> Flow {
        if let (Value::Plain(address), Value::Plain(byte)) = (to, byte)
            && let Some(object) = self.state.memory.live(ObjectId::at(address))
            && address == object.id.address()
            && matches!(object.kind, Kind::Stack | Kind::Heap | Kind::Global)
            && size == object.symbolic_size.map_or(Value::Plain(object.size), |size| Value::of(&self.terms, size))
        {
            if self.state.has_threads() {
                self.watch_whole(ObjectId::at(address));
            }
            self.state.memory.object_mut(ObjectId::at(address)).contents = Contents::filled(Some(byte as u8));
            return Ok(());
        }
        let Some(size) = self.size_of_some(size)? else { return Ok(()) };
        let mut target = self.locate(to, size, Access::Write)?;
        let bytes = self.each_size(size)?;
        if let Some(at) = self.in_pages(&mut target, bytes) {
            self.state.memory.object_mut(target.0).contents.fill_range(at, bytes, byte);
            return Ok(());
        }
        let byte = byte.rich(&mut self.terms, 8);
        for (at, size) in self.words(bytes, &[target.1]) {
            let word = (1..size).fold(byte, |low, _| crate::value::Rich::concat(&mut self.terms, byte, low));
            let offset = self.terms.binary_constant(Add, target.1, at);
            self.write_at(target.0, offset, size, word.settled(&self.terms));
        }
        Ok(())
    }

    /// A name or a message that the program gives. It ends at the first byte that is zero, unknown or unreadable.
    pub(crate) fn load_text(&mut self, pointer: Value) -> String {
        let Value::Plain(address) = pointer else { return String::new() };
        let byte = |at: u64| {
            let (object, offset) = self.state.memory.directly(Value::Plain(address.wrapping_add(at)), 1)?;
            match object.contents.read(&mut self.terms, offset, 1) {
                Value::Plain(byte @ 1..) => Some(byte as u8),
                _ => None,
            }
        };
        String::from_utf8_lossy(&(0..MAX_TEXT_BYTES).map_while(byte).collect::<Vec<_>>()).into()
    }
}
