//! What a campaign knows of its input's syntax at the start: the user's grammar and parser, and what it has stored.

use crate::{CampaignError, Config, Technique, inputs};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use unmaze_grammar::{Grammar, Knowledge, notation};
use unmaze_judge::Judge;

/// The comment in a stored grammar that names, by its digest, the user's file that is part of it.
const ORIGIN: &str = "# started from ";

/// What the user gives of the input's syntax.
#[derive(Clone, Default)]
pub struct Syntax {
    pub grammar: Option<PathBuf>,
    /// A tree-sitter grammar's library, or a command.
    pub parser: Option<OsString>,
}

/// What the workers share.
pub(crate) struct Grammars {
    /// The user's grammar, with that of an earlier start.
    pub first: Grammar,
    pub is_given: bool,
    /// The last line of the stored grammar, or nothing.
    pub origin: String,
    /// Until the leader takes it.
    pub judge: Mutex<Option<Judge>>,
    pub latest: Mutex<Arc<Knowledge>>,
}

struct GrammarFile<'a> {
    path: &'a Path,
    text: Vec<u8>,
}

impl<'a> GrammarFile<'a> {
    fn read(path: &'a Path) -> Result<Self, CampaignError> {
        let text = inputs::read(path, notation::MAX_FILE_BYTES);
        Ok(Self { path, text: text.map_err(|cause| CampaignError::Unreadable { path: path.into(), cause })? })
    }

    fn added_to(&self, grammar: Grammar) -> Result<Grammar, CampaignError> {
        notation::parse_into(grammar, &self.text)
            .map_err(|cause| CampaignError::Grammar { path: self.path.into(), cause })
    }

    /// The line that says of another grammar that this one is part of it.
    fn as_origin(&self) -> String {
        format!("{ORIGIN}{:.16}\n", blake3::hash(&self.text).to_hex().as_str())
    }

    fn origin(&self) -> Option<String> {
        String::from_utf8_lossy(&self.text)
            .lines()
            .rfind(|line| line.starts_with(ORIGIN))
            .map(|line| format!("{line}\n"))
    }
}

pub fn read_grammar(path: &Path) -> Result<Grammar, CampaignError> {
    GrammarFile::read(path)?.added_to(Grammar::default())
}

impl Grammars {
    pub fn open(config: &Config, warn: impl Fn(String)) -> Result<Self, CampaignError> {
        let Syntax { grammar, parser } = &config.syntax;
        let given = grammar.as_deref().map(GrammarFile::read).transpose()?;
        let mut first = given.as_ref().map(|given| given.added_to(Grammar::default())).transpose()?.unwrap_or_default();
        let mut origin = given.as_ref().map(GrammarFile::as_origin).unwrap_or_default();
        let judge = parser.as_deref().map(Judge::open).transpose()?;
        let is_on = config.uses(Technique::Grammar);
        if !is_on && (given.is_some() || judge.is_some()) {
            warn("--grammar and --parser do nothing while the technique `grammar` is off".into());
        }
        if let Some(path) = unmaze_store::grammar_file(&config.out).ok().filter(|path| is_on && path.exists()) {
            let anew = |why: String| {
                let copy = unmaze_store::keep_old_grammar(&path)?;
                warn(format!("the grammar is learned anew, and the old one is kept as {}: {why}", copy.display()));
                Ok::<_, CampaignError>(())
            };
            match resumed(&path, given.as_ref()) {
                Ok(Some(both)) => (first, origin) = both,
                Ok(None) => anew("the file of --grammar has changed".into())?,
                Err(error) => anew(error.to_string())?,
            }
        }
        Ok(Self { first, is_given: given.is_some(), origin, judge: Mutex::new(judge), latest: Mutex::default() })
    }
}

/// The stored grammar with the given one in it, and its origin. None if it has grown from another file, whose rules would stay.
fn resumed(path: &Path, given: Option<&GrammarFile>) -> Result<Option<(Grammar, String)>, CampaignError> {
    let stored = GrammarFile::read(path)?;
    let grammar = stored.added_to(Grammar::default())?;
    Ok(match (stored.origin(), given) {
        (None, Some(given)) => Some((given.added_to(grammar)?, given.as_origin())),
        (Some(origin), Some(given)) if origin != given.as_origin() => None,
        (origin, _) => Some((grammar, origin.unwrap_or_default())),
    })
}
