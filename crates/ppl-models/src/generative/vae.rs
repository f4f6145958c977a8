//! Training a variational autoencoder.

use ppl_core::internal::{fresh_seed, outside_plates};
use ppl_core::prelude::*;
use ppl_core::{Data, Result};

use super::trained::{Autoencoder, Header, NOISE};
use super::{Likelihood, TrainedVae};
use crate::errors::{check_positive, check_weight, diverged};
use crate::neural::{Layers, Network};
use crate::scaling::{Scaling, Table};
use crate::training::{Training, training_settings};

/// A variational autoencoder (Kingma and Welling, 2014): each example is decoded from a standard normal code,
/// and an encoder gives the mean and sd of a normal guide for that code.
///
/// ```
/// # use ppl_models::generative::Vae;
/// // Bars that light either the left or the right half.
/// let x: Vec<[u8; 4]> = (0..100).map(|i| if i % 2 == 0 { [255, 255, 0, 0] } else { [0, 0, 255, 255] }).collect();
///
/// let vae = Vae::new(2).hidden([16]).data_scale(255.0).epochs(2000).seed(1).fit(&x)?;
/// assert!(vae.reconstruct(&x[..1])?.to_f64()[0] > 200.0);
/// assert!((vae.log_evidence(&x[..1], 1000)?[0] - 0.5_f64.ln()).abs() < 0.5);
/// assert_eq!(vae.generate(5, 1)?.shape(), [5, 4]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Vae {
    latent: usize,
    encoder: Network,
    decoder: Network,
    likelihood: Likelihood,
    data_scale: f64,
    beta: f64,
    training: Training,
}

impl Vae {
    /// The default settings, for codes of `latent` numbers.
    pub fn new(latent: usize) -> Self {
        let (encoder, decoder, training) = (Network::new(), Network::new(), Training::new(0.003));
        let likelihood = Likelihood::Bernoulli;
        Self { latent, encoder, decoder, likelihood, data_scale: 1.0, beta: 1.0, training }.hidden([400])
    }

    /// The widths of the encoder's hidden ReLU layers, which the decoder has in reverse. The default is
    /// `[400]`; with none, both are linear.
    pub fn hidden(self, widths: impl AsRef<[usize]>) -> Self {
        let (widths, add) = (widths.as_ref(), |network: Network, &width| network.dense(width).relu());
        let encoder = widths.iter().fold(Network::new(), add);
        Self { encoder, decoder: widths.iter().rev().fold(Network::new(), add), ..self }
    }

    /// Any hidden layers for the encoder, such as convolutions. A dense layer to the codes is added to them.
    pub fn encoder(self, encoder: Network) -> Self {
        Self { encoder, ..self }
    }

    /// Any hidden layers for the decoder. A dense layer to the data is added to them.
    pub fn decoder(self, decoder: Network) -> Self {
        Self { decoder, ..self }
    }

    /// The default is [`Likelihood::Bernoulli`].
    pub fn likelihood(self, likelihood: Likelihood) -> Self {
        Self { likelihood, ..self }
    }

    /// Divides the data by this, such as 255 for bytes, without making a copy of them. Densities are of the
    /// divided data, and decoded examples are multiplied back. The default is 1.
    pub fn data_scale(self, data_scale: f64) -> Self {
        Self { data_scale, ..self }
    }

    /// Multiplies the KL divergence of the codes from their prior in training. The default of 1 gives the ELBO.
    pub fn beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }

    training_settings!("0.003");

    /// Trains on `x`, whose first axis runs over the examples.
    pub fn fit(&self, x: impl Data) -> Result<TrainedVae> {
        check_weight("beta", self.beta).and(check_positive("data_scale", self.data_scale))?;
        let x = self.likelihood.checked(x, self.data_scale)?;
        let header = Header {
            input: x.shape().to_vec(),
            latent: self.latent,
            encoder: self.encoder.layers.clone(),
            decoder: self.decoder.layers.clone(),
            likelihood: self.likelihood,
            data_scale: self.data_scale,
            seed: self.training.seed.unwrap_or_else(fresh_seed),
        };
        let parts = Autoencoder::new(header, |columns| Scaling::pooled(&x, columns))?;
        let table = Table::new(&x, &parts.scaling)?;
        let (guide, seed) = (self.guide(&parts, &table), parts.header.seed);
        let mut trained = self.training.run(x.count(), seed, guide, &self.model(&parts, &table))?;
        parts.store(&mut trained.stored);
        TrainedVae::new(parts, trained, self.training.device.clone()).map_err(diverged)
    }

    #[model(crate = ppl_core)]
    fn model(&self, parts: &Autoencoder, table: &Table) {
        let decoder = Layers::optimized(Ok(parts.decoder.clone()), parts.header.seed);
        let noise = || outside_plates(|| param!(NOISE, 1.0, Support::positive()));
        plate!("row", table.count(), batch = self.training.batch(table.count()), |rows| {
            let output = decoder.forward(self.code(Normal::new(0.0, 1.0)).scale(self.beta).call());
            let x = table.scaled(|x| rows.take(x)).reshape(output.shape());
            factor!("x", parts.log_density(output, x, noise));
        });
    }

    #[model(crate = ppl_core)]
    fn guide(&self, parts: &Autoencoder, table: &Table) {
        let encoder = Layers::optimized(Ok(parts.encoder.clone()), parts.header.seed);
        plate!("row", table.count(), batch = self.training.batch(table.count()), |rows| {
            let [mean, sd] = parts.moments(encoder.forward(table.scaled(|x| rows.take(x))));
            self.code(Normal::new(mean, sd)).scale(self.beta).call();
        });
    }

    #[model(crate = ppl_core)]
    fn code(&self, distribution: Normal) -> Value {
        sample!("z", distribution.expand([self.latent]))
    }
}
