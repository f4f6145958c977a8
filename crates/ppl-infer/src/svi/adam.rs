//! The Adam optimiser (Kingma and Ba, 2015).

const MEAN_DECAY: f64 = 0.9;
/// Shorter than the usual 0.999, so that the huge gradients of a poor start are soon forgotten.
const SQUARE_DECAY: f64 = 0.99;
const EPSILON: f64 = 1e-8;

pub(super) struct Adam {
    /// Running means of the gradient and of its square, for each coordinate.
    moments: Vec<[f64; 2]>,
    /// The weight that each running mean still gives its start at zero.
    unfilled: [f64; 2],
}

impl Adam {
    pub fn new(dim: usize) -> Self {
        Self { moments: vec![[0.0; 2]; dim], unfilled: [1.0; 2] }
    }

    /// Moves `position` up the gradient, by about `rate` at most in each coordinate.
    pub fn ascend(&mut self, position: &mut [f64], gradient: &[f64], rate: f64) {
        self.unfilled = [self.unfilled[0] * MEAN_DECAY, self.unfilled[1] * SQUARE_DECAY];
        let [mean_scale, square_scale] = self.unfilled.map(|unfilled| 1.0 / (1.0 - unfilled));
        for ((x, [mean, square]), g) in position.iter_mut().zip(&mut self.moments).zip(gradient) {
            *mean += (1.0 - MEAN_DECAY) * (g - *mean);
            *square += (1.0 - SQUARE_DECAY) * (g * g - *square);
            *x += rate * *mean * mean_scale / ((*square * square_scale).sqrt() + EPSILON);
        }
    }
}
