//! The bounds of the journal, which the binary has no flag to lower, and damaged files.
