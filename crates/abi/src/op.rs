//! The operations that values are computed with. The `term` crate gives them their meaning.
//!
//! Integer operations are those of SMT-LIB's bit-vectors. A truth value is one bit wide. A float
//! is the bit-vector of its IEEE 754 encoding, 32 or 64 bits wide, and rounds to nearest even.

coded_enum! {
    /// An operation on one value. The result's width is given beside it.
    pub enum UnaryOp {
        ZeroExtend,
        SignExtend,
        CountOnes,
        /// The operand's width, for zero.
        LeadingZeros,
        /// The operand's width, for zero.
        TrailingZeros,
        SwapBytes,
        ReverseBits,
        FloatSqrt,
        FloatFloor,
        FloatCeil,
        FloatTrunc,
        /// To an integral value, with halves away from zero.
        FloatRound,
        /// To an integral value, with halves to even.
        FloatRoundEven,
        FloatToFloat,
        /// Towards zero. The tracer records it only where the result fits.
        FloatToSigned,
        /// Towards zero. The tracer records it only where the result fits.
        FloatToUnsigned,
        SignedToFloat,
        UnsignedToFloat,
    }
}

coded_enum! {
    /// An operation on two values, which have one width unless it is `Concat`.
    pub enum BinaryOp {
        Add,
        Sub,
        Mul,
        UDiv,
        SDiv,
        URem,
        SRem,
        And,
        Or,
        Xor,
        Shl,
        LShr,
        AShr,
        /// The left operand gives the high bits.
        Concat,
        Eq,
        Ne,
        Ult,
        Ule,
        Slt,
        Sle,
        FloatAdd,
        FloatSub,
        FloatMul,
        FloatDiv,
        /// False if either operand is not a number, as are the two orders.
        FloatEq,
        FloatLt,
        FloatLe,
        FloatUnordered,
    }
}

impl BinaryOp {
    /// Whether the result is a truth value.
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Ult | Ule | Slt | Sle | FloatEq | FloatLt | FloatLe | FloatUnordered)
    }

    /// Whether the right operand counts bits to shift by.
    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr)
    }

    /// Whether the operands and the result are floats.
    pub fn is_float_arithmetic(self) -> bool {
        matches!(self, Self::FloatAdd | Self::FloatSub | Self::FloatMul | Self::FloatDiv)
    }
}
