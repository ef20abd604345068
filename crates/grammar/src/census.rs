//! Tells from a corpus whether its format is text.

/// It is if one input in this many is text.
const TEXT_RARITY: usize = 6;
/// The same if its seeds are all binary. Our own candidates are text, and some pass for binary data.
const TEXT_RARITY_IF_SEEDED_BINARY: usize = 2;

#[derive(Default)]
pub struct Census {
    inputs: usize,
    texts: usize,
    /// None while there is no seed.
    has_text_seed: Option<bool>,
}

impl Census {
    pub fn count(&mut self, is_text: bool, is_seed: bool) {
        self.inputs += 1;
        self.texts += usize::from(is_text);
        self.has_text_seed = self.has_text_seed.max(is_seed.then_some(is_text));
    }

    pub fn is_text_format(&self) -> bool {
        let rarity = if self.has_text_seed == Some(false) { TEXT_RARITY_IF_SEEDED_BINARY } else { TEXT_RARITY };
        self.texts * rarity >= self.inputs.max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binary_seeds_outweigh_a_minority_of_text() {
        let is_text_format = |seeds: &[bool], texts_in_ten: usize| {
            let mut census = Census::default();
            seeds.iter().for_each(|&is_text| census.count(is_text, true));
            (0..100).for_each(|index| census.count(index % 10 < texts_in_ten, false));
            census.is_text_format()
        };
        assert!(is_text_format(&[], 3) && is_text_format(&[true, false], 3) && is_text_format(&[false], 6));
        assert!(!is_text_format(&[false], 3) && !is_text_format(&[true], 1));
    }
}
