//! The randomness that draws are made from.

use crate::graph::{Op, Source, mix};
use crate::value::{Tensor, check_size};
use crate::{Value, run};

/// A source of independent random arrays for [`Distribution::draw`](super::Distribution::draw).
///
/// What it gives depends only on the seed, the site's name and the order of the calls.
#[derive(Debug)]
pub struct Noise {
    key: Value,
    stream: u64,
    shape: Vec<usize>,
}

impl Noise {
    pub(crate) fn new(key: Value, stream: u64, shape: &[usize]) -> Self {
        Self { key, stream, shape: shape.to_vec() }
    }

    /// The shape of every array that it gives: at first the whole site's.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// An independent source of another shape.
    pub fn with_shape(&mut self, shape: impl AsRef<[usize]>) -> Self {
        Self::new(self.key, self.next_stream(), shape.as_ref())
    }

    /// Uniform between 0 and 1, both left out.
    pub fn uniform(&mut self) -> Value {
        self.take(Source::Uniform, &[])
    }

    /// Standard normal.
    pub fn normal(&mut self) -> Value {
        self.take(Source::Normal, &[])
    }

    /// The logarithms of gamma draws with rate 1, which stay finite however small `shape` is.
    /// They have a gradient in `shape`, which Poisson and binomial counts lack.
    pub fn log_gamma(&mut self, shape: Value) -> Value {
        self.take(Source::LogGamma, &[shape])
    }

    /// Von Mises angles about 0, which have a gradient in `concentration`.
    pub(crate) fn von_mises(&mut self, concentration: Value) -> Value {
        self.take(Source::VonMises, &[concentration])
    }

    /// Poisson counts.
    pub fn poisson(&mut self, rate: Value) -> Value {
        self.take(Source::Poisson, &[rate])
    }

    /// Binomial counts.
    pub fn binomial(&mut self, trials: Value, probability: Value) -> Value {
        self.take(Source::Binomial, &[trials, probability])
    }

    fn next_stream(&mut self) -> u64 {
        self.stream = mix(self.stream, 0);
        mix(self.stream, 1)
    }

    fn take(&mut self, source: Source, parameters: &[Value]) -> Value {
        let stream = self.next_stream();
        let op = Op::Random { source, stream };
        let is_eager = run::with(|run| run.eager) == Some(true);
        if is_eager && let Some(number) = self.single(source, stream, parameters) {
            return number.into();
        }
        let spread = parameters.iter().map(|parameter| parameter.broadcast_to(&self.shape));
        let args: Vec<Value> = [self.key].into_iter().chain(spread).collect();
        Value::build(|run| {
            check_size(&self.shape)?;
            let ids = args.iter().map(|&arg| run.tensor(arg).map(|tensor| run.graph.unrepeated(tensor.id)));
            let ids = ids.collect::<Result<Vec<_>, _>>()?;
            let draw = run.graph.apply(op, &ids, &self.shape);
            if !is_eager || ids.iter().any(|&id| run.graph.varies(id)) {
                return Ok(Tensor::unnamed(draw));
            }
            let numbers = run.reader.read(&run.graph, draw)?.to_vec();
            Ok(Tensor::unnamed(run.graph.numbers(&self.shape, numbers)))
        })
    }

    /// A scalar draw whose key and parameters are known, made without the graph.
    fn single(&self, source: Source, stream: u64, parameters: &[Value]) -> Option<f64> {
        let key = self.key.constant().filter(|_| self.shape.is_empty())?;
        let known = |place: usize| parameters.get(place).map_or(Some(f64::NAN), |own| own.constant());
        let mut number = [0.0];
        source.fill(&[key], stream, [&[known(0)?], &[known(1)?]], &mut number);
        Some(number[0])
    }
}
