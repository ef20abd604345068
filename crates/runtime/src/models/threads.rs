//! The lives of threads that take turns.

use crate::{
    scheduler::{
        Member,
        rota::{Awaited, State, Wait},
    },
    sys::ProcessWide,
    trace::thread,
};
use unmaze_abi::{
    hooks::Signature,
    trace::Label,
    turns::{MAX_THREADS, StepKind},
};

/// glibc calls the destructors of keys in four rounds, and sanitizers use the last.
const LAST_ROUND: usize = 3;

#[derive(Clone, Copy)]
struct Life {
    /// Its `pthread_t`.
    handle: usize,
    start: usize,
    argument: (usize, Label),
}

static LIVES: ProcessWide<[Life; MAX_THREADS]> =
    ProcessWide::new([Life { handle: 0, start: 0, argument: (0, Label::CONCRETE) }; MAX_THREADS]);
static END_KEY: ProcessWide<Option<u32>> = ProcessWide::new(None);

/// Has `end` called when this thread ends, however it does. The key's value is its number, and the round.
fn watch_for_end(number: usize, round: usize) {
    /// It puts itself off, so as to come after the destructors of the program's own keys.
    extern "C" fn end(value: usize) {
        let (round, number) = (value / MAX_THREADS, value % MAX_THREADS);
        if round < LAST_ROUND { watch_for_end(number, round + 1) } else { Member(number).leave() }
    }
    let key = *END_KEY.get().get_or_insert_with(|| {
        let mut key = 0;
        threading!("pthread_key_create", &raw mut key, end as *const ());
        key
    });
    threading!("pthread_setspecific", key, round * MAX_THREADS + number);
}

extern "C" fn live(number: usize) -> usize {
    watch_for_end(number, 1);
    Member(number).enter();
    let Life { start, argument: (argument, label), .. } = LIVES.get()[number];
    let frame = &mut thread::current().frame;
    (frame.callee, frame.labels[0]) = (Signature::new(&[64], &[64]).identity(start as u64), label);
    // SAFETY: the program gave this function, for this argument.
    unsafe { core::mem::transmute::<usize, unsafe extern "C" fn(usize) -> usize>(start)(argument) }
}

/// `create` makes a thread with a start and an argument, and writes its handle to `handle`.
fn create(handle: usize, start: usize, argument: (usize, Label), create: impl Fn(usize, usize) -> i32) -> i32 {
    let create = |start, argument| {
        let error = create(start, argument);
        // The library gives the handle of a thread that is gone to a later one.
        let stale = (error == 0).then(|| number_of(written(handle))).flatten();
        stale.into_iter().for_each(|number| LIVES.get()[number].handle = 0);
        error
    };
    let Some((member, recruit)) = Member::current().and_then(|member| Some((member, member.recruit()?))) else {
        return create(start, argument.0);
    };
    if END_KEY.get().is_none() {
        LIVES.get()[member.0].handle = c!(libc::pthread_self()) as usize;
        watch_for_end(member.0, 1);
    }
    LIVES.get()[recruit.0] = Life { handle: 0, start, argument };
    let error = member.excused(|| create(live as *const () as usize, recruit.0));
    if error != 0 {
        member.dismiss(recruit);
        return error;
    }
    LIVES.get()[recruit.0].handle = written(handle);
    member.step(StepKind::Create, recruit.0);
    0
}

fn written(handle: usize) -> usize {
    // SAFETY: the library has just written it.
    unsafe { *(handle as *const usize) }
}

fn number_of(handle: usize) -> Option<usize> {
    LIVES.get().iter().rposition(|life| life.handle == handle && handle != 0)
}

fn join(handle: usize, real: impl FnOnce() -> i32) -> i32 {
    let Some((member, number)) = Member::current().zip(number_of(handle)).filter(|(it, other)| it.0 != *other) else {
        return real();
    };
    while number_of(handle).is_some() && member.with_rota(|rota| rota.states[number] != State::Ended) {
        heed_cancelling();
        member.stand_by(Wait { awaited: Awaited::Thread, address: number, deadline: None });
        member.proceed();
    }
    heed_cancelling();
    let error = member.excused(real);
    member.step(StepKind::Join, number);
    error
}

/// It does not return if this thread has been cancelled.
pub fn heed_cancelling() {
    threading!("pthread_testcancel");
}

pub fn register() {
    model!("pthread_create", |call, real, handle: usize, attributes: usize, start: usize, argument: usize| -> i32 {
        create(handle, start, (argument, call.label(3)), |start, argument| real(handle, attributes, start, argument))
    });
    model!("thrd_create", |call, real, handle: usize, start: usize, argument: usize| -> i32 {
        create(handle, start, (argument, call.label(2)), |start, argument| real(handle, start, argument))
    });
    model!("pthread_join" | "thrd_join", |call, real, handle: usize, result: usize| -> i32 {
        join(handle, || real(handle, result))
    });
    model!("pthread_cancel", |call, real, handle: usize| -> i32 {
        let error = real(handle);
        if let Some((member, number)) = Member::current().zip(number_of(handle)) {
            member.with_rota(|rota| rota.wake(1, |thread, wait| thread == number && wait.awaited != Awaited::Barrier));
        }
        error
    });
    model!("sched_yield", |call, real| -> i32 {
        Member::current().map_or_else(real, |member| {
            member.step(StepKind::Pause, 0);
            0
        })
    });
}
