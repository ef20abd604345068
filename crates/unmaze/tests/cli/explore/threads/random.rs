//! Random C programs have the executions that brute force finds, and each once.

#[path = "../../../../../schedules/tests/models/brute.rs"]
mod brute;
#[allow(dead_code, reason = "the tests of `schedules` use the rest")]
#[path = "../../../../../schedules/tests/models/program.rs"]
mod program;

use super::super::{explore_text, list};
use crate::support::Scratch;
use fastrand::Rng;
use program::{Op, Op::*, Program};
use unmaze_schedules::{Model, Order, Order::*};

fn random_op(rng: &mut Rng) -> Op {
    let (at, any_order) = (rng.u64(..2), [Relaxed, Acquire, Release, AcquireRelease, Sequential][rng.usize(..5)]);
    match rng.u8(..13) {
        0..4 => Load(at, [Relaxed, Acquire, Sequential][rng.usize(..3)]),
        4..8 => Store(at, rng.u8(1..3), [Relaxed, Release, Sequential][rng.usize(..3)]),
        8 => Add(at, any_order),
        9 => Exchange(at, rng.u8(..2), 2, any_order),
        10 => Fence(any_order),
        _ => TestInput(rng.u8(1..15)),
    }
}

fn random_program(rng: &mut Rng) -> Program {
    let threads = rng.usize(2..4);
    let piece = |rng: &mut Rng| match rng.u8(..8) {
        0 => vec![Lock(8), random_op(rng), Unlock(8)],
        1 => vec![SkipIf(rng.u8(..2)), random_op(rng)],
        _ => vec![random_op(rng)],
    };
    (0..threads).map(|_| (0..6 - threads).flat_map(|_| piece(rng)).collect()).collect()
}

fn name(order: Order) -> String {
    format!("__ATOMIC_{}", ["RELAXED", "ACQUIRE", "RELEASE", "ACQ_REL", "SEQ_CST"][order as usize])
}

fn statement(op: Op) -> String {
    match op {
        Load(at, order) => format!("SEE(__atomic_load_n(&word[{at}], {}));", name(order)),
        Store(at, value, order) => format!("__atomic_store_n(&word[{at}], {value}, {});", name(order)),
        Add(at, order) => format!("SEE(__atomic_fetch_add(&word[{at}], 1, {}));", name(order)),
        Exchange(at, expected, value, order) => {
            format!(
                "SEE((r = {expected}, __atomic_compare_exchange_n(&word[{at}], &r, {value}, 0, {}, 0), r));",
                name(order)
            )
        }
        Fence(order) => format!("__atomic_thread_fence({});", name(order)),
        Lock(_) => "SEE(pthread_mutex_lock(&lock));".into(),
        Unlock(_) => "pthread_mutex_unlock(&lock);".into(),
        SkipIf(value) => format!("if (r != {value})"),
        TestInput(set) => format!("{{ if ({} >> r % 4 >> input & 1) SEE(1); else SEE(0); }}", set << 4 | set),
        TryLock(_) | Choose => unreachable!("none is made"),
    }
}

/// It prints what each thread has seen, as hexadecimal digits.
fn as_c(program: &Program) -> String {
    let thread = |(number, code): (usize, &Vec<Op>)| {
        let body: String = code.iter().map(|&op| statement(op) + "\n").collect();
        format!("void *thread{number}(void *_) {{ int r = 0; long seen = 1;\n{body}return (void *)seen; }}\n")
    };
    let (threads, count): (String, _) = (program.iter().enumerate().map(thread).collect(), program.len());
    let starts: String =
        (0..count).map(|number| format!("pthread_create(&ids[{number}], 0, thread{number}, 0);")).collect();
    format!(
        "#include <pthread.h>\n#include <stdio.h>\n#define SEE(value) (r = (value), seen = seen * 16 + r)\n\
         int word[2], input; pthread_mutex_t lock;\n{threads}\
         int main(void) {{ pthread_t ids[{count}]; void *seen; input = __VERIFIER_nondet_int() & 3; {starts}\n\
         for (int i = 0; i < {count}; i++) pthread_join(ids[i], &seen), printf(\"%lx \", (long)seen); }}"
    )
}

/// `THREAD_PROGRAMS` asks for more.
#[test]
fn each_model_gives_the_outcomes_of_brute_force() {
    let scratch = Scratch::default();
    for seed in 0..std::env::var("THREAD_PROGRAMS").map_or(6, |count| count.parse().unwrap()) {
        let program = random_program(&mut Rng::with_seed(seed));
        for model in Model::ALL {
            let digits =
                |seen: &Vec<u8>| format!("1{} ", seen.iter().map(|value| format!("{value:x}")).collect::<String>());
            let executions = brute::enumerate(&program, model).into_iter();
            let mut expected: Vec<String> =
                executions.map(|execution| execution.seen.iter().map(digits).collect()).collect();
            let answer = explore_text(&scratch, &as_c(&program), &["--show-paths", "--memory-model", model.name()]);
            let mut found: Vec<_> = list(&answer, "path_list")
                .iter()
                .map(|path| path["output"]["stdout"]["text"].as_str().unwrap())
                .collect();
            expected.sort();
            found.sort();
            assert!(
                answer["verdict"] == "safe" && found == expected,
                "{model:?}: {found:?} for {expected:?}\n{}",
                as_c(&program)
            );
        }
    }
}
