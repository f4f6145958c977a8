//! One call of a module, as an operation of the graph. Its input is the weights and then the arguments,
//! end to end, and burn's autodiff gives its gradient.

use std::sync::{Arc, Mutex, PoisonError};

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{DType, Tensor};

use super::signature::Shaped;
use super::weights::{Replace, Weight, home};
use crate::Precision;
use crate::error::{Error, ErrorKind, EvalError, Result, error};
use crate::graph::{Custom, Workspace};
use crate::tensors::{Context, Flat, TensorFunction, Tracked, caught};

pub(super) type Erased<M> = dyn Fn(&M, &[Shaped]) -> Vec<Shaped> + Send + Sync;

/// A module as the user gave it.
pub(super) struct Template<M> {
    /// For errors.
    subject: String,
    /// Modules need not be `Sync`.
    module: Mutex<M>,
    home: Context,
    pub weights: Vec<Weight>,
}

impl<M: Module> Template<M> {
    pub fn new(name: &str, module: &M, weights: Vec<Weight>) -> Self {
        let home = weights.first().map_or_else(|| home(module), Weight::context);
        Self { subject: format!("the module `{name}`"), module: Mutex::new(module.clone()), home, weights }
    }

    /// A copy that shares no running statistics with the user's.
    pub fn copy(&self) -> M {
        self.module.lock().unwrap_or_else(PoisonError::into_inner).valid()
    }

    /// The shapes of what `erased` gives for inputs of these shapes.
    pub fn probe(&self, erased: &Erased<M>, shapes: &[Vec<usize>]) -> Result<Vec<Vec<usize>>> {
        let outputs = caught(&format!("on inputs of shape {shapes:?}, the module"), || {
            let zeros = |shape: &Vec<usize>| (self.home.zeros([shape.iter().product()]), shape.clone());
            erased(&self.copy(), &shapes.iter().map(zeros).collect::<Vec<_>>())
        });
        let outputs = outputs.map_err(|error| Error::new(ErrorKind::Shape, error.message()))?;
        Ok(outputs.into_iter().map(|(_, shape)| shape).collect())
    }
}

/// What a call takes and gives.
pub(super) struct Shapes {
    pub inputs: Vec<Vec<usize>>,
    pub outputs: Vec<Vec<usize>>,
    /// For each weight and argument, whether a gradient could be wanted.
    pub varies: Vec<bool>,
}

pub(super) struct Forward<M> {
    pub template: Arc<Template<M>>,
    pub erased: Arc<Erased<M>>,
    pub shapes: Arc<Shapes>,
}

impl<M> Clone for Forward<M> {
    fn clone(&self) -> Self {
        Self { template: self.template.clone(), erased: self.erased.clone(), shapes: self.shapes.clone() }
    }
}

impl<M: Module + 'static> Custom for Forward<M> {
    fn name(&self) -> &'static str {
        "a burn module"
    }

    fn workspace(&self) -> Box<dyn Workspace> {
        let home = self.template.home.clone();
        Box::new(OnHost { function: self.load(&home), home })
    }

    fn precision(&self) -> Precision {
        self.template.home.precision()
    }

    fn on_tensors(&self) -> Option<&dyn TensorFunction> {
        Some(self)
    }
}

impl<M: Module + 'static> TensorFunction for Forward<M> {
    fn load(&self, context: &Context) -> Result<Box<dyn Flat>> {
        caught(&self.template.subject, || {
            let own = self.template.home.dtype;
            let dtype = if own == DType::F64 { context.dtype } else { own };
            let module = self.template.copy().map(&mut Cast(dtype)).to_device(&context.device);
            Box::new(Loaded { forward: self.clone(), module, dtype }) as Box<dyn Flat>
        })
    }
}

struct Cast(DType);

impl ModuleMapper for Cast {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(|tensor| if tensor.dtype() == DType::F64 { tensor.cast(self.0) } else { tensor })
    }
}

struct Loaded<M> {
    forward: Forward<M>,
    module: M,
    dtype: DType,
}

