//! Reads a grammar's file.

use super::{
    HEADER, MAX_FILE_BYTES, MAX_NESTING, MAX_RULES, MAX_SYMBOLS, Problem, SyntaxError, VERSION,
    words::{self, Word},
};
use crate::{Grammar, Nonterminal, Symbol};
use rustc_hash::FxHashSet;

pub fn parse(file: &[u8]) -> Result<Grammar, SyntaxError> {
    parse_into(Grammar::default(), file)
}

/// Adds a file's rules to those of the same names. If it has none for `start`, its first name is a start.
pub fn parse_into(grammar: Grammar, file: &[u8]) -> Result<Grammar, SyntaxError> {
    let words = words_of(file)?;
    let name_of = |(_, word): &(usize, Word)| if let Word::Name(name) = word { Some(name.clone()) } else { None };
    let names = words.iter().filter_map(name_of).collect();
    let mut reader = Reader { grammar, rest: &words, line: 1, names, groups: 0, used: Vec::new(), defined: Vec::new() };
    reader.file().map_err(|problem| SyntaxError { line: reader.line, problem })?;
    Ok(reader.grammar)
}

fn words_of(file: &[u8]) -> Result<Vec<(usize, Word)>, SyntaxError> {
    if file.len() > MAX_FILE_BYTES {
        return Err(SyntaxError { line: 1, problem: Problem::TooLarge });
    }
    let mut words = Vec::new();
    for (line, text) in unmaze_case::text::lines(file) {
        let version = text.strip_prefix(HEADER.as_bytes()).and_then(|it| str::from_utf8(it).ok()?.parse::<u32>().ok());
        if words.is_empty() && version.is_some_and(|version| version > VERSION) {
            return Err(SyntaxError { line, problem: Problem::TooNew });
        }
        let own = words::of_line(&text).map_err(|problem| SyntaxError { line, problem })?;
        words.extend(own.into_iter().map(|word| (line, word)));
    }
    Ok(words)
}

/// A name, at a line.
type Mention<'a> = (usize, &'a str, Nonterminal);

