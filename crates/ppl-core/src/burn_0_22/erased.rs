//! A module and its forward function, with their types put away.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use burn::module::{Flag, Module, ModuleMapper, Param, ParamId};
use burn::tensor::Tensor;

use super::Network;
use super::forward::Template;
use super::signature::{Shaped, Tensors};
use super::weights::{Survey, Weight};
use crate::Value;
use crate::error::{Result, error};
use crate::foreign::{Foreign, ForeignWeight};
use crate::staging::read;
use crate::tensors::{Context, caught};

const NAME: &str = "network";

/// burn's dropout draws from one generator for the whole process. This keeps our own calls from crossing there.
static GENERATOR: Mutex<()> = Mutex::new(());

type Function<M, const I: usize, const O: usize> = dyn Fn(&M, Tensor<I>) -> Tensor<O> + Send + Sync;

struct Erased<M, const I: usize, const O: usize> {
    template: Template<M>,
    weights: Vec<ForeignWeight>,
    dropouts: Arc<[ParamId]>,
    function: Arc<Function<M, I, O>>,
}

/// `module` and its `forward` function as a [`Foreign`] network.
pub fn erase<M: Module + 'static, const I: usize, const O: usize>(
    module: &M,
    forward: impl Fn(&M, Tensor<I>) -> Tensor<O> + Send + Sync + 'static,
) -> Result<Arc<dyn Foreign>> {
    let survey = Survey::of(module)?;
    let describe = |(weight, trainable): &(Weight, bool)| {
        let (path, layer) = (weight.path.clone(), weight.layer.clone());
        Ok(ForeignWeight { path, layer, array: weight.array()?, trainable: *trainable })
    };
    let weights = survey.weights.iter().map(describe).collect::<Result<_>>()?;
    let all = survey.weights.into_iter().map(|(weight, _)| weight).collect();
    let template = Template::new(NAME, &module.valid(), all);
    Ok(Arc::new(Erased { template, weights, dropouts: survey.dropouts.into(), function: Arc::new(forward) }))
}

impl<M: Module + 'static, const I: usize, const O: usize> Erased<M, I, O> {
    /// Constants go into the module once, so that a frozen layer is not copied at every step.
    fn network(&self, values: &[Value]) -> Result<Network<M>> {
        let (mut constants, mut varying) = (Vec::new(), (Vec::new(), Vec::new()));
        for (weight, &value) in self.template.weights.iter().zip(values) {
            match value.varies() {
                true => varying.extend([(weight.clone(), value)]),
                false => constants
                    .push((weight.id, (weight.context().upload(&read(value)?.to_f64()), value.shape()))),
            }
        }
        let module = caught("loading the module", || self.template.copy().map(&mut Install(&constants)))?;
        Ok(Network::of(NAME, Template::new(NAME, &module, varying.0), varying.1))
    }
}

impl<M: Module + 'static, const I: usize, const O: usize> Foreign for Erased<M, I, O> {
    fn weights(&self) -> &[ForeignWeight] {
        &self.weights
    }

    fn has_dropout(&self) -> bool {
        !self.dropouts.is_empty()
    }

    fn output(&self, input: &[usize]) -> Result<Vec<usize>> {
        if input.len() != I {
            let row = &input[1..];
            return Err(error!(
                Shape,
                "the module takes a tensor of rank {I}, but rows of shape {row:?} make one of rank {}",
                input.len()
            ));
        }
        let function = Arc::clone(&self.function);
        let erased =
            move |module: &M, parts: &[Shaped]| Tensors::flatten(function(module, Tensor::assemble(parts)));
        Ok(self.template.probe(&erased, &[input.to_vec()])?.remove(0))
    }

    fn forward(&self, weights: &[Value], x: Value, key: Option<Value>) -> Value {
        let network = match self.network(weights) {
            Ok(network) => network,
            Err(cause) => return Value::failure(cause),
        };
        let (function, dropouts) = (Arc::clone(&self.function), Arc::clone(&self.dropouts));
        let Some(key) = key.filter(|_| self.has_dropout()) else {
            return network.call(x, move |module, x| function(module, x));
        };
        network.call((x, key), move |module, (x, key): (Tensor<I>, Tensor<1>)| {
            let key = Context::download(key.without_autodiff()).expect("the key can be read")[0];
            let _alone = GENERATOR.lock().unwrap_or_else(PoisonError::into_inner);
            x.device().seed(key.to_bits());
            // Dropout acts only if it is switched on, and only on what could take a gradient.
            let module = module.clone().map(&mut SwitchOn(&dropouts));
            match x.device().is_autodiff() {
                true => function(&module, x),
                false => function(&module, x.autodiff()).without_autodiff(),
            }
        })
    }
}

impl<M, const I: usize, const O: usize> fmt::Debug for Erased<M, I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<M>())
    }
}

/// Puts tensors, in their own shapes, in the place of the weights with their ids.
struct Install<'a>(&'a [(ParamId, Shaped)]);

impl ModuleMapper for Install<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        match self.0.iter().find(|(id, _)| *id == param.id) {
            Some((_, new)) => param.map(|_| Tensor::assemble(std::slice::from_ref(new))),
            None => param,
        }
    }
}

struct SwitchOn<'a>(&'a [ParamId]);

impl ModuleMapper for SwitchOn<'_> {
    fn map_flag(&mut self, flag: Param<Flag>) -> Param<Flag> {
        match self.0.contains(&flag.id) {
            true => Param::from_bool(true),
            false => flag,
        }
    }
}
