//! The one writer of the planner's state. Each step is made on a copy, which counts only once it is on disk.

use crate::{
    PlannerError,
    admission::{self, Flaw, Rejection},
    frontier::Frontier,
    names::Digest,
    outcome::{MAX_DETAIL_BYTES, MAX_OUTPUTS, Outcome, Replay, Report},
    plan::Plan,
    snapshot::Snapshot,
    state::{Binding, End, Fault, Gift, Given, Origin, Record, State},
    summary,
};
use std::path::PathBuf;
use unmaze_store::{PLAN_SUMMARY, StoreError};

pub(crate) const STATE: &str = "state.json";
pub(crate) const MAX_STATE_BYTES: usize = 32 << 20;
const MAX_SNAPSHOT_BYTES: usize = 1 << 30;
/// After this many rejected reports, a plan is unverified.
const MOST_ATTEMPTS: usize = 3;
/// What is held back for each pending plan, so that its outcome always fits. Escapes make text up to six times as long.
pub(crate) const RESERVED_BYTES: usize = MAX_OUTPUTS * 67 + (MOST_ATTEMPTS + 2) * 6 * MAX_DETAIL_BYTES;

pub(crate) trait Disk {
    fn folder(&self) -> PathBuf;
    /// None if there is no such file.
    fn read(&self, name: &str, limit: usize) -> Result<Option<Vec<u8>>, StoreError>;
    /// Once this returns, the file is whole and durable. Until then it is as it was.
    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), StoreError>;
    fn remove(&mut self, name: &str);
}

/// A plan, and the frontier that its planner was shown.
pub(crate) struct Proposal<'a> {
    pub origin: Origin,
    pub plan: Plan,
    pub frontier: &'a Frontier,
}

pub(crate) struct Ledger<D> {
    pub disk: D,
    state: State,
    coverage: Snapshot,
    cap: usize,
}

fn snapshot_name(id: Digest) -> String {
    format!("coverage-{id}.json")
}

