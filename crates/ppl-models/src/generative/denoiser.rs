//! Using a trained diffusion or Bayesian flow network.

use std::path::Path;

use ppl_core::internal::linalg::dot;
use ppl_core::internal::{Staged, input, widen_into};
use ppl_core::prelude::*;
use ppl_core::{Data, Result};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::common::{Examples, trained_settings};
use super::process::{Bound, Process, Step};
use crate::errors::check_count;
use crate::neural::{Layers, Network, Plan};
use crate::passes::overflow;
use crate::random::{normals, stream};
use crate::stored::{Entries, Stored};
use crate::training::{History, Trained};

const KIND: &str = "denoiser";
/// The network is told the level of noise by its two sds, and by waves of these frequencies in its logarithm.
const FREQUENCIES: [f64; 3] = [0.25, 0.5, 1.0];
/// The most numbers in one array of a chunk, unless a single example needs more.
const CHUNK: usize = 1 << 17;

/// What a file says besides its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub process: Process,
    pub hidden: Vec<usize>,
    pub input: Vec<usize>,
    pub seed: u64,
}

impl Header {
    /// For examples of `len` numbers.
    pub fn plan(&self, len: usize) -> Result<Plan> {
        self.process.check()?;
        let network = self.hidden.iter().fold(Network::new(), |network, &width| network.dense(width).relu());
        Plan::new(&network.dense(len), "denoiser", &[len + 2 + 2 * FREQUENCIES.len()])
    }
}

/// Of rows `z`, each at its `level` of noise.
pub(super) fn velocity(layers: &Layers, z: Value, level: Value) -> Value {
    let (level, angles) = (level.column(), level.ln().column() * FREQUENCIES);
    layers.forward(concat_in(1, [z, level.sqrt(), (1.0 - level).sqrt(), angles.sin(), angles.cos()]))
}

/// What fitting a [`Diffusion`](super::Diffusion) or a [`BayesianFlowNetwork`](super::BayesianFlowNetwork) gives. Every array has a
/// first axis that runs over the examples.
#[derive(Clone, Debug)]
pub struct Denoiser {
    header: Header,
    examples: Examples,
    plan: Plan,
    stored: Stored,
    history: History,
    device: Device,
}

/// Gives `x̂` for some rows, from their levels and their `z`.
type Guess<'a> = dyn FnMut(&[f64], &[f64]) -> Result<Vec<f64>> + 'a;

impl Denoiser {
    /// Fails unless the arrays are those that the architecture calls for.
    pub(super) fn new(header: Header, Trained { stored, history }: Trained, device: Device) -> Result<Self> {
        let examples = Examples::restore(&header.input, &stored)?;
        let plan = header.plan(examples.len())?;
        plan.slots
            .iter()
            .try_for_each(|slot| stored.checked(&slot.name, &slot.shape, Entries::Finite).map(drop))?;
        Ok(Self { header, examples, plan, stored, history, device })
    }

    trained_settings!(header.seed);

    /// `count` new examples.
    pub fn generate(&self, count: usize, seed: u64) -> Result<Array> {
        let (steps, len, mut rng) = (self.header.process.sampler(), self.examples.len(), stream(seed, 0));
        self.examples.generated(count, || {
            self.in_chunks(count, |_, rows, guess| {
                steps.iter().try_fold(normals(rows * len, &mut rng), |z, &Step { level, keep, pull, sd }| {
                    let moves = guess(&vec![level; rows], &z)?.into_iter().zip(normals(z.len(), &mut rng));
                    Ok(z.iter().zip(moves).map(|(z, (x, noise))| keep * z + pull * x + sd * noise).collect())
                })
            })
        })
    }

    /// A lower bound on the log density of each example, in the units of the data. It is estimated without bias from so many `draws`
    /// of the level of noise; one is off by a few nats for each number, so take hundreds, or average many examples.
    pub fn elbo(&self, x: impl Data, draws: usize) -> Result<Vec<f64>> {
        check_count("draws", draws)?;
        let (x, len, mut rng) = (self.examples.checked(x)?, self.examples.len(), stream(self.header.seed, 1));
        let Bound { constant, on_size, decoder, term } = self.header.process.bound();
        let constant = len as f64 * constant + self.examples.log_jacobian();
        let bounds = self.in_chunks(x.count(), |first, rows, guess| {
            let mut own = vec![0.0; rows * len];
            widen_into(x.array(), first * len, &mut own);
            self.examples.scaling.apply(&mut own);
            let mut totals: Vec<f64> =
                own.chunks_exact(len).map(|row| constant - on_size * dot(row, row)).collect();
            for (draw, is_last) in (0..draws).flat_map(|draw| [(draw, false), (draw, true)]) {
                let pick = |_| {
                    if is_last { decoder } else { term((draw as f64 + rng.random::<f64>()) / draws as f64) }
                };
                let (levels, weights): (Vec<f64>, Vec<f64>) = (0..rows).map(pick).unzip();
                let noisy = |(at, noise): (usize, f64)| {
                    (1.0 - levels[at / len]).sqrt() * own[at] + levels[at / len].sqrt() * noise
                };
                let z: Vec<f64> = normals(own.len(), &mut rng).into_iter().enumerate().map(noisy).collect();
                for (at, (guessed, own)) in guess(&levels, &z)?.into_iter().zip(&own).enumerate() {
                    totals[at / len] -= weights[at / len] * (guessed - own).powi(2) / draws as f64;
                }
            }
            Ok(totals)
        })?;
        match bounds.iter().position(|own| !own.is_finite()) {
            Some(row) => Err(overflow(row)),
            None => Ok(bounds),
        }
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.stored.save(path.as_ref(), KIND, &self.header)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |header, stored| {
            Self::new(header, Trained { stored, history: History::default() }, Device::native())
        })
    }

    /// What `work` makes of each chunk of `count` rows, given its first row and its length, end to end. The network is compiled once.
    fn in_chunks(
        &self,
        count: usize,
        mut work: impl FnMut(usize, usize, &mut Guess<'_>) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let (size, len) =
            (count.div_ceil(count.div_ceil((CHUNK / self.plan.width).max(1))), self.examples.len());
        let staged = Staged::on(&self.device, false, &[], || {
            let (level, z, layers) = (
                input(&[size]),
                input(&[size, len]),
                Layers::new(Ok(self.plan.clone()), |slot| self.stored.value(&slot.name)),
            );
            Ok((
                vec![(1.0 - level).sqrt().column() * z - level.sqrt().column() * velocity(&layers, z, level)],
                (),
            ))
        })?;
        let (mut evaluator, mut inputs, mut all) =
            (staged.evaluator(), vec![1.0; staged.input_len()], Vec::new());
        for first in (0..count).step_by(size) {
            let mut guess = |levels: &[f64], z: &[f64]| {
                inputs[..levels.len()].copy_from_slice(levels);
                inputs[size..][..z.len()].copy_from_slice(z);
                let guessed = &evaluator.eval(&inputs)?.0[..z.len()];
                match guessed.iter().position(|own| !own.is_finite()) {
                    Some(at) => Err(overflow(first + at / len)),
                    None => Ok(guessed.to_vec()),
                }
            };
            all.extend(work(first, size.min(count - first), &mut guess)?);
        }
        Ok(all)
    }
}
