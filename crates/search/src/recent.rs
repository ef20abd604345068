//! Gain and time that fade, and so tell a recent rate.

/// Evidence halves in this part of the time that has been dealt out, and never faster than this.
const HALF_LIFE_PART: f64 = 0.125;
const LEAST_HALF_LIFE_SECONDS: f64 = 0.5;

pub(crate) fn half_life(age: f64) -> f64 {
    (age * HALF_LIFE_PART).max(LEAST_HALF_LIFE_SECONDS)
}

/// The part of the evidence that outlasts `seconds`.
pub(crate) fn kept(seconds: f64, age: f64) -> f64 {
    (-seconds / half_life(age)).exp2()
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Recent {
    pub gain: f64,
    pub seconds: f64,
}

impl Recent {
    pub fn fade(&mut self, kept: f64) {
        (self.gain, self.seconds) = (self.gain * kept, self.seconds * kept);
    }

    pub fn add(&mut self, seconds: f64, gain: f64) {
        (self.gain, self.seconds) = (self.gain + gain, self.seconds + seconds);
    }

    /// Gain per second.
    pub fn rate(&self) -> f64 {
        self.gain / self.seconds.max(1e-6)
    }
}
