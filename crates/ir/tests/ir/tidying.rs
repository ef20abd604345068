//! Tidying changes nothing that a run can show.

use crate::{module, seeded};
use proptest::{collection::vec, prelude::*};
use unmaze_ir::{BinaryOp, BlockId, Constant, Definition, Function, Module, Op, Operand, SymbolId, Terminator, tidy};

const REGISTERS: u32 = 5;
const BLOCKS: usize = 6;

fn tidied(mut module: Module) -> Module {
    let Definition::Function(function) = &mut module.symbols[0].definition else { unreachable!() };
    tidy(function, false);
    unmaze_ir::verify(&module).unwrap();
    module
}

/// The arguments of the first calls, the sides of the first branches, and what is returned.
fn events(function: &Function) -> Vec<u64> {
    const MOST: usize = 40;
    let mut registers: Vec<u64> = (0..function.registers.len() as u64).map(|index| index * 77 + 3).collect();
    let (mut events, mut at) = (Vec::new(), BlockId(0));
    let read = |registers: &[u64], operand: Operand| match operand.register() {
        Some(register) => registers[register.index()],
        None if let Constant::Bits(_, bits) = function.constants[operand.index()] => bits,
        None => 0,
    };
    // A circle of jumps has no event.
    'blocks: for _ in 0..MOST * BLOCKS * 2 {
        for instruction in &function.block(at).instructions {
            let value = match &instruction.op {
                Op::Copy { a, .. } => read(&registers, *a),
                Op::Extract { a, .. } => read(&registers, *a) & 1,
                Op::Binary { op: BinaryOp::Sub, a, b, .. } => read(&registers, *a).wrapping_sub(read(&registers, *b)),
                Op::Call(call) => {
                    events.push(read(&registers, call.arguments[0]));
                    if let Some(handler) = call.on_unwind.filter(|_| events.len() % 3 == 0) {
                        at = handler;
                        continue 'blocks;
                    }
                    events.len() as u64 * 1001
                }
                other => unreachable!("{other:?}"),
            };
            instruction.op.results().iter().for_each(|to| registers[to.index()] = value);
        }
        let terminator = &function.block(at).terminator;
        events.extend(terminator.operands().iter().map(|&operand| read(&registers, operand)));
        at = match terminator {
            Terminator::Jump(next) => *next,
            Terminator::Branch(condition, sides) => sides[1 - read(&registers, *condition) as usize],
            _ => break,
        };
    }
    events.truncate(MOST);
    events
}

fn function() -> impl Strategy<Value = String> {
    let register = || (0..REGISTERS).prop_map(|index| format!("r{index}"));
    let operand = move || prop_oneof![5 => register(), 1 => (0..4).prop_map(|value| format!("{value}:64"))];
    let instruction =
        (0..8, register(), operand(), operand(), 1..=BLOCKS).prop_map(|(kind, to, a, b, handler)| match kind {
            0..4 => format!("{to} = copy {a}|"),
            4 | 5 => format!("{to} = sub {a}, {b}|"),
            6 => format!("{to} = call @f, {a}|"),
            _ => format!("{to} = call @f, {a} unwind b{handler}|"),
        });
    let terminator = (0..6, operand(), 1..=BLOCKS, 1..=BLOCKS).prop_map(|(kind, a, first, second)| match kind {
        0 => format!("return {a}"),
        1 | 2 => format!("jump b{first}"),
        _ => format!("r{REGISTERS} = extract 0 {a}|branch r{REGISTERS}, b{first}, b{second}"),
    });
    vec((vec(instruction, 0..5), terminator), BLOCKS).prop_map(|blocks| {
        let start = "@f strong function optimised 2|registers 64 64 64 64 64 1|b0:|r2 = copy r0|r3 = copy 9:64|r4 = copy r1|jump b1|";
        blocks.iter().zip(1..).fold(start.into(), |text: String, ((code, end), index)| format!("{text}b{index}:|{}{end}|", code.concat()))
    })
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn a_tidy_function_does_the_same(text in function()) {
        let before = module(&text);
        let after = tidied(before.clone());
        let [old, new] = [&before, &after].map(|module| module.function(SymbolId(0)).unwrap());
        prop_assert_eq!(events(old), events(new), "{}", after);
        prop_assert!(new.registers.len() <= old.registers.len());
        prop_assert_eq!(unmaze_ir::parse(&after.to_string()).unwrap(), after);
    }
}

#[test]
fn an_unoptimised_loop_loses_its_copies_but_not_its_faults() {
    let before = "@f strong function 1|registers 32 32 32 32 32 1 32 32 32 32|b0:|r1 = copy undefined:32|r1 = copy r0|r2 = copy 0:32|jump b1|\
        b1:|r3 = copy r2|r4 = copy r1|r5 = slt r3, r4|branch r5, b2, b4|b2:|r8 = call @f, 1:32|r9 = sdiv 1:32, r2|jump b3|\
        b3:|r6 = copy r2|r7 = add nsw r6, 1:32|r2 = copy r7|jump b1|b4:|return";
    let after = "@f strong function 1|registers 32 32 1 32|b0:|r1 = copy 0:32|jump b1|b1:|r2 = slt r1, r0|branch r2, b2, b3|\
        b2:|call @f, 1:32|r3 = sdiv 1:32, r1|r1 = add nsw r1, 1:32|jump b1|b3:|return";
    assert_eq!(tidied(module(before)).to_string(), module(after).to_string());
}
