//! The keys of an experiment file, as TOML has them. Values keep their place, for messages.

use super::Goal;
use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};
use std::{collections::BTreeMap, fmt};
use toml::Spanned;

pub(super) type Text = Spanned<String>;
pub(super) type Table = BTreeMap<String, Text>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub format: Option<Spanned<u64>>,
    pub time: Text,
    pub trials: Option<Spanned<u64>>,
    pub seed: Option<u64>,
    pub cores: Option<Spanned<u64>>,
    pub samples: Option<Spanned<u64>>,
    pub target: Vec<Target>,
    #[serde(default)]
    pub build: Vec<Build>,
    pub arm: Vec<Arm>,
    pub meter: Meter,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Target {
    pub name: Text,
    pub group: Option<Text>,
    pub seeds: Text,
    pub goal: Option<WrittenGoal>,
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Build {
    pub name: Text,
    pub command: Spanned<Words>,
    #[serde(default)]
    pub env: Table,
    pub reads: Spanned<Vec<Text>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Arm {
    pub name: Text,
    pub program: Option<Spanned<Words>>,
    pub flags: Option<Spanned<Words>>,
    pub command: Option<Spanned<Words>>,
    pub corpus: Option<Text>,
    pub statuses: Option<Vec<u8>>,
    pub restart: Option<bool>,
    #[serde(default)]
    pub env: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Meter {
    pub command: Spanned<Words>,
    #[serde(default)]
    pub env: Table,
    pub ignore: Option<String>,
    pub llvm_cov: Option<String>,
    pub llvm_profdata: Option<String>,
}

/// A list of words, or one string that is split as a shell would.
pub(super) struct Words(pub Vec<String>);

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader;
        impl<'de> Visitor<'de> for Reader {
            type Value = Words;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a command line, or a list of its words")
            }

            fn visit_str<E: de::Error>(self, line: &str) -> Result<Words, E> {
                let words = shlex::split(&line.replace("\r\n", "\n"));
                let words = words.ok_or_else(|| E::custom("a quotation mark is not closed"))?;
                match words.iter().find(|word| ["&&", "||", "|", ";", "<", ">", ">>", "2>&1"].contains(&word.as_str()))
                {
                    Some(word) => Err(E::custom(format!("no shell runs this, so `{word}` needs sh -c '...'"))),
                    None => Ok(Words(words)),
                }
            }

            fn visit_seq<A: SeqAccess<'de>>(self, words: A) -> Result<Words, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(words)).map(Words)
            }
        }
        deserializer.deserialize_any(Reader)
    }
}

/// A number of branches, or `"FILE:LINE"`.
pub(super) struct WrittenGoal(pub Goal);

impl<'de> Deserialize<'de> for WrittenGoal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let goal = match toml::Value::deserialize(deserializer)? {
            toml::Value::Integer(branches) => u64::try_from(branches).ok().map(Goal::Branches),
            toml::Value::String(place) => place.rsplit_once(':').and_then(|(file, line)| {
                let is_plain = !file.is_empty() && !file.contains(char::is_control);
                is_plain.then_some(Goal::Line { file: file.into(), line: line.parse().ok()? })
            }),
            _ => None,
        };
        goal.map(Self).ok_or_else(|| de::Error::custom("a goal is a number of branches, or \"FILE:LINE\""))
    }
}
