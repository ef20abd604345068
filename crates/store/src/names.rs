//! The names of stored inputs. They follow AFL++'s, and hold enough to rebuild the database.

use crate::{Finding, InputId, InputRecord};
use std::{fmt::Write, time::Duration};

pub(crate) fn of_input(record: &InputRecord) -> String {
    let origin = origin(record.parent.map(|parent| parent.0), record.time, &record.technique);
    format!("id:{:06},{origin}{}", record.id.0, if record.has_new_edge { ",+cov" } else { "" })
}

pub(crate) fn of_finding(number: u32, finding: &Finding) -> String {
    let signal = finding.signal.map_or_else(String::new, |signal| format!("sig:{signal:02},"));
    let time = Duration::try_from_secs_f64(finding.seconds).unwrap_or_default();
    format!("id:{number:06},{signal}{}", origin(finding.parent, time, &finding.technique))
}

fn origin(parent: Option<u32>, time: Duration, technique: &str) -> String {
    let mut text = parent.map_or_else(String::new, |parent| format!("src:{parent:06},"));
    let _ = write!(text, "time:{},op:{technique}", time.as_millis());
    text
}

/// Reads a name back. Fields that it does not know are skipped, and only the id must be there.
pub(crate) fn parse(name: &str) -> Option<InputRecord> {
    let mut fields = name.split(',');
    // Huge numbers are refused, so that there is always a next one.
    let id = fields.next()?.strip_prefix("id:")?.parse().ok().filter(|&id| id < u32::MAX / 2)?;
    let mut record = InputRecord { id: InputId(id), ..InputRecord::default() };
    for field in fields {
        match field.split_once(':') {
            Some(("src", parent)) => record.parent = parent.parse().ok().map(InputId),
            Some(("time", millis)) => record.time = Duration::from_millis(millis.parse().unwrap_or(0)),
            Some(("op", technique)) => record.technique = technique.into(),
            _ => record.has_new_edge |= field == "+cov",
        }
    }
    Some(record)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_holds_its_record() {
        let record = InputRecord {
            id: InputId(12),
            parent: Some(InputId(3)),
            technique: "compare".into(),
            time: Duration::from_millis(1500),
            has_new_edge: true,
        };
        assert_eq!(of_input(&record), "id:000012,src:000003,time:1500,op:compare,+cov");
        assert_eq!(parse(&of_input(&record)), Some(record));
    }

    #[test]
    fn other_names_are_not_inputs() {
        for name in ["", "README", "id:", "id:x,op:seed", "id:4294967295"] {
            assert_eq!(parse(name), None, "{name}");
        }
    }
}
