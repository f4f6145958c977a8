//! Kernels, and their sums and products.

use std::ops::{Add, Mul};

use ppl_core::Result;
use serde::{Deserialize, Serialize};

use super::Hyperparameter;
use super::hyperparameter::Given;
use crate::errors::{check_between, error};
use crate::names::Names;

const MAX_PARTS: usize = 256;

/// The covariance of a function's values at two inputs. `+` and `*` join kernels.
///
/// Below, `r` is the distance between the inputs in length scales, of which there is one, or one for each column. Every kernel has a
/// [`variance`](Self::variance) that multiplies it.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl_models::gp::Kernel;
/// let kernel = Kernel::rbf(2.0).variance(3.0) + Kernel::white().variance(0.1);
/// let matrix = ppl::eval(|| kernel.matrix([0.0, 2.0]))?;
/// assert!((matrix.to_f64()[0] - 3.1).abs() < 1e-12 && (matrix.to_f64()[1] - 3.0 * f64::exp(-0.5)).abs() < 1e-12);
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernel {
    pub(super) parts: Vec<Part>,
    /// In postfix order.
    pub(super) steps: Vec<Step>,
}

/// Files hold it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    /// The next one.
    Part,
    Add,
    Multiply,
}

/// Files hold it as it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Form {
    Rbf,
    Matern12,
    Matern32,
    Matern52,
    Periodic,
    RationalQuadratic,
    Linear,
    Constant,
    White,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Variance,
    LengthScale,
    Period,
    Alpha,
}

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub form: Form,
    pub name: String,
    /// Unless it sees all.
    pub columns: Option<Vec<usize>>,
    /// In the order of the form's roles.
    pub hyperparameters: Vec<Hyperparameter>,
}

impl Form {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rbf => "rbf",
            Self::Matern12 => "matern12",
            Self::Matern32 => "matern32",
            Self::Matern52 => "matern52",
            Self::Periodic => "periodic",
            Self::RationalQuadratic => "rational_quadratic",
            Self::Linear => "linear",
            Self::Constant => "constant",
            Self::White => "white",
        }
    }

    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::Linear | Self::Constant | Self::White => &[Role::Variance],
            Self::Periodic => &[Role::Variance, Role::LengthScale, Role::Period],
            Self::RationalQuadratic => &[Role::Variance, Role::LengthScale, Role::Alpha],
            Self::Rbf | Self::Matern12 | Self::Matern32 | Self::Matern52 => {
                &[Role::Variance, Role::LengthScale]
            }
        }
    }
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Variance => "variance",
            Self::LengthScale => "length_scale",
            Self::Period => "period",
            Self::Alpha => "alpha",
        }
    }
}

impl Part {
    /// Of inputs that have `width`.
    pub fn columns(&self, width: usize) -> Vec<usize> {
        self.columns.clone().unwrap_or_else(|| (0..width).collect())
    }
}

/// A hyperparameter in its place.
pub(super) struct Slot<'k> {
    pub name: String,
    pub part: &'k Part,
    pub role: Role,
    pub own: &'k Hyperparameter,
}

impl Kernel {
    /// `exp(-r² / 2)`, the squared exponential: functions that are infinitely smooth.
    pub fn rbf(length_scale: impl Into<Hyperparameter>) -> Self {
        Self::of(Form::Rbf, [length_scale.into()])
    }

    /// `exp(-r)`: functions as rough as a random walk.
    pub fn matern12(length_scale: impl Into<Hyperparameter>) -> Self {
        Self::of(Form::Matern12, [length_scale.into()])
    }

    /// `(1 + s) exp(-s)` with `s = √3 r`: functions that have one derivative.
    pub fn matern32(length_scale: impl Into<Hyperparameter>) -> Self {
        Self::of(Form::Matern32, [length_scale.into()])
    }

    /// `(1 + s + s² / 3) exp(-s)` with `s = √5 r`: functions that have two derivatives. It is a good first choice.
    pub fn matern52(length_scale: impl Into<Hyperparameter>) -> Self {
        Self::of(Form::Matern52, [length_scale.into()])
    }

    /// `exp(-2 sin²(π d / period) / length_scale²)` for a difference `d`, multiplied over the columns. This length scale has no units.
    pub fn periodic(length_scale: impl Into<Hyperparameter>, period: impl Into<Hyperparameter>) -> Self {
        Self::of(Form::Periodic, [length_scale.into(), period.into()])
    }

    /// `(1 + r² / (2 alpha))^-alpha`: a mixture of length scales, which narrows to [`rbf`](Self::rbf) as `alpha` grows.
    pub fn rational_quadratic(
        length_scale: impl Into<Hyperparameter>,
        alpha: impl Into<Hyperparameter>,
    ) -> Self {
        Self::of(Form::RationalQuadratic, [length_scale.into(), alpha.into()])
    }

    /// The dot product of the inputs: planes through the origin. It may have a variance for each column's slope.
    pub fn linear() -> Self {
        Self::of(Form::Linear, [])
    }

