//! Runs the search on an abstract program, as the executor does on a real one.

use crate::program::{ALL_INPUTS, Execution, Inputs, Next, Program, Thread};
use unmaze_schedules::{Alternative, EventId, Graph, Label, Model, Pick, Position, Reaction, ThreadId};

#[derive(Clone)]
struct Run<'a> {
    program: &'a Program,
    graph: Graph,
    threads: Vec<Thread>,
    /// Of the events that have run.
    values: Vec<u8>,
    inputs: Inputs,
    /// The inputs that other runs took over, by the event after which they did.
    given: Vec<(EventId, Inputs)>,
}

pub struct Search {
    pub found: Vec<Execution>,
    /// Turns the order in which threads are tried.
    pub rotation: usize,
}

impl<'a> Run<'a> {
    fn new(program: &'a Program, graph: Graph, given: Vec<(EventId, Inputs)>) -> Self {
        let threads = vec![Thread::default(); program.len()];
        Self { program, graph, threads, values: Vec::new(), inputs: ALL_INPUTS, given }
    }

    fn next(&mut self, thread: usize) -> Next {
        self.threads[thread].next(&self.program[thread])
    }

    fn reaction(&self, thread: usize) -> impl Fn(Option<Position>) -> Reaction + use<'a> {
        let (own, code, values) = (self.threads[thread].clone(), &self.program[thread], self.values.clone());
        move |write| own.reaction(code, write.map_or(0, |write| values[write]))
    }

    fn waits(&self, thread: usize, label: &Label) -> bool {
        let Label::Read { location, .. } = label else { return false };
        self.reaction(thread)(self.graph.writes(*location).last().copied()) == Reaction::Waits
    }

    /// Runs the graph's next event, and returns its thread.
    fn perform(&mut self) -> usize {
        let (at, step) = (self.values.len(), self.graph.step(self.values.len()).clone());
        let (thread, source) = (step.thread.index(), self.graph.source(at));
        let Next::Event(label, written) = self.next(thread) else {
            panic!("the graph has an event that the program has not")
        };
        assert_eq!(label, step.label);
        let value = match (label, step.pick) {
            (Label::Read { .. }, _) if self.reaction(thread)(source) == Reaction::Waits => {
                assert_eq!(at + 1, self.graph.len());
                self.graph.retract();
                return thread;
            }
            (Label::Read { .. }, _) => source.map_or(0, |write| self.values[write]),
            (_, Pick::Way(way)) => way as u8,
            _ => written,
        };
        self.values.push(value);
        self.threads[thread].advance(&self.program[thread], value);
        thread
    }

    /// Runs a thread's tests of the input as `example` does, and returns the runs for the other inputs.
    fn test(&mut self, thread: usize, example: Inputs) -> Vec<Self> {
        let mut copies = Vec::new();
        while let Next::Test(set) = self.next(thread) {
            let own = if set & example != 0 { set } else { !set };
            if self.inputs & !own != 0 {
                copies.push(Self { inputs: self.inputs & !own, ..self.clone() });
                self.given.push((self.graph.id(self.values.len() - 1), self.inputs & !own));
            }
            self.inputs &= own;
            self.threads[thread].advance(&self.program[thread], u8::from(set & example != 0));
        }
        copies
    }

    fn example(&self) -> Inputs {
        1 << self.inputs.trailing_zeros()
    }
}

impl Search {
    /// No thread may test the input before its first event.
    pub fn explore(program: &Program, model: Model, rotation: usize) -> Vec<Execution> {
        let mut search = Self { found: Vec::new(), rotation };
        search.go_on(Run::new(program, Graph::new(model), Vec::new()), 0);
        search.found
    }

    fn go_on(&mut self, mut run: Run, mut thread: usize) {
        let mut alternatives: Vec<(Alternative, Run)> = Vec::new();
        loop {
            run.test(thread, run.example()).into_iter().for_each(|copy| self.go_on(copy, thread));
            if run.values.len() == run.graph.len() {
                let (before, mut others) = (run.clone(), Vec::new());
                let goes_on = self.extend(&mut run, &mut others);
                alternatives.extend(others.into_iter().map(|other| (other, before.clone())));
                if !goes_on {
                    break;
                }
            }
            thread = run.perform();
        }
        for (alternative, before) in alternatives.into_iter().rev() {
            let Some(branch) = run.graph.branch(alternative) else { continue };
            let is_kept = |entry: &(EventId, Inputs)| branch.graph.position(entry.0).is_some_and(|at| at < branch.kept);
            let (kept, dropped): (Vec<_>, Vec<_>) = before.given.iter().copied().partition(is_kept);
            let mut next = Run::new(run.program, branch.graph, Vec::new());
            while next.values.len() < branch.kept {
                let thread = next.perform();
                next.test(thread, before.example());
            }
            next.given = kept;
            if dropped.iter().all(|&(_, inputs)| inputs & next.inputs == 0) {
                let thread = next.perform();
                self.go_on(next, thread);
            }
        }
    }

    fn extend(&mut self, run: &mut Run, others: &mut Vec<Alternative>) -> bool {
        let count = run.threads.len();
        let in_turn = (0..count).map(|thread| (thread + self.rotation * run.graph.len()) % count).collect::<Vec<_>>();
        let label = |thread| if let Next::Event(label, _) = run.next(thread) { Some((thread, label)) } else { None };
        let pending: Vec<_> = in_turn.into_iter().filter_map(label).collect();
        let ready = pending.iter().filter(|(thread, label)| !run.waits(*thread, label));
        if let Some((thread, label)) = ready.min_by_key(|(_, label)| !label.is_urgent()).cloned() {
            let reaction = run.reaction(thread);
            return run.graph.extend(ThreadId(thread as u32), label, reaction, others);
        }
        for (thread, label) in pending {
            let reaction = run.reaction(thread);
            run.graph.offer(ThreadId(thread as u32), label, reaction, others);
        }
        let graph = &run.graph;
        let earlier = |at: Position| match graph.step(at).label {
            Label::Read { .. } => graph.source(at),
            Label::Write { location, .. } => {
                graph.writes(location).iter().copied().take_while(|&write| write != at).last()
            }
            _ => None,
        };
        let links = (0..graph.len()).map(|at| (graph.id(at), earlier(at).map(|write| graph.id(write)))).collect();
        self.found.push(Execution { seen: run.threads.iter().map(|thread| thread.seen.clone()).collect(), links });
        false
    }
}
