//! What the learner needs of the program and of the campaign around it.

use crate::Opinion;
use std::{ops::Range, time::Duration};
use unmaze_abi::control::Hit;

/// The entry of the corpus that an input was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source(pub u32);

/// The subject can run nothing more.
#[derive(Debug)]
pub struct Stopped;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Quiet,
    /// A status other than 0, or a harness's -1.
    Complaint,
    /// A crash, or a limit.
    Fault,
}

pub struct Run<'a> {
    /// In the order of their edges.
    pub hits: &'a [Hit],
    pub ending: Ending,
    /// What its admission was worth: 1 for a new edge, less for a new count, or 0.
    pub gain: f64,
}

impl Run<'_> {
    /// A digest of its edges and their buckets.
    pub(crate) fn path(&self) -> u64 {
        self.hits.iter().fold(0, |path, hit| crate::digest((path, hit.edge(), hit.bucket())))
    }
}

/// One branch that a few bytes of the input decided.
#[derive(Clone, Debug)]
pub struct Look {
    pub bytes: Range<usize>,
    pub site: u32,
    /// A hash of the calls that led there.
    pub context: u16,
    /// The constant that they were tested for, if any.
    pub wanted: Vec<u8>,
    pub is_match: bool,
}

pub trait Subject {
    /// Runs inputs as candidates, and shows each run with its index. It may pass over some.
    fn run(&mut self, source: Source, inputs: &[&[u8]], show: &mut dyn FnMut(usize, Run)) -> Result<(), Stopped>;

    /// Traces an input. None if the trace is not whole.
    fn looks(&mut self, source: Source, input: &[u8]) -> Result<Option<Vec<Look>>, Stopped>;

    /// Shows the solver an input that was not admitted, for the sides that no input has taken.
    fn suggest(&mut self, source: Source, input: &[u8]);

    fn function_at(&self, site: u32) -> Option<String>;

    /// An entry that is to be the next parent, whatever its promise.
    fn preferred(&mut self) -> Option<Source> {
        None
    }

    /// What the mutants of an entry are worth, for the time that they take.
    fn promise(&self, source: Source) -> f64;

    /// What another parser says of an input, if there is one and it answers.
    fn opinion(&mut self, input: &[u8]) -> Option<Opinion>;

    fn now(&self) -> Duration;
}
