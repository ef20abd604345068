//! Finds out why one open side has not been taken, on a few inputs that run its branch.

use crate::{WhyError, inquiry::Map, lab::Lab, unless_stopped};
use std::{
    path::Path,
    rc::Rc,
    time::{Duration, Instant},
};
use unmaze_abi::{control::Hit, trace::TraceFeatures};
use unmaze_program::{EdgeIndex, EdgeRole, Site};
use unmaze_report::{Explanation, Spot};
use unmaze_runner::{Frame, Limits, Trace, TraceOptions};
use unmaze_store::{Blocker, Cause};

const MOST_WITNESSES: usize = 6;
/// How many inputs may be run in the search for them.
const MOST_CANDIDATES: usize = 48;
const TRACE_NODES: usize = 1 << 22;
const SHORTEST_TRACE_LIMIT: Duration = Duration::from_millis(500);

/// An input that runs the branch.
pub(crate) struct Witness {
    pub path: Rc<Path>,
    pub bytes: Vec<u8>,
}

pub(crate) struct Examination<'a> {
    pub map: &'a Map,
    pub lab: &'a mut Lab,
    pub site: Site<'a>,
    /// The open side.
    pub edge: EdgeIndex,
    deadline: Instant,
}

pub(crate) fn takes(hits: &[Hit], edge: EdgeIndex) -> bool {
    hits.binary_search_by_key(&edge.0, |hit| hit.edge()).is_ok()
}

/// What was found on one witness. The place and what it hides are filled in later.
pub(crate) fn verdict(cause: Cause, witness: &Witness, detail: impl Into<String>, advice: &str) -> Explanation {
    Explanation {
        blocker: Blocker { cause, ..Blocker::default() },
        input: Some(witness.path.to_string_lossy().into_owned()),
        detail: detail.into(),
        advice: advice.into(),
        ..Explanation::default()
    }
}

impl<'a> Examination<'a> {
    pub fn new(map: &'a Map, lab: &'a mut Lab, edge: EdgeIndex, deadline: Instant) -> Option<Self> {
        let EdgeRole::Side { site, .. } = map.program.edge(edge)?.role else { return None };
        Some(Self { map, lab, site, edge, deadline })
    }

    pub fn explain(mut self, blocker: Blocker) -> Result<Explanation, WhyError> {
        let witnesses = unless_stopped(self.witnesses())?.unwrap_or_default();
        let found = unless_stopped(self.find_cause(&witnesses, &blocker))?.flatten();
        // A query that a stop has cut short would pass for one that is too hard.
        let found = found.filter(|_| !self.lab.stop.is_raised());
        // A query of the campaign's shows that the input decides it on some path.
        let found = found.filter(|it| it.blocker.cause != Cause::Independent || blocker.cause == Cause::Untried);
        Ok(match found {
            Some(found) => Explanation { blocker: Blocker { cause: found.blocker.cause, ..blocker }, ..found },
            None => {
                let (detail, advice) = match witnesses.first() {
                    _ if self.is_late() => ("there was no time to examine it", "Raise --time."),
                    Some(_) => (
                        "only paths that the campaign did not keep let the input decide it",
                        "Add a seed that has what it tests for.",
                    ),
                    None => (
                        "no stored input runs the branch now",
                        "Have the program run the same way each time, whatever ran before.",
                    ),
                };
                let input = witnesses.first().map(|it| it.path.to_string_lossy().into_owned());
                Explanation { blocker, input, detail: detail.into(), advice: advice.into(), ..Explanation::default() }
            }
        })
    }

    fn find_cause(&mut self, witnesses: &[Witness], blocker: &Blocker) -> Result<Option<Explanation>, WhyError> {
        let mut found = self.solve_on(witnesses, TraceFeatures::ALL)?;
        if found.is_none() && blocker.cause != Cause::Untried {
            found = self.solve_on(witnesses, TraceFeatures::ALL | TraceFeatures::MERGING)?;
        }
        if found.is_none() && !self.is_late() {
            found = self.experiment_on(witnesses)?;
        }
        Ok(found)
    }

    pub fn is_late(&self) -> bool {
        Instant::now() >= self.deadline || self.lab.stop.is_raised()
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn runs_branch(&self, hits: &[Hit]) -> bool {
        (0..self.site.sides()).any(|side| takes(hits, self.site.edge(side)))
    }

    /// The solver's last input, the first for each other side, and then those that were first at
    /// edges near it, since they come by different ways.
    fn witnesses(&mut self) -> Result<Vec<Witness>, WhyError> {
        let (coverage, function) = (&self.map.coverage, self.site.function());
        let mut near: Vec<u32> = (function.entry().0..function.entry().0 + function.record().counters).collect();
        near.sort_by_key(|&edge| edge.abs_diff(self.edge.0));
        let edges = (0..self.site.sides()).map(|side| self.site.edge(side)).chain(near.into_iter().map(EdgeIndex));
        let paths =
            coverage.attempts(self.edge).1.into_iter().chain(edges.filter_map(|it| coverage.input_of(it).cloned()));

        let (mut tried, mut witnesses) = (Vec::new(), Vec::new());
        for path in paths {
            if witnesses.len() == MOST_WITNESSES || tried.len() == MOST_CANDIDATES || self.is_late() {
                break;
            }
            if !tried.contains(&path)
                && let Some(bytes) = self.lab.load(&path)
            {
                tried.push(path.clone());
                let run = self.lab.runner.diagnose(&bytes, &self.lab.limits)?;
                witnesses.extend(self.runs_branch(&run.hits).then_some(Witness { path, bytes }));
            }
        }
        Ok(witnesses)
    }

    /// Has the next runs get the witness's arguments and variables.
    pub fn turn_to(&mut self, witness: &Witness) {
        self.lab.load(&witness.path);
    }

    pub fn trace_settings(&self, features: u32) -> (TraceOptions, Limits) {
        let options = TraceOptions { max_nodes: TRACE_NODES, features, ..TraceOptions::default() };
        (options, Limits { timeout: self.time_left().max(SHORTEST_TRACE_LIMIT), ..self.lab.limits })
    }

    pub fn trace(&mut self, witness: &Witness, features: u32, focus: &[u32]) -> Result<Trace, WhyError> {
        let (options, limits) = self.trace_settings(features);
        let focus = focus.iter().map(|&offset| offset..offset + 1).collect();
        Ok(self.lab.runner.trace(&witness.bytes, &TraceOptions { focus, ..options }, &limits)?)
    }

    pub fn spot_of_site(&self, site: Site) -> Option<Spot> {
        site.location().map(|at| self.map.sources.spot(at.file, at.line, site.function().name()))
    }

    pub fn spot_of_frame(&self, frame: &Frame) -> Option<Spot> {
        let frames = self.lab.symbolizer.resolve(&frame.object, frame.address);
        let source = frames.iter().find(|it| it.origin == unmaze_program::Origin::Project).or(frames.first())?;
        Some(self.map.sources.spot(source.file.as_ref()?, source.line?, source.function.clone().unwrap_or_default()))
    }
}
