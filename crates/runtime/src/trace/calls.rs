//! The hooks at calls, which decide whether labels pass.

use super::{events::lose, shadow, thread};
use crate::models;
use unmaze_abi::{
    hooks::{Frame, MAX_BY_VALUE, MAX_CALL_LABELS, REGISTER_SAVE_BYTES, Signature, VARIADIC_BYTES},
    trace::{Label, LossCause},
};

/// System V's `va_list`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VariadicList {
    pub integer_offset: u32,
    pub vector_offset: u32,
    pub stack: usize,
    pub registers: usize,
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_enter(identity: u64, labels: u32) -> *mut Frame {
    let frame = &mut thread::current().frame;
    if core::mem::take(&mut frame.callee) != identity {
        forget_arguments(frame, labels as usize);
    }
    frame
}

#[cold]
fn forget_arguments(frame: &mut Frame, labels: usize) {
    frame.labels[..labels.min(MAX_CALL_LABELS)].fill(Label::CONCRETE);
    (frame.by_value, frame.variadic_bytes) = ([core::ptr::null(); MAX_BY_VALUE], 0);
}

located_hook!("__unmaze_call" => call);
extern "C" fn call(function: usize, signature: u32) -> usize {
    let thread = thread::current();
    (thread.frame.callee, thread.frame.returner) = (Signature(signature).identity(function as u64), 0);
    thread.modelled = function;
    models::find(function, Signature(signature)).unwrap_or(function)
}

located_hook!("__unmaze_returned" => returned);
extern "C" fn returned(identity: u64, arguments: Label, first_pointer: usize, second_pointer: usize) -> u32 {
    let frame = &mut thread::current().frame;
    if frame.returner == identity {
        return u32::MAX;
    }
    frame.callee = 0;
    models::foreign::note_return(identity);
    let had_labels = !arguments.is_concrete() || shadow::get(first_pointer).0 | shadow::get(second_pointer).0 != 0;
    if had_labels && !models::is_sink(thread::current().modelled) {
        lose(LossCause::ForeignCall);
    }
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn __unmaze_receive_variadic(list: &VariadicList) {
    let frame = &thread::current().frame;
    let (image, bytes) = (frame.variadic.as_ptr() as usize, VARIADIC_BYTES.min(frame.variadic_bytes as usize));
    if bytes < REGISTER_SAVE_BYTES {
        return shadow::clear(list.registers, REGISTER_SAVE_BYTES);
    }
    shadow::copy(list.registers, image, REGISTER_SAVE_BYTES);
    shadow::copy(list.stack, image + REGISTER_SAVE_BYTES, bytes - REGISTER_SAVE_BYTES);
}
