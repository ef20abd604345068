//! Plans and their outcomes in words.

use crate::numbers::{count, counted, time};
use std::{collections::BTreeMap, fmt::Write};
use unmaze_store::{PlanRow, Planning, RejectionRow};

const SHOWN_PLANS: usize = 10;
const SHOWN_REJECTIONS: usize = 5;

/// Its outcome, and what it gained or why it failed.
pub(crate) fn outcome(row: &PlanRow) -> String {
    match row.new_branches + row.new_functions {
        0 if row.detail.is_empty() => row.outcome.clone(),
        0 => format!("{} ({})", row.outcome, row.detail),
        edges => format!("{}, {}", row.outcome, counted(edges, "new edge")),
    }
}

pub fn plan(row: &PlanRow) -> String {
    let PlanRow { function, file, line, mode, profile, .. } = row;
    format!("{profile}, {mode}, for {function} at {file}:{line}: {}", outcome(row))
}

pub fn rejection(RejectionRow { origin, kind, reason, .. }: &RejectionRow) -> String {
    format!("rejected from the {origin} ({kind}): {reason}")
}

/// The figures of all plans, a sentence each.
pub(crate) fn totals(Planning { plans, planning, .. }: &Planning) -> Vec<String> {
    let mut classes = BTreeMap::<&str, u64>::new();
    plans.iter().for_each(|row| *classes.entry(&row.outcome).or_default() += 1);
    let classes: String = classes.iter().map(|(class, &number)| format!(", {} {class}", count(number))).collect();
    let gain = plans.iter().map(|row| row.new_branches + row.new_functions).sum();
    let (rounds, seconds) =
        (counted(planning.rounds.into(), "round"), time(plans.iter().fold(0.0, |sum, row| sum + row.seconds)));
    let mut lines = vec![
        format!("{} in {rounds}{classes}", counted(plans.len() as u64, "plan")),
        format!(
            "{} in {seconds}; replay covers {} of the branches' sides",
            counted(gain, "new edge"),
            count(planning.branches)
        ),
    ];
    if planning.proposed_tokens + planning.proposed_inputs + planning.model_tokens > 0 {
        let (tokens, inputs) = (counted(planning.proposed_tokens, "token"), counted(planning.proposed_inputs, "input"));
        lines.push(format!(
            "{tokens} and {inputs} from outside; {} spent",
            counted(planning.model_tokens, "model token")
        ));
    }
    lines.extend(planning.ended.iter().map(|why| format!("planning has ended: {}", why.replace('-', " "))));
    lines
}

/// The totals, and the latest plans and rejections, after a blank line.
pub(crate) fn section(all: &Planning) -> String {
    let mut text = String::from("\n");
    let mut row = |label: &str, line: String| _ = writeln!(text, "{label:<12}{line}");
    totals(all).into_iter().enumerate().for_each(|(index, line)| row(if index == 0 { "plans" } else { "" }, line));
    let skipped = [all.plans.len().saturating_sub(SHOWN_PLANS), all.rejections.len().saturating_sub(SHOWN_REJECTIONS)];
    all.plans[skipped[0]..].iter().for_each(|it| row(&format!("{:.8}", it.id), plan(it)));
    all.rejections[skipped[1]..].iter().for_each(|it| row("", rejection(it)));
    if skipped != [0, 0] {
        row("", format!("and {} earlier, which --json lists", skipped[0] + skipped[1]));
    }
    text
}
