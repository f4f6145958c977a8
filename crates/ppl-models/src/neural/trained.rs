//! What a regressor and a classifier share.

/// The methods of a type that is made `new` from a `posterior`, and that a file calls `$kind`.
macro_rules! trained_network {
    ($kind:literal) => {
        /// How many networks a prediction draws, rounded up to give each member as many. The default is 100. Of a fixed number
        /// of networks, as in an ensemble or after NUTS, the default is all, and this takes evenly spaced ones.
        #[must_use]
        pub fn draws(mut self, draws: usize) -> Self {
            self.posterior.draws = Some(draws);
            self
        }

        /// Where prediction runs. The default is where training did, or after loading the native engine.
        #[must_use]
        pub fn device(mut self, device: ppl_core::Device) -> Self {
            self.posterior.device = device;
            self
        }

        /// Chooses the networks that are drawn, which are the same in every prediction. The default is the
        /// seed of training.
        #[must_use]
        pub fn seed(mut self, seed: u64) -> Self {
            self.posterior.header.seed = seed;
            self
        }

        /// The loss at each step of training, one member after another. It is empty after NUTS, and after loading.
        pub fn losses(&self) -> &[f64] {
            &self.posterior.history.losses
        }

        /// How many steps of training changed nothing because the loss or its gradient was not finite. If it is more
        /// than a few, lower the learning rate. It is 0 after NUTS, and after loading.
        pub fn skipped(&self) -> usize {
            self.posterior.history.skipped
        }

        /// What NUTS drew, with its diagnostics; `None` after another method, or after loading. Swapping two
        /// units changes no prediction, so the R-hat of a single weight says little.
        pub fn chains(&self) -> Option<&ppl_infer::Draws> {
            self.posterior.chains.as_ref()
        }

        /// The log evidence that a [Laplace approximation](super::LaplaceNetwork) gives the training targets, in their own units;
        /// `None` after another method.
        pub fn log_evidence(&self) -> Option<f64> {
            self.posterior.expansion().map(|expansion| expansion.log_evidence)
        }

        /// The precision of each weight's prior in a [Laplace approximation](super::LaplaceNetwork); `None` after another method.
        pub fn prior_precision(&self) -> Option<f64> {
            self.posterior.expansion().map(|expansion| expansion.prior_precision)
        }

        /// The rate of [`McDropout`](super::McDropout) before each layer, in the first member. It is empty after another method,
        /// and for a module's own `Dropout`.
        pub fn dropout_rates(&self) -> Vec<f64> {
            self.posterior.member(0).rates().expect("they were checked")
        }

        /// The weights of the central network, with any adapters added in, under names such as `network.0.weight`. That is
        /// the first member's mean, or the first draw of NUTS. They take inputs after the [`input_scaling`](Self::input_scaling).
        ///
        /// `weights.module("network", &module)`, of `ppl::burn_0_22::ModuleWeights`, puts them back into a burn module.
        pub fn weights(&self) -> ppl_core::Result<ppl_core::Params> {
            let mut params = ppl_core::Params::new();
            for (slot, array) in self.posterior.plan.slots.iter().zip(self.posterior.central_weights()?) {
                params.insert(&slot.name, array);
            }
            Ok(params)
        }

        /// The centres and the spreads by which the network sees `(x - centre) / spread`: one of each for every entry of the last
        /// axis, or one for all.
        pub fn input_scaling(&self) -> (&[f64], &[f64]) {
            self.posterior.scaling.parts()
        }

        /// The network with those [`weights`](Self::weights) and the scales of its data, as a pretrained start for another method.
        pub fn architecture(&self) -> ppl_core::Result<super::Architecture> {
            self.posterior.architecture(self.scaling_to_keep())
        }

        /// What the last layer of the central network takes, of shape `[row, feature]`: the usual input of
        /// [`Mahalanobis`](crate::outliers::Mahalanobis). The network must end in a dense layer.
        pub fn features(&self, x: impl ppl_core::Data) -> ppl_core::Result<ppl_core::Array> {
            Ok(self.posterior.last_layer(&self.posterior.inputs(x)?)?.1.to_array())
        }

        /// Writes a safetensors file, atomically. It holds every weight, frozen or not.
        pub fn save(&self, path: impl AsRef<std::path::Path>) -> ppl_core::Result<()> {
            self.posterior.stored.save(path.as_ref(), $kind, &self.posterior.header)
        }

        /// Reads what [`save`](Self::save) wrote of a [`Network`](super::Network).
        pub fn load(path: impl AsRef<std::path::Path>) -> ppl_core::Result<Self> {
            Self::read(path.as_ref(), None)
        }

        /// Reads what [`save`](Self::save) wrote of a burn module. A file cannot hold code, so `architecture` gives that, and its
        /// own weights are not used.
        pub fn load_with(
            path: impl AsRef<std::path::Path>,
            architecture: &super::Architecture,
        ) -> ppl_core::Result<Self> {
            Self::read(path.as_ref(), Some(architecture))
        }

        fn read(
            path: &std::path::Path,
            architecture: Option<&super::Architecture>,
        ) -> ppl_core::Result<Self> {
            let body = architecture.map(|architecture| &architecture.body);
            crate::stored::Stored::load(path, $kind, |header, stored| {
                Posterior::restore(header, stored, body).and_then(Self::new)
            })
        }
    };
}
pub(super) use trained_network;
