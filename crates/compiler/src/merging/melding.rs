//! Melds two similar arms: instructions that are alike become one, with a choice of operands.
//!
//! That makes one term of the two. It also lets a load, a store or a division run early that is
//! not safe by itself, since the melded one does just what the arm that is taken will do.

use super::{
    is_scalar,
    speculation::{Cell, Speculation, stored_cells},
};
use crate::llvm::{Block, Builder, Module, Opcode, Value};

/// How an instruction can run early.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Pure,
    /// An access of a cell that is proved to be readable.
    Fixed(Cell),
    /// Any other load or store: only melded.
    Moving,
    /// A division that may trap: only melded.
    Division,
}

#[derive(Clone, Copy)]
enum Step {
    /// An instruction of the arm for true (0) or for false (1).
    Alone(Value, usize),
    Both([Value; 2], Kind),
}

pub struct Melding {
    /// In an order that keeps that of each arm.
    steps: Vec<Step>,
    /// The fixed places that the arms store to.
    pub cells: Vec<Cell>,
}

fn kind_of(instruction: Value, arms: &[Block], proven: &[Value]) -> Option<Kind> {
    use Opcode::*;
    match instruction.opcode()? {
        _ if instruction.can_run_early() => Some(Kind::Pure),
        LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem => Some(Kind::Division),
        _ => Cell::fixed(instruction, arms, proven)
            .map(Kind::Fixed)
            .or_else(|| Cell::of(instruction).filter(|_| !instruction.is_volatile()).map(|_| Kind::Moving)),
    }
}

fn must_be_melded(kind: Kind) -> bool {
    matches!(kind, Kind::Moving | Kind::Division)
}

/// Lines up as many alike instructions as it can, and before all those that must be melded.
fn align([first, second]: &[Vec<(Value, Kind)>; 2]) -> Vec<Step> {
    let gain = |i: usize, j: usize| {
        let ((one, kind), (other, other_kind)) = (first[i], second[j]);
        let are_choosable = || one.operands().zip(other.operands()).all(|(a, b)| a == b || is_scalar(a.ty()));
        let is_alike = kind == other_kind && one.can_share_instruction(other) && are_choosable();
        is_alike.then_some(if must_be_melded(kind) { first.len() + 1 } else { 1 })
    };
    // `best[i][j]` is the most that the instructions from `i` and from `j` on can gain.
    let mut best = vec![vec![0; second.len() + 1]; first.len() + 1];
    for i in (0..first.len()).rev() {
        for j in (0..second.len()).rev() {
            let paired = gain(i, j).map_or(0, |gain| gain + best[i + 1][j + 1]);
            best[i][j] = paired.max(best[i + 1][j]).max(best[i][j + 1]);
        }
    }
    let (mut steps, mut i, mut j) = (Vec::new(), 0, 0);
    while i < first.len() && j < second.len() {
        if gain(i, j).is_some_and(|gain| gain + best[i + 1][j + 1] == best[i][j]) {
            steps.push(Step::Both([first[i].0, second[j].0], first[i].1));
            (i, j) = (i + 1, j + 1);
        } else if best[i + 1][j] == best[i][j] {
            steps.push(Step::Alone(first[i].0, 0));
            i += 1;
        } else {
            steps.push(Step::Alone(second[j].0, 1));
            j += 1;
        }
    }
    steps.extend(first[i..].iter().map(|&(instruction, _)| Step::Alone(instruction, 0)));
    steps.extend(second[j..].iter().map(|&(instruction, _)| Step::Alone(instruction, 1)));
    steps
}

fn pairs_of(steps: &[Step]) -> impl Iterator<Item = [Value; 2]> {
    steps.iter().filter_map(|step| if let Step::Both(pair, _) = step { Some(*pair) } else { None })
}

/// The positions at which the operands of a pair are neither equal nor one of the `shared` pairs.
fn differences([one, other]: [Value; 2], shared: &[[Value; 2]]) -> Vec<u32> {
    let differs = |[a, b]: [Value; 2]| a != b && !shared.contains(&[a, b]);
    (0..one.operand_count()).filter(|&index| differs([one.operand(index), other.operand(index)])).collect()
}

/// Whether one term for a pair of pure instructions is simpler than two. It is if it takes no more
/// choices, turns no constant factor or shift into a variable one, and its users are alike too.
fn pays(pair: [Value; 2], melded: &[[Value; 2]], aligned: &[[Value; 2]]) -> bool {
    use Opcode::*;
    let is_used_alike = |side: usize| {
        let is_matched = |user: Value| {
            aligned
                .iter()
                .any(|users| users[side] == user && users[1 - side].operands().any(|used| used == pair[1 - side]))
        };
        pair[side].users().all(|user| user.is(LLVMPHI) || is_matched(user))
    };
    let is_cheap = match (&differences(pair, melded)[..], pair[0].opcode()) {
        ([], _) => return true,
        (&[index], Some(LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem)) => {
            pair.iter().all(|instruction| !instruction.operand(index).is_constant())
        }
        (&[index], opcode) => index > 0 || opcode != Some(LLVMGetElementPtr),
        _ => false,
    };
    is_cheap && is_used_alike(0) && is_used_alike(1)
}

