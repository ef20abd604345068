//! What the probing body can be asked for besides edges: features, a log, and leniency with checksums.

/// The features of one kind. Those that are hashed may collide.
pub const SLOTS_PER_KIND: usize = 1 << 18;
pub const FEATURE_SLOTS: usize = FeatureKind::ALL.len() * SLOTS_PER_KIND;
/// The features that a batch can report. One that does not fit is still news in the next batch.
pub const MAX_FEATURES: usize = 1 << 18;
pub const MAX_WAIVERS: usize = 16;

coded_enum! {
    /// A kind of feedback that is finer than edges.
    pub enum FeatureKind {
        /// How near a value came to a constant, and which entries of constant tables were read.
        Data,
        /// A comparison's outcome, with the call of its function.
        Context,
        /// The outcomes of three comparisons in a row.
        Ngram,
        /// How many bytes of a comparison agreed, as if it were a branch for each byte.
        Split,
    }
}

/// A slot above a score, which takes the low eight bits. A higher score is better, and 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Feature(pub u32);

impl Feature {
    #[inline]
    pub fn new(kind: FeatureKind, index: usize, score: u8) -> Self {
        Self(((kind as usize * SLOTS_PER_KIND + index % SLOTS_PER_KIND) as u32) << 8 | u32::from(score))
    }

    /// Its place among the features of all kinds.
    #[inline]
    pub fn slot(self) -> usize {
        (self.0 >> 8) as usize
    }

    /// Its place among the features of its kind.
    #[inline]
    pub fn index(self) -> usize {
        self.slot() % SLOTS_PER_KIND
    }

    #[inline]
    pub fn score(self) -> u8 {
        self.0 as u8
    }
}

/// What the probing body does in one request, as bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Probing(pub u32);

impl Probing {
    pub const NOTHING: Self = Self(0);
    /// Log the operands of comparisons.
    pub const LOG: Self = Self(1);
    /// Let the comparisons at the [`Waivers`] succeed. The log then holds only those.
    pub const WAIVE: Self = Self(2);
    const FIRST_KIND: u32 = 4;

    /// Report the features of this kind that beat their best score so far.
    #[inline]
    pub const fn features(kind: FeatureKind) -> Self {
        Self(Self::FIRST_KIND << kind as u32)
    }

    #[inline]
    pub const fn with(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }

    #[inline]
    pub fn has(self, part: Self) -> bool {
        self.0 & part.0 != 0
    }

    #[inline]
    pub fn has_features(self) -> bool {
        self.0 >= Self::FIRST_KIND
    }
}

/// The sites that test a checksum, each by the edge of its side 0.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Waivers {
    pub count: u32,
    pub sites: [u32; MAX_WAIVERS],
}
