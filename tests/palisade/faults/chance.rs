//! Random choices that a seed repeats on every machine.

pub struct Chance(u64);

impl Chance {
    pub fn new(seed: usize) -> Self {
        Self(seed as u64)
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
}
