//! Reads the lines of a function.

use super::{
    ORDERS, UPDATES, keyword,
    parse::{Parser, place_of},
    words::{Parsed, Words},
};
use crate::{
    BinaryOp, Block, BlockId, Call, Constant, Function, Instruction, Op, Operand, Promises, Register, Switch,
    Terminator, UnaryOp, Width,
};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

static UNARY: LazyLock<FxHashMap<String, UnaryOp>> =
    LazyLock::new(|| UnaryOp::ALL.iter().map(|&op| (keyword(op), op)).collect());
static BINARY: LazyLock<FxHashMap<String, BinaryOp>> =
    LazyLock::new(|| BinaryOp::ALL.iter().map(|&op| (keyword(op), op)).collect());

pub struct Body {
    function: Function,
    constants: FxHashMap<Constant, Operand>,
    /// Those of the block that has a label, and no terminator yet.
    instructions: Option<Vec<Instruction>>,
}

fn number(word: &str) -> Option<Constant> {
    let (value, width) = word.split_once(':')?;
    let width: Width = width.parse().ok().filter(|&width| width > 0)?;
    if value == "undefined" {
        return Some(Constant::Undefined(width));
    }
    if width <= 64 {
        let value = value.parse::<i128>().ok().filter(|value| (-1 << (width - 1)..1 << width).contains(value))?;
        return Some(Constant::Bits(width, value as u64 & u64::MAX >> (64 - width)));
    }
    let pairs = value.strip_prefix("0x")?.as_bytes().rchunks(2);
    let mut bytes: Vec<_> =
        pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect::<Option<_>>()?;
    bytes.resize(bytes.len().max(width.div_ceil(8).into()), 0);
    Some(Constant::Wide(width, bytes))
}

fn block(words: &mut Words) -> Parsed<BlockId> {
    words.numbered('b').map(BlockId)
}

impl Body {
    pub fn new(function: Function) -> Self {
        Self { function, constants: FxHashMap::default(), instructions: None }
    }

    pub fn finish(self) -> Parsed<Function> {
        self.instructions.map_or(Ok(self.function), |_| Err("the last block has no terminator".into()))
    }

    pub fn line(&mut self, parser: &mut Parser, words: &mut Words) -> Parsed<()> {
        let Some(mut instructions) = self.instructions.take() else { return self.outside_block(words) };
        if let Some(terminator) = self.terminator(parser, words)? {
            self.function.blocks.push(Block { instructions, terminator, place: place_of(words) });
        } else {
            instructions.push(Instruction { op: self.op(parser, words)?, place: place_of(words) });
            self.instructions = Some(instructions);
        }
        Ok(())
    }

    fn outside_block(&mut self, words: &mut Words) -> Parsed<()> {
        if words.has("registers") {
            self.function.registers.extend(std::iter::from_fn(|| words.maybe(|word| word.parse::<Width>().ok())));
            return Ok(());
        }
        let label = format!("b{}:", self.function.blocks.len());
        self.instructions = Some(words.expect(&label, |word| (word == label).then(Vec::new))?);
        Ok(())
    }

    fn maybe_register(&self, words: &mut Words) -> Parsed<Option<Register>> {
        match words.maybe_numbered('r') {
            Some(index) if index as usize >= self.function.registers.len() => {
                Err(format!("there is no register r{index}"))
            }
            found => Ok(found.map(Register)),
        }
    }

    fn maybe_operand(&mut self, parser: &Parser, words: &mut Words) -> Parsed<Option<Operand>> {
        let constant = match words.peek() {
            word if word.starts_with('@') => {
                parser.address(words).map(|(symbol, offset)| Constant::Address(symbol, offset))?
            }
            word if word.contains(':') => words.expect("a constant that fits its width", number)?,
            _ => return Ok(self.maybe_register(words)?.map(Operand::from)),
        };
        Ok(Some(*self.constants.entry(constant).or_insert_with_key(|constant| {
            self.function.constants.push(constant.clone());
            Operand::constant(self.function.constants.len() - 1)
        })))
    }

    fn operand(&mut self, parser: &Parser, words: &mut Words) -> Parsed<Operand> {
        self.maybe_operand(parser, words)?.map_or_else(|| words.expect("an operand", |_| None), Ok)
    }

    fn operands(&mut self, parser: &Parser, words: &mut Words) -> Parsed<Vec<Operand>> {
        std::iter::from_fn(|| self.maybe_operand(parser, words).transpose()).collect()
    }

