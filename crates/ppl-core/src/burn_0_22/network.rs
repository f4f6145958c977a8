//! A module inside a running model.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use burn::module::Module;

use super::forward::{Erased, Forward, Shapes, Template};
use super::signature::{Inputs, Outputs};
use super::weights::{Weight, trainable};
use crate::dist::{Dist, Distribution, DistributionExt};
use crate::error::{Result, error};
use crate::value::Tensor;
use crate::{Name, Support, Value, run, site};

/// The prior over a module's weights: a scalar distribution for all of them, or a function from the path
/// and shape of each weight to one, as in `|path: &str, shape: &[usize]| Normal::new(0.0, 1.0)`.
pub trait Prior<Form>: sealed::Sealed<Form> {}
impl<Form, P: sealed::Sealed<Form>> Prior<Form> for P {}

mod sealed {
    use super::{Dist, Distribution};

    pub trait Sealed<Form> {
        fn of(&self, path: &str, shape: &[usize]) -> Dist;
    }

    impl<D: Distribution + Clone> Sealed<()> for D {
        fn of(&self, _: &str, _: &[usize]) -> Dist {
            self.clone().into()
        }
    }

    impl Sealed<Dist> for Dist {
        fn of(&self, _: &str, _: &[usize]) -> Dist {
            self.clone()
        }
    }

    impl<D: Into<Dist>, F: Fn(&str, &[usize]) -> D> Sealed<fn() -> D> for F {
        fn of(&self, path: &str, shape: &[usize]) -> Dist {
            self(path, shape).into()
        }
    }
}

/// A burn module whose weights are sites of the running model. [`module!`](super::module) makes one.
///
/// The module is a pure function here, so it runs in inference form: dropout is off, and batch normalisation
/// uses the statistics that it came with. It computes in the precision of its own weights.
pub struct Network<M> {
    name: String,
    template: Arc<Template<M>>,
    values: Vec<Value>,
}

