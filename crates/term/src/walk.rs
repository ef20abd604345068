//! Visiting the terms under some roots, without recursion.

use crate::{Node, Term, Terms, Var};

impl Terms {
    /// Calls `visit` on each operand from left to right, and on the cells of a symbolic table.
    #[inline]
    pub fn for_each_operand(&self, term: Term, mut visit: impl FnMut(Term)) {
        match self.node(term) {
            Node::Constant(_) | Node::WideConstant(_) | Node::Var(_) => {}
            Node::Unary(_, a) | Node::Extract(a, _) => visit(a),
            Node::Binary(_, a, b) => [a, b].into_iter().for_each(visit),
            Node::Ite(c, a, b) => [c, a, b].into_iter().for_each(visit),
            Node::Lookup(table, offset) => {
                visit(offset);
                self.table_cells(table).iter().copied().for_each(visit);
            }
        }
    }
}

/// A set of dense indices that is emptied in constant time.
pub struct Marks {
    stamps: Vec<u32>,
    current: u32,
}

impl Default for Marks {
    fn default() -> Self {
        Self { stamps: Vec::new(), current: 1 }
    }
}

impl Marks {
    #[inline]
    pub fn clear(&mut self) {
        if self.current == u32::MAX {
            *self = Self::default();
        }
        self.current += 1;
    }

    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        self.stamps.get(index) == Some(&self.current)
    }

    /// Adds `index`, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, index: usize) -> bool {
        if index >= self.stamps.len() {
            self.stamps.resize((index + 1).next_multiple_of(1024), 0);
        }
        std::mem::replace(&mut self.stamps[index], self.current) != self.current
    }
}

/// Reusable scratch space for walks, so that each costs only what it visits.
#[derive(Default)]
pub struct Walker {
    seen: Marks,
    stack: Vec<(Term, bool)>,
    order: Vec<Term>,
}

impl Walker {
    /// The terms under `roots`, each once and after its operands. The order depends on their
    /// structure alone.
    pub fn post_order(&mut self, terms: &Terms, roots: &[Term]) -> &[Term] {
        self.walk(terms, roots, usize::MAX, |_| true);
        &self.order
    }

    /// As [`post_order`](Self::post_order), but it leaves out the terms that `enter` refuses and
    /// what only they use, and gives up after following `limit` operands.
    pub fn post_order_within(
        &mut self,
        terms: &Terms,
        roots: &[Term],
        limit: usize,
        enter: impl FnMut(Term) -> bool,
    ) -> Option<&[Term]> {
        self.walk(terms, roots, limit, enter).then_some(&self.order)
    }

    /// The variables that `roots` read, in ascending order.
    pub fn vars(&mut self, terms: &Terms, roots: &[Term]) -> Vec<Var> {
        let mut vars = Vec::new();
        self.walk(terms, roots, usize::MAX, |term| {
            let support = terms.support(term);
            vars.extend(support.single());
            support.span() > 1
        });
        vars.sort_unstable();
        vars.dedup();
        vars
    }

    fn walk(&mut self, terms: &Terms, roots: &[Term], limit: usize, mut enter: impl FnMut(Term) -> bool) -> bool {
        self.seen.clear();
        self.order.clear();
        self.stack.clear();
        self.stack.extend(roots.iter().rev().map(|&root| (root, false)));
        let mut followed = 0;
        while let Some((term, expanded)) = self.stack.pop() {
            if expanded {
                self.order.push(term);
            } else if self.seen.insert(term.index()) && enter(term) {
                self.stack.push((term, true));
                terms.for_each_operand(term, |operand| {
                    followed += 1;
                    self.stack.push((operand, false));
                });
                if followed > limit {
                    return false;
                }
            }
        }
        true
    }
}
