//! The `.options` file that OSS-Fuzz keeps beside a harness: sections of keys and values.

use crate::RunnerError;
use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

const MAX_FILE_BYTES: usize = 1 << 20;
/// The sections that hold a sanitizer's options, each with its variable.
const SANITIZERS: [(&str, &str); 4] =
    [("asan", "ASAN_OPTIONS"), ("lsan", "LSAN_OPTIONS"), ("msan", "MSAN_OPTIONS"), ("ubsan", "UBSAN_OPTIONS")];

/// What such a file asks for. A limit is None if the file gives none, or gives 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub path: PathBuf,
    pub max_length: Option<u64>,
    pub timeout: Option<Duration>,
    pub memory: Option<u64>,
    pub dictionary: Option<PathBuf>,
    /// Each `KEY=VALUE`, after the variable that takes it.
    sanitizer_options: Vec<(&'static str, String)>,
    /// The keys that mean nothing here, as `SECTION.KEY`.
    pub ignored: Vec<String>,
}

/// The file that belongs to a program by a name that has `ending` after the program's own.
pub fn beside(program: &Path, ending: &str) -> PathBuf {
    let mut name = program.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

impl Options {
    /// Reads those of `program`, if it has any.
    pub(crate) fn of(program: &Path) -> Result<Self, RunnerError> {
        let path = beside(program, ".options");
        let failed = |problem| RunnerError::Options { path: path.clone(), problem };
        match path.is_file().then(|| unmaze_case::read_at_most(&path, MAX_FILE_BYTES)) {
            None => Ok(Self::default()),
            Some(file) => file
                .map_err(|cause: io::Error| cause.to_string())
                .and_then(|it| Self::parse(&path, &it))
                .map_err(failed),
        }
    }

    fn parse(path: &Path, file: &[u8]) -> Result<Self, String> {
        let (mut options, mut section) = (Self { path: path.into(), ..Self::default() }, None);
        for (number, line) in unmaze_case::text::lines_without_comments(file) {
            let done = if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                section = Some(name.trim().to_lowercase());
                Ok(())
            } else {
                match (line.split_once(['=', ':']).filter(|(key, _)| is_key(key.trim())), &section) {
                    (None, _) => Err("expected [SECTION] or KEY = VALUE".into()),
                    (_, None) => Err("a key needs a section above it, such as [libfuzzer]".into()),
                    (Some((key, value)), Some(section)) => {
                        options.set(section, &key.trim().to_lowercase(), value.trim())
                    }
                }
            };
            done.map_err(|problem| format!("line {number}: {problem}"))?;
        }
        Ok(options)
    }

    fn set(&mut self, section: &str, key: &str, value: &str) -> Result<(), String> {
        let number = || whole_number(value).ok_or_else(|| format!("{key} needs a whole number, not `{value}`"));
        let limit = || number().map(|number| Some(u64::from(number)).filter(|&number| number > 0));
        match (section, key) {
            ("libfuzzer", "max_len") => self.max_length = limit()?,
            ("libfuzzer", "timeout") => self.timeout = limit()?.map(Duration::from_secs),
            ("libfuzzer", "rss_limit_mb") => self.memory = limit()?.map(|megabytes| megabytes << 20),
            ("libfuzzer", "dict") if value.is_empty() => return Err("dict needs the name of a file".into()),
            ("libfuzzer", "dict") => self.dictionary = Some(self.path.with_file_name(value.trim_matches(['"', '\'']))),
            ("libfuzzer", "detect_leaks") if number()? == 0 => {
                self.sanitizer_options
                    .extend(["ASAN_OPTIONS", "LSAN_OPTIONS"].map(|name| (name, "detect_leaks=0".into())));
            }
            ("libfuzzer", "detect_leaks") => {}
            _ => match SANITIZERS.iter().find(|(name, _)| *name == section) {
                Some((_, variable)) => self.sanitizer_options.push((variable, format!("{key}={value}"))),
                None => self.ignored.push(format!("{section}.{key}")),
            },
        }
        Ok(())
    }

    /// What it adds to a sanitizer's variable, with a colon after each option.
    pub(crate) fn for_variable(&self, name: &str) -> String {
        self.sanitizer_options
            .iter()
            .filter(|(variable, _)| *variable == name)
            .map(|(_, it)| format!("{it}:"))
            .collect()
    }
}

fn is_key(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.".contains(letter))
}

/// ClusterFuzz draws `random(LEAST, MOST)` anew for each run. One long run is best served by the most.
fn whole_number(value: &str) -> Option<u32> {
    let drawn = value.strip_prefix("random(").and_then(|rest| rest.strip_suffix(')')?.split_once(','));
    drawn.map_or(value, |(_, most)| most).trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(file: &str) -> Result<Options, String> {
        Options::parse(Path::new("out/h.options"), file.as_bytes())
    }

    #[test]
    fn keys_are_taken_or_named() {
        let file = "; limits\r\n [ LibFuzzer ] \r\nmax_len=random(4, 64)\r\n\tTimeout : 25 # long\r\nrss_limit_mb = 0\r\n\
                    dict = a b.dict\r\nonly_ascii = 1\r\n\r\n[asan]\r\nredzone = 32\r\n[afl]\r\nn = 1";
        let options = parse(file).unwrap();
        assert_eq!(
            (options.max_length, options.timeout, options.memory),
            (Some(64), Some(Duration::from_secs(25)), None)
        );
        assert_eq!(options.dictionary.as_deref(), Some(Path::new("out/a b.dict")));
        assert_eq!(
            (options.for_variable("ASAN_OPTIONS"), options.for_variable("MSAN_OPTIONS")),
            ("redzone=32:".into(), "".into())
        );
        assert_eq!(options.ignored, ["libfuzzer.only_ascii", "afl.n"]);
    }

    #[test]
    fn an_error_names_its_line() {
        for (file, start) in [
            ("max_len = 4", "line 1: a key needs a section"),
            ("[libfuzzer]\n\n# x\nmax_len = 4k", "line 4: max_len needs a whole number"),
            ("[libfuzzer\nmax_len = 4", "line 1: expected"),
            ("[libfuzzer]\nmax_len 4", "line 2: expected"),
        ] {
            assert!(parse(file).unwrap_err().starts_with(start), "{file}");
        }
    }
}
