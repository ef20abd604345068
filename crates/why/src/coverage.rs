//! The edges that a campaign has covered: from the store if that is of this build, or else by running its inputs.

use crate::{Request, WhyError, lab::Lab, unless_stopped};
use rustc_hash::FxHashMap;
use std::{path::Path, rc::Rc, time::Instant};
use unmaze_abi::control::Hit;
use unmaze_campaign::blockers::stable_edges;
use unmaze_program::{EdgeIndex, Program};
use unmaze_runner::{Batch, Limits, Report, Stop};
use unmaze_store::{Attempts, InputId};

#[derive(Default)]
pub(crate) struct Coverage {
    /// Each covered edge, with the first input that took it if that is known.
    edges: FxHashMap<EdgeIndex, Option<Rc<Path>>>,
    /// Each with the input that it was last asked for on.
    attempts: FxHashMap<EdgeIndex, (Attempts, Option<Rc<Path>>)>,
    pub notices: Vec<String>,
}

impl Coverage {
    pub fn of(request: &Request, program: &Program, lab: &mut Lab) -> Result<Self, WhyError> {
        let (survey, mut coverage) = (request.survey, Self::default());
        let is_same_build = || {
            let build = blake3::Hash::from(program.build_digest()?).to_string();
            Ok::<_, WhyError>(survey.subject.as_ref().map(|subject| subject.build == build))
        };
        let is_stored = is_same_build()? == Some(true);
        if !is_stored {
            coverage.run_corpus(request, lab)?;
            lab.add_modules(program)?;
        }
        // A library that the program opens itself is known only now.
        match if is_stored { Some(true) } else { is_same_build()? } {
            Some(true) => coverage.adopt_stored(request, program),
            Some(false) => coverage.notices.push(format!(
                "{} has been rebuilt since the campaign ran it, so its coverage was measured again on the corpus",
                program.path().display()
            )),
            None => {}
        }
        coverage.run_findings(request, lab)?;
        lab.add_modules(program)?;
        Ok(coverage)
    }

    pub fn has(&self, edge: EdgeIndex) -> bool {
        self.edges.contains_key(&edge)
    }

    pub fn input_of(&self, edge: EdgeIndex) -> Option<&Rc<Path>> {
        self.edges.get(&edge)?.as_ref()
    }

    pub fn attempts(&self, edge: EdgeIndex) -> (Attempts, Option<Rc<Path>>) {
        self.attempts.get(&edge).cloned().unwrap_or_default()
    }

    fn adopt_stored(&mut self, request: &Request, program: &Program) {
        let survey = request.survey;
        let mut paths: FxHashMap<InputId, Option<Rc<Path>>> = FxHashMap::default();
        let mut path = |id: Option<InputId>| {
            let id = id?;
            paths.entry(id).or_insert_with(|| Some(survey.inputs.get(&id)?.0.as_path().into())).clone()
        };
        let covered: FxHashMap<_, _> = survey.covered.iter().copied().collect();
        let attempts: FxHashMap<_, _> = survey.attempts.iter().copied().collect();
        for (edge, name) in stable_edges(program) {
            self.edges.extend(covered.get(&name).map(|&input| (edge, path(input))));
            self.attempts.extend(attempts.get(&name).map(|&it| (edge, (it, path(it.input.map(InputId))))));
        }
    }

    /// Those that brought an edge go first, so that little is missed if the time runs out.
    fn run_corpus(&mut self, request: &Request, lab: &mut Lab) -> Result<(), WhyError> {
        let end = share_of_time(request, 2);
        let mut inputs: Vec<_> = request.survey.inputs.values().collect();
        inputs.sort_by_key(|(_, has_new_edge)| !has_new_edge);
        let (mut batch, mut done) = (Batch::default(), 0);
        for (path, has_new_edge) in inputs.iter().take_while(|_| !end.is_raised()) {
            batch.clear();
            if lab.load(path).is_some_and(|input| batch.push(&input)) {
                // What a harness does only once shows in a fresh process, which takes longer.
                let limits = Limits { isolate: *has_new_edge, ..lab.limits };
                let Some(runs) = unless_stopped(lab.runner.run(&batch, Report::AllHits, &limits, limits.timeout))?
                else {
                    break;
                };
                runs.iter().for_each(|run| self.add(run.hits, path));
            }
            done += 1;
        }
        self.note_left_out(done, inputs.len(), "inputs");
        Ok(())
    }

    /// The corpus has no input that crashes, but the code on the way to a crash has run all the same.
    fn run_findings(&mut self, request: &Request, lab: &mut Lab) -> Result<(), WhyError> {
        let (end, mut done) = (share_of_time(request, 3), 0);
        let crashes = request.status.findings.iter().filter(|it| it.state.repeats() && !it.is_hang());
        for path in crashes.clone().take_while(|_| !end.is_raised()).map(|it| Path::new(&it.input)) {
            if let Some(input) = lab.load(path) {
                let Some(run) = unless_stopped(lab.runner.diagnose(&input, &lab.limits))? else { break };
                self.add(&run.hits, path);
            }
            done += 1;
        }
        self.note_left_out(done, crashes.count(), "open crashes");
        Ok(())
    }

    fn note_left_out(&mut self, done: usize, all: usize, what: &str) {
        if done < all {
            self.notices.push(format!(
                "only {done} of the {all} {what} were run, so some code may be shown as not covered; raise --time"
            ));
        }
    }

    fn add(&mut self, hits: &[Hit], path: &Path) {
        let path: Rc<Path> = path.into();
        for hit in hits {
            self.edges.entry(EdgeIndex(hit.edge())).or_insert_with(|| Some(path.clone()));
        }
    }
}

/// Is raised after one of `parts` of the time that is left, or with the request's stop.
fn share_of_time(request: &Request, parts: u32) -> Stop {
    request.stop.until(Instant::now() + request.deadline.saturating_duration_since(Instant::now()) / parts)
}
