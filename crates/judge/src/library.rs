//! A tree-sitter grammar in a shared library. Each input is parsed as an edit of the one before.

use crate::Verdict;
use object::{Object, ObjectSymbol};
use std::{collections::BTreeSet, fs, path::Path};
use tree_sitter::{InputEdit, Language, Parser, Point, Tree};
use tree_sitter_language::LanguageFn;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct Library {
    last: Option<(Vec<u8>, Tree)>,
    parser: Parser,
    /// Dropped last, since the tree and the parser point into it.
    _code: libloading::Library,
}

/// Whether a name is that of a library, as `json.so` and `libtree-sitter-json.so.0` are, and not a command with one in it.
pub fn is_meant(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_one_word = path.is_file() || !path.to_string_lossy().contains(char::is_whitespace);
    is_one_word && name.trim_end_matches(|it: char| it == '.' || it.is_ascii_digit()).ends_with(".so")
}

/// The name of the function that gives a library's language.
fn entry_of(path: &Path) -> Result<String, String> {
    let facts = fs::metadata(path).map_err(|cause| format!("it cannot be read: {cause}"))?;
    if !facts.is_file() || facts.len() > MAX_FILE_BYTES {
        return Err(format!("it is not a file of at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    let bytes = fs::read(path).map_err(|cause| format!("it cannot be read: {cause}"))?;
    let file = object::File::parse(&*bytes).map_err(|_| "it is no shared library")?;
    let mut names = file.dynamic_symbols().filter(|symbol| symbol.is_definition()).flat_map(|symbol| symbol.name());
    let entry = names.find(|name| name.starts_with("tree_sitter_") && !name.contains("_external_scanner_"));
    Ok(entry.ok_or("it has no function tree_sitter_NAME")?.into())
}

impl Library {
    pub fn open(path: &Path) -> Result<Self, String> {
        // The loader would look for a bare name in the system's folders.
        let (entry, path) = (entry_of(path)?, Path::new(".").join(path));
        // SAFETY: the user has named this library to be run, and tree-sitter's generator gives its entry this type.
        let (language, code) = unsafe {
            let code = libloading::Library::new(&path).map_err(|cause| format!("it cannot be loaded: {cause}"))?;
            let function = *code.get(entry.as_str()).map_err(|cause| format!("it cannot be loaded: {cause}"))?;
            (Language::new(LanguageFn::from_raw(function)), code)
        };
        let mut parser = Parser::new();
        parser.set_language(&language).map_err(|cause| format!("its version does not fit: {cause}"))?;
        Ok(Self { last: None, parser, _code: code })
    }

    pub fn parse(&mut self, input: &[u8]) -> Option<Verdict> {
        // Recovery from an error depends on the old tree, so only a clean one is built on.
        let old = self.last.take().filter(|(_, tree)| !tree.root_node().has_error()).map(|(text, mut tree)| {
            tree.edit(&edit_between(&text, input));
            tree
        });
        let tree = self.parser.parse(input, old.as_ref())?;
        let verdict = Verdict { is_accepted: !tree.root_node().has_error(), boundaries: Some(boundaries(&tree)) };
        self.last = Some((input.into(), tree));
        Some(verdict)
    }
}

/// The one replacement that makes `new` of `old`.
fn edit_between(old: &[u8], new: &[u8]) -> InputEdit {
    let start_byte = old.iter().zip(new).take_while(|(one, other)| one == other).count();
    let tails = old[start_byte..].iter().rev().zip(new[start_byte..].iter().rev());
    let tail = tails.take_while(|(one, other)| one == other).count();
    let (old_end_byte, new_end_byte) = (old.len() - tail, new.len() - tail);
    let after = |text: &[u8]| Point {
        row: text.iter().filter(|&&byte| byte == b'\n').count(),
        column: text.iter().rev().take_while(|&&byte| byte != b'\n').count(),
    };
    InputEdit {
        start_byte,
        old_end_byte,
        new_end_byte,
        start_position: after(&old[..start_byte]),
        old_end_position: after(&old[..old_end_byte]),
        new_end_position: after(&new[..new_end_byte]),
    }
}

fn boundaries(tree: &Tree) -> BTreeSet<usize> {
    let (mut cursor, mut offsets) = (tree.walk(), BTreeSet::new());
    loop {
        offsets.extend([cursor.node().start_byte(), cursor.node().end_byte()]);
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return offsets;
                }
            }
        }
    }
}
