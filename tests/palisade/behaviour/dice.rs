//! Seeded choices for the property tests. `PALISADE_SCALE=100` runs a hundred times as many cases.

use std::ops::Range;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

pub struct Dice(TestRunner);

impl Dice {
    pub fn seeded() -> Self {
        Self(TestRunner::deterministic())
    }

    pub fn roll(&mut self, range: Range<usize>) -> usize {
        range.new_tree(&mut self.0).unwrap().current()
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.roll(0..times) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.roll(0..items.len())].clone()
    }

    pub fn several<T>(&mut self, count: Range<usize>, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.roll(count)).map(|_| make(self)).collect()
    }
}

pub fn scale() -> usize {
    std::env::var("PALISADE_SCALE").map_or(1, |scale| scale.parse().unwrap())
}
