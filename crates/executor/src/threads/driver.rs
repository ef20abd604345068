//! Runs the events of a graph, adds the next ones, and judges the execution when none is left.

use super::{
    Alarm, Arrival, Context, DEADLOCK, GHOST, Happening, Machine, Request, Rule, Status, Thread, Threads, Word,
};
use crate::{End, Executor, Reason, memory::ObjectId, outcome::Flow, state::Mode, value::Value};
use std::rc::Rc;
use unmaze_schedules::{EventId, Graph, Label, Location, Order, Pick, Position, Reaction, Reading, ThreadId};

impl Rule {
    pub(super) fn reaction(self, value: Value) -> Reaction {
        match (self, value) {
            (Self::WaitsWhile(number, truth), Value::Plain(value)) if (value == number) == truth => Reaction::Waits,
            (Self::WaitsWhile(..) | Self::Updates, _) => Reaction::Updates,
            (Self::UpdatesIf(expected), _) if value == expected => Reaction::Updates,
            _ => Reaction::Unknown,
        }
    }
}

impl Machine {
    fn value(&self, word: Word, write: Option<Position>) -> Value {
        write.map_or(word.initial, |write| self.history[write].value)
    }

    fn request(&self, thread: ThreadId) -> Option<&Request> {
        match &self.threads.get(thread.index())?.status {
            Status::Asking(request) => Some(request),
            _ => None,
        }
    }

    /// Of a thread's request, to the value of a write.
    pub(super) fn reaction(&self, thread: ThreadId, write: Option<Position>) -> Reaction {
        match self.request(thread) {
            Some(&Request::Read(_, word, rule)) => rule.reaction(self.value(word, write)),
            _ => Reaction::Unknown,
        }
    }

    /// The event that a thread asks for, unless it must come after one that has not run. `child` is for a new thread.
    pub(super) fn label(&self, thread: ThreadId, child: impl FnOnce() -> ThreadId) -> Option<Label> {
        Some(match *self.request(thread)? {
            Request::Read(ref label, ..) | Request::Write(ref label, ..) | Request::Other(ref label) => label.clone(),
            Request::Pause => Label::Fence(Order::Relaxed),
            Request::Spawn(..) => Label::Spawn(child()),
            Request::Start(spawn) => Label::After(spawn.into_iter().collect()),
            Request::Finish | Request::Arrive(_) => Label::After(Vec::new()),
            Request::Join(other) => {
                let joined =
                    self.threads.get(other.index()).filter(|other| matches!(other.status, Status::Finished))?;
                Label::After(vec![EventId { thread: other, index: joined.events - 1 }])
            }
            Request::Leave(barrier, round, count) => {
                let mut arrived: Vec<_> = self.arrived(barrier, round).collect();
                arrived.sort_unstable();
                Label::After(Some(arrived).filter(|arrived| arrived.len() >= count)?)
            }
        })
    }

    pub(super) fn arrived(&self, barrier: u64, round: u32) -> impl Iterator<Item = EventId> {
        let is_there = move |arrival: &&Arrival| (arrival.barrier, arrival.round) == (barrier, round);
        self.arrivals.iter().filter(is_there).map(|arrival| arrival.event)
    }

    fn ids(&self) -> impl Iterator<Item = ThreadId> + use<> {
        (0..self.threads.len() as u32).map(ThreadId)
    }

    /// The thread to go on with. Which one does not matter to the search, so it keeps to one while it can.
    fn next_thread(&self, graph: &Graph) -> Option<ThreadId> {
        let precedence = |thread: ThreadId| {
            let (is_urgent, has_waited) = match self.request(thread)? {
                Request::Read(_, word, Rule::WaitsWhile(..)) => {
                    let last = graph.writes(word.location).last().copied();
                    (self.reaction(thread, last) != Reaction::Waits).then_some((false, None))?
                }
                Request::Write(label, ..) | Request::Other(label) => (label.is_urgent(), None),
                Request::Join(_) | Request::Leave(..) => self.label(thread, || thread).map(|_| (false, None))?,
                Request::Pause => (false, Some(self.threads[thread.index()].events)),
                _ => (false, None),
            };
            Some((!is_urgent, has_waited, thread != self.current, thread))
        };
        self.ids().filter_map(precedence).min().map(|(.., thread)| thread)
    }

    /// Whether an event is part of the round after which its thread was stopped.
    pub(super) fn is_idle(&self, EventId { thread, index }: EventId) -> bool {
        matches!(self.threads[thread.index()].status, Status::Spinning(since) if index >= since)
    }