impl<M: Module + 'static> Network<M> {
    #[doc(hidden)]
    #[track_caller]
    pub fn __with_parameters(name: &str, module: &M) -> Self {
        let mut this = Self::new(name, module);
        let plates = this.leave_plates();
        for weight in &this.template.weights {
            let initial = run::blaming(None, Location::caller(), || weight.array());
            run::leave_if_failed();
            this.values.push(site::param(
                weight.site(name),
                initial.unwrap_or(f64::NAN.into()),
                Support::real(),
            ));
        }
        run::with(|run| run.plates = plates);
        this
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn __with_prior<Form>(name: &str, module: &M, prior: impl Prior<Form>) -> Self {
        let mut this = Self::new(name, module);
        let plates = this.leave_plates();
        for weight @ Weight { path, shape, .. } in &this.template.weights {
            this.values.push(site::sample(weight.site(name), prior.of(path, shape).expand(shape)));
        }
        run::with(|run| run.plates = plates);
        this
    }

    #[track_caller]
    fn new(name: &str, module: &M) -> Self {
        assert!(run::is_active(), "module `{name}`: {}", run::outside_any_run());
        let weights = run::blaming(Some(&name.into()), Location::caller(), || trainable(module));
        run::leave_if_failed();
        let template = Arc::new(Template::new(name, module, weights.unwrap_or_default()));
        Self { name: name.to_owned(), template, values: Vec::new() }
    }

    /// One whose `template`'s weights have these `values`, which need not be sites.
    pub(super) fn of(name: &str, template: Template<M>, values: Vec<Value>) -> Self {
        Self { name: name.to_owned(), template: Arc::new(template), values }
    }

    /// One set of weights serves every row.
    fn leave_plates(&self) -> Vec<usize> {
        run::with(|run| std::mem::take(&mut run.plates)).unwrap_or_default()
    }

    /// Applies `forward` to the module, with its current weights, and to `inputs` as tensors.
    ///
    /// Each input must have the rank of its tensor. An output's leading axes take the names of the first
    /// input's, as far as they grow with those, so rows stay in their plate. `forward` is first tried on zeros
    /// to learn the shapes of its outputs, which must not depend on the numbers.
    #[track_caller]
    pub fn call<V, I: Inputs<V>, O: Outputs>(
        &self,
        inputs: V,
        forward: impl Fn(&M, I) -> O + Send + Sync + 'static,
    ) -> O::Values {
        let erased: Arc<Erased<M>> =
            Arc::new(move |module, parts| forward(module, I::assemble(parts)).flatten());
        let inputs = I::values(inputs);
        let outputs = run::blaming(Some(&Name::from(self.name.as_str())), Location::caller(), || {
            self.apply(&inputs, I::RANKS, erased)
        });
        run::leave_if_failed();
        let mut outputs = outputs.into_iter().flatten();
        O::values(|| outputs.next().unwrap_or(Value::INVALID))
    }

    fn apply(&self, inputs: &[Value], ranks: &[usize], erased: Arc<Erased<M>>) -> Result<Vec<Value>> {
        let shapes: Vec<Vec<usize>> = inputs.iter().map(|input| input.shape()).collect();
        if let Some((shape, rank)) = shapes.iter().zip(ranks).find(|(shape, rank)| shape.len() != **rank) {
            return Err(error!(
                Shape,
                "the module takes a tensor of rank {rank}, but the value has shape {shape:?}; `reshape` it"
            ));
        }
        if let Some(shape) = shapes.iter().find(|shape| shape.contains(&0)) {
            return Err(error!(Shape, "a module cannot take an empty array, and this has shape {shape:?}"));
        }
        let all = [&self.values[..], inputs].concat();
        let varies = all.iter().map(|value| value.varies()).collect();
        let outputs = self.template.probe(&*erased, &shapes)?;
        if let Some(shape) = outputs.iter().find(|shape| shape.contains(&0)) {
            return Err(error!(Shape, "for zeros, the module gives an empty array of shape {shape:?}"));
        }
        let names = run::checked(|run| Ok(run.tensor(inputs[0])?.names))?;
        let followed = self.followed_axes(&*erased, &shapes, &outputs, names.len());
        let shapes = Arc::new(Shapes { inputs: shapes, outputs: outputs.clone(), varies });
        let forward = Forward { template: Arc::clone(&self.template), erased, shapes };
        let len = outputs.iter().map(|shape| shape.iter().product::<usize>()).sum::<usize>();
        let flat = Value::build(|run| {
            let ids = all.iter().map(|&value| Ok(run.tensor(value)?.id)).collect::<Result<Vec<_>>>()?;
            Ok(Tensor::unnamed(run.graph.flatten(&ids)))
        });
        let (flat, mut start) = (flat.custom(Arc::new(forward), &[len]), 0);
        let output = |(shape, named): (&Vec<usize>, usize)| {
            let len = shape.iter().product::<usize>();
            start += len;
            flat.slice(start - len..start).reshape(shape).with_names(&names[..named])
        };
        Ok(outputs.iter().zip(followed).map(output).collect())
    }

    /// For each output, how many of the first input's `named` leading axes it shares. Equal sizes could be
    /// chance, so each axis is tried one longer.
    fn followed_axes(
        &self,
        erased: &Erased<M>,
        inputs: &[Vec<usize>],
        outputs: &[Vec<usize>],
        named: usize,
    ) -> Vec<usize> {
        let mut counts = vec![0; outputs.len()];
        for (axis, &size) in inputs[0].iter().enumerate().take(named) {
            let mut longer = inputs.to_vec();
            let alike = longer.iter_mut().filter_map(|shape| shape.get_mut(axis)).filter(|own| **own == size);
            alike.for_each(|own| *own += 1);
            let Ok(grown) = self.template.probe(erased, &longer) else { break };
            for ((count, before), after) in counts.iter_mut().zip(outputs).zip(grown) {
                let follows = (before.get(axis), after.get(axis)) == (Some(&size), Some(&(size + 1)));
                *count += usize::from(*count == axis && follows);
            }
        }
        counts
    }

    /// The path and value of each trainable weight, as for a penalty on them.
    pub fn weights(&self) -> impl Iterator<Item = (&str, Value)> {
        self.template.weights.iter().map(|weight| weight.path.as_str()).zip(self.values.iter().copied())
    }
}

impl<M> fmt::Debug for Network<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").field("name", &self.name).finish_non_exhaustive()
    }
}
