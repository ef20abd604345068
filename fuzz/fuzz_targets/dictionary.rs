//! The reader of dictionaries.
#![no_main]

use unmaze_mutate::dictionary::{MAX_TOKEN_BYTES, parse};

/// Any file is read or refused, and its tokens are the same when they are written out and read again.
fn read(file: &[u8]) {
    let tokens = match parse(file, 1) {
        Ok(tokens) => tokens,
        Err(error) => return assert!(error.line <= file.len() + 1, "{error}"),
    };
    assert!(tokens.iter().all(|token| (1..=MAX_TOKEN_BYTES).contains(&token.len())));
    let escaped = |token: &Vec<u8>| token.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
    let written: String = tokens.iter().map(|token| format!("\"{}\"\n", escaped(token))).collect();
    assert_eq!(parse(written.as_bytes(), 0), Ok(tokens));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| read(bytes));
