//! What the user says of an engine: `KIND`, or `KIND=COMMAND`.

use std::{env, os::unix::fs::PermissionsExt, path::Path, str::FromStr};

/// Stand for the folders of a command's inputs and outputs.
pub(crate) const IN: &str = "{in}";
pub(crate) const OUT: &str = "{out}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Afl,
    LibFuzzer,
    Honggfuzz,
    /// Any other command that runs on and on.
    Fuzzer,
    /// A command that takes one input, writes others, and ends.
    OnePath,
}

const KINDS: [(Kind, &str); 5] = [
    (Kind::Afl, "afl"),
    (Kind::LibFuzzer, "libfuzzer"),
    (Kind::Honggfuzz, "honggfuzz"),
    (Kind::Fuzzer, "fuzzer"),
    (Kind::OnePath, "one-path"),
];

impl Kind {
    pub const fn name(self) -> &'static str {
        KINDS[self as usize].1
    }

    /// The executable that runs the program, for a fuzzer that is not linked into it.
    fn driver(self) -> Option<&'static str> {
        match self {
            Self::Afl => Some("afl-fuzz"),
            Self::Honggfuzz => Some("honggfuzz"),
            Self::LibFuzzer | Self::Fuzzer | Self::OnePath => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub kind: Kind,
    /// What is started, and the user's arguments for it.
    pub(crate) executable: String,
    pub(crate) arguments: Vec<String>,
    /// What a driver runs. If there is nothing, it is the campaign's own command.
    pub(crate) program: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SpecError {
    #[error("there is no kind of engine `{0}`; choose from {names}", names = KINDS.map(|it| it.1).join(", "))]
    Kind(String),
    #[error("a quotation in the command has no end")]
    Quotes,
    #[error("it needs a program that was built for it, as in '{0}=./program'")]
    NoProgram(&'static str),
    #[error("the command must have {OUT} where it names the folder that it writes inputs to")]
    NoOutput,
    #[error("there is no executable `{0}`; install it, or give its path")]
    NotFound(String),
}

impl FromStr for Spec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let (name, command) = text.split_once('=').unwrap_or((text, ""));
        let is_named = |(_, known): &(Kind, &str)| name.trim().eq_ignore_ascii_case(known);
        let (kind, name) = KINDS.into_iter().find(is_named).ok_or_else(|| SpecError::Kind(name.into()))?;
        let (mut arguments, mut program) = (shlex::split(command).ok_or(SpecError::Quotes)?, Vec::new());
        if let Some(driver) = kind.driver() {
            let dashes = arguments.iter().position(|word| word == "--");
            let has_only_flags = arguments.first().is_some_and(|word| word.starts_with('-'));
            let end = dashes.unwrap_or(if has_only_flags { arguments.len() } else { 0 });
            program = arguments.drain(end..).skip(dashes.is_some().into()).collect();
            if arguments.first().is_none_or(|word| word.starts_with('-')) {
                arguments.insert(0, driver.into());
            }
        }
        if arguments.is_empty() || kind == Kind::Honggfuzz && program.is_empty() {
            return Err(SpecError::NoProgram(name));
        }
        if kind == Kind::Fuzzer && !arguments.iter().any(|word| word.contains(OUT)) {
            return Err(SpecError::NoOutput);
        }
        Ok(Self { kind, executable: arguments.remove(0), arguments, program })
    }
}

impl Spec {
    /// Refuses one that cannot start for lack of an executable.
    pub fn check(&self) -> Result<(), SpecError> {
        let missing = [&self.executable].into_iter().chain(self.program.first()).find(|name| !is_installed(name));
        missing.map_or(Ok(()), |name| Err(SpecError::NotFound(name.clone())))
    }
}

fn is_installed(name: &str) -> bool {
    let can_run = |path: &Path| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    if name.contains('/') {
        return can_run(Path::new(name));
    }
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| can_run(&folder.join(name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn parts(text: &str) -> Result<String, SpecError> {
        let Spec { executable, arguments, program, .. } = text.parse()?;
        Ok(format!("{executable}|{}|{}", arguments.join(","), program.join(",")))
    }

    #[test]
    fn dashes_part_a_driver_and_its_flags_from_the_program() {
        for (text, expected) in [
            ("afl", "afl-fuzz||"),
            (" AFL = ./p @@", "afl-fuzz||./p,@@"),
            ("afl=-p fast", "afl-fuzz|-p,fast|"),
            ("afl=/opt/afl-fuzz --", "/opt/afl-fuzz||"),
            ("honggfuzz=-w 'a b' -- ./p -- @@", "honggfuzz|-w,a b|./p,--,@@"),
            ("libfuzzer=./p -dict=d", "./p|-dict=d|"),
            ("one-path=./p -- @@", "./p|--,@@|"),
        ] {
            assert_eq!(parts(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_cannot_work_is_refused() {
        assert_eq!(parts("klee=x"), Err(SpecError::Kind("klee".into())));
        assert_eq!(parts("afl='x"), Err(SpecError::Quotes));
        assert_eq!(parts("honggfuzz=-v"), Err(SpecError::NoProgram("honggfuzz")));
        assert_eq!(parts("one-path= "), Err(SpecError::NoProgram("one-path")));
        assert_eq!(parts("fuzzer=x {in}"), Err(SpecError::NoOutput));
        let check = |text: &str| text.parse::<Spec>().unwrap().check();
        assert_eq!(
            [check("one-path=sh"), check("afl=sh -- ./none")],
            [Ok(()), Err(SpecError::NotFound("./none".into()))]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn quoted_words_come_back_as_they_were(words in prop::collection::vec("[ -~é]{0,6}", 1..5)) {
            let command = shlex::try_join(words.iter().map(String::as_str)).unwrap();
            let spec: Spec = format!("one-path={command}").parse().unwrap();
            prop_assert_eq!([vec![spec.executable], spec.arguments].concat(), words);
        }
    }
}
