//! Reading sorts and terms, with their `let` bindings and defined functions, on an explicit stack.

use std::rc::Rc;

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use super::floats::Rounding;
use super::operators::{self, Operator};
use super::tokens::{Expr, Tokens, shorten};
use super::{ScriptError, Sort, Value};
use crate::{MAX_WIDTH, Terms, check};

/// The work that one script may take, in operations on 64 bits. Defined functions can multiply it.
const MAX_STEPS: u64 = 1 << 24;

/// The most terms that one script may make.
const MAX_TERMS: usize = 1 << 23;

#[derive(Clone)]
pub enum Definition<'a> {
    Sort((Sort, u32)),
    Value(Value),
    /// Its parameters, each with some value of its sort, and its body.
    Function(Rc<[(&'a str, Value)]>, Expr),
}

enum Task<'a> {
    Read(Expr),
    /// Applies the operator to that many values.
    Apply(Expr, Operator<'a>, usize),
    /// Binds the names to the last values, reads the body, and unbinds them.
    Bind(Vec<&'a str>, Expr),
    Unbind(Vec<&'a str>),
    Call(Expr, Rc<[(&'a str, Value)]>, Expr),
    Return,
    Name(Expr),
}

pub struct Reader<'a> {
    pub tokens: &'a Tokens<'a>,
    pub terms: Terms,
    /// By name, and by whether that is a sort's.
    definitions: FxHashMap<(&'a str, bool), Definition<'a>>,
    defined: Vec<(&'a str, bool)>,
    /// The bindings of each name, each with the depth of calls at which it is visible.
    bound: FxHashMap<&'a str, Vec<(Value, u32)>>,
    calls: u32,
    steps: u64,
}

impl<'a> Reader<'a> {
    pub fn new(tokens: &'a Tokens<'a>) -> Self {
        let (definitions, bound) = Default::default();
        Self { tokens, terms: Terms::new(), definitions, defined: Vec::new(), bound, calls: 0, steps: 0 }
    }

    pub fn spend(&mut self, at: Expr, steps: u64) -> Result<(), ScriptError> {
        self.steps += steps;
        if self.steps > MAX_STEPS || self.terms.count() > MAX_TERMS {
            return Err(self
                .tokens
                .error(at, format!("the script expands to more than {MAX_STEPS} operations or {MAX_TERMS} terms")));
        }
        Ok(())
    }

    pub fn define(&mut self, name: Expr, definition: Definition<'a>) -> Result<(), ScriptError> {
        let key = (self.tokens.symbol(name)?, matches!(definition, Definition::Sort(_)));
        self.defined.push(key);
        match self.definitions.insert(key, definition) {
            Some(_) => Err(self.tokens.error(name, format!("`{}` is already defined", shorten(key.0)))),
            None => Ok(()),
        }
    }

    pub fn definition_count(&self) -> usize {
        self.defined.len()
    }

    pub fn forget_definitions(&mut self, kept: usize) {
        for key in self.defined.drain(kept..) {
            self.definitions.remove(&key);
        }
    }

    pub fn sort(&self, expr: Expr) -> Result<(Sort, u32), ScriptError> {
        let operator = self.operator(expr)?;
        match (operator.name, &operator.indices[..]) {
            ("Bool", []) => Ok((Sort::Bool, 1)),
            ("BitVec", &[width]) if check::width(width) => Ok((Sort::Bits, width)),
            ("Float32", []) | ("FloatingPoint", [8, 24]) => Ok((Sort::Float, 32)),
            ("Float64", []) | ("FloatingPoint", [11, 53]) => Ok((Sort::Float, 64)),
            (name, []) if let Some(Definition::Sort(sort)) = self.definitions.get(&(name, true)) => Ok(*sort),
            _ => Err(self
                .tokens
                .error(expr, format!("expected Bool, Float32, Float64 or a BitVec of 1 to {MAX_WIDTH} bits"))),
        }
    }

    /// A name, with its indices if it is written `(_ name 1 2)`.
    fn operator(&self, expr: Expr) -> Result<Operator<'a>, ScriptError> {
        let tokens = self.tokens;
        if let Some(name) = tokens.word(expr) {
            return Ok(Operator { name, indices: Vec::new(), rounding: None });
        }
        match &tokens.list(expr)?[..] {
            [marker, name, indices @ ..] if tokens.word(*marker) == Some("_") => {
                let indices = indices.iter().map(|&index| tokens.numeral(index)).collect::<Result<_, _>>()?;
                Ok(Operator { name: tokens.symbol(*name)?, indices, rounding: None })
            }
            _ => Err(tokens.error(expr, "this is not part of QF_BV")),
        }
    }

    /// The term `expr`, which must have the sort `expected`, with `parameters` bound.
    pub fn expression(
        &mut self,
        expr: Expr,
        parameters: &[(&'a str, Value)],
        expected: (Sort, u32),
    ) -> Result<Value, ScriptError> {
        let (names, mut values): (Vec<_>, Vec<_>) = parameters.iter().copied().unzip();
        let mut tasks = vec![Task::Bind(names, expr)];
        while let Some(task) = tasks.pop() {
            match task {
                Task::Read(expr) => self.read(expr, &mut tasks, &mut values)?,
                Task::Apply(expr, operator, count) => {
                    let arguments = values.split_off(values.len() - count);
                    let words =
                        arguments.iter().map(|argument| u64::from(self.terms.width(argument.term).div_ceil(64)));
                    let repeats = if operator.name == "distinct" { count as u64 } else { 1 };
                    self.spend(expr, words.sum::<u64>() * repeats)?;
                    let value = operators::apply(&mut self.terms, &operator, &arguments);
                    let unknown =
                        || format!("`{}` is unknown, or does not take these arguments", shorten(operator.name));
                    let value = value.ok_or_else(|| self.tokens.error(expr, unknown()))?;
                    self.spend(expr, (self.terms.width(value.term) / 64).into())?;
                    values.push(value);
                }
                Task::Bind(names, body) => {
                    for (name, value) in names.iter().zip(values.split_off(values.len() - names.len())) {
                        self.bound.entry(name).or_default().push((value, self.calls));
                    }
                    tasks.extend([Task::Unbind(names), Task::Read(body)]);
                }
                Task::Unbind(names) => names.iter().for_each(|name| _ = self.bound.get_mut(name).map(Vec::pop)),
                Task::Call(expr, parameters, body) => {
                    let mut pairs = parameters.iter().zip(&values[values.len() - parameters.len()..]);
                    if pairs.any(|(&(_, parameter), &argument)| self.sort_of(parameter) != self.sort_of(argument)) {
                        return Err(self.tokens.error(expr, "an argument has the wrong sort"));
                    }
                    self.calls += 1;
                    tasks.extend([Task::Return, Task::Bind(parameters.iter().map(|&(name, _)| name).collect(), body)]);
                }
                Task::Return => self.calls -= 1,
                Task::Name(name) => self.define(name, Definition::Value(values[values.len() - 1]))?,
            }
        }
        let value = values.pop().filter(|&value| self.sort_of(value) == expected);
        value.ok_or_else(|| self.tokens.error(expr, "this term has the wrong sort"))
    }

    fn sort_of(&self, value: Value) -> (Sort, u32) {
        (value.sort, self.terms.width(value.term))
    }

    /// Pushes the value of `expr`, or the tasks that will.
    fn read(&mut self, expr: Expr, tasks: &mut Vec<Task<'a>>, values: &mut Vec<Value>) -> Result<(), ScriptError> {
        let tokens = self.tokens;
        let items = if tokens.word(expr).is_some() { Vec::new() } else { tokens.list(expr)? };
        self.spend(expr, 1 + items.len() as u64 / 8)?;
        let operands = match (items.first().and_then(|&head| tokens.word(head)), &items[..]) {
            (_, []) | (Some("_"), _) => {
                values.push(self.atom(expr)?);
                Vec::new()
            }
            (Some("let"), &[_, bindings, body]) => {
                let bindings = tokens.list(bindings)?.into_iter().map(|binding| tokens.named(binding));
                let (names, operands) = bindings.collect::<Result<_, _>>()?;
                tasks.push(Task::Bind(names, body));
                operands
            }
            (Some("!"), [_, inner, attributes @ ..]) => {
                let names =
                    attributes.windows(2).filter(|pair| tokens.word(pair[0]) == Some(":named") && self.calls == 0);
                tasks.extend(names.map(|pair| Task::Name(pair[1])));
                vec![*inner]
            }
            (Some(name), [_, arguments @ ..])
                if let Some(Definition::Function(parameters, body)) = self.definitions.get(&(name, false)) =>
            {
                if arguments.len() != parameters.len() {
                    return Err(tokens.error(expr, format!("`{}` takes {} arguments", shorten(name), parameters.len())));
                }
                tasks.push(Task::Call(expr, parameters.clone(), *body));
                arguments.to_vec()
            }
            (_, [head, arguments @ ..]) => {
                let rounding = arguments.first().and_then(|&first| Rounding::from_name(tokens.word(first)?));
                let arguments = &arguments[usize::from(rounding.is_some())..];
                tasks.push(Task::Apply(expr, Operator { rounding, ..self.operator(*head)? }, arguments.len()));
                arguments.to_vec()
            }
        };
        tasks.extend(operands.into_iter().rev().map(Task::Read));
        Ok(())
    }

    /// A name or a literal.
    fn atom(&mut self, expr: Expr) -> Result<Value, ScriptError> {
        let Operator { name, indices, .. } = self.operator(expr)?;
        self.spend(expr, name.len() as u64 / 16)?;
        let innermost =
            self.bound.get(name).and_then(|bindings| bindings.last()).filter(|&&(_, calls)| calls == self.calls);
        let (digits, radix, width) = match (name.split_at_checked(2), &indices[..]) {
            (_, []) if let Some(&(value, _)) = innermost => return Ok(value),
            (_, []) if let Some(Definition::Value(value)) = self.definitions.get(&(name, false)) => return Ok(*value),
            (_, []) if let Ok(truth) = name.parse() => {
                return Ok(Value { term: Terms::truth(truth), sort: Sort::Bool });
            }
            (Some(("#b", digits)), []) => (digits, 2, digits.len()),
            (Some(("#x", digits)), []) => (digits, 16, 4 * digits.len()),
            (Some(("bv", digits)), &[width]) => (digits, 10, width as usize),
            _ => return Err(self.tokens.error(expr, format!("`{}` is not defined", shorten(name)))),
        };
        let fits = digits.len().max(width) <= MAX_WIDTH as usize && width > 0;
        let value = fits.then(|| BigUint::parse_bytes(digits.as_bytes(), radix)).flatten();
        let value =
            value.ok_or_else(|| self.tokens.error(expr, format!("expected a literal of 1 to {MAX_WIDTH} bits")))?;
        Ok(Value { term: self.terms.big_constant(&value, width as u32), sort: Sort::Bits })
    }
}
