//! Lowers LLVM's IR to the form that `explore` runs.
//!
//! It never fails: what has no lowering becomes `Unsupported`, which ends only the paths that come to it.

mod arithmetic;
mod assembly;
mod calls;
mod code;
mod constants;
mod control;
mod float_intrinsics;
mod floats;
mod function;
mod intrinsics;
mod memory;
mod unit;
mod vectors;
mod x86;

use crate::llvm::{self, Module};
use std::{env, fs, io};
use unmaze_ir::{Operand, variable};

/// What could not be lowered, in words for the user.
struct Unsupported(String);

type Lowered<T> = Result<T, Unsupported>;

/// The scalars of a value.
type Leaves = Vec<Operand>;

fn unsupported<T>(what: impl Into<String>) -> Lowered<T> {
    Err(Unsupported(what.into()))
}

pub fn is_asked_for() -> bool {
    env::var_os(variable::LOWER_TO).is_some()
}

pub extern "C" fn leave_alone(_: Module) {}

/// Writes the result and ends clang, which would go on to generate code that nobody wants.
pub extern "C" fn lower_and_leave(module: Module) {
    let written = lower(module)
        .and_then(|units| fs::write(env::var_os(variable::LOWER_TO).unwrap_or_default(), unmaze_ir::encode(&units)));
    match written {
        Ok(()) => llvm::leave_clang(),
        Err(error) => module.fail(&format!("cannot lower the program: {error}")),
    }
}

fn lower(own: Module) -> io::Result<Vec<unmaze_ir::Module>> {
    let triple = own.triple();
    if !triple.starts_with("x86_64") || triple.ends_with("x32") {
        return Err(io::Error::other(format!("its target is {triple}, not x86-64")));
    }
    let Some(path) = env::var_os(variable::LOWER_FROM) else { return Ok(vec![unit::lower(own)]) };
    let (all, mut units) = (fs::read(path)?, Vec::new());
    let (mut rest, damaged) = (all.as_slice(), || io::Error::other("its bitcode is damaged"));
    while let Some((length, after)) = rest.split_first_chunk() {
        let bitcode;
        (bitcode, rest) = after.split_at_checked(u64::from_le_bytes(*length) as usize).ok_or_else(damaged)?;
        units.push(Module::with_parsed(bitcode, unit::lower).ok_or_else(damaged)?);
    }
    Ok(units)
}
