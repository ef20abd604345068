//! Locks, conditions, semaphores and barriers, for threads that take turns. None of them blocks in the library.

use super::{clocks::deadline, threads::heed_cancelling};
use crate::{
    scheduler::{
        self, Member,
        rota::{Awaited, Wait},
    },
    sys,
    trace::memory,
};
use libc::{EBUSY, ETIMEDOUT};
use unmaze_abi::turns::{MAX_THREADS, Step, StepKind};

/// With this limit, a timed call is a try that still checks for errors.
const LONG_AGO: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 0 };
/// Where glibc keeps a barrier's count, and the bit of a `pthread_once_t` whose function is running.
const BARRIER_COUNT_OFFSET: usize = 8;
const ONCE_RUNS: u8 = 1;
/// The byte of a C++ guard that is set while its variable is being made.
const GUARD_PENDING_OFFSET: usize = 1;

/// Waits for turns until `attempt` has a result, or its time runs out.
fn retry(member: Member, wait: Wait, attempt: impl Fn() -> Option<i32>) -> i32 {
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        member.stand_by(wait);
        if !member.proceed() {
            return ETIMEDOUT;
        }
    }
}

/// Counts the step of a call that has tried to get something.
fn tried(member: Member, kind: StepKind, object: usize, error: i32) -> i32 {
    member.step(if error == 0 { kind } else { StepKind::Pause }, object);
    error
}

#[derive(Clone, Copy)]
enum Lock {
    Mutex,
    Reading,
    Writing,
    Spin,
}

impl Lock {
    fn step(self) -> StepKind {
        if matches!(self, Self::Reading) { StepKind::AcquireShared } else { StepKind::Acquire }
    }

    fn take(self, member: Member, lock: usize, limit: Option<usize>) -> i32 {
        let attempt = || {
            let error = match self {
                Self::Mutex => threading!("pthread_mutex_timedlock", lock, &LONG_AGO),
                Self::Reading => threading!("pthread_rwlock_timedrdlock", lock, &LONG_AGO),
                Self::Writing => threading!("pthread_rwlock_timedwrlock", lock, &LONG_AGO),
                Self::Spin => threading!("pthread_spin_trylock", lock),
            };
            (error != ETIMEDOUT && error != EBUSY).then_some(error)
        };
        let error =
            retry(member, Wait { awaited: Awaited::Lock, address: lock, deadline: limit.map(deadline) }, attempt);
        tried(member, self.step(), lock, error)
    }

    fn acquire(self, lock: usize, limit: Option<usize>, real: impl FnOnce() -> i32) -> i32 {
        Member::current().map_or_else(real, |member| self.take(member, lock, limit))
    }

    fn attempt(self, lock: usize, real: impl FnOnce() -> i32) -> i32 {
        match Member::current() {
            Some(member) => tried(member, self.step(), lock, real()),
            None => real(),
        }
    }
}

/// Makes a call that ends up to `most` waits for `object`.
fn give<R>(kind: StepKind, object: usize, most: usize, real: impl FnOnce() -> R) -> R {
    let (member, result) = (Member::current(), real());
    scheduler::wake(object, most);
    member.into_iter().for_each(|member| member.step(kind, object));
    result
}

fn await_signal(condition: usize, mutex: usize, limit: Option<usize>, real: impl FnOnce() -> i32) -> i32 {
    let Some(member) = Member::current() else { return real() };
    heed_cancelling();
    let error = threading!("pthread_mutex_unlock", mutex);
    if error != 0 {
        return error;
    }
    scheduler::wake(mutex, MAX_THREADS);
    member.stand_by(Wait { awaited: Awaited::Condition, address: condition, deadline: limit.map(deadline) });
    member.note(Step::new(StepKind::Release, mutex));
    let outcome = tried(member, StepKind::Wake, condition, if member.proceed() { 0 } else { ETIMEDOUT });
    Lock::Mutex.take(member, mutex, None);
    heed_cancelling();
    outcome
}

fn await_post(semaphore: usize, limit: Option<usize>, real: impl FnOnce() -> i32) -> i32 {
    let Some(member) = Member::current() else { return real() };
    let attempt = || {
        heed_cancelling();
        (sys::keeping_errno(|| threading!("sem_trywait", semaphore)) == 0).then_some(0)
    };
    let error =
        retry(member, Wait { awaited: Awaited::Semaphore, address: semaphore, deadline: limit.map(deadline) }, attempt);
    if tried(member, StepKind::Wake, semaphore, error) == 0 {
        return 0;
    }
    c!(*libc::__errno_location() = error);
    -1
}

