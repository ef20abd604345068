//! The calls that instrumented code makes into the runtime.
