//! AFL++'s power schedules, as alternatives to the weights of [`Schedule`](crate::Schedule).
//!
//! AFL++ counts the runs that take each path, by a digest of every run. We take no digest, so a path's frequency
//! is estimated: the rounds that its entry has had, times the entries that share its rarest edge.

/// The mutants of one of AFL++'s rounds, at an energy of 1.
const ROUND: f64 = 256.0;
const MOST_FACTOR: f64 = 32.0;
const LEAST_ENERGY: f64 = 0.01;
const MOST_ENERGY: f64 = 64.0;
/// How much likelier a favoured entry is to be taken.
const FAVOUR: f64 = 5.0;
/// `mmopt` doubles the energy of this many of the deepest generations.
const NEWEST_GENERATIONS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Explore,
    Exploit,
    Fast,
    Coe,
    Lin,
    Quad,
    Mmopt,
    Rare,
    Seek,
}

/// What the schedules ask of an entry.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// The edges that it takes, and on how many it is the cheapest entry.
    pub edges: u32,
    pub wins: u32,
    /// How many entries take its rarest edge.
    pub sharers: u32,
    pub depth: u32,
}

/// An entry, with the time of one of its mutants and how many have run.
pub(crate) struct Candidate {
    pub traits: Traits,
    pub seconds: f64,
    pub mutants: f64,
}

impl Candidate {
    fn rounds(&self) -> f64 {
        (self.mutants / ROUND).floor()
    }

    fn frequency(&self) -> f64 {
        (1.0 + self.rounds()) * f64::from(self.traits.sharers.max(1))
    }

    fn is_favoured(&self) -> bool {
        self.traits.wins > 0
    }

    /// Steps down as its path gets common.
    fn fast_factor(&self) -> f64 {
        let factor = by_steps(self.frequency(), &[(4.0, 4.0), (16.0, 3.0), (32.0, 2.0), (64.0, 1.0)], 0.0);
        match self.is_favoured() {
            true => factor.max(1.0) * 1.15,
            false => factor.max(by_steps(self.frequency(), &[(128.0, 0.8), (256.0, 0.6)], 0.4)),
        }
    }
}

/// The factor of the first step whose bound is above `value`.
fn by_steps(value: f64, steps: &[(f64, f64)], beyond: f64) -> f64 {
    steps.iter().find(|(bound, _)| value < *bound).map_or(beyond, |&(_, factor)| factor)
}

/// What the entries of a corpus are compared with.
struct Norms {
    seconds: f64,
    edges: f64,
    log_frequency: f64,
    all_frequencies: f64,
    most_depth: u32,
}

impl Power {
    /// Each entry's part of the time, up to a common factor.
    pub(crate) fn weights(self, entries: &[Candidate]) -> impl Iterator<Item = f64> {
        let sum = |figure: fn(&Candidate) -> f64| entries.iter().map(figure).sum::<f64>();
        let count = entries.len() as f64;
        let norms = Norms {
            seconds: sum(|entry| entry.seconds) / count,
            edges: (sum(|entry| entry.traits.edges.into()) / count).max(1.0),
            log_frequency: sum(|entry| entry.frequency().log2()) / count,
            all_frequencies: sum(Candidate::frequency),
            most_depth: entries.iter().map(|entry| entry.traits.depth).max().unwrap_or(0),
        };
        // An energy is a number of mutants.
        entries.iter().map(move |entry| {
            let energy = self.energy(entry, &norms).clamp(LEAST_ENERGY, MOST_ENERGY);
            energy * entry.seconds * if entry.is_favoured() { FAVOUR } else { 1.0 }
        })
    }

    fn energy(self, entry: &Candidate, norms: &Norms) -> f64 {
        const BY_TIME: [(f64, f64); 7] =
            [(0.25, 3.0), (1.0 / 3.0, 2.0), (0.5, 1.5), (4.0 / 3.0, 1.0), (2.0, 0.75), (4.0, 0.5), (10.0, 0.25)];
        const BY_EDGES: [(f64, f64); 6] =
            [(1.0 / 3.0, 0.25), (0.5, 0.5), (2.0 / 3.0, 0.75), (4.0 / 3.0, 1.0), (2.0, 1.5), (10.0 / 3.0, 2.0)];
        const BY_DEPTH: [(f64, f64); 4] = [(3.0, 1.0), (7.0, 2.0), (13.0, 3.0), (25.0, 4.0)];
        let Traits { edges, wins, depth, .. } = entry.traits;
        let mut energy =
            by_steps(f64::from(edges) / norms.edges, &BY_EDGES, 3.0) * by_steps(depth.into(), &BY_DEPTH, 5.0);
        if !matches!(self, Self::Rare | Self::Seek) {
            energy *= by_steps(entry.seconds / norms.seconds, &BY_TIME, 0.1);
        }
        let (rounds, frequency) = (entry.rounds(), entry.frequency());
        let factor = match self {
            Self::Explore | Self::Seek => 1.0,
            Self::Exploit => MOST_FACTOR,
            Self::Mmopt => 1.0 + f64::from(norms.most_depth - depth < NEWEST_GENERATIONS),
            Self::Rare => return (energy + f64::from(wins) / 10.0) * (1.0 - frequency / norms.all_frequencies),
            _ if rounds == 0.0 => 1.0,
            Self::Coe if frequency.log2() > norms.log_frequency => entry.is_favoured().into(),
            Self::Fast | Self::Coe => entry.fast_factor(),
            Self::Lin => rounds / (frequency + 1.0),
            Self::Quad => rounds * rounds / (frequency + 1.0),
        };
        energy * factor.min(MOST_FACTOR)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The weight of an entry that differs from a plain one by `change`, over the plain one's.
    fn ratio(power: Power, change: fn(&mut Candidate)) -> f64 {
        let plain = || Candidate {
            traits: Traits { edges: 100, wins: 0, sharers: 8, depth: 0 },
            seconds: 1.0,
            mutants: 1024.0,
        };
        let mut entries: Vec<_> = std::iter::repeat_with(plain).take(100).collect();
        change(&mut entries[0]);
        let weights: Vec<_> = power.weights(&entries).collect();
        (weights[0] / weights[1] * 100.0).round() / 100.0
    }

    #[test]
    fn each_schedule_prefers_what_it_is_known_for() {
        use Power::*;
        assert_eq!([Explore, Fast, Lin].map(|it| ratio(it, |entry| entry.traits.sharers = 1)), [1.0, 3.0, 6.83]);
        assert_eq!([Fast, Coe].map(|it| ratio(it, |entry| entry.traits.sharers = 40)), [0.6, 0.01]);
        assert_eq!([Lin, Quad].map(|it| ratio(it, |entry| entry.mutants *= 2.0)), [1.12, 2.25]);
        assert_eq!([Explore, Seek].map(|it| ratio(it, |entry| entry.seconds = 8.0)), [2.0, 8.0]);
        assert_eq!([Explore, Mmopt, Exploit].map(|it| ratio(it, |entry| entry.traits.depth = 30)), [5.0, 10.0, 2.0]);
        assert_eq!([Explore, Rare].map(|it| ratio(it, |entry| entry.traits.wins = 10)), [5.0, 10.0]);
    }
}
