//! The schedules that a state has left to try, and how they share the search with branches on input.
//!
//! To go on with another graph, a state goes back to a snapshot and runs that graph's events as its example says,
//! without forking. If a revisit has dropped events, their conditions are gone then. But the states that were
//! forked off after those events come to the same graph, so just one of them may go on with it: that which has not
//! given any of the graph's inputs to a copy. The idea is that of ConDPOR.

use super::{Machine, PAUSED, Request, Status, Thread, Threads, recording::Recording};
use crate::{
    Cut, End, Executor, Reason, State,
    list::List,
    oracle::Solution,
    outcome::Flow,
    path::{GROUP, Path},
    state::Mode,
};
use std::rc::Rc;
use unmaze_schedules::{Alternative, Branch, EventId, Graph};
use unmaze_term::{Term, Var};

/// Between two snapshots lie this many instructions, and so many more for each event that a snapshot must copy.
const SNAPSHOT_STEPS: u64 = 128;
const SNAPSHOT_STEPS_PER_EVENT: u64 = 4;

#[derive(Clone)]
pub struct Search {
    /// The state before its first event.
    pub base: Rc<State>,
    pub max_threads: u32,
    /// It may have events that have not run yet.
    pub graph: Rc<Graph>,
    /// The newest is next.
    pub agenda: Rc<Vec<Postponed>>,
    pub lineage: Lineage,
    pub replay: Option<Replay>,
    /// The schedule of a witness, which is then the only one.
    pub recording: Option<Rc<Recording>>,
}

/// What a graph inherits from the runs that have led to it.
#[derive(Clone, Default)]
pub struct Lineage {
    pub given: List<Given>,
    pub sources: List<KnownSource>,
    pub snapshots: List<Rc<Snapshot>>,
}

/// The inputs that a copy took, in the run after an event.
#[derive(Clone)]
pub struct Given {
    pub after: EventId,
    pub conditions: List<Term>,
    pub goal: Term,
}

/// The variables of the `nth` source of input after an event, which each replay must find again.
#[derive(Clone)]
pub struct KnownSource {
    pub after: EventId,
    pub nth: u32,
    pub first: Var,
    pub size: u32,
}

pub struct Snapshot {
    state: State,
    machine: Machine,
}

#[derive(Clone)]
pub struct Postponed {
    /// `None` while that is still the state's own.
    pub graph: Option<Rc<Graph>>,
    pub alternative: Alternative,
    pub path: Path,
    pub forks: u32,
    pub lineage: Lineage,
}

#[derive(Clone)]
pub struct Replay {
    /// How many events run without forking.
    pub kept: u32,
    /// The path to follow and its number of forks, or `None` for the state's own.
    pub path: Option<(Path, u32)>,
    /// After a revisit, the inputs of the copies that come to the same graph. The path then starts afresh.
    pub given: Option<Term>,
    pub has_begun: bool,
}

impl Machine {
    fn new(base: &State, max_threads: u32) -> (State, Self) {
        let mut state = base.clone();
        state.memory.gap = max_threads - 1;
        let main = Thread { status: Status::Asking(Request::Start(None)), ..Thread::default() };
        (state, Self { threads: vec![main], ..Self::default() })
    }
}

impl Threads {
    /// How to come back to where it is, with nothing but its search.
    pub(crate) fn way_back(&self) -> Replay {
        let kept = self.machine.history.len().saturating_sub(1) as u32;
        self.search.replay.clone().unwrap_or(Replay { kept, path: None, given: None, has_begun: false })
    }
}

impl State {
    #[inline]
    pub(crate) fn is_replaying(&self) -> bool {
        self.threads.as_ref().is_some_and(|threads| threads.search.replay.is_some())
    }

    /// Leaves the other schedules with this state, and notes that its copy has the inputs that meet `goal`.
    pub(crate) fn part_from(&mut self, copy: &mut Self, goal: Term) {
        let Some(Threads { machine, search }) = self.threads.as_deref_mut() else { return };
        copy.threads_mut().search.agenda = Rc::default();
        if copy.mode != Mode::Probing {
            search.lineage.given.push(Given {
                after: machine.last_event(),
                conditions: self.path.conditions.clone(),
                goal,
            });
        }
    }

