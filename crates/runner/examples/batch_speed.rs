//! Prints how many executions a second the batch loop makes of the files in a folder, in turn.
//!
//! usage: batch_speed SECONDS FOLDER PROG [ARGS]

use std::{
    env, fs,
    sync::Arc,
    time::{Duration, Instant},
};
use unmaze_runner::{Batch, Limits, Report, Runner, Stop, Target};

const INPUTS_PER_BATCH: usize = 256;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let [seconds, folder, program, arguments @ ..] = words.as_slice() else {
        return Err("usage: batch_speed SECONDS FOLDER PROG [ARGS]".into());
    };
    let time = Duration::try_from_secs_f64(seconds.to_string_lossy().parse()?)?;
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let inputs = paths.iter().map(fs::read).collect::<Result<Vec<_>, _>>()?;
    if inputs.is_empty() {
        return Err("the folder has no inputs".into());
    }

    let target = Arc::new(Target::new(program.as_ref(), arguments)?);
    target.restorations().switch_on();
    let mut runner = Runner::start(&target, Stop::default())?;
    let (started, mut executions, mut batch) = (Instant::now(), 0, Batch::default());
    while started.elapsed() < time {
        batch.clear();
        (executions..executions + INPUTS_PER_BATCH).for_each(|index| _ = batch.push(&inputs[index % inputs.len()]));
        executions += runner.run(&batch, Report::News, &Limits::default(), time)?.len();
    }
    println!("{:.0}", executions as f64 / started.elapsed().as_secs_f64());
    Ok(())
}
