//! Writes the part of a grammar that its sentences use. The text is printable ASCII.

use super::{HEADER, VERSION};
use crate::{
    ByteSet, Grammar, Nonterminal, Symbol, Weights,
    rules::{Form, RuleId, Slot},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

const LEAST_WEIGHT: f64 = 0.01;

pub fn write(grammar: &Grammar, weights: &Weights) -> String {
    let mut writer = Writer { grammar, names: FxHashMap::default(), taken: FxHashSet::default(), due: VecDeque::new() };
    let mut text = format!("{HEADER}{VERSION}\n");
    writer.phrase(Grammar::START, None);
    while let Some((name, rules)) = writer.due.pop_front() {
        let mut rules = weights.shares(grammar, &rules);
        rules.sort_by(|one, other| other.1.total_cmp(&one.1));
        let mean = rules.iter().map(|(_, chance)| chance).sum::<f64>() / rules.len() as f64;
        for (number, &(rule, chance)) in rules.iter().enumerate() {
            let head = if number == 0 { format!("\n{name} =") } else { format!("{:1$} |", "", name.len().min(24)) };
            let weight = format!("  @{:.2}", (chance / mean).max(LEAST_WEIGHT));
            text += &format!("{head} {}{}\n", writer.rule(rule), if weight == "  @1.00" { "" } else { &weight });
        }
    }
    text
}

struct Writer<'a> {
    grammar: &'a Grammar,
    /// A nonterminal has one name for each set of its rules that some slot allows.
    names: FxHashMap<(Nonterminal, Vec<RuleId>), String>,
    taken: FxHashSet<String>,
    due: VecDeque<(String, Vec<RuleId>)>,
}

impl Writer<'_> {
    fn rule(&mut self, rule: RuleId) -> String {
        let symbols = (0..).zip(&self.grammar.rule(rule).symbols);
        let words: Vec<_> = symbols.map(|(position, symbol)| self.symbol(symbol, Slot { rule, position })).collect();
        if words.is_empty() { quoted(b"") } else { words.join(" ") }
    }

    fn symbol(&mut self, symbol: &Symbol, slot: Slot) -> String {
        match symbol {
            Symbol::Literal(bytes) => quoted(bytes),
            Symbol::Class(class) => bracketed(*class),
            Symbol::Phrase(nonterminal) => self.phrase(*nonterminal, Some(slot)),
        }
    }

    fn phrase(&mut self, nonterminal: Nonterminal, slot: Option<Slot>) -> String {
        let grammar = self.grammar;
        let stem = match grammar.form(nonterminal) {
            Form::Named(name) => name,
            Form::Repeat(item, count) => {
                let rules = grammar.rules_of(nonterminal);
                let rule = rules[rules.len() - 1];
                let position = grammar.rule(rule).symbols.len().saturating_sub(1) as u32;
                return self.symbol(item, Slot { rule, position }) + count.sign();
            }
        };
        let usable = |slot| grammar.allowed(nonterminal, slot).filter(|&rule| grammar.facts().is_productive(rule));
        let rules: Vec<_> = usable(slot.filter(|_| usable(slot).next().is_some())).collect();
        let is_whole = rules.len() == usable(None).count();
        let name = self.names.entry((nonterminal, rules)).or_insert_with_key(|(_, rules)| {
            let mut variants = (1..).map(|number| format!("{stem}.{number}"));
            let is_free = |name: &String| !grammar.has_name(name) && self.taken.insert(name.clone());
            let name = if is_whole { stem.clone() } else { variants.find(is_free).unwrap_or_default() };
            self.due.push_back((name.clone(), rules.clone()));
            name
        });
        name.clone()
    }
}

fn escaped(byte: u8, special: &[u8]) -> String {
    match byte {
        b'\n' => "\\n".into(),
        b'\r' => "\\r".into(),
        b'\t' => "\\t".into(),
        _ if byte == b'\\' || special.contains(&byte) => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\x{byte:02x}"),
    }
}

/// Bytes as a literal.
pub fn quoted(bytes: &[u8]) -> String {
    let quote = if bytes.contains(&b'"') && !bytes.contains(&b'\'') { b'\'' } else { b'"' };
    let inside: String = bytes.iter().map(|&byte| escaped(byte, &[quote])).collect();
    format!("{0}{inside}{0}", char::from(quote))
}

fn bracketed(class: ByteSet) -> String {
    let is_negated = class.len() > class.complement().len();
    let bytes: Vec<u8> = if is_negated { class.complement() } else { class }.bytes().collect();
    let one = |byte: &u8| escaped(*byte, b"]^-");
    let range = |run: &[u8]| match run {
        [low, _, .., high] => format!("{}-{}", one(low), one(high)),
        _ => run.iter().map(one).collect(),
    };
    let inside: String = bytes.chunk_by(|low, high| low + 1 == *high).map(range).collect();
    format!("[{}{inside}]", if is_negated { "^" } else { "" })
}
