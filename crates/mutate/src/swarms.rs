//! MOpt: particle swarms search for the best distribution of mutation operators.
//!
//! Each swarm is a distribution, and each of its particles is one operator's chance. Every swarm is tried for a
//! pilot period, the best one for a longer core period, and then all particles move.

use crate::Random;

const SWARMS: usize = 5;
/// The periods, in uses of operators. A mutant takes about four.
const PILOT_USES: f64 = 200_000.0;
const CORE_USES: f64 = 2_000_000.0;
/// Inertia falls from the first to the last over this many moves.
const INERTIA: (f64, f64) = (0.9, 0.3);
const MOVES: f64 = 5000.0;
/// No operator's chance falls below this part of an even one.
const LEAST_PART: f64 = 0.2;

#[derive(Clone, Copy, Default)]
struct Particle {
    position: f64,
    velocity: f64,
    /// Where its operator had the most gain for each use, and how much that was.
    best_position: f64,
    best_efficiency: f64,
}

struct Swarm {
    particles: Vec<Particle>,
    /// The gain for each use in its last pilot period.
    efficiency: f64,
}

#[derive(Clone, Copy, Default)]
struct Outcome {
    uses: f64,
    gain: f64,
}

pub(crate) struct Swarms {
    swarms: [Swarm; SWARMS],
    current: usize,
    is_core: bool,
    /// By operator: this period's outcome, and the gain of all periods.
    period: Vec<Outcome>,
    gains: Vec<f64>,
    pub moves: usize,
    random: Random,
}

impl Swarms {
    pub fn new(operators: usize, mut random: Random) -> Self {
        let mut particle = || {
            let position = (0.1 + 0.7 * fraction(&mut random)) / (0.45 * operators as f64);
            Particle { position, best_position: position, ..Particle::default() }
        };
        let swarm = |_| Swarm { particles: (0..operators).map(|_| particle()).collect(), efficiency: 0.0 };
        let (swarms, period) = (std::array::from_fn(swarm), vec![Outcome::default(); operators]);
        Self { swarms, current: 0, is_core: false, period, gains: vec![0.0; operators], moves: 0, random }
    }

    pub fn weight(&self, operator: usize) -> f64 {
        self.swarms[self.current].particles[operator].position
    }

    /// Takes in each operator's uses and gain since the last call.
    pub fn learn(&mut self, news: impl Iterator<Item = (f64, f64)>) {
        for ((uses, gain), (outcome, all_gain)) in news.zip(self.period.iter_mut().zip(&mut self.gains)) {
            (outcome.uses, outcome.gain, *all_gain) = (outcome.uses + uses, outcome.gain + gain, *all_gain + gain);
        }
        let uses: f64 = self.period.iter().map(|outcome| outcome.uses).sum();
        if uses < if self.is_core { CORE_USES } else { PILOT_USES } {
            return;
        }
        if self.is_core {
            self.move_particles();
            (self.is_core, self.current) = (false, 0);
        } else {
            self.end_pilot(uses);
        }
        self.period.fill(Outcome::default());
    }

    fn end_pilot(&mut self, uses: f64) {
        let swarm = &mut self.swarms[self.current];
        swarm.efficiency = self.period.iter().map(|outcome| outcome.gain).sum::<f64>() / uses;
        for (particle, outcome) in swarm.particles.iter_mut().zip(&self.period) {
            let efficiency = outcome.gain / outcome.uses.max(1.0);
            if efficiency > particle.best_efficiency {
                (particle.best_efficiency, particle.best_position) = (efficiency, particle.position);
            }
        }
        self.current += 1;
        if self.current == SWARMS {
            let by_efficiency =
                |&one: &usize, &other: &usize| self.swarms[one].efficiency.total_cmp(&self.swarms[other].efficiency);
            (self.is_core, self.current) = (true, (0..SWARMS).max_by(by_efficiency).unwrap_or(0));
        }
    }

    /// Each particle is drawn to its own best place, and to its operator's part of all gain.
    fn move_particles(&mut self) {
        let inertia = INERTIA.0 + (INERTIA.1 - INERTIA.0) * (self.moves as f64 / MOVES).min(1.0);
        let (all_gain, even) = (self.gains.iter().sum::<f64>(), 1.0 / self.gains.len() as f64);
        self.moves += 1;
        for swarm in &mut self.swarms {
            for (particle, gain) in swarm.particles.iter_mut().zip(&self.gains) {
                let targets = [particle.best_position, if all_gain > 0.0 { gain / all_gain } else { even }];
                let pulls = targets.map(|target| fraction(&mut self.random) * (target - particle.position));
                particle.velocity = inertia * particle.velocity + pulls[0] + pulls[1];
                particle.position = (particle.position + particle.velocity).clamp(LEAST_PART * even, 1.0);
            }
            let total: f64 = swarm.particles.iter().map(|particle| particle.position).sum();
            swarm.particles.iter_mut().for_each(|particle| particle.position /= total);
        }
    }
}

fn fraction(random: &mut Random) -> f64 {
    random.bits() as f64 / u64::MAX as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_swarms_move_to_the_operator_that_pays_and_drop_none() {
        let (mut swarms, mut uses) = (Swarms::new(8, Random::new(1)), [0.0; 8]);
        while swarms.moves < 40 {
            let lesson: [f64; 8] = std::array::from_fn(|operator| 50_000.0 * swarms.weight(operator));
            uses.iter_mut().zip(lesson).for_each(|(sum, more)| *sum += more);
            swarms.learn(
                (0..8).map(|operator| (lesson[operator], lesson[operator] * [1e-5, 1e-3][usize::from(operator == 3)])),
            );
        }
        let parts = uses.map(|its| its / uses.iter().sum::<f64>());
        assert!(parts[3] > 0.35 && parts.iter().all(|&part| part > 0.02), "{parts:?}");
    }
}
