//! Reading the commands of a script.

use std::rc::Rc;

use num_bigint::BigUint;

use super::expression::{Definition, Reader};
use super::tokens::{Expr, Tokens, shorten};
use super::{STARTING_VALUES, ScriptError, Sort, Value};
use crate::{Term, Terms, Var, wide};

/// A script in the logic QF_BV, with as much of the theory of floats as [`Formula`](super::Formula) writes.
pub struct Script {
    pub terms: Terms,
    /// A value for each variable, to start from.
    pub assignment: Vec<u8>,
    /// One for each `check-sat`.
    pub checks: Vec<Check>,
    constants: Vec<Constant>,
}

#[derive(Clone, Copy)]
pub struct Check {
    /// The conjunction of all that is asserted.
    pub assertion: Term,
    /// The latest constant that is in scope.
    last_constant: Option<usize>,
}

const NOTHING_ASSERTED: Check = Check { assertion: Term::TRUE, last_constant: None };

struct Constant {
    name: String,
    sort: Sort,
    width: u32,
    /// It is the low bits of a run of variables from this one on.
    first: Var,
    previous: Option<usize>,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self, ScriptError> {
        let tokens = Tokens::new(text)?;
        let mut commands = Commands {
            reader: Reader::new(&tokens),
            state: NOTHING_ASSERTED,
            levels: Vec::new(),
            checks: Vec::new(),
            constants: Vec::new(),
            starting_values: Vec::new(),
        };
        for command in tokens.top_level() {
            let items = tokens.list(command)?;
            let (&name, arguments) = items.split_first().ok_or_else(|| tokens.error(command, "expected a command"))?;
            match tokens.symbol(name)? {
                "exit" => break,
                name => commands.run(command, name, arguments)?,
            }
        }
        let Commands { reader, checks, constants, starting_values, .. } = commands;
        let given: rustc_hash::FxHashMap<_, _> = starting_values.into_iter().collect();
        let mut assignment = vec![0; reader.terms.var_limit()];
        for constant in &constants {
            let value = given.get(constant.name.as_str()).copied().unwrap_or(0).to_le_bytes();
            let bytes = value.len().min(constant.width.div_ceil(8) as usize);
            assignment[constant.first.index()..][..bytes].copy_from_slice(&value[..bytes]);
        }
        Ok(Self { terms: reader.terms, assignment, checks, constants })
    }

    /// The constants that are declared at `check`, each with its sort and its value in SMT-LIB.
    pub fn model(&self, check: Check, assignment: &[u8]) -> Vec<(&str, String, String)> {
        let in_scope = std::iter::successors(check.last_constant, |&index| self.constants[index].previous);
        let describe = |index: usize| {
            let Constant { name, sort, width, first, .. } = &self.constants[index];
            let bytes = &assignment[first.index()..][..width.div_ceil(8) as usize];
            let value = wide::truncate(&BigUint::from_bytes_le(bytes), *width);
            let bits = match *width as usize {
                width if width.is_multiple_of(4) => format!("#x{value:0digits$x}", digits = width / 4),
                width => format!("#b{value:0width$b}"),
            };
            let format = super::write::float_format(*width);
            match sort {
                Sort::Bool => (name.as_str(), "Bool".into(), value.bit(0).to_string()),
                Sort::Bits => (name.as_str(), format!("(_ BitVec {width})"), bits),
                Sort::Float => {
                    (name.as_str(), format!("(_ FloatingPoint {format})"), format!("((_ to_fp {format}) {bits})"))
                }
            }
        };
        let mut model: Vec<_> = in_scope.map(describe).collect();
        model.reverse();
        model
    }
}

/// What `pop` returns to.
struct Level {
    state: Check,
    definitions: usize,
    /// How many pushes it stands for.
    pushes: u32,
}

struct Commands<'a> {
    reader: Reader<'a>,
    state: Check,
    levels: Vec<Level>,
    checks: Vec<Check>,
    constants: Vec<Constant>,
    starting_values: Vec<(&'a str, u64)>,
}

