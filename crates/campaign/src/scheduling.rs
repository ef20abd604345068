//! The user's choice of schedulers, by name, and the prior that they start from.

use crate::{CampaignError, Profile, Technique, sharing};
use std::{fs::File, io::Read, path::Path};
use unmaze_concolic::Switch;
use unmaze_search::{Power, Prior};

const MAX_PRIOR_BYTES: u64 = 1 << 20;

pub(crate) const BANDIT: Switch = Switch {
    name: "bandit",
    summary: "Deals time to techniques by what each would do next, and not only by its recent yield",
    is_on_by_default: true,
};
pub(crate) const CONTROLLER: Switch = Switch {
    name: "controller",
    summary: "If the bandit is on, raises or lowers the share of concolic work, with hysteresis",
    is_on_by_default: true,
};
pub(crate) const TUNING: Switch = off("tuning", "Tries other values of a technique's parameters while it is active");
pub(crate) const MOPT: Switch = off("mopt", "Chooses mutations by MOpt's particle swarms");

const POWERS: [(Power, Switch); 9] = [
    (Power::Explore, off("power-explore", "Chooses inputs as AFL++ does: by speed, edges and depth")),
    (Power::Exploit, off("power-exploit", "The same, with the most energy for nearly all")),
    (Power::Fast, off("power-fast", "The same, with more energy for rare paths")),
    (Power::Coe, off("power-coe", "As power-fast, with next to none for paths that are more common than the mean")),
    (Power::Lin, off("power-lin", "As power-explore, times an input's rounds over its path's frequency")),
    (Power::Quad, off("power-quad", "The same, with the square of its rounds")),
    (Power::Mmopt, off("power-mmopt", "As power-explore, with twice the energy for the deepest inputs")),
    (Power::Seek, off("power-seek", "As power-explore, whatever an input's speed")),
    (Power::Rare, off("power-rare", "As power-seek, with more energy for each edge on which an input is the best")),
];

const fn off(name: &'static str, summary: &'static str) -> Switch {
    Switch { name, summary, is_on_by_default: false }
}

#[derive(Clone)]
pub struct Scheduling {
    pub(crate) profile: &'static Profile,
    pub(crate) prior: Prior,
    pub(crate) has_bandit: bool,
    pub(crate) has_controller: bool,
    pub(crate) tunes: bool,
    pub(crate) has_swarms: bool,
    /// The ways of dividing work that are on, by name.
    sharing: Vec<&'static str>,
    /// With its name.
    pub(crate) power: Option<(Power, &'static str)>,
}

impl Scheduling {
    /// Each comes with the technique that it is part of.
    pub fn switches() -> impl Iterator<Item = (Switch, Option<Technique>)> {
        let of_mutation = [MOPT].into_iter().chain(POWERS.map(|(_, switch)| switch));
        let others = [BANDIT, CONTROLLER, TUNING].into_iter().chain(sharing::SWITCHES);
        of_mutation.map(|it| (it, Some(Technique::Mutate))).chain(others.map(|it| (it, None)))
    }

    pub(crate) fn shares(&self, way: Switch) -> bool {
        self.sharing.contains(&way.name)
    }

    pub fn choose(
        profile: &'static Profile,
        prior: Prior,
        is_on: impl Fn(Switch) -> bool,
    ) -> Result<Self, CampaignError> {
        let mut powers = POWERS.into_iter().filter(|&(_, switch)| is_on(switch)).map(|(power, it)| (power, it.name));
        let power = powers.next();
        if let Some(((_, one), (_, other))) = power.zip(powers.next()) {
            return Err(CampaignError::TwoPowers(one, other));
        }
        let sharing = sharing::SWITCHES.into_iter().filter(|&it| is_on(it)).map(|it| it.name).collect();
        let [has_bandit, has_controller, tunes, has_swarms] = [BANDIT, CONTROLLER, TUNING, MOPT].map(is_on);
        let has_controller = has_bandit && has_controller;
        Ok(Self { profile, prior, has_bandit, has_controller, tunes, has_swarms, sharing, power })
    }
}

/// `path` is a prior's file, or the folder of a campaign that has saved one.
pub fn read_prior(path: &Path) -> Result<Prior, CampaignError> {
    let path = if path.is_dir() { unmaze_store::prior_file(path)? } else { path.into() };
    let mut bytes = Vec::new();
    if let Err(cause) = File::open(&path).and_then(|file| file.take(MAX_PRIOR_BYTES + 1).read_to_end(&mut bytes)) {
        return Err(CampaignError::Unreadable { path, cause });
    }
    let parsed = match bytes.len() as u64 {
        ..=MAX_PRIOR_BYTES => {
            serde_json::from_slice::<Prior>(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
                .map_err(|cause| cause.to_string())
        }
        _ => Err("it is over 1 MiB".into()),
    };
    parsed.and_then(|prior| prior.check().map(|()| prior)).map_err(|cause| CampaignError::Prior { path, cause })
}
