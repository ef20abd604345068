//! The features that this rank's items have, and the item that each is credited to.
//!
//! A feature's owner credits the first item that reaches it, and tells all. If it stalls, its heir credits what it had
//! not. Should both have ruled, the later view counts everywhere.

use crate::{
    Digest, Event, Rank,
    desk::Desk,
    gossip::{Item, short},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Something that an item is the first to have, such as an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Feature {
    /// The features of a group have one owner.
    pub group: u32,
    pub name: u32,
}

/// Of two for one feature, the greater holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Credit {
    /// That of the owner's view, which fences off an owner that has been replaced.
    epoch: u64,
    /// The rank that published the item, and the start of its digest.
    pub finder: Rank,
    pub item: u64,
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// With the finder and the item that brought each here first.
    known: FxHashMap<Feature, (Rank, u64)>,
    /// Those that may still lack a credit.
    open: Vec<Feature>,
    credits: FxHashMap<Feature, Credit>,
    /// The own items that have won nothing so far.
    bids: Vec<(Digest, Vec<Feature>)>,
}

impl Ledger {
    /// An item without features is always news.
    pub fn is_news(&self, features: &[Feature]) -> bool {
        features.is_empty() || features.iter().any(|feature| !self.known.contains_key(feature))
    }

    pub fn enter(&mut self, digest: &Digest, item: &Item, own: Rank) {
        for &feature in &item.features {
            self.known.entry(feature).or_insert_with(|| {
                self.open.push(feature);
                (item.origin, short(digest))
            });
        }
        if item.origin == own && !item.features.is_empty() {
            self.bids.push((*digest, item.features.clone()));
        }
    }

    /// Tells whether this was news.
    pub fn learn(&mut self, feature: Feature, credit: Credit) -> bool {
        let is_news = self.credits.get(&feature).is_none_or(|known| credit > *known);
        if is_news {
            self.credits.insert(feature, credit);
        }
        is_news
    }

    /// Credits the open features that this rank owns, and returns them.
    pub fn rule(&mut self, desk: &Desk) -> Vec<(Feature, Credit)> {
        self.open.retain(|feature| !self.credits.contains_key(feature));
        let owned = self.open.extract_if(.., |feature| desk.view.owner(feature.group.into()) == desk.view.own());
        let credit = |feature| {
            let (finder, item) = self.known[&feature];
            (feature, Credit { epoch: desk.view.epoch(), finder, item })
        };
        let rulings: Vec<_> = owned.map(credit).collect();
        self.credits.extend(rulings.iter().copied());
        rulings
    }

    /// Tells of the own items that have lost everything.
    pub fn review_bids(&mut self, desk: &mut Desk) {
        self.bids.retain(|(digest, features)| {
            let winners = || features.iter().map(|feature| self.credits.get(feature).map(|credit| credit.item));
            let (has_won, is_open) = (winners().any(|it| it == Some(short(digest))), winners().any(|it| it.is_none()));
            if !has_won && !is_open {
                desk.tell(Event::Outbid(*digest));
            }
            !has_won && is_open
        });
    }

    /// Whether every known feature has been credited.
    pub fn is_settled(&self) -> bool {
        self.open.is_empty()
    }

    pub fn credits(&self) -> impl Iterator<Item = (Feature, Credit)> {
        self.credits.iter().map(|(&feature, &credit)| (feature, credit))
    }
}