    /// Whether a spinning thread has yet to see a write, other than those of threads that spin themselves.
    fn is_behind(&self, graph: &Graph, thread: ThreadId, since: u32) -> bool {
        let events = (since..).map_while(|index| graph.position(EventId { thread, index }));
        let mut reads = events.filter(|&at| matches!(graph.step(at).label, Label::Read { .. }));
        reads.any(|read| {
            let (later, value) = (graph.later_writes(read), self.history[read].value);
            // Such as a try at a lock that another spinning thread held for a moment.
            let is_outdated = !matches!(graph.step(read).label, Label::Read { reading: Reading::Wait, .. })
                && later.last().is_some_and(|&last| self.history[last].value != value);
            is_outdated || later.iter().any(|&write| !self.is_idle(graph.id(write)))
        })
    }
}

impl Executor<'_> {
    /// As [`interpret`](Self::interpret). When an execution ends, a fork goes on with the schedules that are left.
    pub(crate) fn run_threads(&mut self, last_step: u64) -> Flow {
        if self.state.mode == Mode::Probing && !self.state.is_replaying() {
            return self.interpret(last_step, None);
        }
        self.rewind();
        self.advance(last_step).inspect_err(|_| self.leave_successors())
    }

    fn advance(&mut self, mut last_step: u64) -> Flow {
        let known_forks = self.forks.len();
        while self.steps < last_step && self.forks.len() == known_forks {
            if matches!(self.state.thread().status, Status::Running) {
                let first_step = self.steps;
                let flow = self.interpret(last_step, None);
                self.steps += 1;
                self.state.machine().work += self.steps - first_step;
                flow.or_else(|end| self.stop_thread(end))?;
                continue;
            }
            self.end_replay_if_due()?;
            self.take_snapshot_if_due();
            let Threads { machine, search } = self.state.all_threads();
            let (done, known) = (machine.history.len(), search.graph.len());
            if done == known {
                // Adding an event can take a look at all the others, which counts towards the time slice.
                last_step = last_step.saturating_sub(known as u64);
            }
            if done < known || self.add_event()? {
                self.perform()?;
            }
        }
        Ok(())
    }

    fn stop_thread(&mut self, end: End) -> Flow {
        let carried = self.state.carried;
        let Threads { machine, search } = self.state.threads_mut();
        match machine.threads[machine.current.index()].status {
            Status::Running => machine.thread().status = Status::Ended(end),
            // It would wait for ever at an old value, whatever the others do.
            Status::Spinning(since) if machine.has_passed_over(&search.graph, since) => return Err(End::Redundant),
            _ => {}
        }
        if end == End::Exited {
            machine.exit_status = carried;
        }
        Ok(())
    }

    /// Says whether there is a new event.
    fn add_event(&mut self) -> Flow<bool> {
        if let Some(followed) = self.follow_recording() {
            return followed.map(|()| true);
        }
        let (Threads { machine, search }, mut others) = (self.state.threads_mut(), Vec::new());
        let graph = Rc::make_mut(&mut search.graph);
        let next = machine
            .next_thread(graph)
            .and_then(|thread| Some((thread, machine.label(thread, || graph.unused_thread())?)));
        let Some((thread, label)) = next else {
            for (thread, label) in machine.ids().filter_map(|thread| Some((thread, machine.label(thread, || thread)?)))
            {
                graph.offer(thread, label, |write| machine.reaction(thread, write), &mut others);
            }
            self.postpone(others);
            return Err(self.judge());
        };
        let most = search.max_threads;
        if matches!(label, Label::Spawn(child) if child.0 >= most) {
            self.state.switch_to(thread);
            let end = self.cut(Reason::Bound, format!("an execution has over {most} threads; see --max-threads"));
            self.state.thread().status = Status::Ended(end);
            return Ok(false);
        }
        let is_added = graph.extend(thread, label, |write| machine.reaction(thread, write), &mut others);
        self.postpone(others);
        if is_added { Ok(true) } else { Err(End::Replaced) }
    }

    /// Runs the graph's next event, and makes its thread the current one.
    fn perform(&mut self) -> Flow {
        let Threads { machine, search } = self.state.threads_mut();
        let (graph, at) = (search.graph.clone(), machine.history.len());
        let (step, id) = (graph.step(at), graph.id(at));
        let child = if let Label::Spawn(child) = step.label { child } else { step.thread };
        let waits = machine.reaction(step.thread, graph.source(at)) == Reaction::Waits;
        if machine.label(step.thread, || child).as_ref() != Some(&step.label) || (waits && at + 1 < graph.len()) {
            let detail = "a thread has not done the same again after the same events";
            return Err(if machine.has_raced { End::Replaced } else { self.cut(Reason::Replay, detail) });
        } else if waits {
            drop(graph);
            Rc::make_mut(&mut search.graph).retract();
            return Ok(());
        }
        self.state.switch_to(step.thread);
        let Status::Asking(request) = std::mem::replace(&mut self.state.thread().status, Status::Running) else {
            unreachable!("it has a label");
        };
        let (value, bytes) = match (&request, step.pick) {
            (&Request::Read(_, word, _), _) => (self.state.machine().value(word, graph.source(at)), word.bytes),
            (&Request::Write(_, word, value), _) => {
                if graph.later_writes(at).iter().all(|&later| later > at) {
                    self.keep_in_memory(word, value);
                }
                (value, word.bytes)
            }
            (&Request::Spawn(entry, handle), _) => {
                let mut frame = self.new_frame(entry);
                frame.registers[0] = Value::Plain(handle);
                let context = Context {
                    frame,
                    slots: self.state.all_threads().search.base.memory.slots + child.0,
                    ..Context::default()
                };
                let threads = &mut self.state.machine().threads;
                threads.resize(threads.len().max(child.index() + 1), Thread::default());
                threads[child.index()] =
                    Thread { status: Status::Asking(Request::Start(Some(id))), handle, context, ..Thread::default() };
                (Value::ZERO, 0)
            }
            (&Request::Arrive(barrier), _) => {
                let arrivals = &mut self.state.machine().arrivals;
                let earlier =
                    arrivals.iter().filter(|other| other.barrier == barrier && graph.causes(at).has(other.event));
                let round = earlier.map(|other| other.round).max().unwrap_or(0) + 1;
                arrivals.push(Arrival { barrier, round, event: id });
                (Value::Plain(round.into()), 0)
            }
            (_, Pick::Way(way)) => (Value::Plain(way.into()), 0),
            _ => (Value::ZERO, 0),
        };
        let site = self.site();
        self.state.machine().history.push(Happening { value, bytes, site });
        let thread = self.state.thread();
        (thread.events, thread.sources) = (thread.events + 1, 0);
        match request {
            Request::Finish => thread.status = Status::Finished,
            Request::Start(_) | Request::Pause => {}
            _ => thread.answers.push(value),
        }
        Ok(())
    }

    /// Memory holds the last value of each word, for the plain reads that come after all of its writes.
    fn keep_in_memory(&mut self, Word { location: Location { address, .. }, bytes, .. }: Word, value: Value) {
        let id = ObjectId::at(address);
        if address & GHOST == 0 && self.state.memory.live(id).is_some() {
            let offset = self.terms.constant(address - id.address(), 64);
            self.write_at(id, offset, bytes, value);
        }
    }

    fn rings(&mut self, Alarm { address, mask, value }: Alarm) -> bool {
        let Threads { machine, search } = self.state.all_threads();
        let last = if address & GHOST != 0 {
            let last = search.graph.writes(Location { address, era: 0 }).last();
            Some(last.map_or(Value::ZERO, |&write| machine.history[write].value))
        } else {
            let spot = self.state.memory.directly(Value::Plain(address), 4);
            spot.map(|(object, offset)| object.contents.read(&mut self.terms, offset, 4))
        };
        matches!(last, Some(Value::Plain(last)) if last & mask == value)
    }

    /// How an execution ends in which no thread can go on.
    fn judge(&mut self) -> End {
        let Threads { machine, search } = self.state.all_threads();
        if machine.could_tell_rounds_apart(&search.graph) {
            let detail = "tries at a lock can tell how often another thread has polled under it";
            self.cuts.push(crate::Cut::general(Reason::Unsupported, detail));
        }
        let Threads { machine, search } = self.state.all_threads();
        let has_ended =
            |end| machine.threads.iter().any(|thread| matches!(thread.status, Status::Ended(own) if own == end));
        if let Some(end) =
            [End::Redundant, End::Faulted, End::Cut, End::Excluded].into_iter().find(|&end| has_ended(end))
        {
            return end;
        }
        let (mut stuck, mut alarms) = (Vec::new(), Vec::new());
        for (id, thread) in machine.ids().zip(&machine.threads) {
            match thread.status {
                Status::Spinning(since) if machine.is_behind(&search.graph, id, since) => return End::Redundant,
                // It waits for nobody.
                Status::Spinning(since) if since == thread.events => {}
                Status::Asking(_) | Status::Asleep | Status::Spinning(_) => {
                    stuck.push((matches!(thread.status, Status::Asking(Request::Join(_))), id));
                    alarms.extend(&thread.alarms);
                }
                _ => {}
            }
        }
        // After a race, a thread may wait only because its plain reads came too early.
        let (goes_on, status) = (machine.has_raced || has_ended(End::Exited), machine.exit_status);
        if alarms.into_iter().any(|alarm| self.rings(alarm)) {
            return End::Redundant;
        }
        match stuck.into_iter().min().filter(|_| !goes_on) {
            Some((_, thread)) => {
                self.state.switch_to(thread);
                let spins = matches!(self.state.thread().status, Status::Spinning(_));
                let what = if spins { "spins" } else { "waits" };
                self.fail(DEADLOCK, format!("thread {} {what} for ever, since no thread can go on", thread.0))
            }
            None => {
                self.state.carried = status.or(Some(Value::ZERO));
                End::Exited
            }
        }
    }
}
