//! Declares and calls the runtime's hooks.

use crate::llvm::{Builder, Function, Linkage, Module, Type, Value};
use std::cell::OnceCell;
use unmaze_abi::hooks::Hook;

pub struct Runtime {
    pub module: Module,
    declared: Vec<OnceCell<Function>>,
}

impl Runtime {
    pub fn new(module: Module) -> Self {
        Self { module, declared: vec![OnceCell::new(); Hook::ALL.len()] }
    }

    /// The hook's declaration. It is weak, so the object also links where there is no runtime:
    /// only the runtime can switch to a body that calls it.
    pub fn function(&self, hook: Hook) -> Function {
        *self.declared[hook as usize].get_or_init(|| {
            let types: Vec<Type> = hook.signature().chars().map(|code| self.type_of(code)).collect();
            let ty = types[0].function(&types[1..]);
            let function = self.module.function(hook.symbol(), ty, Linkage::LLVMExternalWeakLinkage);
            function.add_attribute("nounwind");
            // Losses are told apart by their return addresses.
            function.add_attribute("nomerge");
            function
        })
    }

    fn type_of(&self, code: char) -> Type {
        match code {
            'w' => self.module.int(32),
            'q' => self.module.int(64),
            'p' => self.module.pointer(),
            _ => self.module.void(),
        }
    }

    /// Calls a hook. Scalars are zero-extended to the integers that it takes.
    pub fn call(&self, builder: &Builder, hook: Hook, arguments: &[Value]) -> Value {
        let fit = |(&argument, code): (&Value, char)| match code {
            'p' => argument,
            _ => builder.resize(builder.bits(argument), self.type_of(code).width()),
        };
        let arguments: Vec<Value> = arguments.iter().zip(hook.signature().chars().skip(1)).map(fit).collect();
        let call = builder.call(self.function(hook), &arguments);
        self.module.mark(call, "nosanitize", &[]);
        call
    }

    /// A constant that fits any integer parameter.
    pub fn number(&self, value: impl Into<u64>) -> Value {
        self.module.int(64).constant(value.into())
    }
}