impl Commands<'_> {
    fn run(&mut self, command: Expr, name: &str, arguments: &[Expr]) -> Result<(), ScriptError> {
        let tokens = self.reader.tokens;
        let count = || arguments.first().map_or(Ok(1), |&count| tokens.numeral(count));
        let is_empty = |list| tokens.list(list).is_ok_and(|items| items.is_empty());
        match (name, arguments) {
            ("set-info", &[key, values]) if tokens.word(key) == Some(STARTING_VALUES) => {
                let pairs =
                    tokens.symbol(values)?.trim_matches('"').split_whitespace().filter_map(|pair| pair.split_once('='));
                self.starting_values.extend(pairs.filter_map(|(name, value)| Some((name, value.parse().ok()?))));
            }
            ("set-logic" | "set-info" | "set-option" | "echo", _) => {}
            _ if name.starts_with("get-") => {}
            ("declare-const", &[name, sort]) => self.declare(name, sort)?,
            ("declare-fun", &[name, parameters, sort]) if is_empty(parameters) => self.declare(name, sort)?,
            ("declare-fun", &[_, _, _]) => {
                return Err(tokens.error(command, "uninterpreted functions are not part of QF_BV"));
            }
            ("define-sort", &[name, parameters, sort]) if is_empty(parameters) => {
                let sort = self.reader.sort(sort)?;
                self.reader.define(name, Definition::Sort(sort))?;
            }
            ("define-const", &[name, sort, body]) => self.define_function(name, &[], sort, body)?,
            ("define-fun", &[name, parameters, sort, body]) => {
                self.define_function(name, &tokens.list(parameters)?, sort, body)?
            }
            ("assert", &[claim]) => self.state.assertion = self.with_claim(self.state.assertion, claim)?,
            ("check-sat", []) | ("check-sat-using", _) => self.checks.push(self.state),
            ("check-sat-assuming", &[claims]) => {
                let mut claims = tokens.list(claims)?.into_iter();
                let assertion =
                    claims.try_fold(self.state.assertion, |so_far, claim| self.with_claim(so_far, claim))?;
                self.checks.push(Check { assertion, ..self.state });
            }
            ("push", [] | [_]) => {
                self.levels.push(Level {
                    state: self.state,
                    definitions: self.reader.definition_count(),
                    pushes: count()?,
                });
            }
            ("pop", [] | [_]) => {
                self.pop(count()?).ok_or_else(|| tokens.error(command, "this pops more than was pushed"))?
            }
            ("reset" | "reset-assertions", []) => {
                self.levels.clear();
                self.state = NOTHING_ASSERTED;
                self.reader.forget_definitions(0);
            }
            _ => {
                return Err(tokens
                    .error(command, format!("`{}` is an unknown command, or has the wrong arguments", shorten(name))));
            }
        }
        Ok(())
    }

    fn pop(&mut self, mut count: u32) -> Option<()> {
        while count > 0 {
            let level = self.levels.pop()?;
            self.state = level.state;
            self.reader.forget_definitions(level.definitions);
            if level.pushes > count {
                self.levels.push(Level { pushes: level.pushes - count, ..level });
            }
            count = count.saturating_sub(level.pushes);
        }
        Some(())
    }

    fn with_claim(&mut self, so_far: Term, claim: Expr) -> Result<Term, ScriptError> {
        let value = self.reader.expression(claim, &[], (Sort::Bool, 1))?;
        Ok(self.reader.terms.and(so_far, value.term))
    }

    fn declare(&mut self, name: Expr, sort: Expr) -> Result<(), ScriptError> {
        let (sort, width) = self.reader.sort(sort)?;
        self.reader.spend(name, u64::from(width.div_ceil(8)) * u64::from(width.div_ceil(64)))?;
        let (first, term) = super::operators::fresh(&mut self.reader.terms, width);
        self.reader.define(name, Definition::Value(Value { term, sort }))?;
        let previous = self.state.last_constant.replace(self.constants.len());
        self.constants.push(Constant { name: self.reader.tokens.symbol(name)?.into(), sort, width, first, previous });
        Ok(())
    }

    fn define_function(&mut self, name: Expr, parameters: &[Expr], sort: Expr, body: Expr) -> Result<(), ScriptError> {
        // Reading the body once with zeros finds its errors here, and rules out recursion.
        let mut zeros = Vec::new();
        for &parameter in parameters {
            let (name, sort) = self.reader.tokens.named(parameter)?;
            let (sort, width) = self.reader.sort(sort)?;
            zeros.push((name, Value { term: self.reader.terms.constant(0, width), sort }));
        }
        let sort = self.reader.sort(sort)?;
        let value = self.reader.expression(body, &zeros, sort)?;
        let definition =
            if zeros.is_empty() { Definition::Value(value) } else { Definition::Function(Rc::from(zeros), body) };
        self.reader.define(name, definition)
    }
}
