//! Judges a policy by the decisions that another one logged, without running it.

use crate::estimators::{Estimates, Sample};
use anyhow::{Context, bail, ensure};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use unmaze_search::{Choice, Decision, LogHeader, Prior};

/// With fewer effective decisions, or fewer that brought anything, the estimates are mostly noise.
const ENOUGH_SAMPLES: f64 = 100.0;
const ENOUGH_FINDS: usize = 20;
/// How far the probabilities of a decision may be from adding up to 1, and the least that one may be.
const ROUNDING: f64 = 1e-4;
const LEAST_PROBABILITY: f64 = 1e-9;
const MOST_REWARD: f64 = 1e12;

/// A way to draw among the techniques that have work.
pub enum Policy {
    /// The one that made the log.
    Logged,
    Uniform,
    /// Takes the technique of which the campaign's model expected the most.
    Greedy,
    /// Takes the one of which a prior expects the most.
    Prior(Prior),
    /// Multiplies the logged chances of some techniques.
    Tilted(BTreeMap<String, f64>),
}

impl Policy {
    /// Any but a prior, which has no name.
    pub fn named(text: &str) -> anyhow::Result<Self> {
        let factor = |part: &str| {
            let (name, number) = part.split_once('=')?;
            Some((name.into(), number.parse().ok().filter(|factor| (0.0..=1e6).contains(factor))?))
        };
        Ok(match text {
            "logged" => Self::Logged,
            "uniform" => Self::Uniform,
            "greedy" => Self::Greedy,
            _ => Self::Tilted(text.split(',').map(factor).collect::<Option<_>>().with_context(|| {
                format!(
                    "there is no policy `{text}`; choose logged, uniform, greedy, a prior's file, \
                     or factors from 0 to 1000000 as in concolic=2,trim=0"
                )
            })?),
        })
    }

    fn probabilities(&self, choices: &[Choice]) -> Vec<f64> {
        let each = |weight: &dyn Fn(&Choice) -> f64| choices.iter().map(weight).collect::<Vec<_>>();
        let only_best = |scores: Vec<f64>| {
            let best = scores.iter().copied().fold(f64::MIN, f64::max);
            scores.iter().map(|&score| f64::from(score == best)).collect()
        };
        let weights = match self {
            Self::Logged => each(&|it| it.probability),
            Self::Uniform => each(&|_| 1.0),
            Self::Greedy => only_best(each(&|it| it.expected)),
            Self::Prior(prior) => only_best(each(&|it| {
                prior.weights_of(&it.technique).iter().zip(it.features).map(|(weight, value)| weight * value).sum()
            })),
            Self::Tilted(factors) => each(&|it| it.probability * factors.get(&it.technique).unwrap_or(&1.0)),
        };
        // A policy that wants none of the choices must still take one.
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| if total > 0.0 { weight / total } else { 1.0 / choices.len() as f64 }).collect()
    }

    fn sample(&self, decision: &Decision) -> Sample {
        let (probabilities, chosen) = (self.probabilities(&decision.choices), &decision.choices[decision.chosen]);
        Sample {
            weight: probabilities[decision.chosen] / chosen.probability,
            reward: decision.reward,
            expected: chosen.expected,
            expected_of_policy: probabilities.iter().zip(&decision.choices).map(|(part, it)| part * it.expected).sum(),
        }
    }
}

/// Rewards are gain per second.
#[derive(Serialize)]
pub struct Judgement {
    pub decisions: usize,
    /// Those with a reward.
    pub finds: usize,
    /// The mean reward of the policy that made the log.
    pub logged: f64,
    #[serde(flatten)]
    pub estimates: Estimates,
    /// Whether the log holds enough for the estimates to mean much.
    pub is_reliable: bool,
}

