//! Reads what `recorder.c` has written. The program can write there too, so what makes no sense is passed over.

use crate::{Crash, Frame, Target, outcome::is_stack_overflow};
use std::path::Path;
use unmaze_abi::control::MAX_FRAMES;

pub fn read(bytes: &[u8], target: &Target) -> Vec<Crash> {
    let lines: Vec<&[u8]> = bytes.split(|&byte| byte == b'\n').collect();
    lines.split(|line| line.is_empty()).filter_map(|record| crash(record, target)).collect()
}

fn number(word: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(word).ok()?, 16).ok()
}

fn crash(lines: &[&[u8]], target: &Target) -> Option<Crash> {
    let (heading, frames) = lines.split_first()?;
    let numbers: Vec<u64> = heading.split(|&byte| byte == b' ').map(number).collect::<Option<_>>()?;
    let [signal, fault_address, stack_pointer, is_write] = numbers.try_into().ok()?;
    let frame = |line: &&[u8]| {
        let space = line.iter().position(|&byte| byte == b' ')?;
        let object = match &line[space + 1..] {
            b"?" => Path::new("").into(),
            name => target.object_path(name).into(),
        };
        Some(Frame { object, address: number(&line[..space])? })
    };
    let signal = signal.try_into().ok()?;
    Some(Crash {
        signal,
        fault_address,
        is_write: is_write != 0,
        is_stack_overflow: is_stack_overflow(signal, fault_address, stack_pointer),
        frames: frames.iter().take(MAX_FRAMES).map_while(frame).collect(),
        ..Crash::default()
    })
}
