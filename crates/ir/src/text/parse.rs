//! Reads the lines of a module.

use super::{
    LINKAGES, ParseError,
    code::Body,
    words::{Parsed, Words, unescape, utf8},
};
use crate::{
    Definition, FORMAT_VERSION, Function, Interner, Module, Place, PlaceId, Relocation, Symbol, SymbolId, TextId,
    Variable,
};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Parser<'a> {
    module: Module,
    interner: Interner,
    /// By how they are written.
    symbols: FxHashMap<&'a str, SymbolId>,
}

/// The module is not verified.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let lines = || text.lines().map(Words).zip(1..).filter(|(words, _)| !words.peek().is_empty());
    let at = |line| move |message| ParseError { line, message };
    let (mut first, mut last_line) = lines().next().unwrap_or((Words(""), 1));
    if !first.has("version") || first.number() != Ok(FORMAT_VERSION) || first.end().is_err() {
        return Err(at(last_line)(format!("it must start with `version {FORMAT_VERSION}`")));
    }
    let mut parser = Parser::default();
    let heads = lines().map(|(words, line)| (words.peek(), line)).filter(|(word, _)| word.starts_with('@'));
    for ((name, line), id) in heads.zip(0..) {
        if parser.symbols.insert(name, SymbolId(id)).is_some() {
            return Err(at(line)(format!("`{}` is declared twice", name.escape_debug())));
        }
    }
    let mut body = None;
    for (mut words, line) in lines().skip(1) {
        parser.line(&mut words, &mut body).and_then(|()| words.end()).map_err(at(line))?;
        last_line = line;
    }
    parser.close(&mut body).map_err(at(last_line))?;
    Ok(parser.module)
}

impl<'a> Parser<'a> {
    /// `body` is that of the last symbol, while its lines go on.
    fn line(&mut self, words: &mut Words<'a>, body: &mut Option<Body>) -> Parsed<()> {
        let first = words.peek();
        if !first.starts_with('@') && !matches!(first, "constructor" | "destructor" | "place" | "at") {
            return body.as_mut().ok_or("expected a symbol, a place, a constructor or a destructor")?.line(self, words);
        }
        self.close(body)?;
        match words.take() {
            "place" => self.place(words)?,
            "constructor" | "destructor" => {
                let entry = (words.number()?, words.expect("a symbol", |word| self.symbols.get(word).copied())?);
                if first == "constructor" { &mut self.module.constructors } else { &mut self.module.destructors }
                    .push(entry);
            }
            "at" => {
                let (at, (symbol, offset)) = (words.number()?, self.address(words)?);
                let Some(Symbol { definition: Definition::Variable(variable), .. }) = self.module.symbols.last_mut()
                else {
                    return Err("`at` must follow a variable".into());
                };
                variable.relocations.push(Relocation { at, symbol, offset });
            }
            name => *body = self.symbol(name, words)?,
        }
        Ok(())
    }

    fn close(&mut self, body: &mut Option<Body>) -> Parsed<()> {
        if let (Some(body), Some(symbol)) = (body.take(), self.module.symbols.last_mut()) {
            symbol.definition = Definition::Function(body.finish()?);
        }
        Ok(())
    }

    fn symbol(&mut self, written: &str, words: &mut Words) -> Parsed<Option<Body>> {
        let name = utf8(unescape(written[1..].split('#').next().unwrap_or_default())?)?;
        let (linkage, is_model, mut body) = (words.one_of("a linkage", LINKAGES)?, words.has("model"), None);
        let definition = match words.take() {
            "missing" => Definition::Missing,
            "alias" => self.address(words).map(|(symbol, offset)| Definition::Alias(symbol, offset))?,
            "unsupported" => Definition::Unsupported(self.text(words)?),
            "variable" => Definition::Variable(Variable {
                is_constant: words.has("constant"),
                is_thread_local: words.has("threadlocal"),
                size: words.number()?,
                bytes: words.string()?,
                relocations: Vec::new(),
            }),
            "function" => {
                let (is_optimised, parameters, place) = (words.has("optimised"), words.number()?, place_of(words));
                body = Some(Body::new(Function { is_optimised, parameters, place, ..Function::default() }));
                Definition::Missing
            }
            _ => return Err("expected function, variable, alias, unsupported or missing".into()),
        };
        self.module.symbols.push(Symbol { name, linkage, is_model, definition });
        Ok(body)
    }

    fn place(&mut self, words: &mut Words) -> Parsed<()> {
        if words.numbered('!')? as usize != self.module.places.len() {
            return Err(format!("the next place is !{}", self.module.places.len()));
        }
        let (file, line, column, function) = (self.text(words)?, words.number()?, words.number()?, self.text(words)?);
        let inlined_at = words.has("from").then(|| words.numbered('!').map(PlaceId)).transpose()?;
        self.module.places.push(Place { file, line, column, function, inlined_at });
        Ok(())
    }

    pub fn text(&mut self, words: &mut Words) -> Parsed<TextId> {
        Ok(self.interner.text(&mut self.module, &utf8(words.string()?)?))
    }

    pub fn address(&self, words: &mut Words) -> Parsed<(SymbolId, u64)> {
        words.expect("a symbol that is declared", |word| {
            let (name, offset) = word.find(['+', '-']).map_or((word, "0"), |sign| word.split_at(sign));
            Some((*self.symbols.get(name)?, offset.parse::<i64>().ok()? as u64))
        })
    }
}

/// The place at the end of a line.
pub fn place_of(words: &mut Words) -> PlaceId {
    PlaceId(words.maybe_numbered('!').unwrap_or_default())
}