/// Whether the moving accesses are proved to meet no store of the arms, and a moving store to have
/// one address in both.
fn are_accesses_apart(steps: &[Step]) -> bool {
    // The pairs that give the same value whichever arm is taken.
    let mut identical: Vec<[Value; 2]> = Vec::new();
    let (mut stored, mut moving_store): (Vec<Cell>, Option<Value>) = (Vec::new(), None);
    for &step in steps {
        let (Step::Alone(instruction, _) | Step::Both([instruction, _], _)) = step;
        let is_store = instruction.is(Opcode::LLVMStore);
        if let Step::Both(pair, Kind::Moving) = step {
            let position = u32::from(is_store);
            let addresses = pair.map(|access| access.operand(position));
            let is_apart = |cell: &Cell| addresses.iter().all(|&address| cell.is_out_of_reach(address));
            let has_two_places = is_store && differences(pair, &identical).contains(&position);
            if moving_store.is_some() || has_two_places || !stored.iter().all(is_apart) {
                return false;
            }
            moving_store = is_store.then_some(addresses[0]);
        } else if let Some(cell) = Cell::of(instruction) {
            if moving_store.is_some_and(|address| !cell.is_out_of_reach(address)) {
                return false;
            }
            stored.extend(is_store.then_some(cell));
        }
        match step {
            Step::Both(_, Kind::Fixed(cell)) if stored.contains(&cell) => {}
            Step::Both(pair, kind) if matches!(kind, Kind::Fixed(_)) || differences(pair, &identical).is_empty() => {
                identical.push(pair)
            }
            _ => {}
        }
    }
    true
}

impl Melding {
    /// Plans for two arms with these `bodies`. The accesses of `before` are sure to have been made.
    pub fn plan(module: Module, arms: [Block; 2], bodies: &[Vec<Value>], before: &[Value]) -> Option<Self> {
        let is_in_both = |access: &Value| {
            Cell::of(*access).is_some_and(|cell| bodies[1].iter().any(|&other| Cell::of(other) == Some(cell)))
        };
        let proven: Vec<Value> = bodies[0].iter().copied().filter(is_in_both).chain(before.iter().copied()).collect();
        let classify = |body: &[Value]| {
            body.iter()
                .map(|&instruction| Some((instruction, kind_of(instruction, &arms, &proven)?)))
                .collect::<Option<Vec<_>>>()
        };
        let kinds = [classify(&bodies[0])?, classify(&bodies[1])?];
        let aligned = align(&kinds);
        let pairs: Vec<[Value; 2]> = pairs_of(&aligned).collect();
        let (mut safe, mut is_whole) = (Vec::new(), true);
        for &(instruction, kind) in kinds.iter().flatten() {
            if must_be_melded(kind) {
                is_whole &= pairs.as_flattened().contains(&instruction);
            } else {
                safe.push(instruction);
            }
        }
        let cells = stored_cells(module, &arms, &safe, &proven).filter(|_| is_whole)?;

        let (mut steps, mut melded) = (Vec::new(), Vec::new());
        for step in aligned {
            match step {
                Step::Both(pair, Kind::Pure) if !pays(pair, &melded, &pairs) => {
                    steps.extend([Step::Alone(pair[0], 0), Step::Alone(pair[1], 1)])
                }
                _ => {
                    melded.extend(pairs_of(&[step]));
                    steps.push(step);
                }
            }
        }
        are_accesses_apart(&steps).then_some(Self { steps, cells })
    }

    /// How many instructions the arms share, without the accesses that any region would.
    pub fn pairs(&self) -> u32 {
        self.steps.iter().filter(|step| matches!(step, Step::Both(_, kind) if !matches!(kind, Kind::Fixed(_)))).count()
            as u32
    }

    pub fn has_moving_store(&self) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, Step::Both([store, _], Kind::Moving) if store.is(Opcode::LLVMStore)))
    }

    /// Copies both arms, which run under these `conditions`. Returns the address and the value of
    /// the moving store, if there is one.
    pub fn run(&self, builder: &Builder, copy: &mut Speculation, conditions: [Value; 2]) -> Option<(Value, Value)> {
        let mut moving_store = None;
        for &step in &self.steps {
            let (pair @ [first, _], kind) = match step {
                Step::Both(pair, kind) => (pair, kind),
                Step::Alone(instruction, side) => {
                    copy.run(instruction, Some(conditions[side]));
                    continue;
                }
            };
            let either = |index: u32| match pair.map(|instruction| copy.value(instruction.operand(index))) {
                [one, other] if one == other => one,
                [one, other] => builder.select(conditions[0], one, other),
            };
            let value = match (kind, first.is(Opcode::LLVMStore)) {
                (Kind::Fixed(_), true) => {
                    let stored = either(0);
                    copy.overwrite(first, stored);
                    continue;
                }
                (Kind::Moving, true) => {
                    moving_store = Some((either(1), either(0)));
                    continue;
                }
                (Kind::Fixed(_), false) => {
                    copy.run(first, None);
                    copy.value(first)
                }
                (Kind::Moving, false) => builder.load(first.ty(), either(0)),
                _ => copy.copy_with(first, &(0..first.operand_count()).map(either).collect::<Vec<_>>()),
            };
            pair.into_iter().for_each(|instruction| copy.define(instruction, value));
        }
        moving_store
    }
}