/// `log` is the text of a campaign's log of decisions.
pub fn judge(policy: &Policy, log: &str) -> anyhow::Result<Judgement> {
    let decisions = read(log)?;
    ensure!(!decisions.is_empty(), "it holds no decision; run the campaign for longer");
    if let Policy::Tilted(factors) = policy {
        let known: BTreeSet<_> = decisions.iter().flat_map(|it| &it.choices).map(|it| it.technique.as_str()).collect();
        if let Some(name) = factors.keys().find(|name| !known.contains(name.as_str())) {
            bail!("`{name}` was never among its choices; those were {}", Vec::from_iter(known).join(", "));
        }
    }
    let samples: Vec<_> = decisions.iter().map(|decision| policy.sample(decision)).collect();
    let (estimates, finds) = (Estimates::of(&samples), || samples.iter().filter(|sample| sample.reward > 0.0));
    Ok(Judgement {
        decisions: samples.len(),
        finds: finds().count(),
        logged: samples.iter().fold(0.0, |sum, sample| sum + sample.reward) / samples.len() as f64,
        is_reliable: estimates.effective_sample_size >= ENOUGH_SAMPLES
            && finds().filter(|sample| sample.weight > 0.0).count() >= ENOUGH_FINDS,
        estimates,
    })
}

/// A campaign that runs, or was killed, may have left its last line unfinished.
fn read(log: &str) -> anyhow::Result<Vec<Decision>> {
    let mut lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let header = lines.next().and_then(|line| serde_json::from_str(line).ok());
    ensure!(
        header == Some(LogHeader::default()),
        "it is no log of decisions of version {}",
        LogHeader::default().version
    );
    let decision = |line: &str| {
        let decision: Decision = serde_json::from_str(line)?;
        let (choices, rewards) = (&decision.choices, 0.0..=MOST_REWARD);
        ensure!(
            choices.get(decision.chosen).is_some_and(|chosen| chosen.probability >= LEAST_PROBABILITY)
                && choices.iter().all(|choice| choice.probability >= 0.0 && rewards.contains(&choice.expected))
                && (choices.iter().map(|choice| choice.probability).sum::<f64>() - 1.0).abs() < ROUNDING
                && rewards.contains(&decision.reward),
            "its probabilities or rewards are impossible"
        );
        Ok(decision)
    };
    lines.zip(2..).map(|(line, number)| decision(line).with_context(|| format!("line {number} is damaged"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of five draws, `a` gets four and brings 1 each time, and `b` gets one and brings 6.
    fn log() -> String {
        let choice = |name: &str, probability, expected| Choice {
            technique: name.into(),
            probability,
            expected,
            features: Default::default(),
        };
        let line = |chosen: usize| {
            let (choices, reward) = (vec![choice("a", 0.8, 2.0), choice("b", 0.2, 3.0)], [1.0, 6.0][chosen]);
            serde_json::to_string(&Decision {
                worker: 0,
                age: 0.0,
                choices,
                chosen,
                seconds: 1.0,
                gain: reward,
                reward,
            })
        };
        let lines = [serde_json::to_string(&LogHeader::default())].into_iter().chain([0, 0, 1, 0, 0].map(line));
        lines.map(|line| line.unwrap() + "\n").collect()
    }

    #[test]
    fn each_policy_gets_the_value_that_it_would_have_had() {
        for (name, value) in [("logged", 2.0), ("uniform", 3.5), ("greedy", 6.0), ("b=0", 1.0), ("a=1,b=4", 3.5)] {
            let judgement = judge(&Policy::named(name).unwrap(), &(log() + "{\"unfinished")).unwrap();
            let Estimates { ips, snips, doubly_robust, .. } = judgement.estimates;
            assert!([ips, snips, doubly_robust].iter().all(|estimate| (estimate - value).abs() < 1e-9), "{name}");
            assert!(judgement.logged == 2.0 && !judgement.is_reliable);
        }
    }

    #[test]
    fn wrong_policies_and_damaged_logs_are_refused() {
        assert!(["", "best", "a=", "a=-1", "a=NaN", "a=1,"].iter().all(|name| Policy::named(name).is_err()));
        assert!(judge(&Policy::named("c=1").unwrap(), &log()).is_err());
        for (good, bad) in
            [("\"version\":1", "\"version\":2"), ("\"chosen\":1", "\"chosen\":2"), ("0.8", "0.9"), ("6.0", "-6")]
        {
            assert!(judge(&Policy::Uniform, &log().replace(good, bad)).is_err(), "{bad}");
        }
    }
}
