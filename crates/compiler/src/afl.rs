//! Readies a program that uses AFL++'s macros, whose server starts in the middle of a function.
//!
//! A body is chosen at a function's entry, which for that function lies before the server. So its code
//! goes into another, which is entered anew each time that a macro returns.

use crate::{
    LEFT_OUT,
    llvm::{Function, Linkage, Module, Value},
};
use unmaze_abi::{
    hooks::Hook,
    link::{AFL_MARKERS, RESUMED_SUFFIX},
};

/// Does that for the `subjects` that use `__AFL_INIT` or `__AFL_LOOP`, and for those that call them.
pub fn make_resumable(module: Module, subjects: &[Function]) {
    let mut pausing: Vec<Function> =
        [Hook::AflInit, Hook::AflLoop].iter().filter_map(|hook| module.find_function(hook.symbol())).collect();
    let mut calls = Vec::new();
    let mut searched = 0;
    while let Some(&callee) = pausing.get(searched) {
        searched += 1;
        for call in callee.0.users().filter(|user| user.is_call() && user.callee() == callee.0) {
            calls.push(call);
            let caller = call.block().function();
            pausing.extend((!pausing.contains(&caller)).then_some(caller));
        }
    }
    for function in pausing.into_iter().filter(|function| subjects.contains(function)) {
        let own: Vec<Value> = calls.iter().copied().filter(|call| call.block().function() == function).collect();
        if let Some(resumed) = Function::resuming_after(&own) {
            resumed.global().rename(&(function.name() + RESUMED_SUFFIX));
            function.add_attribute(LEFT_OUT);
        }
    }
}

/// Tells the runtime, which must know before `main`, of the macros that the optimised code still uses.
pub fn add_markers(module: Module) {
    for (hook, name) in AFL_MARKERS {
        let is_used = module.find_function(hook.symbol()).is_some_and(|hook| hook.0.users().next().is_some());
        if is_used && module.find_global(name).is_none() {
            let marker = module.add_global(name, module.int(8), Linkage::LLVMWeakAnyLinkage);
            marker.initialise_constant(module.int(8).constant(1));
        }
    }
}
