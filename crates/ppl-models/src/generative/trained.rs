//! Using a trained variational autoencoder.

use std::path::Path;

use ppl_core::dist::Distribution;
use ppl_core::prelude::*;
use ppl_core::{Data, Result};
use serde::{Deserialize, Serialize};

use super::Likelihood;
use super::common::trained_settings;
use super::likelihood::Spelling;
use crate::errors::{check_count, check_positive};
use crate::neural::{Layer, Layers, Network, Plan, noise};
use crate::passes::{Passes, check_result, log_add_exp};
use crate::rows::Rows;
use crate::scaling::Scaling;
use crate::stored::{Entries, Stored};
use crate::training::{History, Trained};

pub(super) const NOISE: &str = "noise";
const INPUT: &str = "input";
const KIND: &str = "vae";
/// The most codes that one pass draws for each example. More would spread the cost of encoding no further.
const DRAWS_A_PASS: usize = 25;

/// What a file says besides its arrays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    pub input: Vec<usize>,
    pub latent: usize,
    /// The hidden layers only.
    pub encoder: Vec<Layer>,
    pub decoder: Vec<Layer>,
    #[serde(with = "Spelling")]
    pub likelihood: Likelihood,
    pub data_scale: f64,
    pub seed: u64,
}

/// The architecture, fitted to the shape of the data.
#[derive(Clone, Debug)]
pub(super) struct Autoencoder {
    pub header: Header,
    pub encoder: Plan,
    pub decoder: Plan,
    pub scaling: Scaling,
}

impl Autoencoder {
    /// Under a Gaussian likelihood, `standardize` gives the scaling for a number of columns.
    pub fn new(header: Header, standardize: impl FnOnce(usize) -> Result<Scaling>) -> Result<Self> {
        check_count("latent", header.latent).and(check_positive("data_scale", header.data_scale))?;
        let network = |hidden: &[Layer], outputs| Network { layers: hidden.to_vec() }.dense(outputs);
        let encoder = network(&header.encoder, header.latent.saturating_mul(2));
        let encoder = Plan::new(&encoder, "encoder", &header.input)?;
        let decoder = network(&header.decoder, header.input.iter().product());
        let decoder = Plan::new(&decoder, "decoder", &[header.latent])?;
        let scaling = match header.likelihood {
            Likelihood::Bernoulli => Scaling::dividing_by(header.data_scale),
            Likelihood::Gaussian => standardize(Scaling::columns_of_input(&header.input))?,
        };
        Ok(Self { encoder, decoder, scaling, header })
    }

    /// Adds to `stored` what the header does not tell.
    pub fn store(&self, stored: &mut Stored) {
        if self.header.likelihood == Likelihood::Gaussian {
            self.scaling.store(INPUT, stored);
        }
    }

    /// What every number of the data is divided by.
    fn spread(&self) -> f64 {
        self.scaling.spread()[0]
    }

    /// The log density of each example over `data_scale`, from its scaled form `x`.
    pub fn log_density(&self, output: Value, x: Value, noise: impl FnOnce() -> Value) -> Value {
        let Header { likelihood, data_scale, ref input, .. } = self.header;
        let scaled = likelihood.log_density(output, x, noise);
        match likelihood {
            Likelihood::Bernoulli => scaled,
            Likelihood::Gaussian => {
                scaled - input.iter().product::<usize>() as f64 * (self.spread() / data_scale).ln()
            }
        }
    }

    /// The means and sds of the codes, from the encoder's output.
    pub fn moments(&self, output: Value) -> [Value; 2] {
        [output.slice_in(1, ..self.header.latent), output.slice_in(1, self.header.latent..).exp()]
    }
}

/// The encoder's normal guide for the code of each example, as arrays of shape `[example, latent]`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Codes {
    /// The means.
    pub mean: Array,
    /// The standard deviations.
    pub sd: Array,
}

/// What [`Vae::fit`](super::Vae::fit) gives. Every array has a first axis that runs over the examples, and a
/// result may hold 2³⁰ numbers.
#[derive(Clone, Debug)]
pub struct TrainedVae {
    parts: Autoencoder,
    stored: Stored,
    history: History,
    device: Device,
}

impl TrainedVae {
    /// Fails unless the arrays are those that the architecture calls for.
    pub(super) fn new(
        parts: Autoencoder,
        Trained { stored, history }: Trained,
        device: Device,
    ) -> Result<Self> {
        for slot in parts.encoder.slots.iter().chain(&parts.decoder.slots) {
            stored.checked(&slot.name, &slot.shape, Entries::Finite)?;
        }
        if parts.header.likelihood == Likelihood::Gaussian {
            stored.checked(NOISE, &[], Entries::Positive)?;
        }
        Ok(Self { parts, stored, history, device })
    }

    trained_settings!(parts.header.seed);

    /// The learned sd of the Gaussian likelihood, in the units of the data; `None` for another likelihood.
    pub fn noise_sd(&self) -> Option<f64> {
        let sd = self.stored.checked(NOISE, &[], Entries::Positive).and_then(Array::item);
        sd.ok().map(|sd| sd * self.parts.spread())
    }

