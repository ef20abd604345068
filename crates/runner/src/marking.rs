//! Chooses between reading all counters after an execution, and having functions mark theirs.
//!
//! The first costs by the size of the program, and the second by the calls that an execution makes.

use std::time::Duration;
use unmaze_abi::link::Body;

/// A program with fewer edges is always read whole.
const LEAST_EDGES: usize = 1 << 15;
const EDGES_READ_IN_A_NANOSECOND: f64 = 40.0;
/// Marks cost an execution about one part in this many of its time.
const MARKING_SHARE: f64 = 8.0;
/// The weight that earlier batches keep with each new one.
const MEMORY: f64 = 0.9;

/// The recent batches of the fast body.
#[derive(Default)]
pub(crate) struct Marking {
    nanoseconds: f64,
    executions: f64,
}

impl Marking {
    pub fn note(&mut self, time: Duration, executions: u32) {
        self.nanoseconds = MEMORY * self.nanoseconds + time.as_nanos() as f64;
        self.executions = MEMORY * self.executions + f64::from(executions);
    }

    /// The other two bodies set their marks in any case.
    pub fn pays(&self, body: Body, edges: usize) -> bool {
        let reading = self.executions * edges as f64 / EDGES_READ_IN_A_NANOSECOND;
        edges >= LEAST_EDGES && (body != Body::Fast || self.nanoseconds <= MARKING_SHARE * reading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_short_executions_of_large_programs_mark() {
        let pays = |micros, edges| {
            let mut marking = Marking::default();
            marking.note(Duration::from_micros(micros) * 100, 100);
            marking.pays(Body::Fast, edges)
        };
        assert_eq!(
            [pays(1, 5000), pays(1, 1 << 20), pays(50, 1 << 20), pays(5000, 1 << 20)],
            [false, true, true, false]
        );
    }
}
