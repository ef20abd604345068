//! A set of bytes: a class in a grammar, or the bytes that a rule can start with.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const EMPTY: Self = Self([0; 4]);

    pub fn of(has: impl Fn(&u8) -> bool) -> Self {
        (0..=u8::MAX).filter(has).collect()
    }

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0 == [0; 4]
    }

    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    pub fn complement(self) -> Self {
        Self(self.0.map(|word| !word))
    }

    /// Those from the space to the tilde.
    pub fn printable(self) -> Self {
        Self([self.0[0] & u64::MAX << 32, self.0[1] & u64::MAX >> 1, 0, 0])
    }

    pub fn bytes(self) -> impl Iterator<Item = u8> {
        (0..4).flat_map(move |word| {
            let rests = std::iter::successors(Some(self.0[word]), |&rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| word as u8 * 64 + rest.trailing_zeros() as u8)
        })
    }
}

impl FromIterator<u8> for ByteSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        let mut set = Self::default();
        bytes.into_iter().for_each(|byte| set.0[usize::from(byte >> 6)] |= 1 << (byte & 63));
        set
    }
}
