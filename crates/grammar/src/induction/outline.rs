//! The structure of one input as it becomes known: tokens within pairs, and within spans of some kind.

use crate::{
    Count, Grammar, Nonterminal, Symbol,
    rules::Form,
    tokens::{self, Class, Token},
};
use std::ops::Range;

/// What a token, or a run of free text, has been generalised to.
pub struct Leaf {
    pub tokens: Range<usize>,
    pub symbol: Symbol,
    pub is_text: bool,
}

/// The root is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct UnitId(pub usize);

enum Role {
    Root,
    Leaf(Class, Symbol),
    Text(Symbol),
    /// Its first and its last child are the brackets or quotes.
    Pair,
    Kind(Nonterminal, Option<Count>),
}

struct Unit {
    span: Range<usize>,
    role: Role,
    children: Vec<UnitId>,
}

pub struct Outline {
    units: Vec<Unit>,
}

impl Outline {
    pub fn new(tokens: &[Token], leaves: Vec<Leaf>) -> Self {
        let root = Unit { span: tokens::bytes_of(tokens, 0..tokens.len()), role: Role::Root, children: Vec::new() };
        let (mut outline, mut open) = (Self { units: vec![root] }, Vec::<(UnitId, usize)>::new());
        // An end of a pair that is part of a text pairs with nothing.
        let mut stands_alone = vec![false; tokens.len()];
        leaves
            .iter()
            .filter(|leaf| !leaf.is_text)
            .for_each(|leaf| stands_alone[leaf.tokens.start] = leaf.tokens.len() == 1);
        for Leaf { tokens: range, symbol, is_text } in leaves {
            let (first, partner) = (range.start, tokens[range.start].partner as usize);
            if partner > first && stands_alone[first] && stands_alone[partner] {
                let pair = outline.push(open.last(), tokens::bytes_of(tokens, first..partner + 1), Role::Pair);
                open.push((pair, partner));
            }
            let role = if is_text { Role::Text(symbol) } else { Role::Leaf(tokens[first].class, symbol) };
            outline.push(open.last(), tokens::bytes_of(tokens, range), role);
            open.pop_if(|(_, closer)| *closer == first);
        }
        outline
    }

    fn push(&mut self, open: Option<&(UnitId, usize)>, span: Range<usize>, role: Role) -> UnitId {
        let id = UnitId(self.units.len());
        self.units.push(Unit { span, role, children: Vec::new() });
        self.units[open.map_or(0, |(pair, _)| pair.0)].children.push(id);
        id
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    pub fn labelled_spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.units.iter().filter(|unit| matches!(unit.role, Role::Kind(..))).map(|unit| unit.span.clone())
    }

    pub fn child_count(&self, parent: UnitId) -> usize {
        self.units[parent.0].children.len()
    }

    fn child(&self, parent: UnitId, child: usize) -> &Unit {
        &self.units[self.units[parent.0].children[child].0]
    }

    /// The class of a child that is a token.
    pub fn class_of(&self, parent: UnitId, child: usize) -> Option<Class> {
        if let Role::Leaf(class, _) = self.child(parent, child).role { Some(class) } else { None }
    }

    pub fn span_of(&self, parent: UnitId, children: Range<usize>) -> Range<usize> {
        self.child(parent, children.start).span.start..self.child(parent, children.end - 1).span.end
    }

    /// The children that a span may be made of.
    fn inner(&self, parent: UnitId) -> Range<usize> {
        let ends = usize::from(matches!(self.units[parent.0].role, Role::Pair));
        ends..self.child_count(parent) - ends
    }

    /// `width` children from `first`, not counting spaces, if they can be a span.
    pub fn children_from(&self, parent: UnitId, first: usize, width: usize) -> Option<Range<usize>> {
        let mut solid = (first..self.inner(parent).end).filter(|&it| self.class_of(parent, it) != Some(Class::Space));
        self.as_span(parent, first..solid.nth(width - 1)? + 1)
    }

    /// The children from `first` that have exactly these bytes.
    pub fn children_within(&self, parent: UnitId, first: usize, bytes: &Range<usize>) -> Option<Range<usize>> {
        let rest =
            if self.child(parent, first).span.start == bytes.start { first..self.inner(parent).end } else { 0..0 };
        self.as_span(parent, first..rest.into_iter().find(|&it| self.child(parent, it).span.end == bytes.end)? + 1)
    }