    fn terminator(&mut self, parser: &Parser, words: &mut Words) -> Parsed<Option<Terminator>> {
        let before = *words;
        Ok(Some(match words.take() {
            "jump" => Terminator::Jump(block(words)?),
            "branch" => Terminator::Branch(self.operand(parser, words)?, [block(words)?, block(words)?]),
            "return" => Terminator::Return(self.operands(parser, words)?.into()),
            "unreachable" => Terminator::Unreachable,
            "switch" => {
                let (value, mut cases) = (self.operand(parser, words)?, Vec::new());
                let targets: Vec<_> = std::iter::from_fn(|| words.maybe_numbered('b').map(BlockId)).collect();
                let sides: FxHashMap<_, _> = targets.iter().copied().zip(0..).collect();
                words.expect("`cases`", |word| (word == "cases").then_some(()))?;
                while let Some(case) = words.maybe(|word| word.parse().ok()) {
                    cases.push((case, *sides.get(&block(words)?).ok_or("a case goes to none of the targets")?));
                }
                Terminator::Switch(Box::new(Switch { value, cases, targets }))
            }
            _ => {
                *words = before;
                return Ok(None);
            }
        }))
    }

    fn op(&mut self, parser: &mut Parser, words: &mut Words) -> Parsed<Op> {
        let results: Vec<_> = std::iter::from_fn(|| self.maybe_register(words).transpose()).collect::<Parsed<_>>()?;
        if !results.is_empty() {
            words.expect("`=`", |word| (word == "=").then_some(()))?;
        }
        Ok(match (words.take(), &results[..]) {
            ("call", _) => Op::Call(Box::new(Call {
                callee: self.operand(parser, words)?,
                arguments: self.operands(parser, words)?,
                variadic: words.has("variadic").then(|| self.operand(parser, words)).transpose()?,
                on_unwind: words.has("unwind").then(|| block(words)).transpose()?,
                results,
            })),
            ("store", []) => {
                let (order, address, value) =
                    (words.maybe_one_of(ORDERS), self.operand(parser, words)?, self.operand(parser, words)?);
                Op::Store { address, value, width: self.function.width(value), order }
            }
            ("fence", []) => Op::Fence(words.one_of("an order", ORDERS)?),
            ("unsupported", []) => Op::Unsupported(parser.text(words)?),
            (name, &[to]) => self.op_with_result(name, to, parser, words)?,
            (name, _) => {
                return Err(format!("`{}` is no instruction with {} results", name.escape_debug(), results.len()));
            }
        })
    }

    fn op_with_result(&mut self, name: &str, to: Register, parser: &Parser, words: &mut Words) -> Parsed<Op> {
        // The operands come last, and are filled in below.
        let (a, b, width) = (to.into(), to.into(), self.function.width(to.into()));
        let order = |words: &mut Words| words.one_of("an order", ORDERS);
        let mut op = match name {
            "copy" => Op::Copy { to, a },
            "freeze" => Op::Freeze { to, a },
            "concat" => Op::Concat { to, high: a, low: b },
            "extract" => Op::Extract { to, a, low: words.number()?, width },
            "select" => Op::Select { to, condition: a, then: a, otherwise: b },
            "offset" => Op::Offset { to, base: a, index: b, scale: words.number()? },
            "allocate" => Op::Allocate { to, size: a },
            "load" => Op::Load { to, address: a, width, order: words.maybe_one_of(ORDERS) },
            "update" => Op::Update {
                update: words.one_of("an update", UPDATES)?,
                order: order(words)?,
                to,
                address: a,
                value: b,
            },
            "exchange" => {
                Op::Exchange { order: order(words)?, on_failure: order(words)?, to, address: a, expected: a, value: b }
            }
            "overflows" => {
                let is_signed = words.has("signed");
                Op::Overflows { is_signed, op: words.one_of("an operation", BinaryOp::ALL)?, to, a, b, width }
            }
            _ if let Some(&op) = UNARY.get(name) => Op::Unary { op, to, a, from: width, width },
            _ if let Some(&op) = BINARY.get(name) => {
                let [no_signed_wrap, no_unsigned_wrap, exact] = ["nsw", "nuw", "exact"].map(|flag| words.has(flag));
                Op::Binary { op, promises: Promises { no_signed_wrap, no_unsigned_wrap, exact }, to, a, b, width }
            }
            _ => return Err(format!("`{}` is no instruction with a result", name.escape_debug())),
        };
        let (given, mut wanted) = (self.operands(parser, words)?, 0);
        op.change_operands(|operand| (*operand, wanted) = (given.get(wanted).copied().unwrap_or(a), wanted + 1));
        if given.len() != wanted {
            return Err(format!("`{name}` takes {wanted} operands, not {}", given.len()));
        }
        if let Op::Unary { from: width, .. } | Op::Binary { width, .. } | Op::Overflows { width, .. } = &mut op {
            *width = self.function.width(given[0]);
        }
        Ok(op)
    }
}
