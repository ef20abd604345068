//! Tests of the statistics and of the experiment file. Whole experiments are tested through the command line.

mod file;
mod statistics;
