//! The arena that stores each distinct term once.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use crate::semantics::mask;
use crate::table::Tables;
use crate::{BinaryOp, Facts, Support, Table, UnaryOp, wide};

/// A term in a [`Terms`]. Operands have smaller indices than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub(crate) u32);

impl Term {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A byte whose value an assignment gives. Ids should be dense, since they index arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

impl Var {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// This byte of `assignment`, or zero past its end.
    #[inline]
    pub fn value_in(self, assignment: &[u8]) -> u8 {
        assignment.get(self.index()).copied().unwrap_or(0)
    }
}

/// The value of a constant that is wider than 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wide(u32);

/// How a term is computed. Its width is kept beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(u64),
    WideConstant(Wide),
    Var(Var),
    Unary(UnaryOp, Term),
    Binary(BinaryOp, Term, Term),
    /// The operand's bits from this one up.
    Extract(Term, u32),
    /// A condition, the value if it holds, and the value if not.
    Ite(Term, Term, Term),
    /// Little-endian bytes at a 64-bit offset, or zero unless all of them lie in the table.
    Lookup(Table, Term),
}

struct Entry {
    node: Node,
    facts: Facts,
    support: Support,
    /// The first few terms whose youngest operand this is form a list, which ends in `NONE`. Most
    /// terms are found there, in memory that was just used, and never touch the hash table.
    first_user: Term,
    next_user: Term,
    width: u16,
    narrow: bool,
    weight: u8,
}

/// Marks an empty place among users, variables and constants of several bits, none of which is `false`.
const NONE: Term = Term::FALSE;

/// The longest list of users.
const MAX_LISTED_USERS: usize = 6;

/// Constants are filed in runs of this many values, since loops count through them in order.
const CONSTANT_RUN: u64 = 16;

/// An arena of terms. Equal structure means equal [`Term`].
pub struct Terms {
    entries: Vec<Entry>,
    interned: FxHashMap<(Node, u16), Term>,
    constant_runs: FxHashMap<(u64, u16), u32>,
    constants: Vec<[Term; CONSTANT_RUN as usize]>,
    vars: Vec<Term>,
    wide_values: Vec<BigUint>,
    wide_ids: FxHashMap<BigUint, Wide>,
    pub(crate) tables: Tables,
    pub(crate) rewriting: crate::simplify::Rewriting,
}

impl Default for Terms {
    fn default() -> Self {
        Self::new()
    }
}

impl Terms {
    pub fn new() -> Self {
        let mut terms = Self {
            entries: Vec::new(),
            interned: FxHashMap::default(),
            constant_runs: FxHashMap::default(),
            constants: Vec::new(),
            vars: Vec::new(),
            wide_values: Vec::new(),
            wide_ids: FxHashMap::default(),
            tables: Tables::default(),
            rewriting: Default::default(),
        };
        terms.clear();
        terms
    }

