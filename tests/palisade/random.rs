//! Random choices that a seed repeats on every machine, and how many cases a long test runs.

use std::ops::Range;

pub struct Random(u64);

impl Random {
    pub fn new(seed: usize) -> Self {
        // Without the multiplication, neighbouring seeds would start with related numbers.
        Self((seed as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29))
    }

    /// A number in `0..end`, from the high bits of a linear congruential generator.
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// A list whose length is in `count`.
    pub fn several<T>(&mut self, count: Range<usize>, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count.start + self.below(count.len())).map(|_| make(self)).collect()
    }
}

/// `PALISADE_SOAK=1` runs the long tests at their full size.
pub fn is_soak() -> bool {
    std::env::var_os("PALISADE_SOAK").is_some_and(|value| value == "1")
}

/// How often a long test repeats.
pub fn repeats(usually: usize, in_soak: usize) -> usize {
    if is_soak() { in_soak } else { usually }
}

/// How many random projects a test makes. `PALISADE_RUNS=40` sets the number.
pub fn runs(usually: usize, in_soak: usize) -> usize {
    std::env::var("PALISADE_RUNS").map_or(repeats(usually, in_soak), |runs| runs.parse().unwrap())
}
