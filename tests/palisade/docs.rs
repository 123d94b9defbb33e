//! The docs are true.
