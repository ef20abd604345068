//! How long an engine that has died waits for its next start.

use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// An engine that has used this much CPU was sound, whatever ended it.
const SOUND_LIFE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct BackOff {
    last_pause: Duration,
}

impl BackOff {
    /// The pause after a death, for a process that has used `cpu`.
    pub fn after_death(&mut self, cpu: Duration) -> Duration {
        if cpu >= SOUND_LIFE {
            self.forgive();
        }
        self.last_pause = (self.last_pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.last_pause
    }

    pub fn forgive(&mut self) {
        self.last_pause = Duration::ZERO;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_start_over_after_a_long_life() {
        let mut back_off = BackOff::default();
        let pauses = [(); 12].map(|()| back_off.after_death(Duration::from_secs(1)).as_secs());
        assert_eq!(pauses, [0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        assert_eq!(back_off.after_death(SOUND_LIFE), FIRST_PAUSE);
    }
}
