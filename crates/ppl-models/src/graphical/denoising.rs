//! Cleaning a picture with a Potts prior.

use ppl_core::{Array, Data, ErrorKind, Result};

use super::{BeliefPropagation, Evidence, MarkovRandomField, Variable};
use crate::Accuracy;
use crate::errors::{check_between, check_weight, error};
use crate::logs::first_largest;
use crate::rows::Rows;

const MAX_LEVELS: usize = 256;

/// Restores a picture of a few levels, some of whose pixels were changed at random. The prior is a
/// [Potts model](MarkovRandomField::potts), which for two levels is Ising's, and each pixel gets its most probable level.
///
/// ```
/// # use ppl_models::graphical::Denoising;
/// let speckled = [[0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 1, 1], [0, 0, 0, 1, 0, 1], [0, 0, 0, 1, 1, 1]];
/// let cleaned = Denoising::new(0.1).run(speckled)?;
/// assert_eq!(*cleaned.image.to_f64(), [0.0, 0.0, 0.0, 1.0, 1.0, 1.0].repeat(4));
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Denoising {
    noise: f64,
    levels: usize,
    coupling: f64,
    method: BeliefPropagation,
}

/// What [`Denoising`] made of a picture.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Denoised {
    /// The most probable level of each pixel, as `u8` of shape `[row, column]`.
    pub image: Array,
    /// Of shape `[row, column, level]`.
    pub probabilities: Array,
    /// Whether belief propagation converged.
    pub accuracy: Accuracy,
}

impl Denoising {
    /// `noise` is the chance that a pixel was changed, to any other level alike.
    pub fn new(noise: f64) -> Self {
        Self { noise, levels: 2, coupling: 1.5, method: BeliefPropagation::new().tolerance(1e-3) }
    }

    /// How many levels there are, up to 256. The default is 2.
    pub fn levels(self, levels: usize) -> Self {
        Self { levels, ..self }
    }

    /// The log of the weight that the prior gives equal neighbours, which is twice Ising's coupling. The default is 1.5.
    /// Lower it for fine detail.
    pub fn coupling(self, coupling: f64) -> Self {
        Self { coupling, ..self }
    }

    /// Other settings of belief propagation. By default its tolerance is 0.001.
    pub fn method(self, method: BeliefPropagation) -> Self {
        Self { method, ..self }
    }

    /// The posterior of the clean picture, for any method of inference. `image` has shape `[row, column]`, and holds levels
    /// that count from 0, or booleans.
    pub fn posterior(&self, image: impl Data) -> Result<MarkovRandomField> {
        let Self { noise, levels, coupling, .. } = *self;
        check_weight("coupling", coupling)?;
        check_between("levels", levels, 2, MAX_LEVELS)?;
        let [kept, changed] = [1.0 - noise, noise / (levels - 1) as f64].map(f64::ln);
        if !(noise > 0.0 && kept > changed) {
            return Err(error!(
                InvalidArgument,
                "`noise` is {noise}, but must be over 0 and under {}",
                1.0 - 1.0 / levels as f64
            ));
        }
        let image = Rows::new("image", image)?;
        let &[height, width] = image.array().shape() else {
            return Err(error!(
                Shape,
                "`image` has shape {:?}, but needs [row, column]",
                image.array().shape()
            ));
        };
        let is_level = |x: f64| x >= 0.0 && x < levels as f64 && x.fract() == 0.0;
        image.require(
            ErrorKind::OutsideSupport,
            is_level,
            &format!("levels are whole numbers from 0 to {}", levels - 1),
        )?;
        let pixels = image.array().to_f64();
        let field = |cell: usize| {
            (0..levels).map(|level| if level as f64 == pixels[cell] { kept } else { changed }).collect()
        };
        MarkovRandomField::grid([height, width], Variable::new("", 0..levels), [coupling, 0.0], field)
    }

    /// Cleans such an `image` by loopy belief propagation.
    pub fn run(&self, image: impl Data) -> Result<Denoised> {
        let image = image.to_array()?;
        let marginals = self.method.marginals(self.posterior(&image)?, &Evidence::new())?;
        let pixels = || marginals.iter().map(|(_, probabilities)| probabilities);
        Ok(Denoised {
            probabilities: Array::new(
                [image.shape(), &[self.levels]].concat(),
                pixels().flatten().copied().collect(),
            )?,
            image: Array::new(image.shape(), pixels().map(|own| first_largest(own) as u8).collect())?,
            accuracy: marginals.accuracy(),
        })
    }
}
