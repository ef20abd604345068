//! Counts and times, written to be read at a glance.

/// With a comma between thousands.
pub(crate) fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 input`, `2 inputs`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// In at most six characters, up to the trillions: `9,999`, `12.3k`, `450M`.
pub(crate) fn brief(number: u64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match units.into_iter().find(|(unit, _)| number >= 10_000 && number as f64 >= unit * 0.9995) {
        Some((unit, name)) => format!("{:.*}{name}", usize::from((number as f64) < unit * 99.95), number as f64 / unit),
        None => count(number),
    }
}

/// In the two largest units that it needs.
pub(crate) fn time(seconds: f64) -> String {
    match seconds as u64 {
        0..10 => format!("{seconds:.1}s"),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole @ 3600..86400 => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
        whole => format!("{}d{:02}h", whole / 86400, whole / 3600 % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_well() {
        assert_eq!([0, 999, 1000, 1234567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([9999, 12_340, 999_999, 450_000_000].map(brief), ["9,999", "12.3k", "1.0M", "450M"]);
        assert_eq!([0.25, 59.9, 61.0, 7260.0, 90000.0].map(time), ["0.2s", "59s", "1m01s", "2h01m", "1d01h"]);
    }
}