    /// 1: an unknown offset.
    pub fn constant() -> Self {
        Self::of(Form::Constant, [])
    }

    /// Noise that each row has by itself, even where two have the same input.
    pub fn white() -> Self {
        Self::of(Form::White, [])
    }

    /// What multiplies it. Otherwise that is 1, and a fit starts it at the scale of the targets. Of the factors of a product that
    /// have none given, at most one is learned. On a sum or a product it is one more factor, `constant`.
    pub fn variance(mut self, variance: impl Into<Hyperparameter>) -> Self {
        match &mut self.parts[..] {
            [part] => part.hyperparameters[0] = variance.into(),
            _ => return self * Self::constant().variance(variance),
        }
        self
    }

    /// Lets it see only these columns, counted from 0. Parts that have chosen their own keep them.
    pub fn on(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns: Vec<usize> = columns.into_iter().collect();
        self.parts.iter_mut().for_each(|part| _ = part.columns.get_or_insert_with(|| columns.clone()));
        self
    }

    /// Names its hyperparameters `<name>.variance` and so on, or `<name>.rbf.variance` if it has several parts. Otherwise a part has
    /// the name of its function, and a second of one name is like `rbf_2`.
    pub fn named(mut self, name: &str) -> Self {
        match &mut self.parts[..] {
            [part] => part.name = name.to_owned(),
            parts => parts.iter_mut().for_each(|part| part.name = format!("{name}.{}", part.name)),
        }
        self
    }

    fn of<const N: usize>(form: Form, others: [Hyperparameter; N]) -> Self {
        let hyperparameters = [Hyperparameter::by_default(1.0)].into_iter().chain(others).collect();
        let part = Part { form, name: form.name().to_owned(), columns: None, hyperparameters };
        Self { parts: vec![part], steps: vec![Step::Part] }
    }

    fn joined(mut self, other: Self, step: Step) -> Self {
        self.parts.extend(other.parts);
        self.steps.extend(other.steps.into_iter().chain([step]));
        self
    }

    /// Fixes a variance that nobody gave, if it multiplies the whole.
    fn give_up_scale(&mut self) -> bool {
        let variances = self.parts.iter_mut().map(|part| &mut part.hyperparameters[0]);
        let free = variances.filter(|_| !self.steps.contains(&Step::Add)).find(|own| own.is_default);
        free.map(|own| *own = Hyperparameter::fixed(1.0)).is_some()
    }

    pub(super) fn has(&self, form: Form) -> bool {
        self.parts.iter().any(|part| part.form == form)
    }

    pub(super) fn slots(&self) -> Vec<Slot<'_>> {
        let (mut names, mut slots) = (Names::default(), Vec::new());
        for part in &self.parts {
            let mut tries =
                [part.name.clone()].into_iter().chain((2..).map(|count| format!("{}_{count}", part.name)));
            let name = tries.find(|name| names.get(name).is_none()).expect("the tries do not end");
            names.intern(&name);
            let slot =
                |(&role, own): (&Role, _)| Slot { name: format!("{name}.{}", role.name()), part, role, own };
            slots.extend(part.form.roles().iter().zip(&part.hyperparameters).map(slot));
        }
        slots
    }

    /// For inputs of `width` columns.
    pub(super) fn check(&self, width: usize) -> Result<()> {
        check_between("parts of the kernel", self.parts.len(), 1, MAX_PARTS)?;
        self.slots().iter().try_for_each(|Slot { name, part, role, own }| {
            let columns = part.columns(width);
            if columns.is_empty() || columns.iter().any(|&column| column >= width) {
                let name = &part.name;
                return Err(error!(Index, "`{name}` is on the columns {columns:?}, but needs some of the {width} of `x`, counted from 0"));
            }
            let is_by_column = matches!(role, Role::LengthScale | Role::Period) || part.form == Form::Linear;
            own.check(name, is_by_column.then_some(columns.len()))
        })
    }

    /// With `given(start, len)` for each hyperparameter, by its place among the numbers of all.
    pub(super) fn with(&self, mut given: impl FnMut(usize, usize) -> Given) -> Self {
        let (mut kernel, mut start) = (self.clone(), 0);
        for own in kernel.parts.iter_mut().flat_map(|part| &mut part.hyperparameters) {
            let len = own.numbers().len();
            (own.given, own.is_default) = (given(start, len), false);
            start += len;
        }
        kernel
    }

    /// Those of all hyperparameters, end to end.
    pub(super) fn numbers(&self) -> Vec<f64> {
        self.parts
            .iter()
            .flat_map(|part| &part.hyperparameters)
            .flat_map(Hyperparameter::numbers)
            .copied()
            .collect()
    }
}

impl Add for Kernel {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.joined(other, Step::Add)
    }
}

impl Mul for Kernel {
    type Output = Self;

    fn mul(mut self, mut other: Self) -> Self {
        // Only the product of the variances could be learned.
        if !other.give_up_scale() {
            self.give_up_scale();
        }
        self.joined(other, Step::Multiply)
    }
}
