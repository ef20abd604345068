//! The text form, the encoding and the verifier.

use crate::seeded;
use proptest::{prelude::*, sample::Index};
use unmaze_ir::{DecodeError, Duplicates, Linker, Module, decode, encode, parse, verify};

const EVERYTHING: &str = include_str!("everything.ir");

#[test]
fn every_construct_comes_back_from_text_and_from_bytes() {
    let modules = [parse(EVERYTHING).unwrap()];
    verify(&modules[0]).unwrap();
    assert_eq!(modules[0].to_string(), EVERYTHING);
    assert_eq!(decode(&encode(&modules)).unwrap(), modules);
    assert_eq!(parse(&EVERYTHING.replace('\n', " \r\n\n")).unwrap(), modules[0]);
}

#[test]
fn bytes_that_are_cut_or_of_another_version_are_refused() {
    let mut bytes = encode(&[parse(EVERYTHING).unwrap()]);
    assert!((0..bytes.len()).all(|end| decode(&bytes[..end]) == Err(DecodeError::Damaged)));
    bytes[8] = 2;
    assert_eq!(decode(&bytes), Err(DecodeError::OtherVersion(2)));
}

#[test]
fn each_mistake_is_named() {
    for (right, wrong, complaint) in [
        ("version 1", "version 2", "line 1: it must start with `version 1`"),
        ("call r0", "call r9", "line 36: there is no register r9"),
        ("freeze r0", "freeze r0, r0", "takes 1 operands, not 2"),
        ("7:32", "4294967296:32", "a constant that fits its width"),
        ("call @puts", "call @gets", "a symbol that is declared"),
        ("@hook", "@puts", "declared twice"),
        ("@hook", "@puts#1", "puts: another symbol has its name"),
        ("r4 = copy @table+16", "r0 = copy @table+16", "f: r4 may be read before it is assigned"),
        ("4:32", "4:16", "f: b0: instruction 4: the widths do not suit it"),
        ("extract 3", "extract 57", "the widths do not suit it"),
        ("store r4, r1", "store r4, r2", "the widths do not suit it"),
        ("branch r2", "branch r1", "no truth value"),
        ("unwind b3", "unwind b4", "there is no such block"),
        ("1 b3, 2 b2", "2 b3, 1 b2", "do not ascend"),
        ("255 b3", "256 b3", "no such value"),
        ("r5, b0, b2", "r5, b2, b2", "two sides have one target"),
        ("at 16", "at 17", "table: its value is larger than it is"),
        ("from !1", "from !2", "badly inlined"),
    ] {
        let parsed = parse(&EVERYTHING.replacen(right, wrong, 1)).map_err(|error| error.to_string());
        let error = parsed.and_then(|module| verify(&module).map_err(|flaw| flaw.0)).expect_err(wrong);
        assert!(error.contains(complaint), "{wrong}: {error}");
    }
}

/// What the verifier accepts can be printed, read again and linked.
fn check_if_verified(module: Module) {
    if verify(&module).is_ok() {
        let text = module.to_string();
        assert_eq!(parse(&text).unwrap().to_string(), text);
        let mut linker = Linker::default();
        linker.add(module, Duplicates::Refuse).unwrap();
        verify(&linker.finish()).unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_changed_word_is_refused_or_harmless(at: Index, from: Index) {
        let mut words: Vec<_> = EVERYTHING.split_inclusive([' ', '\n']).collect();
        (*at.get_mut(&mut words)) = *from.get(&words);
        parse(&words.concat()).into_iter().for_each(check_if_verified);
    }

    #[test]
    fn a_changed_byte_is_refused_or_harmless(at: Index, byte in prop_oneof![0..8u8, any::<u8>()]) {
        let mut bytes = encode(&[parse(EVERYTHING).unwrap()]);
        *at.get_mut(&mut bytes) = byte;
        decode(&bytes).into_iter().flatten().for_each(check_if_verified);
    }
}
