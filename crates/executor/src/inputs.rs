//! Where a program's unknown bytes come from, and examples of them.

use crate::{
    Executor, Reason, State,
    list::List,
    memory::{Access, Kind, ObjectId},
    outcome::Flow,
    path::Path,
    value::Value,
};
use serde::{Deserialize, Serialize};
use unmaze_term::{BinaryOp, Term, Var};

/// What `@@` stands for.
pub const INPUT_PATH: &str = "/unmaze/input";
/// The most unknown bytes of one path.
pub const MAX_INPUT_BYTES: u32 = 1 << 24;

/// Values for all that a program asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Example {
    /// What it makes symbolic itself, in order.
    pub objects: Vec<(String, Vec<u8>)>,
    /// A harness's buffer, the file or standard input.
    pub input: Option<Vec<u8>>,
    pub arguments: Vec<Vec<u8>>,
    /// What nobody can choose for a native run.
    pub choices: Vec<Vec<u8>>,
    /// What a function that is started by itself can reach.
    pub graph: Option<crate::shapes::Graph>,
    /// How its threads take turns, and what each reads.
    pub schedule: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Object,
    /// The length of the input, whose bytes come next.
    Length,
    Input,
    Argument,
    Choice,
    /// An object of a graph.
    Node,
}

impl Role {
    /// What a verdict's scope calls a source.
    fn label(self, name: &str) -> Option<&str> {
        match self {
            Self::Object | Self::Node => Some(name),
            Self::Input => Some("the input"),
            Self::Argument => Some("an argument"),
            Self::Length | Self::Choice => None,
        }
    }
}

/// Consecutive variables.
#[derive(Clone)]
pub struct Source {
    pub role: Role,
    pub name: String,
    pub first: Var,
    pub size: u32,
}

#[derive(Clone, Default)]
pub struct Inputs {
    pub sources: List<Source>,
    /// How many objects and choices there are.
    pub objects: u32,
    pub choices: u32,
    /// The input's buffer and its length, once it was asked for.
    pub buffer: Option<(ObjectId, Value)>,
}

pub fn little_endian(bytes: &[u8]) -> usize {
    bytes.iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
}

impl Inputs {
    fn example(&self, path: &Path) -> Example {
        let (mut example, mut length) = (Example::default(), 0);
        for source in self.sources.since(0) {
            let mut bytes = path.values(source.first, source.size);
            match source.role {
                Role::Object => example.objects.push((source.name.clone(), bytes)),
                Role::Length => length = little_endian(&bytes),
                Role::Input => example.input = Some(bytes.drain(..length.min(bytes.len())).collect()),
                Role::Argument => example.arguments.push(bytes.into_iter().take_while(|&byte| byte != 0).collect()),
                Role::Choice => example.choices.push(bytes),
                Role::Node => {}
            }
        }
        example
    }
}

