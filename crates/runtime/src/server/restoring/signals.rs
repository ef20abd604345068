//! The handlers, the mask and the alarm that an execution changes. SIGSYS must get through at all times.

use super::{calls::Handled, gate::call};
use crate::server::crash;
use core::ffi::c_int;
use libc::{SIGSYS, SYS_alarm, SYS_rt_sigaction, SYS_rt_sigprocmask};

const SIGNALS: usize = u64::BITS as usize;
const MASK_BYTES: usize = size_of::<u64>();

fn set_of(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// As the kernel lays it out.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: u64,
    pub restorer: usize,
    pub mask: u64,
}

impl Action {
    pub fn install(&self, signal: c_int) {
        call(SYS_rt_sigaction, [signal as usize, &raw const *self as usize, 0, MASK_BYTES]);
    }

    /// A signal's action, after it has been made to let SIGSYS through.
    fn opened(signal: c_int) -> Self {
        let mut action = Self::default();
        call(SYS_rt_sigaction, [signal as usize, 0, &raw mut action as usize, MASK_BYTES]);
        if action.mask & set_of(SIGSYS) != 0 {
            action.mask &= !set_of(SIGSYS);
            action.install(signal);
        }
        action
    }
}

fn present_mask() -> u64 {
    let mut mask = 0u64;
    call(SYS_rt_sigprocmask, [libc::SIG_BLOCK as usize, 0, &raw mut mask as usize, MASK_BYTES]);
    mask
}

pub struct Signals {
    is_known: bool,
    actions: [Action; SIGNALS],
    mask: u64,
    /// The signals whose action the execution has set, and those whose action the kernel resets when it is taken.
    changed: u64,
    one_shot: u64,
    has_alarm: bool,
}

impl Signals {
    pub fn take_snapshot(&mut self) -> Option<()> {
        for (action, signal) in self.actions.iter_mut().zip(1..) {
            *action = Action::opened(signal);
            if action.flags & u64::from(libc::SA_RESETHAND as u32) != 0 && !crash::is_fatal_handler(action.handler) {
                self.one_shot |= set_of(signal);
            }
        }
        (self.is_known, self.mask) = (true, present_mask());
        ((self.mask | self.one_shot) & set_of(SIGSYS) == 0).then_some(())
    }

    pub fn set_action(&mut self, arguments: [usize; 6]) -> Handled {
        let (signal, is_query) = (arguments[0] as c_int, arguments[1] == 0);
        if signal == SIGSYS || !(1..=SIGNALS as c_int).contains(&signal) {
            return Handled::Refused;
        }
        let result = call(SYS_rt_sigaction, arguments);
        if !is_query {
            self.changed |= set_of(signal);
            Action::opened(signal);
        }
        Handled::Done(result)
    }

    pub fn set_mask(&mut self, arguments: [usize; 6], context: &mut libc::ucontext_t) -> Handled {
        let (result, mask) = (call(SYS_rt_sigprocmask, arguments), present_mask());
        // SAFETY: the kernel's mask is the first word there. Our handler's return would put the old one back.
        unsafe { (&raw mut context.uc_sigmask).cast::<u64>().write(mask) };
        if mask & set_of(SIGSYS) == 0 { Handled::Done(result) } else { Handled::Lasting(result) }
    }

    pub fn set_alarm(&mut self, seconds: usize) -> Handled {
        self.has_alarm = true;
        Handled::Done(call(SYS_alarm, [seconds]))
    }

    pub fn restore(&mut self) {
        if core::mem::take(&mut self.has_alarm) {
            call(SYS_alarm, [0]);
        }
        let changed = core::mem::take(&mut self.changed) | self.one_shot;
        let actions = self.actions.iter().zip(1..).take(SIGNALS - changed.leading_zeros() as usize);
        actions
            .filter(|&(_, signal)| changed & set_of(signal) != 0)
            .for_each(|(action, signal)| action.install(signal));
        // The program may also have left from within a handler.
        call(SYS_rt_sigprocmask, [libc::SIG_SETMASK as usize, &raw const self.mask as usize, 0, MASK_BYTES]);
    }

    pub fn let_go(&mut self) {
        if core::mem::take(&mut self.is_known) {
            self.actions[SIGSYS as usize - 1].install(SIGSYS);
        }
    }
}
