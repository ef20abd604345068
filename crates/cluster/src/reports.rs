//! Each rank's latest report climbs a tree to the root, which tells from them when all have come to rest.
//!
//! Reports are replaced and never summed on their way, so none counts twice when the tree changes. The root asks in
//! waves. All are at rest if they say so in two waves in a row, and nothing has come to any of them in between.

use crate::{Event, Rank, desk::Desk, wire::Message};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Running,
    /// A rank has asked for the end, or all are idle. What has been published still spreads.
    Ending,
    /// Each live rank has ended and has all, and the root has their last figures.
    Over,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Condition {
    #[default]
    Busy,
    /// It has nothing to do until something comes.
    Idle,
    /// It takes in what comes, and starts no more work.
    Ended,
}

/// Both parts only grow.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub stage: Stage,
    pub wave: u64,
}

/// What a rank answers to a wave.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub wave: u64,
    pub condition: Condition,
    /// Grows with all that could make it busy.
    pub arrivals: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    number: u64,
    answer: Answer,
    figures: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Reports {
    /// Those of this rank and of the ranks below it.
    latest: BTreeMap<Rank, Report>,
    unsent: BTreeSet<Rank>,
    /// At the root, the view's epoch and the sum of the arrivals in the last wave that found all at rest.
    last_rest: Option<(u64, u64)>,
}

impl Reports {
    pub fn set_figures(&mut self, own: Rank, figures: Vec<u8>) {
        self.renew(own).figures = figures;
    }

    pub fn set_answer(&mut self, own: Rank, answer: Answer) {
        if self.latest.get(&own).is_none_or(|report| report.answer != answer) {
            self.renew(own).answer = answer;
        }
    }

    fn renew(&mut self, own: Rank) -> &mut Report {
        self.unsent.insert(own);
        let report = self.latest.entry(own).or_default();
        report.number += 1;
        report
    }

    pub fn hear(&mut self, rank: Rank, report: Report, desk: &mut Desk) {
        let known = self.latest.get(&rank);
        if rank.at() >= desk.view.ranks().len() || known.is_some_and(|known| known.number >= report.number) {
            return;
        }
        if desk.view.own() == Rank::ROOT && report.figures != known.map_or(&[][..], |known| &known.figures) {
            desk.tell(Event::Figures(rank, report.figures.clone()));
        }
        self.latest.insert(rank, report);
        self.unsent.insert(rank);
    }

    /// The parent may be another now, or may have stalled with what it was given.
    pub fn send_again(&mut self) {
        self.unsent.extend(self.latest.keys());
    }

    pub fn pass_up(&mut self, desk: &mut Desk) {
        if let Some(parent) = desk.view.parent() {
            for rank in std::mem::take(&mut self.unsent) {
                desk.send(parent, Message::Report(rank, self.latest[&rank].clone()));
            }
        }
    }

    /// For the root, which has this `condition` itself: starts the next wave or stage, if it is time.
    pub fn judge(&mut self, condition: Condition, progress: &mut Progress, desk: &Desk) {
        let (needed, next) = match progress.stage {
            Stage::Running => (Condition::Idle, Stage::Ending),
            Stage::Ending | Stage::Over => (Condition::Ended, Stage::Over),
        };
        if condition < needed || progress.stage == Stage::Over {
            return;
        }
        let at_rest = |rank| {
            let answer = self.latest.get(&rank)?.answer;
            (answer.wave == progress.wave && answer.condition >= needed).then_some(answer.arrivals)
        };
        if progress.wave > 0 {
            let live = desk.view.ranks().filter(|&rank| desk.view.is_live(rank));
            let Some(arrivals) = live.map(at_rest).sum::<Option<u64>>() else { return };
            let rest = Some((desk.view.epoch(), arrivals));
            if std::mem::replace(&mut self.last_rest, rest) == rest {
                (progress.stage, self.last_rest) = (next, None);
            }
        }
        progress.wave += 1;
    }
}