    /// Lists alone are none: they can be left out already.
    fn as_span(&self, parent: UnitId, children: Range<usize>) -> Option<Range<usize>> {
        let is_needed = |child| {
            !matches!(
                self.child(parent, child).role,
                Role::Text(_) | Role::Kind(_, Some(_)) | Role::Leaf(Class::Space, _)
            )
        };
        (children.start >= self.inner(parent).start && children.clone().any(is_needed)).then_some(children)
    }

    /// Whether some children are all that an option or an item has, but for spaces.
    pub fn fill_repeat(&self, parent: UnitId, children: Range<usize>) -> bool {
        let mut others = (0..self.child_count(parent)).filter(|child| !children.contains(child));
        matches!(self.units[parent.0].role, Role::Kind(_, Some(_)))
            && others.all(|child| self.class_of(parent, child) == Some(Class::Space))
    }

    pub fn wrap(&mut self, parent: UnitId, children: Range<usize>, kind: Nonterminal, count: Option<Count>) {
        let (span, id) = (self.span_of(parent, children.clone()), UnitId(self.units.len()));
        let children = self.units[parent.0].children.splice(children, [id]).collect();
        self.units.push(Unit { span, role: Role::Kind(kind, count), children });
    }

    /// The texts of the other tokens and pairs: signs for a sign, and otherwise the rest.
    pub fn others_than<'i>(&self, parent: UnitId, child: usize, input: &'i [u8]) -> Vec<&'i [u8]> {
        let is_mark = |unit: &Unit| matches!(unit.role, Role::Leaf(Class::Mark, _));
        let is_phrase = |unit: &&Unit| !matches!(unit.role, Role::Root | Role::Text(_) | Role::Leaf(Class::Space, _));
        let like = self.units.iter().filter(is_phrase).filter(|it| is_mark(it) == is_mark(self.child(parent, child)));
        let mut texts: Vec<_> = like.map(|unit| &input[unit.span.clone()]).collect();
        texts.sort_unstable();
        texts.dedup();
        texts
    }

    /// Whether it says anything new that `other` can stand for a child: one name for another, say, does not.
    pub fn is_of_another_sort(&self, parent: UnitId, child: usize, input: &[u8], other: &[u8]) -> bool {
        let unit = self.child(parent, child);
        let own = &input[unit.span.clone()];
        match &unit.role {
            Role::Leaf(_, Symbol::Literal(_)) => own != other,
            Role::Leaf(class, _) => !matches!(&tokens::split(other)[..], [only] if only.class == *class),
            _ => own.first() != other.first() || own.last() != other.last(),
        }
    }

    pub fn add_rules(&self, grammar: &mut Grammar) {
        let mut symbols = Vec::new();
        self.add_symbols(UnitId(0), grammar, &mut symbols);
        grammar.add(Grammar::START, symbols);
    }

    /// Adds what a unit's children stand for to `symbols`, and their rules to the grammar.
    fn add_symbols(&self, parent: UnitId, grammar: &mut Grammar, symbols: &mut Vec<Symbol>) {
        for &child in &self.units[parent.0].children {
            let symbol = match &self.units[child.0].role {
                Role::Leaf(_, symbol) | Role::Text(symbol) => symbol.clone(),
                Role::Kind(kind, count) => {
                    let (mut own, phrase) = (Vec::new(), Symbol::Phrase(*kind));
                    self.add_symbols(child, grammar, &mut own);
                    // A list of a kind's items, in a list of them, is only more items. As a rule it would be ambiguous.
                    let is_own_list = |symbol: &Symbol| items_of(grammar, symbol) == Some(&phrase);
                    if *count == Some(Count::Any) {
                        own.pop_if(|last| is_own_list(last));
                        own.drain(..usize::from(own.first().is_some_and(is_own_list)));
                    }
                    if !own.is_empty() && own != [phrase.clone()] {
                        grammar.add(*kind, own);
                    }
                    count.map_or(phrase.clone(), |count| grammar.repeat(phrase, count))
                }
                Role::Pair | Role::Root => {
                    self.add_symbols(child, grammar, symbols);
                    continue;
                }
            };
            if items_of(grammar, &symbol).is_none() || symbols.last() != Some(&symbol) {
                symbols.push(symbol);
            }
        }
    }
}

/// What a symbol is any number of.
fn items_of<'g>(grammar: &'g Grammar, symbol: &Symbol) -> Option<&'g Symbol> {
    let Symbol::Phrase(list) = symbol else { return None };
    if let Form::Repeat(item, Count::Any) = grammar.form(*list) { Some(item) } else { None }
}
