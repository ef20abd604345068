//! Guesses from names which field is the length of a buffer beside it.

/// What a name says that a number counts.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Length,
    Capacity,
}

fn measure(name: &str) -> Option<Measure> {
    let name = name.to_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if has(&["cap", "alloc"]) {
        Some(Measure::Capacity)
    } else {
        let counts = has(&["len", "size", "count", "num", "avail", "bytes", "items", "elem"]);
        (counts || ["n", "sz", "cnt", "used"].contains(&name.as_str()) || name.starts_with("n_"))
            .then_some(Measure::Length)
    }
}

/// The index of the length of the buffer at `buffer`, and of a count that this length bounds.
/// `numbers` has the name of each member that is an integer.
pub fn guess(numbers: &[Option<&str>], buffer: usize) -> Option<(usize, Option<usize>)> {
    let measure_at = |index: usize| measure((*numbers.get(index)?)?);
    let at = |step: isize| buffer.checked_add_signed(step).filter(|&index| measure_at(index).is_some());
    // A number between two buffers is the first one's, as in `source, length, target`.
    let is_taken = buffer >= 2 && numbers[buffer - 2].is_none();
    let (near, far) = at(1).map(|near| (near, at(2))).or_else(|| Some((at(-1).filter(|_| !is_taken)?, at(-2))))?;
    match far.map(|far| (measure_at(near), measure_at(far), far)) {
        Some((Some(Measure::Length), Some(Measure::Capacity), far)) => Some((far, Some(near))),
        Some((Some(Measure::Capacity), Some(Measure::Length), far)) => Some((near, Some(far))),
        _ => Some((near, None)),
    }
}

#[cfg(test)]
mod tests {
    use super::guess;

    #[test]
    fn a_neighbour_with_the_name_of_a_length_is_one() {
        assert_eq!(guess(&[None, Some("in_len"), None], 0), Some((1, None)));
        assert_eq!(guess(&[None, Some("in_len"), None], 2), None);
        assert_eq!(guess(&[Some("size"), None], 1), Some((0, None)));
        assert_eq!(guess(&[None, Some("flags")], 0), None);
        assert_eq!(guess(&[None, Some("count"), Some("capacity")], 0), Some((2, Some(1))));
    }
}