impl Executor<'_> {
    /// The inputs of a state, with the values that `path` has.
    pub(crate) fn example_on(&self, state: &State, path: &Path) -> Example {
        let graph = self
            .code
            .entry
            .as_ref()
            .filter(|_| !state.nodes.all.is_empty())
            .map(|entry| state.nodes.graph(entry, path));
        Example { graph, ..state.inputs.example(path) }
    }

    /// Adds `size` variables, whose first values are `known` and then zero, and returns the first.
    pub(crate) fn add_source(&mut self, role: Role, name: String, size: u64, known: Option<&[u8]>) -> Flow<Var> {
        if size > u64::from(MAX_INPUT_BYTES - self.state.path.vars) {
            return Err(self.cut(Reason::Memory, format!("a path has over {MAX_INPUT_BYTES} symbolic bytes")));
        }
        let mut values = known.unwrap_or_default().to_vec();
        values.resize(size as usize, 0);
        let first = self.state.add_variables(&values);
        if let Some(label) = role.label(&name).filter(|label| self.sizes.get(*label).is_none_or(|&most| most < size)) {
            self.sizes.insert(label.into(), size);
        }
        self.state.inputs.sources.push(Source { role, name, first, size: size as u32 });
        Ok(first)
    }

    /// Variables as a little-endian number. For a witness that is never released, their values.
    pub(crate) fn word(&mut self, first: Var, bytes: u32) -> Term {
        if self.options.is_concrete {
            return self.terms.constant_from_bytes(&self.state.path.values(first, bytes), 8 * bytes);
        }
        self.terms.word(first, bytes)
    }

    fn store_vars(&mut self, (id, offset): (ObjectId, Term), first: Var, size: u64) {
        // A number goes in whole, so that a load finds it as one term.
        let step = if matches!(size, 2 | 4 | 8) { size as u32 } else { 1 };
        for at in (0..size as u32).step_by(step as usize) {
            let (word, offset) =
                (self.word(Var(first.0 + at), step), self.terms.binary_constant(BinaryOp::Add, offset, at.into()));
            self.write_at(id, offset, step, Value::of(&self.terms, word));
        }
    }

    /// A witness that is plain bytes gives them to one object after the other.
    fn add_object(&mut self, name: String, size: u64) -> Flow<Var> {
        let known = self.options.witness.as_ref().and_then(|witness| match witness.objects.as_slice() {
            [] => witness.input.as_ref()?.get(self.state.path.vars as usize..),
            objects => Some(&objects.get(self.state.inputs.objects as usize)?.1),
        });
        self.state.inputs.objects += 1;
        self.add_source(Role::Object, name, size, known)
    }

    fn add_choice(&mut self, size: u64) -> Flow<Var> {
        let known =
            self.options.witness.as_ref().and_then(|witness| witness.choices.get(self.state.inputs.choices as usize));
        self.state.inputs.choices += 1;
        self.add_source(Role::Choice, String::new(), size, known.map(Vec::as_slice))
    }

    /// Fills memory with a new object of that name, or with a choice.
    pub(crate) fn make_symbolic(&mut self, pointer: Value, size: Value, name: Option<String>) -> Flow {
        let size = self.used_term(size, 64)?;
        let spot = self.locate(pointer, size, Access::Write)?;
        let size = self.each(size);
        let first = match name {
            Some(name) => self.add_object(name, size)?,
            None => self.add_choice(size)?,
        };
        self.store_vars(spot, first, size);
        Ok(())
    }

    /// A new object of `bytes` bytes as a number, which is at most `highest` if that is given.
    pub(crate) fn any_number(&mut self, name: String, bytes: u32, highest: Option<u64>) -> Flow<Term> {
        let first = self.add_object(name, bytes.into())?;
        let word = self.word(first, bytes);
        if let Some(highest) = highest {
            let is_in_range = self.terms.binary_constant(BinaryOp::Ule, word, highest);
            if !self.holds(is_in_range) {
                return Err(crate::End::Excluded);
            }
            self.keep_only(is_in_range);
        }
        Ok(word)
    }

    /// Any value of `width` bits.
    pub(crate) fn choose(&mut self, width: u32) -> Flow<Term> {
        let first = self.add_choice(width.div_ceil(8).into())?;
        let word = self.word(first, width.div_ceil(8));
        Ok(self.terms.resize(word, width))
    }

    /// The address and the length of the input.
    pub(crate) fn input(&mut self) -> Flow<[Value; 2]> {
        let (id, length) = match self.state.inputs.buffer {
            Some(buffer) => buffer,
            None => self.add_input()?,
        };
        self.state.inputs.buffer = Some((id, length));
        Ok([Value::Plain(id.address()), length])
    }

    fn add_input(&mut self) -> Flow<(ObjectId, Value)> {
        let known = self.options.witness.as_ref().and_then(|witness| witness.input.as_deref());
        let known_length = known.map_or(0, <[u8]>::len) as u64;
        let most = known_length.max(self.options.max_length.into());
        let length_bytes = (most.max(1).ilog2() / 8 + 1).into();
        let first = self.add_source(Role::Length, String::new(), length_bytes, Some(&known_length.to_le_bytes()))?;
        let length = self.word(first, length_bytes as u32);
        let is_in_range = self.terms.binary_constant(BinaryOp::Ule, length, most);
        self.keep_only(is_in_range);
        let length = self.terms.zero_extend(length, 64);
        let (first, length) =
            (self.add_source(Role::Input, String::new(), most, known)?, Value::of(&self.terms, length));
        let id = self.allocate(Kind::Global, length, None)?;
        for at in 0..most as u32 {
            let byte = self.word(Var(first.0 + at), 1);
            let byte = Value::of(&self.terms, byte);
            self.state.memory.object_mut(id).contents.write(&mut self.terms, at.into(), 1, byte);
        }
        Ok((id, length))
    }

    /// The three arguments of `main`.
    pub(crate) fn command_line(&mut self) -> Flow<[Value; 3]> {
        let (options, mut words) = (self.options, Vec::new());
        for argument in &options.arguments {
            let text = with_input_path(argument);
            let id = self.allocate(Kind::Global, Value::Plain(text.len() as u64 + 1), Some(0))?;
            self.state.memory.object_mut(id).contents.write_bytes(0, &text);
            words.push(id);
        }
        let known = options.witness.as_ref().map_or(&[][..], |witness| &witness.arguments);
        for index in 0..options.symbolic_arguments.len().max(known.len()) {
            let known = known.get(index).map(Vec::as_slice);
            let size = u64::from(options.symbolic_arguments.get(index).copied().unwrap_or(0))
                .max(known.map_or(0, <[u8]>::len) as u64);
            let (first, start) =
                (self.add_source(Role::Argument, String::new(), size, known)?, self.terms.constant(0, 64));
            let id = self.allocate(Kind::Global, Value::Plain(size + 1), Some(0))?;
            self.store_vars((id, start), first, size);
            words.push(id);
        }
        // The environment is empty: it is the second null at the end.
        let table = self.allocate(Kind::Global, Value::Plain(8 * (words.len() as u64 + 2)), Some(0))?;
        let addresses: Vec<u8> = words.iter().flat_map(|word| word.address().to_le_bytes()).collect();
        self.state.memory.object_mut(table).contents.write_bytes(0, &addresses);
        Ok([words.len() as u64, table.address(), table.address() + addresses.len() as u64 + 8].map(Value::Plain))
    }

    pub(crate) fn input_is_file(&self) -> bool {
        self.options.arguments.iter().any(|argument| with_input_path(argument) != *argument)
    }
}

fn with_input_path(argument: &[u8]) -> Vec<u8> {
    match argument.windows(2).position(|pair| pair == b"@@") {
        Some(at) => [&argument[..at], INPUT_PATH.as_bytes(), &argument[at + 2..]].concat(),
        None => argument.into(),
    }
}
