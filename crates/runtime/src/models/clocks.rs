//! Time, for threads that take turns: sleeps and waits take none, and the clocks move on as if they had.

use super::threads::heed_cancelling;
use crate::{
    kernel,
    scheduler::{
        self, Member,
        rota::{Awaited, Wait},
    },
    sys,
};
use libc::timespec;
use unmaze_abi::turns::StepKind;

const SECOND: u64 = 1_000_000_000;
/// Limits are rounded up to this, so that the real time before a call seldom changes a run.
const GRAIN: u64 = 1_000_000;
/// A limit of more seconds counts from 1970, and one of fewer from the start of the machine.
const LONGEST_UPTIME: i64 = 500_000_000;

fn nanos_of(time: timespec) -> u64 {
    (time.tv_sec.max(0) as u64).saturating_mul(SECOND).saturating_add(time.tv_nsec.max(0) as u64)
}

fn read(time: usize) -> timespec {
    // SAFETY: the program gave this pointer to a function that reads it.
    unsafe { *(time as *const timespec) }
}

fn now(clock: i32) -> u64 {
    let mut time = sys::blank();
    c!(kernel::clock_gettime(clock, &mut time));
    nanos_of(time).saturating_add(scheduler::time())
}

/// The scheduler's time at which the `timespec` at `limit` comes.
pub fn deadline(limit: usize) -> u64 {
    let limit = read(limit);
    let clock = if limit.tv_sec > LONGEST_UPTIME { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
    let left = nanos_of(limit).saturating_sub(now(clock));
    scheduler::time().saturating_add(left.checked_next_multiple_of(GRAIN).unwrap_or(left))
}

fn sleep<R: Default>(until: impl FnOnce() -> u64, real: impl FnOnce() -> R) -> R {
    let Some(member) = Member::current() else { return real() };
    heed_cancelling();
    member.stand_by(Wait { awaited: Awaited::Time, address: 0, deadline: Some(until()) });
    member.proceed();
    member.step(StepKind::Pause, 0);
    heed_cancelling();
    R::default()
}

fn after(nanos: u64) -> u64 {
    scheduler::time().saturating_add(nanos)
}

pub fn register() {
    model!("sleep", |call, real, seconds: u32| -> u32 {
        sleep(|| after(u64::from(seconds) * SECOND), || real(seconds))
    });
    model!("usleep", |call, real, micros: u32| -> u32 { sleep(|| after(u64::from(micros) * 1000), || real(micros)) });
    model!("nanosleep" | "thrd_sleep", |call, real, time: usize, left: usize| -> i32 {
        sleep(|| after(nanos_of(read(time))), || real(time, left))
    });
    model!("clock_nanosleep", |call, real, clock: i32, flags: i32, time: usize, left: usize| -> i32 {
        let until = || if flags & libc::TIMER_ABSTIME != 0 { deadline(time) } else { after(nanos_of(read(time))) };
        sleep(until, || real(clock, flags, time, left))
    });
    model!("clock_gettime", |call, real, clock: i32, time: usize| -> i32 {
        let error = real(clock, time);
        if error == 0 && clock >= 0 && ![libc::CLOCK_PROCESS_CPUTIME_ID, libc::CLOCK_THREAD_CPUTIME_ID].contains(&clock)
        {
            write(time, now(clock), 1);
        }
        error
    });
    model!("gettimeofday", |call, real, time: usize, zone: usize| -> i32 {
        let error = real(time, zone);
        if error == 0 && time != 0 {
            write(time, now(libc::CLOCK_REALTIME), 1000);
        }
        error
    });
    model!("time", |call, real, copy: usize| -> i64 {
        real(copy);
        let seconds = (now(libc::CLOCK_REALTIME) / SECOND) as i64;
        // SAFETY: it is null, or the library has just written there.
        unsafe { (copy as *mut i64).as_mut() }.into_iter().for_each(|copy| *copy = seconds);
        seconds
    });
}

/// Writes seconds, and the rest in units of so many nanoseconds.
fn write(to: usize, nanos: u64, unit: u64) {
    // SAFETY: the library has just written two such words there.
    unsafe { *(to as *mut [u64; 2]) = [nanos / SECOND, nanos % SECOND / unit] };
}