fn await_all(member: Member, barrier: usize) -> i32 {
    let wait = Wait { awaited: Awaited::Barrier, address: barrier, deadline: None };
    let arrived = 1 + member.with_rota(|rota| rota.waiters().filter(|(_, other, _)| *other == wait).count());
    let is_last = arrived as u64 >= memory::read(barrier + BARRIER_COUNT_OFFSET, size_of::<u32>()).value;
    if is_last {
        scheduler::wake(barrier, MAX_THREADS)
    } else {
        member.stand_by(wait)
    }
    member.step(StepKind::Arrive, barrier);
    member.step(StepKind::Wake, barrier);
    if is_last { libc::PTHREAD_BARRIER_SERIAL_THREAD } else { 0 }
}

/// Waits while another thread does what is to be done once.
fn await_first_comer(object: usize, is_busy: impl Fn() -> bool) {
    if let Some(member) = Member::current() {
        retry(member, Wait { awaited: Awaited::Lock, address: object, deadline: None }, || (!is_busy()).then_some(0));
    }
}

macro_rules! locks {
    ($($kind:ident: $plain:literal, $attempt:literal $(, $timed:literal, $clocked:literal)?;)*) => {$(
        model!($plain, |call, real, lock: usize| -> i32 { Lock::$kind.acquire(lock, None, || real(lock)) });
        model!($attempt, |call, real, lock: usize| -> i32 { Lock::$kind.attempt(lock, || real(lock)) });
        $(
            model!($timed, |call, real, lock: usize, limit: usize| -> i32 {
                Lock::$kind.acquire(lock, Some(limit), || real(lock, limit))
            });
            model!($clocked, |call, real, lock: usize, clock: i32, limit: usize| -> i32 {
                Lock::$kind.acquire(lock, Some(limit), || real(lock, clock, limit))
            });
        )?
    )*};
}

pub fn register() {
    locks! {
        Mutex: "pthread_mutex_lock", "pthread_mutex_trylock", "pthread_mutex_timedlock", "pthread_mutex_clocklock";
        Reading: "pthread_rwlock_rdlock", "pthread_rwlock_tryrdlock", "pthread_rwlock_timedrdlock", "pthread_rwlock_clockrdlock";
        Writing: "pthread_rwlock_wrlock", "pthread_rwlock_trywrlock", "pthread_rwlock_timedwrlock", "pthread_rwlock_clockwrlock";
        Spin: "pthread_spin_lock", "pthread_spin_trylock";
        Mutex: "mtx_lock", "mtx_trylock";
    }
    model!("pthread_mutex_unlock" | "pthread_rwlock_unlock" | "pthread_spin_unlock" | "mtx_unlock", |call,
                                                                                                     real,
                                                                                                     lock: usize|
     -> i32 {
        give(StepKind::Release, lock, MAX_THREADS, || real(lock))
    });
    register_waits();
    model!("pthread_once", |call, real, once: usize, function: usize| -> i32 {
        await_first_comer(once, || memory::byte_at(once) & ONCE_RUNS != 0);
        let error = real(once, function);
        scheduler::wake(once, MAX_THREADS);
        error
    });
    model!("__cxa_guard_acquire", |call, real, guard: usize| -> i32 {
        await_first_comer(guard, || memory::byte_at(guard + GUARD_PENDING_OFFSET) != 0);
        real(guard)
    });
    model!("__cxa_guard_release" | "__cxa_guard_abort", |call, real, guard: usize| -> () {
        give(StepKind::Notify, guard, MAX_THREADS, || real(guard))
    });
}

fn register_waits() {
    model!("pthread_cond_wait" | "cnd_wait", |call, real, condition: usize, mutex: usize| -> i32 {
        await_signal(condition, mutex, None, || real(condition, mutex))
    });
    model!("pthread_cond_timedwait", |call, real, condition: usize, mutex: usize, limit: usize| -> i32 {
        await_signal(condition, mutex, Some(limit), || real(condition, mutex, limit))
    });
    model!("pthread_cond_clockwait", |call, real, condition: usize, mutex: usize, clock: i32, limit: usize| -> i32 {
        await_signal(condition, mutex, Some(limit), || real(condition, mutex, clock, limit))
    });
    model!("pthread_cond_signal" | "cnd_signal", |call, real, condition: usize| -> i32 {
        give(StepKind::Notify, condition, 1, || real(condition))
    });
    model!("pthread_cond_broadcast" | "cnd_broadcast" | "sem_post", |call, real, object: usize| -> i32 {
        give(StepKind::Notify, object, MAX_THREADS, || real(object))
    });
    model!("sem_wait", |call, real, semaphore: usize| -> i32 { await_post(semaphore, None, || real(semaphore)) });
    model!("sem_timedwait", |call, real, semaphore: usize, limit: usize| -> i32 {
        await_post(semaphore, Some(limit), || real(semaphore, limit))
    });
    model!("sem_trywait", |call, real, semaphore: usize| -> i32 {
        match Member::current() {
            Some(member) => tried(member, StepKind::Wake, semaphore, real(semaphore)),
            None => real(semaphore),
        }
    });
    model!("pthread_barrier_wait", |call, real, barrier: usize| -> i32 {
        Member::current().map_or_else(|| real(barrier), |member| await_all(member, barrier))
    });
}
