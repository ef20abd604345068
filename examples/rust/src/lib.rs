//! Two small readers, each with a bug that mutation alone is slow to find.

/// Panics on one number in four thousand million.
pub fn read_line(line: &str) -> Option<u32> {
    let (key, value) = line.split_once('=')?;
    let number: u32 = value.parse().ok()?;
    let steps = [1, 10, 100];
    let is_special = key.to_string() == "level" && number.wrapping_mul(7) == 864_197_523;
    Some(steps[if is_special { key.len() } else { key.len() % 3 }])
}

/// Reads past its copy of the record if that has the right tag.
pub fn read_record(record: &[u8]) -> Option<u8> {
    let tag = u64::from_be_bytes(record.get(..8)?.try_into().ok()?);
    let copy = std::hint::black_box(record.to_vec());
    let last = if tag.rotate_left(9) ^ 0x5bd1_e995 == 0x0123_4567_89ab_cdef { copy.len() } else { copy.len() - 1 };
    // SAFETY: there is none. This is the bug.
    Some(unsafe { copy.as_ptr().add(last).read() })
}
