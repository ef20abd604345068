//! The descriptors that an execution opens, and those from before that it closes or replaces.

use super::{
    calls::Handled,
    gate::{call, success},
};
use crate::server::input_file::InputFile;
use core::ffi::c_int;
use libc::{SYS_close, SYS_dup3, SYS_fcntl};
use unmaze_abi::control::INPUT_FD;

/// The program may use the descriptors below this, which each have a bit in a set.
const LIMIT: usize = u128::BITS as usize;

/// Whether an argument names a descriptor that may be one of our own, which the program must not meet.
pub fn is_ours(argument: usize) -> bool {
    argument as c_int >= LIMIT as c_int
}

/// A copy of a descriptor among our own.
pub fn hidden_copy(descriptor: usize) -> Option<usize> {
    success(call(SYS_fcntl, [descriptor, libc::F_DUPFD_CLOEXEC as usize, INPUT_FD as usize + 1]))
}

fn members(mut set: u128) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}

/// Empty for what is no descriptor of the program's.
fn set_of(argument: usize) -> u128 {
    1u128.checked_shl(argument as u32).unwrap_or(0)
}

pub struct Descriptors {
    opened: u128,
    /// Those from before of which there is a copy, each with whether it is closed by `exec`.
    set_aside: u128,
    copies: [(usize, bool); LIMIT],
    has_input_file: bool,
}

impl Descriptors {
    pub fn keep_input_file(&mut self, file: &InputFile) {
        file.reopen();
        self.has_input_file = true;
    }

    pub fn note_opened(&mut self, result: isize) -> Handled {
        self.opened |= success(result).map_or(0, set_of);
        if result >= LIMIT as isize { Handled::Lasting(result) } else { Handled::Done(result) }
    }

    pub fn close(&mut self, descriptor: usize) -> Handled {
        let Some(()) = self.save(descriptor) else { return Handled::Refused };
        self.opened &= !set_of(descriptor);
        Handled::Done(call(SYS_close, [descriptor]))
    }

    pub fn duplicate(&mut self, number: i64, arguments: [usize; 6]) -> Handled {
        if is_ours(arguments[1]) || self.save(arguments[1]).is_none() {
            return Handled::Refused;
        }
        self.note_opened(call(number, arguments))
    }

    pub fn control(&mut self, arguments: [usize; 6]) -> Handled {
        let [descriptor, command, least, ..] = arguments;
        let made = || call(SYS_fcntl, arguments);
        match command as c_int {
            // A forked child shares the status flags with its server.
            libc::F_GETFD | libc::F_GETFL | libc::F_SETFL => Handled::Done(made()),
            libc::F_SETFD if self.save(descriptor).is_some() => Handled::Done(made()),
            libc::F_DUPFD | libc::F_DUPFD_CLOEXEC if !is_ours(least) => self.note_opened(made()),
            // Locks go when the file is closed.
            libc::F_GETLK | libc::F_SETLK if self.opened & set_of(descriptor) != 0 => Handled::Done(made()),
            _ => Handled::Refused,
        }
    }

    /// Makes a copy of a descriptor that is about to change, if it is from before and has none.
    fn save(&mut self, descriptor: usize) -> Option<()> {
        let unsaved = set_of(descriptor) & !(self.opened | self.set_aside);
        let flags = (unsaved != 0).then(|| success(call(SYS_fcntl, [descriptor, libc::F_GETFD as usize]))).flatten();
        if let Some(flags) = flags {
            self.copies[unsaved.trailing_zeros() as usize] = (hidden_copy(descriptor)?, flags != 0);
            self.set_aside |= unsaved;
        }
        Some(())
    }

    pub fn restore(&mut self) -> Option<()> {
        members(core::mem::take(&mut self.opened)).for_each(|descriptor| _ = call(SYS_close, [descriptor]));
        for descriptor in members(core::mem::take(&mut self.set_aside)) {
            let (copy, is_closed_by_exec) = self.copies[descriptor];
            success(call(SYS_dup3, [copy, descriptor, if is_closed_by_exec { libc::O_CLOEXEC as usize } else { 0 }]))?;
            call(SYS_close, [copy]);
        }
        Some(())
    }

    pub fn let_go(&mut self) {
        let copies = members(core::mem::take(&mut self.set_aside)).map(|descriptor| self.copies[descriptor].0);
        let input = core::mem::take(&mut self.has_input_file).then_some(INPUT_FD as usize);
        copies.chain(input).for_each(|descriptor| _ = call(SYS_close, [descriptor]));
    }
}