    /// Forgets every term and table, and keeps the memory.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.interned.clear();
        self.constant_runs.clear();
        self.constants.clear();
        self.vars.clear();
        self.wide_values.clear();
        self.wide_ids.clear();
        self.tables.clear();
        self.rewriting.clear();
        for truth in [0, 1] {
            self.push(Node::Constant(truth), 1, Facts::exactly(truth));
        }
    }

    /// The number of terms, which is one more than the highest index.
    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// One more than the highest variable that has a term.
    pub fn var_limit(&self) -> usize {
        self.vars.len()
    }

    #[inline]
    pub fn node(&self, term: Term) -> Node {
        self.entries[term.index()].node
    }

    #[inline]
    pub fn width(&self, term: Term) -> u32 {
        u32::from(self.entries[term.index()].width)
    }

    /// What holds of the term under every assignment. Past 64 bits, they say nothing.
    #[inline]
    pub fn facts(&self, term: Term) -> Facts {
        self.entries[term.index()].facts
    }

    /// The range of the variables that the term reads.
    #[inline]
    pub fn support(&self, term: Term) -> Support {
        self.entries[term.index()].support
    }

    /// Whether the term and its operands all fit in 64 bits.
    #[inline]
    pub fn is_narrow(&self, term: Term) -> bool {
        self.entries[term.index()].narrow
    }

    /// The operations and variables in the term, written out as a tree. It is `u8::MAX` if they are
    /// more, or if a part is wider than 64 bits or reads a symbolic table.
    #[inline]
    pub fn weight(&self, term: Term) -> u8 {
        self.entries[term.index()].weight
    }

    #[inline]
    pub fn is_constant(&self, term: Term) -> bool {
        matches!(self.node(term), Node::Constant(_) | Node::WideConstant(_))
    }

    /// The value of a constant of at most 64 bits.
    #[inline]
    pub fn as_constant(&self, term: Term) -> Option<u64> {
        match self.node(term) {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The value of a constant of any width.
    pub fn as_big_constant(&self, term: Term) -> Option<BigUint> {
        match self.node(term) {
            Node::Constant(value) => Some(value.into()),
            Node::WideConstant(wide) => Some(self.wide_value(wide).clone()),
            _ => None,
        }
    }

    pub fn wide_value(&self, wide: Wide) -> &BigUint {
        &self.wide_values[wide.0 as usize]
    }

    /// `value`, cut or zero-extended to `width` bits.
    #[inline]
    pub fn constant(&mut self, value: u64, width: u32) -> Term {
        if width > 64 {
            return self.big_constant(&value.into(), width);
        } else if width == 1 {
            return Self::truth(value & 1 == 1);
        }
        let value = value & mask(width);
        let run = *self.constant_runs.entry((value / CONSTANT_RUN, width as u16)).or_insert_with(|| {
            self.constants.push([NONE; CONSTANT_RUN as usize]);
            self.constants.len() as u32 - 1
        });
        let (run, place) = (run as usize, (value % CONSTANT_RUN) as usize);
        if self.constants[run][place] == NONE {
            self.constants[run][place] = self.push(Node::Constant(value), width, Facts::exactly(value));
        }
        self.constants[run][place]
    }

    /// `value`, cut or zero-extended to `width` bits.
    pub fn big_constant(&mut self, value: &BigUint, width: u32) -> Term {
        if width <= 64 {
            return self.constant(wide::low_word(value), width);
        }
        let value = wide::truncate(value, width);
        let id = *self.wide_ids.entry(value).or_insert_with_key(|value| {
            self.wide_values.push(value.clone());
            Wide(self.wide_values.len() as u32 - 1)
        });
        self.intern_by_hash(Node::WideConstant(id), width)
    }

    /// The little-endian `bytes`, cut or zero-extended to `width` bits.
    pub fn constant_from_bytes(&mut self, bytes: &[u8], width: u32) -> Term {
        self.big_constant(&BigUint::from_bytes_le(bytes), width)
    }

    pub fn truth(value: bool) -> Term {
        if value { Term::TRUE } else { Term::FALSE }
    }

    #[inline]
    pub fn var(&mut self, var: Var) -> Term {
        if self.vars.len() <= var.index() {
            self.vars.resize(var.index() + 1, NONE);
        }
        if self.vars[var.index()] == NONE {
            self.vars[var.index()] = self.push(Node::Var(var), 8, Facts::any(8));
        }
        self.vars[var.index()]
    }

    /// `bytes` consecutive variables, at least one, as a little-endian number.
    pub fn word(&mut self, first: Var, bytes: u32) -> Term {
        let mut word = self.var(first);
        for index in 1..bytes {
            let byte = self.var(Var(first.0 + index));
            word = self.intern(Node::Binary(BinaryOp::Concat, byte, word), 8 * (index + 1));
        }
        word
    }

    /// The term for `node` as it stands, or the constant that its facts pin it to.
    #[inline]
    pub(crate) fn intern(&mut self, node: Node, width: u32) -> Term {
        let owner = match node {
            Node::Binary(_, a, b) => a.max(b),
            Node::Ite(c, a, b) => c.max(a).max(b),
            Node::Unary(_, a) | Node::Extract(a, _) | Node::Lookup(_, a) => a,
            Node::Constant(_) | Node::WideConstant(_) | Node::Var(_) => return self.intern_by_hash(node, width),
        };
        let first = self.entries[owner.index()].first_user;
        let mut user = first;
        for _ in 0..MAX_LISTED_USERS {
            if user == NONE {
                let term = self.create(node, width);
                if !self.is_constant(term) {
                    self.entries[term.index()].next_user = first;
                    self.entries[owner.index()].first_user = term;
                }
                return term;
            } else if self.node(user) == node && self.width(user) == width {
                return user;
            }
            user = self.entries[user.index()].next_user;
        }
        self.intern_by_hash(node, width)
    }

    fn intern_by_hash(&mut self, node: Node, width: u32) -> Term {
        if let Some(&term) = self.interned.get(&(node, width as u16)) {
            return term;
        }
        let term = self.create(node, width);
        self.interned.insert((node, width as u16), term);
        term
    }

    #[inline]
    fn create(&mut self, node: Node, width: u32) -> Term {
        let facts = self.derive_facts(node, width);
        if facts.min == facts.max { self.constant(facts.min, width) } else { self.push(node, width, facts) }
    }

    #[inline]
    fn push(&mut self, node: Node, width: u32, facts: Facts) -> Term {
        debug_assert!((1..=crate::MAX_WIDTH).contains(&width));
        let (support, operand_width) = match node {
            Node::Constant(_) | Node::WideConstant(_) => (Support::NONE, 0),
            Node::Var(var) => (Support::of(var), 0),
            Node::Unary(_, a) | Node::Extract(a, _) => (self.support(a), self.width(a)),
            Node::Binary(_, a, b) => (self.support(a).join(self.support(b)), self.width(a)),
            Node::Ite(c, a, b) => (self.support(c).join(self.support(a)).join(self.support(b)), 0),
            Node::Lookup(table, offset) => (self.support(offset).join(self.tables.support(table)), 0),
        };
        let narrow = width.max(operand_width) <= 64;
        let weight = match node {
            _ if !narrow => u8::MAX,
            Node::Constant(_) | Node::WideConstant(_) => 0,
            Node::Var(_) => 1,
            Node::Lookup(table, _) if !self.tables.support(table).is_empty() => u8::MAX,
            Node::Unary(_, a) | Node::Extract(a, _) | Node::Lookup(_, a) => self.weight(a).saturating_add(1),
            Node::Binary(_, a, b) => self.weight(a).saturating_add(self.weight(b)).saturating_add(1),
            Node::Ite(c, a, b) => [c, a, b].into_iter().fold(1u8, |sum, term| sum.saturating_add(self.weight(term))),
        };
        self.entries.push(Entry {
            node,
            facts,
            support,
            first_user: NONE,
            next_user: NONE,
            width: width as u16,
            narrow,
            weight,
        });
        Term(self.entries.len() as u32 - 1)
    }
}
