//! How a program starts and finishes, and its memory before it has.

use crate::{
    CodeError, Executor, State, builtins,
    memory::{Kind, Memory},
    shapes::Entry,
    state::Mode,
};
use unmaze_ir::{
    Block, Call, Constant, Definition, Function, Instruction, Linkage, Module, Op, Operand, Register, Symbol, SymbolId,
    Terminator, Width,
};

/// The functions that stand in for the system's start-up code.
pub struct Scaffold {
    pub start: SymbolId,
    /// Takes the status, and runs what `exit` does.
    pub finish: SymbolId,
    pub is_harness: bool,
}

/// Builds a function of one block.
struct Builder<'a> {
    module: &'a mut Module,
    function: Function,
    instructions: Vec<Instruction>,
}

impl<'a> Builder<'a> {
    fn new(module: &'a mut Module, parameters: &[Width]) -> Self {
        let function =
            Function { parameters: parameters.len() as u32, registers: parameters.into(), ..Default::default() };
        Self { module, function, instructions: Vec::new() }
    }

    fn register(&mut self, width: Width) -> Register {
        self.function.registers.push(width);
        Register(self.function.registers.len() as u32 - 1)
    }

    fn constant(&mut self, constant: Constant) -> Operand {
        self.function.constants.push(constant);
        Operand::constant(self.function.constants.len() - 1)
    }

    fn push(&mut self, op: Op) {
        self.instructions.push(Instruction { op, place: Default::default() });
    }

    fn call(&mut self, callee: SymbolId, arguments: &[Operand], results: &[Width]) -> Vec<Operand> {
        let results: Vec<_> = results.iter().map(|&width| self.register(width)).collect();
        let (callee, given) =
            (self.constant(Constant::Address(callee, 0)), results.iter().map(|&to| to.into()).collect());
        self.push(Op::Call(Box::new(Call {
            callee,
            arguments: arguments.into(),
            variadic: None,
            results,
            on_unwind: None,
        })));
        given
    }

    fn call_builtin(&mut self, name: &str, arguments: &[Operand], results: &[Width]) -> Vec<Operand> {
        let builtin = add_symbol(self.module, name, Definition::Missing);
        self.call(builtin, arguments, results)
    }

    /// The address of a copy of `value`.
    fn in_memory(&mut self, value: Operand) -> Operand {
        let (to, width) = (self.register(64), self.function.width(value));
        let size = self.constant(Constant::Bits(64, u64::from(width / 8)));
        self.push(Op::Allocate { to, size });
        self.push(Op::Store { address: to.into(), value, width, order: None });
        to.into()
    }

    fn add_as(mut self, name: &str) -> SymbolId {
        let block =
            Block { instructions: self.instructions, terminator: Terminator::Unreachable, place: Default::default() };
        self.function.blocks.push(block);
        add_symbol(self.module, name, Definition::Function(self.function))
    }
}

fn add_symbol(module: &mut Module, name: &str, definition: Definition) -> SymbolId {
    module.symbols.push(Symbol { name: name.into(), linkage: Linkage::Local, is_model: true, definition });
    SymbolId(module.symbols.len() as u32 - 1)
}

pub fn add_scaffold(module: &mut Module, own_entry: Option<&Entry>) -> Result<Scaffold, CodeError> {
    let defined = |name| module.find(name).filter(|&id| module.function(id).is_some());
    let [main, harness, initialise, at_exit] =
        ["main", "LLVMFuzzerTestOneInput", "LLVMFuzzerInitialize", "__unmaze_at_exit"].map(defined);
    let main = main.filter(|_| own_entry.is_none());
    let entry = own_entry.map(|entry| entry.function).or(main).or(harness).ok_or(CodeError::NoEntry)?;
    let gives_value = |block: &Block| matches!(&block.terminator, Terminator::Return(values) if !values.is_empty());
    let gives_status =
        main.and_then(|main| module.function(main)).is_some_and(|main| main.blocks.iter().any(gives_value));
    let (constructors, destructors) = (module.constructors.clone(), module.destructors.clone());

    let mut builder = Builder::new(module, &[32]);
    for function in at_exit.into_iter().chain(destructors.iter().rev().map(|&(_, function)| function)) {
        builder.call(function, &[], &[]);
    }
    builder.call_builtin(builtins::END, &[Register(0).into()], &[]);
    let finish = builder.add_as("__unmaze_finish");

    let mut builder = Builder::new(module, &[]);
    let command = builder.call_builtin(builtins::ARGUMENTS, &[], &[32, 64, 64]);
    for (_, constructor) in constructors {
        builder.call(constructor, &command, &[]);
    }
    let mut arguments = command.clone();
    if own_entry.is_some() {
        let widths =
            builder.module.function(entry).map(|function| function.registers[..function.parameters as usize].to_vec());
        arguments = builder.call_builtin(crate::entry::ENTER, &[], &widths.unwrap_or_default());
    } else if main.is_none() {
        if let Some(initialise) = initialise {
            let addresses = [builder.in_memory(command[0]), builder.in_memory(command[1])];
            builder.call(initialise, &addresses, &[]);
        }
        arguments = builder.call_builtin(builtins::INPUT, &[], &[64, 64]);
    }
    let status = builder.call(entry, &arguments, if gives_status { &[32] } else { &[] }).pop();
    let status = status.unwrap_or_else(|| builder.constant(Constant::Bits(32, 0)));
    // Destructors would meet variables that hold anything.
    match own_entry {
        Some(_) => builder.call_builtin(builtins::END, &[status], &[]),
        None => builder.call(finish, &[status], &[]),
    };
    Ok(Scaffold { start: builder.add_as("__unmaze_start"), finish, is_harness: main.is_none() && own_entry.is_none() })
}

impl Executor<'_> {
    /// The state before the program's first instruction.
    pub fn start(&mut self) -> State {
        let (code, mut memory) = (self.code, Memory::default());
        for symbol in &code.module.symbols {
            let (kind, size) = match &symbol.definition {
                Definition::Variable(variable) if variable.is_constant => (Kind::Constant, variable.size),
                Definition::Variable(variable) => (Kind::Global, variable.size),
                Definition::Function(_) => (Kind::Function, 0),
                _ => (Kind::Absent, 0),
            };
            let id = memory.allocate(kind, size, None, Some(0)).expect("the number of symbols was checked");
            if let Definition::Variable(variable) = &symbol.definition {
                let contents = &mut memory.object_mut(id).contents;
                contents.write_bytes(0, &variable.bytes);
                for relocation in &variable.relocations {
                    let pointer = code.object_of(relocation.symbol).pointer(&mut self.terms, relocation.offset);
                    contents.write(&mut self.terms, relocation.at, 8, pointer);
                }
            }
        }
        let mode = if self.options.witness.is_some() { Mode::Following } else { Mode::Forking };
        State { frame: self.new_frame(code.scaffold.start), memory, mode, covers_new: true, ..State::default() }
    }
}
