//! Makes a signal end a run as its time limit would.

use anyhow::Context;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use unmaze_runner::Stop;

pub fn stop_on_signals(stop: &Stop) -> anyhow::Result<()> {
    // A second Ctrl-C does not wait. It is registered first, so that it sees the flag as it was.
    signal_hook::flag::register_conditional_shutdown(SIGINT, 128 + SIGINT, stop.flag())
        .context("cannot handle signals")?;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        // Under `nohup`, a hang-up must stay ignored.
        if signal != SIGHUP || !is_ignored(signal) {
            signal_hook::flag::register(signal, stop.flag()).context("cannot handle signals")?;
        }
    }
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 != 0)
}
