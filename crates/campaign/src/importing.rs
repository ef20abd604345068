//! Runs what waits in the inbox, as seeds are run: under the full time limit, and admitted only for what is new.

use crate::{Delivery, corpus::Origin, error::Halt, worker::Worker};
use std::time::Duration;

const DELIVERIES_PER_BATCH: usize = 64;
const BATCH_TIME: Duration = Duration::from_millis(50);

impl Worker<'_> {
    /// Gives up to half of the time to the inbox, or all of it if the worker `is_idle`. Tells whether it ran anything.
    pub fn take_deliveries(&mut self, is_idle: bool) -> Result<bool, Halt> {
        let inbox = &self.campaign.config.inbox;
        if inbox.is_empty() || !is_idle && self.clock.now() < self.deliveries_are_due {
            return Ok(false);
        }
        let (started, mut taken) = (self.clock.now(), inbox.take(DELIVERIES_PER_BATCH));
        let Some(source) = taken.first().map(|delivery| delivery.source) else { return Ok(false) };
        let done = self.in_slice(source, |worker| worker.run_deliveries(&mut taken));
        inbox.put_back(taken);
        self.deliveries_are_due = self.clock.now() + (self.clock.now() - started);
        done.map(|()| true)
    }

    /// Runs the first few, and takes those off the list.
    fn run_deliveries(&mut self, deliveries: &mut Vec<Delivery>) -> Result<(), Halt> {
        let input = |delivery: &Delivery| {
            let mut case = delivery.case.clone();
            case.bytes.truncate(self.campaign.config.max_length);
            (case, Origin::new(delivery.source, None))
        };
        let (inputs, mut ran) = (deliveries.iter().map(input).collect::<Vec<_>>(), 0);
        let admitted = self.run_first(&inputs, BATCH_TIME, |count| ran = count)?;
        for (index, delivery) in deliveries.drain(..ran).enumerate() {
            let id = admitted.iter().find(|(place, _)| *place == index).map(|(_, entry)| entry.id);
            delivery.receipt.into_iter().for_each(|receipt| receipt(id));
        }
        Ok(())
    }
}
