//! Reading dictionaries, and finding words in data.

use proptest::prelude::*;
use unmaze_mutate::dictionary::{Problem, SyntaxError, parse, strings};

const SAMPLE: &str = "# words\nif=\"if\"\n\n  \"a\\\"b\\\\\\x00\\xfF\"  # why\ndeep@2 = \"x\"\n\"\"\n\"say \"hi\"\"";

#[test]
fn a_dictionary_reads_the_same_however_it_was_saved() {
    let tokens: [&[u8]; 3] = [b"if", b"a\"b\\\0\xff", b"say \"hi\""];
    let utf16 = format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts =
        [SAMPLE.into(), SAMPLE.replace('\n', "\r\n"), SAMPLE.replace('\n', "\r"), format!("\u{feff}{SAMPLE}\n\n")];
    for file in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(parse(&file, 0).unwrap(), tokens);
        assert_eq!(parse(&file, 2).unwrap().len(), 4);
    }
}

#[test]
fn an_error_names_its_line() {
    let long = format!("\"{}\"", "a".repeat(129));
    for (line, problem) in [
        ("word", Problem::NoValue),
        ("\"open", Problem::Unclosed),
        ("\"a\" b", Problem::Unclosed),
        ("a@b=\"c\"", Problem::BadLevel),
        ("\"\\q\"", Problem::BadEscape),
        ("\"\\x4g\"", Problem::BadEscape),
        (&long, Problem::TooLong(129)),
    ] {
        assert_eq!(parse(format!("\"a\"\r\n\r\n{line}").as_bytes(), 0), Err(SyntaxError { line: 3, problem }));
    }
}

#[test]
fn words_are_told_from_messages() {
    let data = b"DOCTYPE\0out of memory\0%s:%d\0parse.c\0\x01\x02\x03\0(*UTF)\0DOCTYPE\0";
    assert_eq!(strings(data), [&b"DOCTYPE"[..], b"(*UTF)"]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn escaped_bytes_come_back(token in prop::collection::vec(any::<u8>(), 1..=128)) {
        let escaped: String = token.iter().map(|byte| format!("\\x{byte:02x}")).collect();
        prop_assert_eq!(parse(format!("\"{escaped}\"").as_bytes(), 0), Ok(vec![token]));
    }

    #[test]
    fn an_error_is_within_the_file(text in "[\"\\\\x0@=# \r\na]{0,24}") {
        prop_assert!(parse(text.as_bytes(), 0).err().is_none_or(|error| error.line <= text.len()));
    }
}