    /// The guide for the code of each example.
    pub fn encode(&self, x: impl Data) -> Result<Codes> {
        let (x, latent) = (self.examples(x)?, self.parts.header.latent);
        check_result(&[x.count(), latent])?;
        let (mut means, mut sds) = (Vec::new(), Vec::new());
        let body = |_, x| concat_in(1, self.encoded(x));
        self.passes(1, 1).run(&x, &self.parts.scaling, body, |_, _, output| {
            means.extend_from_slice(&output[..latent]);
            sds.extend_from_slice(&output[latent..]);
        })?;
        Ok(Codes { mean: Array::new([x.count(), latent], means)?, sd: Array::new([x.count(), latent], sds)? })
    }

    /// The mean example for each of `codes`, in the shape and the units of the data.
    pub fn decode(&self, codes: impl Data) -> Result<Array> {
        let codes = Rows::new("codes", codes)?.shaped(&self.parts.decoder.input)?;
        let (shape, mut numbers) = ([&[codes.count()], &self.parts.header.input[..]].concat(), Vec::new());
        check_result(&shape)?;
        let body =
            |_, codes| self.parts.header.likelihood.mean(self.layers(&self.parts.decoder).forward(codes));
        let take = |_, _, example: &[f64]| numbers.extend_from_slice(example);
        self.passes(1, 1).run(&codes, &Scaling::dividing_by(1.0), body, take)?;
        self.parts.scaling.undo(&mut numbers);
        Array::new(shape, numbers)
    }

    /// Each example, decoded from the mean of its code.
    pub fn reconstruct(&self, x: impl Data) -> Result<Array> {
        self.decode(self.encode(x)?.mean)
    }

    /// `count` new examples: the mean example for each of so many codes from the prior.
    pub fn generate(&self, count: usize, seed: u64) -> Result<Array> {
        let header = &self.parts.header;
        check_count("count", count).and(check_result(&[&[count], &header.input[..]].concat()))?;
        let codes = Model::new(|| noise("z", &[count, header.latent])).seed(seed);
        self.decode(ppl_core::eval(|| codes.call())?)
    }

    /// The ELBO of each example, whatever `beta` was: the mean log-likelihood of `draws` codes from the guide,
    /// less its exact KL divergence from the prior.
    pub fn elbo(&self, x: impl Data, draws: usize) -> Result<Vec<f64>> {
        let penalty = |guide: Normal, _| guide.kl(Normal::new(0.0, 1.0));
        self.estimate(x, draws, penalty, 0.0, |total, term| total + term / draws as f64)
    }

    /// The log evidence of each example, by importance sampling with `draws` codes from the guide. On average
    /// it is a lower bound, which is the ELBO for one draw and tightens with more.
    pub fn log_evidence(&self, x: impl Data, draws: usize) -> Result<Vec<f64>> {
        let penalty = |guide: Normal, z| guide.log_density(z) - Normal::new(0.0, 1.0).log_density(z);
        let log_draws = (draws as f64).ln();
        self.estimate(x, draws, penalty, f64::NEG_INFINITY, |total, term| {
            log_add_exp(total, term - log_draws)
        })
    }

    /// Writes a safetensors file, atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.stored.save(path.as_ref(), KIND, &self.parts.header)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), KIND, |header, stored| {
            let parts = Autoencoder::new(header, |columns| Scaling::restore(INPUT, columns, &stored))?;
            Self::new(parts, Trained { stored, history: History::default() }, Device::native())
        })
    }

    /// For each example, folds over its draws the log-likelihood less the `penalty` on the code.
    fn estimate(
        &self,
        x: impl Data,
        draws: usize,
        penalty: fn(Normal, Value) -> Value,
        start: f64,
        fold: impl Fn(f64, f64) -> f64,
    ) -> Result<Vec<f64>> {
        check_count("draws", draws)?;
        let (x, latent, each) = (self.examples(x)?, self.parts.header.latent, draws.min(DRAWS_A_PASS));
        let width = x.width();
        let body = |_, x: Value| {
            let rows = x.size() / width;
            let [mean, sd] = self.encoded(x).map(|moment| moment.reshape([rows, 1, latent]));
            let z = mean + sd * noise("z", &[rows, each, latent]);
            let output = self.layers(&self.parts.decoder).forward(z.reshape([rows * each, latent]));
            let (output, x) = (output.reshape([rows, each, width]), x.reshape([rows, 1, width]));
            let fit = self.parts.log_density(output, x, || self.stored.value(NOISE));
            fit - penalty(Normal::new(mean, sd), z).sum_over(-1)
        };
        let mut totals = vec![start; x.count()];
        self.passes(draws.div_ceil(each), each).run(&x, &self.parts.scaling, body, |pass, row, terms| {
            totals[row] = terms.iter().take(draws - pass * each).copied().fold(totals[row], &fold);
        })?;
        Ok(totals)
    }

    fn examples(&self, x: impl Data) -> Result<Rows> {
        let header = &self.parts.header;
        header.likelihood.checked(x, header.data_scale)?.shaped(&header.input)
    }

    fn layers(&self, plan: &Plan) -> Layers {
        Layers::new(Ok(plan.clone()), |slot| self.stored.value(&slot.name))
    }

    fn encoded(&self, x: Value) -> [Value; 2] {
        self.parts.moments(self.layers(&self.parts.encoder).forward(x))
    }

    /// `count` passes, which each decode `codes` for a row.
    fn passes(&self, count: usize, codes: usize) -> Passes<'_> {
        let width = self.parts.encoder.width.max(self.parts.decoder.width.saturating_mul(codes));
        Passes { device: &self.device, seed: self.parts.header.seed, count, width, shared_noise: false }
    }
}
