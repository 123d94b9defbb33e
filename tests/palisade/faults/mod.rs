//! Nothing lost and nothing leaked under faults, races and bad input.
