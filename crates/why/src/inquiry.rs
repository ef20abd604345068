//! Answers questions about one campaign.

use crate::{
    WhyError,
    coverage::Coverage,
    examination::Examination,
    gates::{self, Gate},
    lab::Lab,
    smallest,
    sources::{self, Sources},
    totals,
};
use std::{
    ffi::OsString,
    time::{Duration, Instant},
};
use unmaze_campaign::blockers::Describer;
use unmaze_program::{Behind, Blocker, EdgeIndex, Graph, Program, Reached, SourceLines};
use unmaze_report::{Answer, Asked, Explanation, SourceFile};
use unmaze_runner::Stop;
use unmaze_store::{Finding, Status, Survey};

/// One blocker is examined for no longer than this.
const LONGEST_EXAMINATION: Duration = Duration::from_secs(30);

pub struct Request<'a> {
    pub status: &'a Status,
    pub survey: &'a Survey,
    /// The program and its arguments, in place of the campaign's own unless it is empty.
    pub command: &'a [OsString],
    /// No run or query starts after this, and the answer says what was left out.
    pub deadline: Instant,
    /// Brings the deadline forward to now, and cuts short the run or query under way.
    pub stop: &'a Stop,
}

/// A program, and how much of it a campaign has covered.
pub(crate) struct Map {
    pub program: Program,
    pub graph: Graph,
    pub lines: SourceLines,
    pub coverage: Coverage,
    pub sources: Sources,
}

pub struct Inquiry {
    map: Map,
    lab: Lab,
    deadline: Instant,
}

impl Inquiry {
    /// Starts the program, in the current folder.
    pub fn open(request: &Request) -> Result<Self, WhyError> {
        let (mut lab, program) = Lab::start(request)?;
        let coverage = Coverage::of(request, &program, &mut lab)?;
        let graph = Graph::new(&program);
        let (lines, sources) = (SourceLines::new(&program, &graph), Sources::of(program.path()));
        Ok(Self { map: Map { program, graph, lines, coverage, sources }, lab, deadline: request.deadline })
    }

    /// The `count` open sides that hide the most code.
    pub fn rank(&mut self, count: usize) -> Result<Answer, WhyError> {
        let Self { map, lab, deadline } = self;
        let reached = map.reached();
        let ranked = Behind::new(&reached).rank(&map.lines, &reached.open_sides().collect::<Vec<_>>(), count);
        let blockers = map.examine(lab, &reached, ranked.into_iter().map(Gate::Side).collect(), *deadline)?;
        Ok(map.answer(&reached, None, blockers))
    }

    /// The `count` nearest things that stand before a line or a function. If it has run, its own open sides.
    pub fn explain(&mut self, place: &str, count: usize) -> Result<Answer, WhyError> {
        let Self { map, lab, deadline } = self;
        let (reached, place) = (map.reached(), map.graph.find(&map.program, place)?);
        let covered = place.blocks.iter().any(|&block| reached.has(block));
        let input = place.blocks.iter().find_map(|&block| gates::input_of(map, &reached, block));
        let gates = match covered {
            true => gates::at(map, &reached, &place, count),
            false => gates::before(map, &reached, &place, count),
        };
        let blockers = map.examine(lab, &reached, gates, *deadline)?;
        Ok(map.answer(&reached, Some(Asked { name: place.name, covered, input }), blockers))
    }

    /// For each finding, the smallest input that is found to give it in a third of the time that is left.
    pub fn shrink(&self, findings: &[Finding]) -> Vec<Option<Vec<u8>>> {
        let share = self.deadline.saturating_duration_since(Instant::now()) / 3;
        smallest::shrink_all(&self.lab, findings, Instant::now() + share)
    }

    /// Each file of the project that has code, by path, and what the reader must know of them.
    pub fn files(&self) -> (Vec<SourceFile>, Vec<String>) {
        let mut files = sources::files(&self.map, &self.map.reached());
        files.iter_mut().for_each(|file| file.text = self.map.sources.text(&file.path));
        (files, self.map.notices())
    }
}

impl Map {
    fn reached(&self) -> Reached<'_> {
        self.graph.reached(|edge| self.coverage.has(edge))
    }

    /// A side with all that lies behind it.
    pub fn weigh(&self, reached: &Reached, edge: EdgeIndex) -> Blocker {
        let ranked = Behind::new(reached).rank(&self.lines, &[edge], 1).pop();
        ranked.unwrap_or(Blocker { edge, lines: 0, functions: Vec::new() })
    }

    /// Each side gets its share of the time that is left.
    fn examine(
        &self,
        lab: &mut Lab,
        reached: &Reached,
        gates: Vec<Gate>,
        deadline: Instant,
    ) -> Result<Vec<Explanation>, WhyError> {
        let mut describer = Describer::new(&self.program, reached, &self.lines);
        let mut explanations = Vec::new();
        for (left, gate) in (1..=gates.len() as u32).rev().zip(gates) {
            let share = (deadline.saturating_duration_since(Instant::now()) / left).min(LONGEST_EXAMINATION);
            explanations.extend(match gate {
                Gate::Explained(explanation) => Some(*explanation),
                Gate::Side(side) => {
                    let blocker = describer.describe(&side, self.coverage.attempts(side.edge).0);
                    let examination = Examination::new(self, lab, side.edge, Instant::now() + share);
                    let explanation = examination.zip(blocker).map(|(it, blocker)| it.explain(blocker)).transpose()?;
                    explanation.map(|it| Explanation { other_ways: gates::other_ways(self, reached, &side), ..it })
                }
            });
        }
        for explanation in &mut explanations {
            explanation.source = self.sources.line(&explanation.blocker.file, explanation.blocker.line);
        }
        Ok(explanations)
    }

    fn answer(&self, reached: &Reached, place: Option<Asked>, blockers: Vec<Explanation>) -> Answer {
        Answer { coverage: Some(totals::of(self, reached)), place, blockers, notices: self.notices() }
    }

    fn notices(&self) -> Vec<String> {
        let mut notices = self.coverage.notices.clone();
        if self.lines.count() == 0 {
            notices.push("the program has no source lines; build it without -g0".into());
        }
        if self.program.functions().any(|function| function.record().links.unit == 0) {
            notices.push("calls through pointers are not followed in some of the program; compile it again".into());
        }
        notices.extend(self.sources.notice());
        notices
    }
}

/// What the campaign itself last knew, for when its program cannot be run, for the reason `why_not`.
pub fn stored_answer(status: &Status, why_not: &WhyError, count: usize) -> Answer {
    let explain = |blocker: &unmaze_store::Blocker| Explanation { blocker: blocker.clone(), ..Explanation::default() };
    Answer {
        blockers: status.blockers.iter().take(count).map(explain).collect(),
        notices: vec![format!("only what the campaign has stored is shown: {why_not}")],
        ..Answer::default()
    }
}
