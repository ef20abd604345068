//! Random choices with weights.

use unmaze_mutate::Random;

/// A number from 0 up to 1.
pub fn fraction(random: &mut Random) -> f64 {
    (random.bits() >> 11) as f64 / (1u64 << 53) as f64
}

/// One of the items, in proportion to their weights. None if no weight is positive.
pub fn weighted<T>(random: &mut Random, items: impl Iterator<Item = (T, f64)> + Clone) -> Option<T> {
    let mut left = fraction(random) * items.clone().map(|(_, weight)| weight).sum::<f64>();
    let mut chosen = None;
    for (item, weight) in items.filter(|(_, weight)| *weight > 0.0) {
        (chosen, left) = (Some(item), left - weight);
        if left < 0.0 {
            break;
        }
    }
    chosen
}

/// Adds an item to a list of at most `most`, if need be in place of a random one.
pub fn keep<T>(random: &mut Random, list: &mut Vec<T>, most: usize, item: T) {
    if list.len() < most {
        list.push(item);
    } else {
        list[random.below(most)] = item;
    }
}
