//! Generalises tokens: to any number, to any name, or with their neighbours to free text.

use super::{Lesson, kinds::Home, outline::Leaf};
use crate::{
    ByteSet, Count, Stopped, Symbol,
    tokens::{self, Class, Token, replaced},
};
use std::ops::Range;

/// Only a string, a comment or the like takes this.
const FREE_TEXT: &[u8] = b"q] ;(q";
const NAMES: [&[u8]; 2] = [b"q", b"Zq_7x"];
const NUMBERS: [&[u8]; 3] = [b"1", b"7", b"35"];
/// Each of these is taken or refused as a whole.
const GROUPS: [fn(&u8) -> bool; 6] = [
    u8::is_ascii_alphanumeric,
    |byte| *byte == 0,
    |byte| *byte == b'\t',
    |byte| b"\n\r".contains(byte),
    |byte| byte.is_ascii_control() && !b"\0\t\n\r".contains(byte),
    |byte| !byte.is_ascii(),
];

impl Lesson<'_, '_> {
    pub(super) fn generalise(&mut self, tokens: &[Token]) -> Result<Vec<Leaf>, Stopped> {
        let open: Vec<_> = (0..tokens.len()).filter(|&index| !self.reading.is_delimiter(&tokens[index])).collect();
        let probes: Vec<_> = open.iter().map(|&index| replaced(&self.input, tokens[index].span(), FREE_TEXT)).collect();
        let mut is_free = vec![false; tokens.len()];
        open.into_iter().zip(self.oracle.ask(&probes)?).for_each(|(index, answer)| is_free[index] = answer);

        let (mut leaves, mut index) = (Vec::new(), 0);
        while index < tokens.len() {
            let free = index..index + is_free[index..].iter().take_while(|is_free| **is_free).count();
            let leaf = match self.free_text(tokens, free)? {
                Some(leaf) => leaf,
                None => Leaf { tokens: index..index + 1, symbol: self.symbol_for(&tokens[index])?, is_text: false },
            };
            index = leaf.tokens.end;
            leaves.push(leaf);
        }
        Ok(leaves)
    }

    /// The first of some free tokens, as far as their bytes may stand anywhere in such a text.
    fn free_text(&mut self, tokens: &[Token], free: Range<usize>) -> Result<Option<Leaf>, Stopped> {
        if free.is_empty() {
            return Ok(None);
        }
        let whole = tokens::bytes_of(tokens, free.clone());
        let class = self.class_of_text(whole)?;
        let fits = |token: &&Token| self.input[token.span()].iter().all(|&byte| class.contains(byte));
        let range = free.start..free.start + tokens[free].iter().take_while(fits).count();
        if range.is_empty() {
            return Ok(None);
        }
        // Its bytes are the items of a list, so that escapes and nested elements can join them.
        let (span, (item, is_new)) = (tokens::bytes_of(tokens, range.clone()), self.kinds.of_text(self.grammar, class));
        let home = Home::new(&self.input, span.clone());
        if is_new {
            self.kinds.add(item, home, Some(FREE_TEXT));
        } else {
            self.kinds.add_home(item, home, self.random);
        }
        let is_list = self.oracle.accepts(&replaced(&self.input, span, b""))?;
        let symbol = self.grammar.repeat(Symbol::Phrase(item), if is_list { Count::Any } else { Count::AtLeastOne });
        Ok(Some(Leaf { tokens: range, symbol, is_text: true }))
    }

    /// The bytes that a text takes. Texts between the same two bytes are taken to be alike.
    fn class_of_text(&mut self, span: Range<usize>) -> Result<ByteSet, Stopped> {
        let neighbours = Home::new(&self.input, span.clone()).neighbours();
        if let Some(&class) = self.kinds.text_classes.get(&neighbours) {
            return Ok(class);
        }
        let signs = (b' '..=b'~').filter(|byte| !byte.is_ascii_alphanumeric()).map(|byte| ByteSet::from_iter([byte]));
        let sets: Vec<_> = signs.chain(GROUPS.map(ByteSet::of)).collect();
        let probe = |set: &ByteSet| {
            let text: Vec<u8> = [b'q'].into_iter().chain(set.bytes()).chain([b'q']).collect();
            replaced(&self.input, span.clone(), &text)
        };
        let answers = self.oracle.ask(&sets.iter().map(probe).collect::<Vec<_>>())?;
        let taken = sets.into_iter().zip(answers).filter(|(_, is_accepted)| *is_accepted);
        let class = taken.fold(ByteSet::EMPTY, |class, (set, _)| class.union(set));
        self.kinds.text_classes.insert(neighbours, class);
        Ok(class)
    }

    fn symbol_for(&mut self, token: &Token) -> Result<Symbol, Stopped> {
        let input = self.input.clone();
        let with = |texts: &[&[u8]]| texts.iter().map(|text| replaced(&input, token.span(), text)).collect::<Vec<_>>();
        let digits = ByteSet::of(u8::is_ascii_digit);
        Ok(match token.class {
            Class::Word if self.oracle.accepts_all(&with(&NAMES))? => {
                let first = Symbol::Class(ByteSet::of(|byte| tokens::class_of(*byte) == Class::Word));
                let rest = self.grammar.repeat(Symbol::Class(ByteSet::of(tokens::is_wordy)), Count::Any);
                let name = self.grammar.named(super::kinds::NAME);
                self.grammar.add(name, [first, rest]);
                Symbol::Phrase(name)
            }
            Class::Number if self.oracle.accepts_all(&with(&NUMBERS))? => {
                self.grammar.repeat(Symbol::Class(digits), Count::AtLeastOne)
            }
            Class::Number if token.span().len() == 1 => {
                let answers = self.oracle.ask(&with(&b"0123456789".chunks(1).collect::<Vec<_>>()))?;
                let taken = digits.bytes().zip(answers).filter(|(_, is_accepted)| *is_accepted).map(|(digit, _)| digit);
                let class: ByteSet = taken.chain([input[token.start as usize]]).collect();
                if class.len() > 1 { Symbol::Class(class) } else { self.literal(token) }
            }
            Class::Space if self.oracle.accepts_all(&with(&[b" ", b"\n", b"\t\r "]))? => {
                self.grammar.repeat(Symbol::Class(ByteSet::from_iter(*b" \t\n\r")), Count::AtLeastOne)
            }
            _ => self.literal(token),
        })
    }
}