struct Reader<'a> {
    grammar: Grammar,
    rest: &'a [(usize, Word)],
    /// Of the word that was last taken.
    line: usize,
    /// All that the file has, which no group may get.
    names: FxHashSet<String>,
    groups: usize,
    used: Vec<Mention<'a>>,
    defined: Vec<Mention<'a>>,
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<&'a Word> {
        self.rest.first().map(|(_, word)| word)
    }

    fn take(&mut self) -> Option<&'a Word> {
        let ((line, word), rest) = self.rest.split_first()?;
        (self.line, self.rest) = (*line, rest);
        Some(word)
    }

    fn takes_sign(&mut self, sign: u8) -> bool {
        self.peek() == Some(&Word::Sign(sign)) && self.take().is_some()
    }

    fn is_at_end_of_alternative(&self) -> bool {
        matches!(
            self.rest,
            [] | [(_, Word::Name(_)), (_, Word::Defines), ..] | [(_, Word::Sign(b'|' | b')' | b';')), ..]
        )
    }

    fn file(&mut self) -> Result<(), Problem> {
        while let Some(word) = self.take() {
            let (Word::Name(name), Some(Word::Defines)) = (word, self.peek()) else {
                return Err(if *word == Word::Sign(b')') { Problem::Unexpected(")".into()) } else { Problem::NoName });
            };
            let owner = self.grammar.named(name);
            self.defined.push((self.line, name, owner));
            self.take();
            self.alternatives(owner, name, 0)?;
            self.takes_sign(b';');
        }
        let &(_, _, first) = self.defined.first().ok_or(Problem::NoRule)?;
        if self.defined.iter().all(|&(_, _, owner)| owner != Grammar::START) {
            self.grammar.add(Grammar::START, [Symbol::Phrase(first)]);
        }
        let undefined = self.used.iter().find(|it| self.grammar.rules_of(it.2).is_empty());
        if let Some(&(line, name, _)) = undefined {
            self.line = line;
            return Err(Problem::Undefined(name.into()));
        }
        let endless = self.defined.iter().find(|it| !self.grammar.derives_something(it.2));
        let definition = |owner: &Nonterminal| self.defined.iter().find(|it| it.2 == *owner);
        if let Some(&(line, name, _)) = endless.and_then(|it| self.endless_uses(it.2).iter().rev().find_map(definition))
        {
            self.line = line;
            return Err(Problem::Endless(name.into()));
        }
        if self.grammar.derives_something(Grammar::START) {
            return Ok(());
        }
        Err(Problem::Endless(Grammar::START_NAME.into()))
    }

    /// What uses an endless name is endless too. This follows such uses as far as they go, so the last is at fault.
    fn endless_uses(&self, first: Nonterminal) -> Vec<Nonterminal> {
        let (grammar, mut seen) = (&self.grammar, FxHashSet::from_iter([first]));
        let next = |&owner: &Nonterminal| {
            let mut symbols = grammar.rules_of(owner).iter().flat_map(|&rule| &grammar.rule(rule).symbols);
            symbols.find_map(|symbol| match *symbol {
                Symbol::Phrase(used) if !grammar.derives_something(used) && seen.insert(used) => Some(used),
                _ => None,
            })
        };
        std::iter::successors(Some(first), next).collect()
    }

    fn alternatives(&mut self, owner: Nonterminal, name: &'a str, depth: usize) -> Result<(), Problem> {
        loop {
            let (mut symbols, mut weight) = (Vec::new(), None);
            while !self.is_at_end_of_alternative() {
                match self.take() {
                    Some(_) if weight.is_some() => return Err(Problem::BadWeight),
                    Some(Word::Weight(given)) => weight = Some(*given),
                    word => symbols.push(self.symbol(word, name, depth)?),
                }
                if symbols.len() > MAX_SYMBOLS || self.grammar.rule_count() >= MAX_RULES {
                    return Err(Problem::TooMany);
                }
            }
            let rule = self.grammar.add(owner, symbols);
            weight.into_iter().for_each(|weight| self.grammar.set_prior(rule, weight));
            if !self.takes_sign(b'|') {
                return Ok(());
            }
        }
    }

    /// The symbol that starts with `word`, in a rule of `name`.
    fn symbol(&mut self, word: Option<&'a Word>, name: &'a str, depth: usize) -> Result<Symbol, Problem> {
        let symbol = match word {
            Some(Word::Terminal(symbol)) => symbol.clone(),
            Some(Word::Name(used)) => {
                let nonterminal = self.grammar.named(used);
                self.used.push((self.line, used, nonterminal));
                Symbol::Phrase(nonterminal)
            }
            Some(Word::Sign(_)) => self.group(name, depth + 1)?,
            Some(Word::Count(count)) => return Err(Problem::Unexpected(count.sign().into())),
            _ => return Err(Problem::NoName),
        };
        let Some(&Word::Count(count)) = self.peek() else { return Ok(symbol) };
        self.take();
        Ok(self.grammar.repeat(symbol, count))
    }

    fn group(&mut self, name: &'a str, depth: usize) -> Result<Symbol, Problem> {
        const LONGEST_STEM: usize = 32;
        if depth > MAX_NESTING {
            return Err(Problem::TooDeep);
        }
        let own_name = loop {
            self.groups += 1;
            let own_name = format!("{name:.LONGEST_STEM$}.{}", self.groups);
            if !self.names.contains(&own_name) && !self.grammar.has_name(&own_name) {
                break own_name;
            }
        };
        let (opened_at, group) = (self.line, self.grammar.named(&own_name));
        self.alternatives(group, name, depth)?;
        if !self.takes_sign(b')') {
            self.line = opened_at;
            return Err(Problem::OpenGroup);
        }
        self.defined.push((opened_at, name, group));
        Ok(Symbol::Phrase(group))
    }
}
