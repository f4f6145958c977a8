//! Reading a module's trainable weights, and putting others in their place.

use burn::module::{Flag, Module, ModuleMapper, ModuleVisitor, Param, ParamId};
use burn::tensor::{Device as BurnDevice, Tensor};

use crate::error::{Result, error, unknown_site};
use crate::tensors::{Context, caught};
use crate::{Array, Device, Name, Params};

#[derive(Clone)]
pub(super) struct Weight {
    pub id: ParamId,
    pub path: String,
    /// The name of the type that holds it.
    pub layer: String,
    pub shape: Vec<usize>,
    /// Flat.
    pub tensor: Tensor<1>,
}

impl Weight {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn site(&self, module: &str) -> Name {
        match self.path.as_str() {
            "" => module.into(),
            path => format!("{module}.{path}").into(),
        }
    }

    pub fn context(&self) -> Context {
        Context { device: self.tensor.device(), dtype: self.tensor.dtype() }
    }

    pub fn array(&self) -> Result<Array> {
        Array::new(&self.shape, Context::download(self.tensor.clone())?)
    }
}

#[derive(Default)]
pub(super) struct Survey {
    /// Each field on the way down, with the kind and name of what holds it.
    path: Vec<(String, String)>,
    /// Each with whether it is trained: neither frozen nor a running statistic.
    pub weights: Vec<(Weight, bool)>,
    /// The switches of the dropout layers that are not frozen.
    pub dropouts: Vec<ParamId>,
}

impl Survey {
    pub fn of(module: &impl Module) -> Result<Self> {
        let mut survey = Self::default();
        // Only in training form does a module say which of its tensors take gradients.
        caught("reading the module", || module.valid().train().visit(&mut survey))?;
        Ok(survey)
    }

    fn layer(&self) -> &str {
        self.path.iter().rev().find_map(|(_, holder)| holder.strip_prefix("Struct:")).unwrap_or_default()
    }
}

impl ModuleVisitor for Survey {
    fn enter_module(&mut self, name: &str, holder: &str) {
        self.path.push((name.to_owned(), holder.to_owned()));
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        // Tied weights share an id, and are one site.
        if self.weights.iter().any(|(weight, _)| weight.id == param.id) {
            return;
        }
        // A reparameterisation is applied anew to whatever takes the weight's place.
        let tensor = param.base();
        let (shape, len, is_trained) =
            (tensor.dims().to_vec(), tensor.shape().num_elements(), tensor.is_require_grad());
        let path = self.path.iter().map(|(field, _)| &field[..]).collect::<Vec<_>>().join(".");
        let (layer, tensor) = (self.layer().to_owned(), tensor.without_autodiff().reshape([len]));
        self.weights.push((Weight { id: param.id, path, layer, shape, tensor }, is_trained));
    }

    fn visit_flag(&mut self, flag: &Param<Flag>) {
        if self.layer() == "Dropout" && flag.is_enabled() {
            self.dropouts.push(flag.id);
        }
    }
}

pub(super) fn trainable(module: &impl Module) -> Result<Vec<Weight>> {
    let all = Survey::of(module)?.weights.into_iter();
    Ok(all.filter_map(|(weight, is_trained)| is_trained.then_some(weight)).collect())
}

struct FirstFloat(Option<Context>);

impl ModuleVisitor for FirstFloat {
    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        let tensor = param.val().without_autodiff();
        self.0.get_or_insert(Context { device: tensor.device(), dtype: tensor.dtype() });
    }
}

/// Where the module is, and its precision. One that holds no tensor goes to a CPU backend if there is one.
pub(super) fn home(module: &impl Module) -> Context {
    let mut first = FirstFloat(None);
    module.visit(&mut first);
    let on = |device: BurnDevice| Context { dtype: device.settings().float_dtype.into(), device };
    let cpu = || [Device::flex(), Device::ndarray()].iter().find_map(|cpu| Context::of(cpu).ok());
    first
        .0
        .or_else(|| module.devices().pop().map(on))
        .or_else(cpu)
        .unwrap_or_else(|| on(BurnDevice::default()))
}

/// Puts flat tensors in the place of the weights with their ids.
pub(super) struct Replace<'a>(pub &'a [(ParamId, Tensor<1>)]);

impl ModuleMapper for Replace<'_> {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        match self.0.iter().find(|(id, _)| *id == param.id) {
            Some((_, new)) => param.map(|old| new.clone().reshape(old.dims())),
            None => param,
        }
    }
}

/// Takes a trained module out of a fit's parameters.
pub trait ModuleWeights: sealed::Sealed {
    /// A copy of `module` with the weights that `module!(name, ..)` was fitted to. It is on the same device,
    /// and in inference form: call `train` on it to go on with burn's own optimisers. A frozen weight is replaced too, if it is there.
    fn module<M: Module>(&self, name: &str, module: &M) -> Result<M>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for crate::Params {}
}

impl ModuleWeights for Params {
    fn module<M: Module>(&self, name: &str, module: &M) -> Result<M> {
        let fitted = |weight: &Weight| {
            let site = weight.site(name);
            let found = self.iter().find(|(known, _)| **known == site);
            let (_, array) = found.ok_or_else(|| {
                let unknown = unknown_site("the module", &site, self.iter().map(|(known, _)| known));
                error!(UnknownSite, "{}. Weights with a prior are draws, not parameters", unknown.message())
            })?;
            if array.shape() != weight.shape {
                let (fitted, own) = (array.shape(), &weight.shape);
                return Err(error!(
                    Shape,
                    "the fitted weight has shape {fitted:?}, but the module's has {own:?}"
                )
                .at_site(site));
            }
            Ok((weight.id, weight.context().upload(&array.to_f64())))
        };
        let is_known = |weight: &Weight| self.get(weight.site(name)).is_some();
        let all = Survey::of(module)?.weights;
        let wanted = all.iter().filter(|(weight, is_trained)| *is_trained || is_known(weight));
        let weights: Vec<_> = wanted.map(|(weight, _)| fitted(weight)).collect::<Result<_>>()?;
        caught("loading the module", || module.valid().map(&mut Replace(&weights)))
    }
}