impl<D: Disk> Ledger<D> {
    /// Loads and checks what is stored, and writes nothing. The state may grow to `cap` bytes.
    pub fn open(disk: D, binding: Binding, cap: usize) -> Result<Self, PlannerError> {
        let refused = |fault| PlannerError::State { folder: disk.folder(), fault };
        let Some(bytes) = disk.read(STATE, cap)? else {
            return Ok(Self { disk, state: State::new(binding), coverage: Snapshot::default(), cap });
        };
        let state = State::read(&bytes, binding).map_err(refused)?;
        let snapshot = disk.read(&snapshot_name(state.coverage), MAX_SNAPSHOT_BYTES)?;
        let snapshot = snapshot.ok_or_else(|| Fault::Damaged("its snapshot of coverage is missing".into()));
        let coverage = snapshot.and_then(|bytes| state.read_coverage(&bytes)).map_err(refused)?;
        Ok(Self { disk, state, coverage, cap })
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn coverage(&self) -> &Snapshot {
        &self.coverage
    }

    /// Lets rounds begin again, unless there is no room for them.
    pub fn resume(&mut self) -> Result<(), StoreError> {
        let end = self.state.end.filter(|&end| end == End::HistoryFull);
        self.commit(State { end, ..self.state.clone() }, self.coverage.clone())
    }

    /// Takes in what the corpus covers now.
    pub fn advance(&mut self, corpus: &Snapshot) -> Result<(), StoreError> {
        self.commit(self.state.clone(), self.coverage.joined(corpus))
    }

    /// Admits or rejects each proposal. If it admits none and `is_decisive`, the planning ends.
    pub fn open_round(
        &mut self,
        corpus: &Snapshot,
        proposals: Vec<Proposal>,
        is_decisive: bool,
    ) -> Result<(), StoreError> {
        let (mut state, coverage) = (self.state.clone(), self.coverage.joined(corpus));
        state.rounds += 1;
        let (round, mut known) = (state.rounds, state.fingerprints());
        for Proposal { origin, plan, frontier } in proposals {
            let admitted = admission::admit(plan, frontier, &coverage).and_then(|(plan, aim)| {
                let reason = format!("the same plan for {} was admitted before", plan.target.site);
                Flaw::Duplicate.unless(known.insert(plan.fingerprint()), reason)?;
                Ok(Record { id: plan.id(round), round, origin, plan, aim, outcome: None })
            });
            match admitted {
                Ok(record) => state.plans.push(record),
                Err(rejection) => state.reject(origin, rejection, None),
            }
        }
        if is_decisive && state.plans.len() == self.state.plans.len() {
            state.end = Some(End::NothingAdmitted);
        }
        self.commit_if_it_fits(state, coverage)
    }

    /// Notes what an outside planner's reply held beside plans, and what it cost.
    pub fn note_reply(
        &mut self,
        origin: Origin,
        gifts: impl IntoIterator<Item = (Gift, Digest)>,
        rejections: Vec<Rejection>,
        model_tokens: u64,
    ) -> Result<(), StoreError> {
        let (mut state, round) = (self.state.clone(), self.state.rounds);
        for (kind, sha256) in gifts {
            if !state.given.iter().any(|known| (known.kind, known.sha256) == (kind, sha256)) {
                state.given.push(Given { round, origin, kind, sha256 });
            }
        }
        rejections.into_iter().for_each(|rejection| state.reject(origin, rejection, None));
        state.model_tokens = state.model_tokens.saturating_add(model_tokens);
        self.commit_if_it_fits(state, self.coverage.clone())
    }

    /// Judges a pending plan's run against the corpus as it is now. `keep` stores the outputs that earn credit, before they do.
    pub fn record(
        &mut self,
        corpus: &Snapshot,
        (id, millis): (Digest, u64),
        run: Result<(Report, Vec<Replay>), Rejection>,
        keep: impl FnOnce(&mut D, &[Digest]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let (mut state, mut coverage) = (self.state.clone(), self.coverage.joined(corpus));
        let Some(index) = state.plans.iter().position(|it| it.id == id && it.outcome.is_none()) else { return Ok(()) };
        let function = state.plans[index].aim.function;
        state.plans[index].outcome =
            match run.and_then(|(report, replays)| report.judge(function, &replays, millis, &mut coverage)) {
                Ok(outcome) => keep(&mut self.disk, &outcome.kept).map(|()| Some(outcome))?,
                Err(rejection) => {
                    state.reject(Origin::Worker, rejection, Some(id));
                    let attempts = state.rejections.iter().filter(|rejected| rejected.plan == Some(id)).count();
                    (attempts >= MOST_ATTEMPTS).then(|| Outcome::unverified("each report of it was rejected", millis))
                }
            };
        self.commit(state, coverage)
    }

    /// History is never cut. A step that does not fit is not taken, and ends the planning.
    fn commit_if_it_fits(&mut self, state: State, coverage: Snapshot) -> Result<(), StoreError> {
        if state.bytes().len() + (state.pending().count() + 1) * RESERVED_BYTES <= self.cap {
            return self.commit(state, coverage);
        }
        self.commit(State { end: Some(End::HistoryFull), ..self.state.clone() }, coverage)
    }

    /// The snapshot goes first and the old one last, so the state on disk always names one that is there.
    fn commit(&mut self, mut state: State, coverage: Snapshot) -> Result<(), StoreError> {
        let (snapshot, old) = (coverage.bytes(), self.state.coverage);
        state.coverage = Digest::of(&snapshot);
        if state.coverage != old {
            self.disk.write(&snapshot_name(state.coverage), &snapshot)?;
        }
        if state != self.state {
            self.disk.write(STATE, &state.bytes())?;
        }
        (self.state, self.coverage) = (state, coverage);
        if self.state.coverage != old {
            self.disk.remove(&snapshot_name(old));
        }
        self.disk.write(PLAN_SUMMARY, &summary::of(&self.state, &self.coverage).bytes())
    }
}
