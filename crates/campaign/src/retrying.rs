//! `retry`: the goals that the cheap stages left, and the queries of those that outlast a first SMT budget.
//!
//! A hard goal is traced again for its query. If that is neither answered nor waiting in the store, it
//! gets a short budget at once, and otherwise waits there for leases with ever longer ones.

use crate::{
    Technique,
    campaign::lock,
    error::Halt,
    jobs::Job,
    query_queue::{Ending, QueryLease, QueryQueue},
    recording,
    solutions::Proposal,
    solving::{CLAIM_TIME, Witness, is_open},
    supervisor::Message,
    worker::Worker,
};
use rustc_hash::FxHashMap;
use std::time::Duration;
use unmaze_concolic::{Aim, Goal, Recording, goals};
use unmaze_program::{EdgeIndex, EdgeRole, Program, Site, SiteIndex};
use unmaze_search::{Attempt, Lease};
use unmaze_solver::{Answer, Budget, Patch, Query, Verdict};
use unmaze_store::{Block, QueryAnswer, QueryRecord, QueryVerdict, Sighting};
use unmaze_term::Var;

/// The first SMT budget of a hard goal. Each level has four times the last.
const FIRST_SMT_TIME: Duration = Duration::from_millis(150);
const LONGEST_SMT_TIME: Duration = Duration::from_secs(20);
/// While new hard goals wait, they get this many times the time that stored queries do.
const WEIGHT_OF_NEW_GOALS: u32 = 3;

/// What a worker keeps between slices.
#[derive(Default)]
pub(crate) struct Retrying {
    /// The time that stored queries are owed.
    credit: Duration,
    /// By stable id, the sites that stored queries have named, if this build has them.
    sites: FxHashMap<u64, Option<SiteIndex>>,
}

fn budget(level: u32) -> Budget {
    let growth = 1 << (2 * level.min(8));
    let budget = Budget::CHEAP.with_work(Budget::CHEAP.work * 4 * u64::from(growth.min(64)));
    budget.with_smt((FIRST_SMT_TIME * growth).min(LONGEST_SMT_TIME))
}

/// A goal's site and side, as every build with the same control flow there names them.
fn stable_side(program: &Program, goal: &Goal) -> Option<(u64, u32)> {
    match program.edge(EdgeIndex(goal.edge()?))?.role {
        EdgeRole::Side { site, side } => Some((site.stable_id(), side)),
        EdgeRole::Entry => None,
    }
}

fn sighting(program: &Program, Witness { job, goal }: &Witness) -> Sighting {
    let side = stable_side(program, goal);
    let key = side.map_or(goal.key, |(site, side)| site.wrapping_add(side.into()));
    Sighting {
        goal: if job.is_merged { !key } else { key },
        side,
        event: goal.event,
        is_long: job.is_long,
        is_merged: job.is_merged,
        focus: job.focus.to_vec(),
        invocation: job.entry.invocation.records().into(),
    }
}

fn stored_answer(verdict: Verdict, patch: Option<Patch>) -> QueryAnswer {
    let verdict = match verdict {
        Verdict::Sat => QueryVerdict::Sat,
        Verdict::Unsat => QueryVerdict::Unsat,
        Verdict::Unknown => QueryVerdict::Unknown,
    };
    QueryAnswer {
        verdict,
        patch: patch.map(|patch| patch.changes().iter().map(|&(var, value)| (var.0, value)).collect()),
    }
}

