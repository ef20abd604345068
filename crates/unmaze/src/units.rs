//! Durations and sizes, as flags spell them.

use std::time::Duration;

const SECONDS_BY_UNIT: [(&str, f64); 5] = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86400.0)];
/// Ten years. Adding it to the present time cannot overflow.
const MAX_SECONDS: f64 = 3650.0 * 86400.0;

/// Reads a duration such as `250ms`, `1.5s` or `7d`. For clap's `value_parser`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let (number, unit) = split_number(text).ok_or("expected a duration, such as 250ms, 90s, 10m, 2h or 7d")?;
    let (_, scale) = SECONDS_BY_UNIT
        .iter()
        .find(|(name, _)| *name == unit)
        .ok_or_else(|| format!("a duration needs one of the units ms, s, m, h and d, as in {number}s"))?;
    match number * scale {
        ..0.001 => Err("the shortest duration is 1ms".into()),
        seconds @ ..=MAX_SECONDS => Ok(Duration::from_micros((seconds * 1e6).round() as u64)),
        _ => Err("the longest duration is 3650d".into()),
    }
}

/// Reads a number of bytes such as `4096`, `64K`, `512MB` or `2GiB`. Units are powers of 1024.
pub fn size(text: &str) -> Result<u64, String> {
    const EXPECTED: &str = "expected a size, such as 4096, 64K, 512M or 2G";
    let (number, unit) = split_number(text).ok_or(EXPECTED)?;
    let shift = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return Err(EXPECTED.into()),
    };
    match number * (1u64 << shift) as f64 {
        ..1.0 => Err("the smallest size is 1 byte".into()),
        bytes if bytes <= (1u64 << 50) as f64 => Ok(bytes as u64),
        _ => Err("the largest size is 1024T".into()),
    }
}

fn split_number(text: &str) -> Option<(f64, &str)> {
    let unit = text.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
    Some((text[..text.len() - unit.len()].parse().ok()?, unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        for (text, millis) in [("1ms", 1), ("250ms", 250), ("1.5s", 1500), ("10m", 600_000), ("7d", 604_800_000)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)));
        }
        assert!(duration("90").unwrap_err().contains("90s"));
        for text in ["", "s", "-1s", "0s", "1.2.3s", "5 s", "1e9s", "99999999999999999999d"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_count_in_powers_of_1024() {
        for (text, bytes) in [("4096", 4096), ("64K", 1 << 16), ("512mb", 1 << 29), ("1.5GiB", 3 << 29)] {
            assert_eq!(size(text), Ok(bytes));
        }
        for text in ["", "0", "G", "-1", "3X", "99999T"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
