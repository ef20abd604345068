//! Turns a call of a variadic function into one of the model of its twin that takes a `va_list`.

use super::foreign;
use crate::{
    sys::ProcessWide,
    trace::{
        calls::{__unmaze_receive_variadic, VariadicList},
        expression::Labelled,
        memory, shadow, thread,
    },
};
use unmaze_abi::hooks::{INTEGER_SAVE_BYTES, REGISTER_SAVE_BYTES, Signature};

const MAX_TWINS: usize = 32;
const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy)]
struct Twin {
    variadic: usize,
    listed: usize,
    /// The parameters before the variadic ones. With the list, they fit the integer registers.
    fixed: usize,
}

static TWINS: ProcessWide<[Twin; MAX_TWINS]> = ProcessWide::new([Twin { variadic: 0, listed: 0, fixed: 0 }; MAX_TWINS]);

/// The twin must have its model already.
pub fn add(name: &'static str, [variadic, listed]: [usize; 2], widths: &[u32]) {
    // A program's own version of one of them need not do what the C library's other one does.
    let is_pair = variadic != 0 && listed != 0 && foreign::are_in_one_object(variadic, listed);
    if let Some(free) = TWINS.get().iter_mut().find(|twin| twin.variadic == 0).filter(|_| is_pair) {
        *free = Twin { variadic, listed, fixed: widths.len() };
        super::add(name, variadic, Signature::new(&[32], widths), save_arguments as *const () as usize);
    }
}

/// Builds the register save area that `va_start` would, and calls [`forward`].
#[unsafe(naked)]
extern "C" fn save_arguments() {
    core::arch::naked_asm!(
        ".cfi_startproc",
        "sub rsp, {frame}",
        ".cfi_adjust_cfa_offset {frame}",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movups [rsp + {vectors} + 16 * \\n], xmm\\n",
        ".endr",
        "mov rdi, rsp",
        "lea rsi, [rsp + {frame} + 8]",
        "call {forward}",
        "add rsp, {frame}",
        ".cfi_adjust_cfa_offset -{frame}",
        "ret",
        ".cfi_endproc",
        frame = const REGISTER_SAVE_BYTES + WORD,
        vectors = const INTEGER_SAVE_BYTES,
        forward = sym forward,
    )
}

extern "C" fn forward(registers: &[usize; INTEGER_SAVE_BYTES / WORD], stack: usize) -> i32 {
    let function = thread::foreign_target().unwrap_or(thread::current().modelled);
    let Some(&Twin { listed, fixed, .. }) = TWINS.get().iter().find(|twin| twin.variadic == function) else {
        return libc::EOF;
    };
    let mut list = VariadicList {
        integer_offset: (fixed * WORD) as u32,
        vector_offset: INTEGER_SAVE_BYTES as u32,
        stack,
        registers: registers.as_ptr() as usize,
    };
    if thread::foreign_target().is_some() {
        thread::set_foreign_target(Some(listed));
        shadow::clear(list.registers, REGISTER_SAVE_BYTES);
    } else {
        thread::current().modelled = listed;
        __unmaze_receive_variadic(&list);
    }
    let mut arguments = *registers;
    arguments[fixed] = &raw mut list as usize;
    let [a, b, c, d, e, f] = arguments;
    // SAFETY: the twin's parameters are the fixed ones and then the list. It ignores the registers after those.
    let result = unsafe {
        core::mem::transmute::<usize, extern "C" fn(usize, usize, usize, usize, usize, usize) -> i32>(
            super::slot_of(listed).model,
        )(a, b, c, d, e, f)
    };
    shadow::clear(registers.as_ptr() as usize, REGISTER_SAVE_BYTES);
    result
}

/// A copy of a `va_list`, which reads the arguments with their labels.
#[derive(Clone, Copy)]
pub struct Arguments(pub VariadicList);

impl Arguments {
    /// The program must be giving `list` to the C library, which has not used it yet.
    pub fn of(list: usize) -> Self {
        // SAFETY: see above.
        Self(unsafe { (list as *const VariadicList).read_volatile() })
    }

    fn next_on_stack(&mut self, bytes: usize) -> usize {
        self.0.stack = self.0.stack.next_multiple_of(bytes) + bytes;
        self.0.stack - bytes
    }

    /// The low `bytes` bytes of the next argument, which is an integer or a pointer.
    pub fn integer(&mut self, bytes: usize) -> Labelled {
        let offset = self.0.integer_offset as usize;
        self.0.integer_offset = (offset + WORD).min(INTEGER_SAVE_BYTES) as u32;
        memory::read(
            if offset < INTEGER_SAVE_BYTES { self.0.registers + offset } else { self.next_on_stack(WORD) },
            bytes,
        )
    }

    pub fn pointer(&mut self) -> usize {
        self.integer(WORD).value as usize
    }

    /// Passes a `double` or a `long double`, and says whether it has a label.
    pub fn skip_float(&mut self, is_long: bool) -> bool {
        let offset = self.0.vector_offset as usize;
        let address = if is_long || offset >= REGISTER_SAVE_BYTES {
            self.next_on_stack(if is_long { 2 * WORD } else { WORD })
        } else {
            self.0.vector_offset += 2 * WORD as u32;
            self.0.registers + offset
        };
        shadow::has_labels(address, WORD)
    }
}

/// Reads a format string.
#[derive(Clone, Copy)]
pub struct Format(pub usize);

impl Format {
    pub fn peek(self) -> u8 {
        memory::byte_at(self.0)
    }

    /// The next byte. At the end it is zero, again and again.
    pub fn take(&mut self) -> u8 {
        let byte = self.peek();
        self.0 += usize::from(byte != 0);
        byte
    }

    pub fn take_if(&mut self, byte: u8) -> bool {
        self.peek() == byte && self.take() == byte
    }

    /// A decimal number, which is 0 if it is left out.
    pub fn number(&mut self) -> usize {
        let mut number = 0usize;
        while self.peek().is_ascii_digit() {
            number = number.saturating_mul(10).saturating_add(usize::from(self.take() - b'0'));
        }
        number
    }

    /// Reads a length modifier, and gives the bytes that it asks for: 16 stands for the longest type.
    pub fn length(&mut self) -> Option<usize> {
        let bytes = match self.peek() {
            b'h' => 2,
            b'l' | b'j' | b'z' | b'Z' | b't' => 8,
            b'L' | b'q' => 16,
            _ => return None,
        };
        match self.take() {
            b'h' if self.take_if(b'h') => Some(1),
            b'l' if self.take_if(b'l') => Some(16),
            _ => Some(bytes),
        }
    }
}
