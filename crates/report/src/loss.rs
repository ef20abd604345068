//! Why a trace stopped following the input, in words.

use unmaze_abi::trace::LossCause;

/// The name of a cause, and what it means.
pub fn loss_words(cause: LossCause) -> (&'static str, &'static str) {
    match cause {
        LossCause::Unsupported => ("unsupported", "an operation that is not followed"),
        LossCause::InlineAssembly => ("inline-assembly", "inline assembly"),
        LossCause::ForeignCall => ("foreign-call", "a call of code that was not built with unmaze and has no model"),
        LossCause::Overwritten => ("overwritten", "a load of bytes that other code had overwritten"),
        LossCause::LoadAddress => ("load-address", "the address of a load"),
        LossCause::StoreAddress => ("store-address", "the address of a store"),
        LossCause::Size => ("size", "the length of a copy or a comparison"),
        LossCause::LookupDepth => ("lookup-depth", "a long chain of table look-ups"),
        LossCause::Undefined => ("undefined", "a result that is undefined or not a number"),
        LossCause::TooLarge => ("too-large", "a value or a string that is too long"),
    }
}