impl<M: Module> Loaded<M> {
    fn split(&self, input: Tensor<1>) -> Vec<Tensor<1>> {
        let Forward { template, shapes, .. } = &self.forward;
        let lens = template
            .weights
            .iter()
            .map(Weight::len)
            .chain(shapes.inputs.iter().map(|shape| shape.iter().product()));
        let (input, mut end) = (input.cast(self.dtype), 0);
        let part = |len: usize| {
            end += len;
            input.clone().narrow(0, end - len, len)
        };
        lens.map(part).collect()
    }

    fn apply(&self, parts: &[Tensor<1>]) -> Result<Tensor<1>> {
        let Forward { template, erased, shapes, .. } = &self.forward;
        let (weights, arguments) = parts.split_at(template.weights.len());
        let weights: Vec<_> =
            template.weights.iter().map(|weight| weight.id).zip(weights.iter().cloned()).collect();
        let arguments: Vec<_> = arguments.iter().cloned().zip(shapes.inputs.iter().cloned()).collect();
        let outputs = erased(&self.module.clone().map(&mut Replace(&weights)), &arguments);
        let (flat, found): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        if found != shapes.outputs {
            let (subject, first) = (&template.subject, &shapes.outputs);
            return Err(error!(
                Shape,
                "{subject} gave outputs of shape {first:?} for zeros and now gives {found:?}; the shapes must \
                 not depend on the numbers"
            ));
        }
        Ok(Tensor::cat(flat, 0))
    }
}

impl<M: Module> Flat for Loaded<M> {
    fn forward(&mut self, input: Tensor<1>) -> Result<Tensor<1>> {
        let outer = input.dtype();
        caught(&self.forward.template.subject, || Ok(self.apply(&self.split(input))?.cast(outer)))?
    }

    fn track(&mut self, input: Tensor<1>) -> Result<(Tensor<1>, Tracked)> {
        let (outer, subject) = (input.dtype(), self.forward.template.subject.clone());
        let (leaves, output) = caught(&subject, || {
            let parts = self.split(input).into_iter().zip(&self.forward.shapes.varies);
            let leaves: Vec<_> =
                parts.map(|(part, &varies)| part.autodiff().set_require_grad(varies)).collect();
            self.apply(&leaves).map(|output| (leaves, output))
        })??;
        let plain = output.clone().without_autodiff().cast(outer);
        let backward = move |cotangent: Tensor<1>| {
            caught(&subject, || {
                let objective = (cotangent.cast(output.dtype()).autodiff() * output).sum();
                let mut gradients = objective.is_tracked().then(|| objective.backward());
                let gradient = |leaf: Tensor<1>| {
                    let found = gradients.as_mut().and_then(|gradients| leaf.grad_remove(gradients));
                    found.unwrap_or_else(|| leaf.without_autodiff().zeros_like())
                };
                Tensor::cat(leaves.into_iter().map(gradient).collect(), 0).cast(outer)
            })
        };
        Ok((plain, Box::new(backward)))
    }
}

/// For traces and the native engine, the module runs where it is, and numbers go there and back.
struct OnHost {
    home: Context,
    function: Result<Box<dyn Flat>>,
}

impl OnHost {
    fn function(&mut self) -> Result<&mut Box<dyn Flat>> {
        self.function.as_mut().map_err(|error| error.clone())
    }
}

fn receive(tensor: Tensor<1>, out: &mut [f64]) -> Result<(), EvalError> {
    out.copy_from_slice(&Context::download(tensor)?);
    Ok(())
}

impl Workspace for OnHost {
    fn forward(&mut self, input: &[f64], output: &mut [f64]) -> Result<(), EvalError> {
        let input = self.home.upload(input);
        receive(self.function()?.forward(input)?, output)
    }

    fn backward(&mut self, input: &[f64], cotangent: &[f64], gradient: &mut [f64]) -> Result<(), EvalError> {
        let [input, cotangent] = [input, cotangent].map(|numbers| self.home.upload(numbers));
        let (_, tracked) = self.function()?.track(input)?;
        receive(tracked(cotangent)?, gradient)
    }
}
