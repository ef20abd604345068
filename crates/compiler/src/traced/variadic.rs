//! Carries the labels of variadic arguments to where `va_arg` reads them.
//!
//! Clang turns `va_arg` into loads from the register save area and from the stack. So the caller
//! labels an image of both, laid out by the System V rules, and the callee moves it into place.

use super::Tracer;
use crate::llvm::{Linkage, TypeKind, Value};
use std::mem::offset_of;
use unmaze_abi::hooks::{Frame, Hook, INTEGER_SAVE_BYTES, REGISTER_SAVE_BYTES, VARIADIC_BYTES};

const VA_START: &str = "llvm.va_start.p0";
const VA_LIST_WORDS: u64 = 3;

impl Tracer<'_> {
    /// Where each argument after the first `fixed` lies in the image, and the image's size.
    fn lay_out(&self, arguments: &[Value], fixed: usize) -> (Vec<(usize, u64)>, u64) {
        let (mut integers, mut vectors) = (0, INTEGER_SAVE_BYTES as u64);
        let (mut stack, mut fixed_stack) = (0u64, 0);
        let mut places = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let by_value = self.current.by_value_argument(index);
            let (ty, alignment) = by_value.unwrap_or((argument.ty(), self.module.alignment_of(argument.ty())));
            let bytes = self.module.size_of(ty).next_multiple_of(8);
            let registers = match ty.kind() {
                _ if by_value.is_some() || bytes > 16 => None,
                TypeKind::LLVMX86_FP80TypeKind => None,
                _ if ty.is_integer() || ty.is_pointer() => Some((&mut integers, bytes, INTEGER_SAVE_BYTES)),
                _ => Some((&mut vectors, 16, REGISTER_SAVE_BYTES)),
            };
            let place = match registers {
                Some((used, step, end)) if *used + step <= end as u64 => {
                    *used += step;
                    *used - step
                }
                _ => {
                    stack = stack.next_multiple_of(alignment.max(8)) + bytes;
                    REGISTER_SAVE_BYTES as u64 + stack - bytes - fixed_stack
                }
            };
            if index < fixed {
                fixed_stack = stack;
            } else if place + bytes <= VARIADIC_BYTES as u64 {
                places.push((index, place));
            }
        }
        (places, (REGISTER_SAVE_BYTES as u64 + stack - fixed_stack).min(VARIADIC_BYTES as u64))
    }

    /// Labels the image for the current call, if that is variadic.
    pub(super) fn pass_variadic(&mut self, arguments: &[Value], fixed: usize) {
        let call = self.current;
        if !call.called_type().is_variadic() {
            return;
        }
        let (places, bytes) = self.lay_out(arguments, fixed);
        let image = self.field(offset_of!(Frame, variadic));
        self.copy_labels(image, self.module.pointer().zero(), bytes);
        self.main.store(self.concrete.ty().constant(bytes), self.field(offset_of!(Frame, variadic_bytes)));
        for (index, place) in places {
            let place = self.main.before(call).offset(image, place);
            if let Some((structure, _)) = call.by_value_argument(index) {
                self.copy_labels(place, arguments[index], self.module.size_of(structure));
            } else if self.may_be_labelled(arguments[index]) {
                self.store_labels(arguments[index], place, call);
            }
        }
        self.close_group(call);
    }

    /// At the entry of a function that reads variadic arguments, before any call can spoil the image.
    pub(super) fn receive_variadic(&mut self) {
        let function = self.copies.traced;
        let starts_list = |value: Value| {
            value.is_call() && value.callee().as_function().is_some_and(|callee| callee.name() == VA_START)
        };
        if !function.ty().is_variadic()
            || !function.has_c_convention()
            || !function.instructions().into_iter().any(starts_list)
        {
            return;
        }
        let ty = self.module.void().function(&[self.module.pointer()]);
        let list = self.scratch(VA_LIST_WORDS);
        self.main.call(self.module.function(VA_START, ty, Linkage::LLVMExternalLinkage), &[list]);
        self.runtime.call(&self.main, Hook::ReceiveVariadic, &[list]);
    }
}
