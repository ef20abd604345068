//! The readers of a planner's reply and of the planner's state.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| unmaze_planner::read_as_anything(bytes));
