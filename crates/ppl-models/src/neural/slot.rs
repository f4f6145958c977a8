//! One array of a network's weights.

use ppl_core::Array;
use ppl_core::internal::mix;
use rand::seq::SliceRandom;

use crate::random::stream;

#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub name: String,
    pub shape: Vec<usize>,
    pub(super) role: Role,
    pub(super) start: Start,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Of shape `[input, output]`.
    Dense,
    /// Its last axis runs over the outputs.
    Kernel,
    /// That of the slot before it.
    Bias,
    Other,
}

#[derive(Clone, Debug)]
pub(super) enum Start {
    /// Within this bound of 0.
    Uniform(f64),
    Given(Array),
    /// It stays there.
    Frozen(Array),
}

impl Slot {
    pub fn size(&self) -> usize {
        product(&self.shape)
    }

    pub fn is_free(&self) -> bool {
        !matches!(self.start, Start::Frozen(_))
    }

    /// Numbers that depend only on the seed and the name.
    pub fn initial(&self, seed: u64) -> Array {
        match &self.start {
            Start::Uniform(bound) => {
                let key = self.key(seed);
                let uniform = |i| bound * (mix(key, i as u64).cast_signed() as f64 / i64::MAX as f64);
                self.array((0..self.size()).map(uniform).collect())
            }
            Start::Given(array) | Start::Frozen(array) => array.clone(),
        }
    }

    /// Makes a given start another draw of whatever drew it, if that drew each number alike.
    pub(super) fn shuffle(&mut self, seed: u64) {
        if let Start::Given(array) = &self.start {
            let mut numbers = array.to_f64().into_owned();
            numbers.shuffle(&mut stream(self.key(seed), 0));
            self.start = Start::Given(self.array(numbers));
        }
    }

    pub fn array(&self, numbers: Vec<f64>) -> Array {
        Array::new(&self.shape, numbers).expect("callers make `size` numbers")
    }

    /// The name of an array that says something of this one, such as its `loc`.
    pub fn part(&self, part: &str) -> String {
        format!("{}.{part}", self.name)
    }

    fn key(&self, seed: u64) -> u64 {
        self.name.bytes().map(u64::from).fold(seed, mix)
    }
}

pub(super) fn product(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}
