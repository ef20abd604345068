//! Work that others hold for a limited time, each piece under a fencing token.

use crate::{Rank, View};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

/// Greater than all that its rank has given out before, and good for one result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Token(pub(crate) u64);

struct Lease<W> {
    holder: Rank,
    until: Duration,
    work: W,
}

/// Each piece of work leaves it exactly once, by [`Self::end`] or by [`Self::recall`].
pub struct Leases<W> {
    last: Token,
    open: BTreeMap<Token, Lease<W>>,
}

impl<W> Default for Leases<W> {
    fn default() -> Self {
        Self { last: Token::default(), open: BTreeMap::new() }
    }
}

impl<W> Leases<W> {
    pub fn grant(&mut self, holder: Rank, until: Duration, work: W) -> Token {
        self.last.0 += 1;
        self.open.insert(self.last, Lease { holder, until, work });
        self.last
    }

    /// Takes the work back, unless the token has been used or recalled, is another's, or its result is not `genuine`.
    pub fn end(&mut self, token: Token, holder: Rank, genuine: impl FnOnce(&W) -> bool) -> Option<W> {
        self.open.get(&token).filter(|lease| lease.holder == holder && genuine(&lease.work))?;
        self.open.remove(&token).map(|lease| lease.work)
    }

    /// Takes back the work whose time is up or whose holder has stalled.
    pub fn recall(&mut self, now: Duration, view: &View) -> Vec<W> {
        let is_lost = |_: &Token, lease: &mut Lease<W>| now >= lease.until || !view.is_live(lease.holder);
        self.open.extract_if(.., is_lost).map(|(_, lease)| lease.work).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_token_is_good_for_one_genuine_result_of_its_holder_in_time() {
        let (mut leases, mut view) = (Leases::default(), View::new(Rank(0), 3));
        let [first, slow, stalled] =
            [(1, 9, "a"), (1, 1, "b"), (2, 9, "c")].map(|(rank, term, it)| leases.grant(Rank(rank), SECOND * term, it));
        assert_eq!([leases.end(first, Rank(2), |_| true), leases.end(first, Rank(1), |_| false)], [None, None]);
        assert_eq!([(); 2].map(|()| leases.end(first, Rank(1), |_| true)), [Some("a"), None]);

        view.learn(Rank(2), 1);
        assert_eq!(leases.recall(SECOND, &view), ["b", "c"]);
        assert!(leases.grant(Rank(1), SECOND * 9, "b") > stalled);
        assert_eq!([leases.end(slow, Rank(1), |_| true), leases.end(stalled, Rank(2), |_| true)], [None, None]);
    }
}
