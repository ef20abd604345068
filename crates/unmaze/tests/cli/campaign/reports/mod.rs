//! `unmaze why` and `unmaze report`.
