//! The SSE and AVX operations on vectors that clang keeps as intrinsics.

use crate::{
    llvm::Value,
    lowering::{Leaves, floats::Format, function::Lowering},
};
use unmaze_ir::{
    BinaryOp::{self, *},
    Operand, UnaryOp, Width,
};

/// AVX does most things to each half of a vector by itself.
const HALF_WIDTH: Width = 128;

impl Lowering<'_> {
    /// `width` is that of the result's lanes.
    pub(super) fn x86_lanes(
        &mut self,
        call: Value,
        words: &[&str],
        operands: &[Leaves],
        width: Width,
    ) -> Option<Leaves> {
        let (a, b) = (operands.first()?, operands.last()?);
        let pairs = a.iter().copied().zip(b.iter().copied());
        let per_half = usize::from(HALF_WIDTH / self.code.width(a[0]));
        Some(match *words {
            ["pmovmskb" | "movmsk", ..] => {
                let signs: Vec<_> = a.iter().map(|&lane| self.code.is_negative(lane)).collect();
                let mask = self.regroup(&signs, &[signs.len() as Width])[0];
                vec![self.code.resize(mask, false, width)]
            }
            [name @ ("pslli" | "psrli" | "psrai" | "psll" | "psrl" | "psra"), ..] => {
                let count =
                    if name.ends_with('i') { self.code.resize(b[0], false, 64) } else { self.regroup(b, &[64])[0] };
                a.iter().map(|&lane| self.shift_lane(name, lane, count)).collect()
            }
            [name @ ("psllv" | "psrlv" | "psrav"), ..] => {
                pairs.map(|(lane, count)| self.shift_lane(name, lane, count)).collect()
            }
            [name, ..] if name.starts_with("pack") => {
                let lanes = a.chunks(per_half).zip(b.chunks(per_half)).flat_map(|(a, b)| a.iter().chain(b));
                lanes.map(|&lane| self.narrow(lane, name.starts_with("packss"), width)).collect()
            }
            ["pavg", ..] => pairs
                .map(|(a, b)| {
                    let sum = self.widened(Add, [(a, false), (b, false)], width + 1);
                    let rounded = self.code.with(Add, sum, 1u8);
                    self.code.extract(rounded, 1, width)
                })
                .collect(),
            [name @ ("pmulh" | "pmulhu"), ..] => pairs
                .map(|(a, b)| {
                    let product = self.widened(Mul, [a, b].map(|lane| (lane, name == "pmulh")), 2 * width);
                    self.code.extract(product, width, width)
                })
                .collect(),
            ["pmadd", "wd", ..] => {
                let products: Vec<_> = pairs.map(|(a, b)| self.widened(Mul, [(a, true), (b, true)], width)).collect();
                products.chunks(2).map(|two| self.code.binary(Add, two[0], two[1])).collect()
            }
            ["pmadd", "ub", "sw", ..] => {
                let products: Vec<_> = pairs.map(|(a, b)| self.widened(Mul, [(a, false), (b, true)], width)).collect();
                products.chunks(2).map(|two| self.saturate(Add, true, two[0], two[1])).collect()
            }
            ["pmul", "hr", "sw", ..] => pairs
                .map(|(a, b)| {
                    let product = self.widened(Mul, [(a, true), (b, true)], 2 * width);
                    let rounded = self.code.with(Add, product, 1u32 << (width - 2));
                    self.code.extract(rounded, width - 1, width)
                })
                .collect(),
            [name @ ("phadd" | "phsub"), "w" | "d", ..] => {
                let lanes =
                    a.chunks(per_half).zip(b.chunks(per_half)).flat_map(|(a, b)| a.chunks(2).chain(b.chunks(2)));
                lanes.map(|two| self.code.binary(if name == "phadd" { Add } else { Sub }, two[0], two[1])).collect()
            }
            ["psign", ..] => pairs
                .map(|(a, b)| {
                    let (zero, is_negative) = (self.code.zero(width), self.code.is_negative(b));
                    let (negated, is_zero) = (self.code.binary(Sub, zero, a), self.code.binary(Eq, b, zero));
                    let signed = self.code.select(is_negative, negated, a);
                    self.code.select(is_zero, zero, signed)
                })
                .collect(),
            ["pblendvb" | "blendv" | "blendvps" | "blendvpd", ..] => (pairs.zip(&operands[1]))
                .map(|((clear, mask), &set)| {
                    let is_set = self.code.is_negative(mask);
                    self.code.select(is_set, set, clear)
                })
                .collect(),
            ["permd" | "permps"] => b
                .iter()
                .map(|&index| {
                    let index = self.code.extract(index, 0, 3);
                    self.lane_at(a, index)
                })
                .collect(),
            [name @ ("ptestz" | "ptestc"), ..] => {
                let mut found = self.code.word(0);
                for (a, b) in pairs {
                    let a = if name == "ptestc" { self.code.with(Xor, a, u64::MAX) } else { a };
                    let both = self.code.binary(And, a, b);
                    found = self.code.binary(Or, found, both);
                }
                let is_none = self.code.with(Eq, found, 0u8);
                vec![self.code.resize(is_none, false, width)]
            }
            ["psad", "bw", ..] => {
                let mut distance = |(a, b)| {
                    let [high, low] = ["umax", "umin"].map(|name| (self.extreme(name, a, b), false));
                    self.widened(Sub, [high, low], width)
                };
                let distances: Vec<_> = pairs.map(&mut distance).collect();
                let sums =
                    distances.chunks(8).map(|eight| eight.iter().copied().reduce(|a, b| self.code.binary(Add, a, b)));
                sums.collect::<Option<_>>()?
            }
            ["pshuf", "b", ..] => (0..b.len())
                .map(|lane| {
                    let (index, clears) = (self.code.extract(b[lane], 0, 4), self.code.is_negative(b[lane]));
                    let (chosen, zero) =
                        (self.lane_at(&a[lane - lane % per_half..][..per_half], index), self.code.zero(width));
                    self.code.select(clears, zero, chosen)
                })
                .collect(),
            [name @ ("min" | "max"), form, ..] => {
                let mut lanes = a.clone();
                for (lane, &b) in lanes.iter_mut().zip(b).take(if form.starts_with('s') { 1 } else { a.len() }) {
                    let (low, high) = if name == "min" { (*lane, b) } else { (b, *lane) };
                    let stays = self.code.binary(FloatLt, low, high);
                    *lane = self.code.select(stays, *lane, b);
                }
                lanes
            }
            [name] if name.starts_with("cvt") && ["2si", "2si64", "ps2dq"].iter().any(|end| name.ends_with(end)) => {
                let (format, lanes) = (Format::of(call.operand(0).ty()).ok()?, call.ty().members().max(1) as usize);
                let rounding = if name.starts_with("cvtt") { UnaryOp::FloatTrunc } else { UnaryOp::FloatRoundEven };
                let convert = |&lane: &Operand| {
                    let whole = self.code.unary(rounding, lane, format.width());
                    self.float_to_integer(whole, format, true, width)
                };
                a[..lanes].iter().map(convert).collect()
            }
            _ => return None,
        })
    }

    /// Each operand comes with whether it is signed.
    fn widened(&mut self, op: BinaryOp, operands: [(Operand, bool); 2], width: Width) -> Operand {
        let [a, b] = operands.map(|(value, is_signed)| self.code.resize(value, is_signed, width));
        self.code.binary(op, a, b)
    }

    /// A count of the lane's width or more shifts all its bits out.
    pub(super) fn shift_lane(&mut self, name: &str, lane: Operand, count: Operand) -> Operand {
        let width = self.code.width(lane);
        let op = if name.starts_with("psll") {
            Shl
        } else if name.starts_with("psrl") {
            LShr
        } else {
            AShr
        };
        if let Some(count) = self.code.as_number(count).filter(|&count| count < width.into()) {
            return self.code.with(op, lane, count);
        }
        let (fits, last) = (self.code.with(Ult, count, width), self.code.number(width, width - 1));
        let count = self.code.resize(count, false, width);
        let count = self.code.select(fits, count, last);
        let (shifted, zero) = (self.code.binary(op, lane, count), self.code.zero(width));
        if op == AShr { shifted } else { self.code.select(fits, shifted, zero) }
    }

    /// The value of `width` bits that is nearest to a signed lane.
    fn narrow(&mut self, lane: Operand, to_signed: bool, width: Width) -> Operand {
        let (wide, bits) = (self.code.width(lane), width - Width::from(to_signed));
        let least = self.code.number(wide, if to_signed { u64::MAX << bits } else { 0 });
        let (raised, most) = (self.extreme("smax", lane, least), self.code.low_ones(wide, bits));
        let within = self.extreme("smin", raised, most);
        self.code.extract(within, 0, width)
    }
}