    /// Adds variables with these values, and returns the first. In a replay, they are those of the first run.
    pub(crate) fn add_variables(&mut self, values: &[u8]) -> Var {
        let Some(Threads { machine, search }) = self.threads.as_deref_mut() else { return self.path.extend(values) };
        let (after, nth, size) = (machine.last_event(), machine.thread().sources, values.len() as u32);
        machine.thread().sources += 1;
        machine.thread().loops.note_choice();
        let sources = &mut search.lineage.sources;
        let known = sources.iter().find(|source| (source.after, source.nth, source.size) == (after, nth, size));
        known.map(|source| source.first).unwrap_or_else(|| {
            let first = self.path.extend(values);
            sources.push(KnownSource { after, nth, first, size });
            first
        })
    }
}

/// The items that `is_kept` takes.
fn filtered<T: Clone>(list: &List<T>, is_kept: impl Fn(&T) -> bool) -> List<T> {
    if list.iter().all(&is_kept) {
        return list.clone();
    }
    let mut kept = List::default();
    list.since(0).into_iter().filter(|item| is_kept(item)).for_each(|item| kept.push(item.clone()));
    kept
}

impl Executor<'_> {
    /// Unless the state has threads, gives it the main one, and stops the instruction so that it runs again in that.
    pub(super) fn need_threads(&mut self) -> Flow {
        if self.state.has_threads() {
            return Ok(());
        } else if self.state.mode == Mode::Probing {
            return Err(End::Replaced);
        } else if self.code.entry.is_some() {
            return Err(self.cut(Reason::Unsupported, "threads in a function that is started by itself"));
        }
        let recording = self.witness_recording()?.map(Rc::new);
        let options = self.options.threads;
        let (model, max_threads) =
            recording.as_ref().map_or((options.model, options.max_threads), |it| (it.model, it.max_threads));
        let (base, graph) = (Rc::new(std::mem::take(&mut self.state)), Rc::new(Graph::new(model)));
        let (state, machine) = Machine::new(&base, max_threads);
        let search = Search {
            base,
            max_threads,
            graph,
            agenda: Rc::default(),
            lineage: Lineage::default(),
            replay: None,
            recording,
        };
        self.state = State { threads: Some(Box::new(Threads { machine, search })), ..state };
        Err(PAUSED)
    }

    pub(super) fn postpone(&mut self, alternatives: Vec<Alternative>) {
        let (path, forks) = (&self.state.path, self.state.forks);
        let Some(Threads { search, .. }) = self.state.threads.as_deref_mut() else { return };
        if !alternatives.is_empty() && search.recording.is_none() {
            let postponed = |alternative| Postponed {
                graph: None,
                alternative,
                path: path.clone(),
                forks,
                lineage: search.lineage.clone(),
            };
            Rc::make_mut(&mut search.agenda).extend(alternatives.into_iter().map(postponed));
        }
    }

    pub(super) fn take_snapshot_if_due(&mut self) {
        let machine = self.state.machine();
        if machine.work > SNAPSHOT_STEPS + SNAPSHOT_STEPS_PER_EVENT * machine.history.len() as u64 {
            machine.work = 0;
            let (machine, threads) = (machine.clone(), self.state.threads.take());
            let snapshot = Rc::new(Snapshot { state: self.state.clone(), machine });
            self.state.threads = threads;
            self.state.threads_mut().search.lineage.snapshots.push(snapshot);
        }
    }

    /// Forks for the next schedule. If another worker has nothing to do, the oldest gets a state of its own too.
    pub(super) fn leave_successors(&mut self) {
        let search = &mut self.state.threads_mut().search;
        let mut agenda = Rc::unwrap_or_clone(std::mem::take(&mut search.agenda));
        let own = agenda.iter_mut().rev().take_while(|postponed| postponed.graph.is_none());
        own.for_each(|postponed| postponed.graph = Some(search.graph.clone()));
        if self.is_wanted && agenda.len() > 1 {
            let oldest = agenda.remove(0);
            self.leave_successor(vec![oldest]);
        }
        self.leave_successor(agenda);
    }

    fn leave_successor(&mut self, mut agenda: Vec<Postponed>) {
        while let Some(Postponed { graph, alternative, path, forks, lineage }) = agenda.pop() {
            let Some(branch) = graph.and_then(|graph| graph.branch(alternative)) else { continue };
            if let Some(most) =
                self.options.threads.max_preemptions.filter(|&most| branch.graph.preemptions() > most as usize)
            {
                let detail = format!("a schedule has over {most} preemptions; see --max-preemptions");
                self.cuts.push(Cut::general(Reason::Bound, detail));
                continue;
            }
            let (lineage, given) = self.inherit(lineage, &branch);
            let replay = Some(Replay { kept: branch.kept as u32, path: Some((path, forks)), given, has_begun: false });
            let Search { base, max_threads, .. } = &self.state.all_threads().search;
            let (graph, agenda) = (Rc::new(branch.graph), Rc::new(agenda));
            let search = Search {
                base: base.clone(),
                max_threads: *max_threads,
                graph,
                agenda,
                lineage,
                replay,
                recording: None,
            };
            let threads = Some(Box::new(Threads { machine: Machine::default(), search }));
            return self.forks.push(State { threads, forks, covers_new: false, ..State::clone(base) });
        }
    }

    /// What still holds in a branch, and after a revisit the inputs that were given away after dropped events.
    fn inherit(
        &mut self,
        Lineage { given, sources, mut snapshots }: Lineage,
        branch: &Branch,
    ) -> (Lineage, Option<Term>) {
        while snapshots.iter().next().is_some_and(|snapshot| snapshot.machine.history.len() > branch.shared) {
            snapshots.pop();
        }
        if !branch.is_revisit {
            return (Lineage { given, sources, snapshots }, None);
        }
        let is_kept = |event| branch.graph.position(event).is_some_and(|at| at < branch.kept);
        let (lasting, mut elsewhere) = (self.state.lasting_path().conditions.len(), Term::FALSE);
        for dropped in given.iter().filter(|given| !is_kept(given.after)) {
            let all = dropped
                .conditions
                .since(lasting)
                .into_iter()
                .fold(dropped.goal, |all, &next| self.terms.and(all, next));
            elsewhere = self.terms.or(elsewhere, all);
        }
        let (given, sources) =
            (filtered(&given, |given| is_kept(given.after)), filtered(&sources, |source| is_kept(source.after)));
        (Lineage { given, sources, snapshots }, Some(elsewhere))
    }

    /// Starts the replay that is due, if one is.
    pub(super) fn rewind(&mut self) {
        let is_due =
            |threads: &mut Box<Threads>| threads.search.replay.as_ref().is_some_and(|replay| !replay.has_begun);
        let Some(mut threads) = self.state.threads.take_if(is_due) else { return };
        let Search { base, max_threads, lineage, replay, .. } = &mut threads.search;
        let replay = replay.as_mut().expect("one is due");
        replay.has_begun = true;
        let (followed, _) = replay.path.get_or_insert_with(|| (self.state.path.clone(), self.state.forks));
        let mut state;
        (state, threads.machine) = match lineage.snapshots.iter().next() {
            Some(snapshot) => (snapshot.state.clone(), snapshot.machine.clone()),
            None => Machine::new(base, *max_threads),
        };
        for group in state.path.groups.differences(&followed.groups) {
            let vars = (0..GROUP as u32).map(|index| Var(group as u32 * GROUP as u32 + index));
            vars.for_each(|var| state.path.set(var, followed.value(var)));
        }
        (state.path.vars, state.path.example_id) = (followed.vars, 0);
        self.state =
            State { threads: Some(threads), covers_new: self.state.covers_new, forks: self.state.forks, ..state };
    }

    pub(super) fn end_replay_if_due(&mut self) -> Flow {
        let Threads { machine, search } = self.state.threads_mut();
        let is_due = |replay: &mut Replay| replay.kept as usize <= machine.history.len();
        let Some(Replay { path: Some((path, forks)), given, .. }) = search.replay.take_if(is_due) else {
            return Ok(());
        };
        self.state.forks = forks;
        match given {
            None => self.state.path = Path { example_id: 0, ..path },
            Some(Term::FALSE) => {}
            // If no solver can tell, both go on, which is only wasteful.
            Some(given) if matches!(self.solve(given), Solution::Found(_)) => return Err(End::Replaced),
            Some(_) => {}
        }
        Ok(())
    }
}