impl Worker<'_> {
    pub fn has_retry_work(&self) -> bool {
        self.has_new_hard_work() || self.next_stored_level().is_some()
    }

    fn has_new_hard_work(&self) -> bool {
        !self.jobs.long.is_empty() || lock(&self.campaign.frontier).has_hard_goals()
    }

    /// Without an SMT solver, stored queries are left for a start that has one.
    fn next_stored_level(&self) -> Option<u32> {
        self.explorer.has_smt().then(|| lock(&self.campaign.queries).next_level(self.campaign.age()))?
    }

    /// A slice of `retry`.
    pub fn retry(&mut self) -> Result<(), Halt> {
        let (campaign, started) = (self.campaign, self.clock.now());
        let is_due = |level| budget(level).smt <= self.jobs.retrying.credit || !self.has_new_hard_work();
        if self.next_stored_level().is_some_and(is_due) {
            let lease = lock(&campaign.queries).lease(campaign.age(), |level| 2 * budget(level).smt + CLAIM_TIME);
            lease.map_or(Ok(()), |lease| self.solve_stored_query(&lease))?;
            self.jobs.retrying.credit = self.jobs.retrying.credit.saturating_sub(self.clock.now() - started);
            return Ok(());
        }
        let until = campaign.age() + CLAIM_TIME;
        let takes_long = !self.jobs.long.is_empty() && self.random.bits().is_multiple_of(2);
        let lease = (!takes_long)
            .then(|| lock(&campaign.frontier).lease(until, |witness| is_open(campaign, &witness.goal)))
            .flatten();
        match lease {
            Some(lease) => self.solve_hard_goal(lease)?,
            None => self.jobs.long.pop().map_or(Ok(()), |job| self.solve_path(Technique::Retry, &job))?,
        }
        let earned = (self.clock.now() - started) / WEIGHT_OF_NEW_GOALS;
        self.jobs.retrying.credit = (self.jobs.retrying.credit + earned).min(LONGEST_SMT_TIME);
        Ok(())
    }

    fn solve_hard_goal(&mut self, lease: Lease<Witness>) -> Result<(), Halt> {
        let (campaign, Witness { job, goal }) = (self.campaign, &lease.witness);
        let trace = self.trace(job)?;
        let (recording, mut proposals) = (recording(job.input(), &trace), Vec::new());
        self.explorer.begin(&recording);
        let query = self.explorer.has_smt().then(|| self.explorer.export(&recording, &campaign.program, goal));
        let stays_hard = match query.flatten().filter(|_| !self.explorer.needs_trace(&recording, goal)) {
            Some(query) => self.solve_or_store(&recording, &lease.witness, &query, &mut proposals).map(|()| false)?,
            // With no query that says all of it, the goal is traced again for each budget.
            None => {
                self.tally.funnel.add("seen", 1);
                self.clock.charge(FIRST_SMT_TIME);
                self.solve_goal(job, &recording, goal, budget(lease.retries), &mut proposals)?.wants_more_time
            }
        };
        self.find_regions(job, &recording, &mut proposals);
        let attempt = match self.run_solutions(Technique::Retry, job, &trace.hits, proposals)? {
            reached if reached.contains(&goal.key) => Attempt::Reached,
            _ if stays_hard => Attempt::TooHard(lease.witness.clone(), 0),
            _ => Attempt::Missed,
        };
        lock(&campaign.frontier).settle(lease.key, attempt);
        Ok(())
    }

    /// Gives a hard goal's query its first budget, unless the store knows it.
    fn solve_or_store(
        &mut self,
        recording: &Recording,
        witness: &Witness,
        query: &Query,
        proposals: &mut Vec<Proposal>,
    ) -> Result<(), Halt> {
        let (campaign, Witness { job, goal }, digest) = (self.campaign, witness, query.digest());
        let (sighting, queue) = (sighting(&campaign.program, witness), lock(&campaign.queries));
        // If another query of its goal has outlasted the first budget, this one would too.
        let budget = if queue.has_goal(sighting.goal) { budget(0).with_smt(Duration::ZERO) } else { budget(0) };
        let (known, is_waiting) = (queue.answer_to(&digest).cloned(), queue.has(&digest));
        drop(queue);
        if known.is_some() || is_waiting {
            ["seen", "skipped_as_claimed"].into_iter().for_each(|step| self.tally.funnel.add(step, 1));
            self.tally.events.add("stored_answers_reused", known.is_some().into());
            proposals.extend(known.iter().flat_map(|answer| self.proposals_of(recording, goal, answer)));
            return Ok(());
        }
        self.tally.funnel.add("seen", 1);
        self.clock.charge(budget.smt);
        let solved = self.solve_goal(job, recording, goal, budget, proposals)?;
        // A solver that was told to stop has not had its budget.
        self.check_stop()?;
        if solved.verdict == Verdict::Unknown {
            let (blocks, witness) = (query.blocks().map(Block::new).collect(), Block::new(job.input()));
            let record = QueryRecord { digest, blocks, witness, parent: job.entry.id, sighting, level: 1 };
            self.tally.events.add("queries_stored", 1);
            self.change_queue(|queue| queue.add(record));
        } else {
            self.change_queue(|queue| queue.answer(digest, stored_answer(solved.verdict, solved.patch)));
        }
        Ok(())
    }

    fn solve_stored_query(&mut self, QueryLease { token, record }: &QueryLease) -> Result<(), Halt> {
        let bytes: Vec<u8> = record.blocks.iter().flat_map(|block| block.bytes.iter().copied()).collect();
        let (campaign, edge) = (self.campaign, record.sighting.side.map(|side| self.edge_of(side)));
        let is_open = edge.is_none_or(|edge| edge.is_some_and(|edge| campaign.coverage.known(edge) == 0));
        // An earlier start may have stored queries and answers that this one's profile forbids.
        let is_approximate = record.sighting.is_merged || !record.sighting.focus.is_empty();
        let is_allowed = !(is_approximate && campaign.config.scheduling.profile.is_exact);
        let query = (is_open && is_allowed).then(|| Query::from_bytes(&bytes).ok()).flatten();
        let ending = match query {
            None => Ending::Needless,
            Some(query) => {
                self.tally.events.add("query_leases", 1);
                let Answer { verdict, patch, .. } = self.explorer.solver().solve_query(&query, budget(record.level));
                self.clock.charge(FIRST_SMT_TIME);
                self.tally.funnel.add("seen", 1);
                self.tally.count_query(verdict, patch.is_some());
                self.check_stop()?;
                if let Some(edge) = edge.flatten().filter(|_| record.sighting.focus.is_empty()) {
                    campaign.answers.note(edge, verdict, record.parent);
                }
                let answer = stored_answer(verdict, patch);
                self.run_stored_answer(record, &answer)?;
                self.tally.events.add("leased_queries_answered", (verdict != Verdict::Unknown).into());
                if verdict == Verdict::Unknown { Ending::Outlasted } else { Ending::Answered(answer) }
            }
        };
        let was_held = self.change_queue(|queue| queue.settle(record.digest, *token, ending));
        self.tally.events.add("query_leases_lost", (!was_held).into());
        Ok(())
    }

    /// The edge of a side, if this build has it.
    fn edge_of(&mut self, (id, side): (u64, u32)) -> Option<u32> {
        let program = &self.campaign.program;
        let find = || program.functions().flat_map(|it| it.sites()).find(|site| site.stable_id() == id);
        let index = *self.jobs.retrying.sites.entry(id).or_insert_with(|| find().map(Site::index));
        program.site(index?).filter(|site| side < site.sides()).map(|site| site.edge(side).0)
    }

    /// Traces the witness once more, which tells how a patch rewrites it and where its checksums are.
    fn run_stored_answer(&mut self, record: &QueryRecord, answer: &QueryAnswer) -> Result<(), Halt> {
        self.catch_up()?;
        let (campaign, sighting) = (self.campaign, &record.sighting);
        // After a rebuild the parent may show nothing new, and so be no entry. Any with its invocation will do.
        let stand_in = || self.entries.iter().find(|entry| entry.invocation.records() == sighting.invocation);
        let parent = self.entries.iter().find(|entry| entry.id == record.parent).or_else(stand_in);
        let (Some(parent), Some(_)) = (parent, &answer.patch) else { return Ok(()) };
        let job = Job {
            solution: Some(record.witness.bytes.clone()),
            is_long: sighting.is_long,
            is_merged: sighting.is_merged,
            focus: sighting.focus.as_slice().into(),
            ..Job::of(parent.clone(), 0)
        };
        let trace = self.trace(&job)?;
        let (recording, mut nearest) = (recording(job.input(), &trace), None::<Goal>);
        let distance = |goal: &Goal| goal.event.abs_diff(sighting.event);
        goals::each(&recording, &campaign.program, |goal| {
            if goal.aim != Aim::Change
                && nearest.is_none_or(|nearest| distance(&goal) < distance(&nearest))
                && stable_side(&campaign.program, &goal) == sighting.side
            {
                nearest = Some(goal);
            }
        });
        let Some(goal) = nearest else { return Ok(()) };
        self.explorer.begin(&recording);
        let mut proposals = self.proposals_of(&recording, &goal, answer);
        self.find_regions(&job, &recording, &mut proposals);
        self.run_solutions(Technique::Retry, &job, &trace.hits, proposals).map(drop)
    }

    fn proposals_of(&mut self, recording: &Recording, goal: &Goal, answer: &QueryAnswer) -> Vec<Proposal> {
        let (campaign, is_exact) = (self.campaign, answer.verdict == QueryVerdict::Sat);
        let is_allowed = is_exact || !campaign.config.scheduling.profile.is_exact;
        let Some(changes) = answer.patch.as_ref().filter(|_| is_allowed) else { return Vec::new() };
        let patch = changes.iter().map(|&(var, value)| (Var(var), value)).collect();
        let inputs = self.explorer.apply(recording, &campaign.program, goal, &patch).into_iter();
        inputs.map(|input| Proposal::new(*goal, input, is_exact, is_open(campaign, goal))).collect()
    }

    fn change_queue<T>(&self, change: impl FnOnce(&mut QueryQueue) -> T) -> T {
        let mut queue = lock(&self.campaign.queries);
        let result = change(&mut queue);
        // Sent under the lock, so that the store hears of changes in their order.
        self.send(Message::Queries(queue.take_changes()));
        result
    }
}
