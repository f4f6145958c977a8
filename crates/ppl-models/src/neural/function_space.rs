//! Variational inference with the prior on the function, not on the weights.

use ppl_core::internal::penalty;
use ppl_core::prelude::*;
use ppl_core::{Data, Result};

use super::backprop::{INIT_SCALE, declare_normal};
use super::fitting::network_method;
use super::layers::{Weight, noise};
use super::method::Method;
use super::posterior::Posterior;
use super::task::Task;
use super::{Architecture, Layers, Noise, Plan};
use crate::errors::{check_between, check_weight};
use crate::gp::Kernel;
use crate::rows::Rows;
use crate::scaling::{Scaling, Table};
use crate::training::Training;

/// The variance added to both sides of the divergence, as a share of the prior's. Without it a smooth prior would be singular.
const NUGGET: f64 = 1e-3;
/// How many more networks than points are drawn in a step, so that their covariance has full rank with room to spare.
const SPARE_DRAWS: usize = 8;
const MAX_POINTS: usize = 256;

/// Fits an independent normal to each weight, under a Gaussian process prior on each output (Sun et al., 2019). Away from the
/// data its predictions return to that prior, as a Gaussian process's do.
///
/// Each step picks some points, half among the training rows and half from the [`context`](Self::context), and draws networks
/// there. The KL divergence is that of a normal with their mean and covariance. The kernel sees flat, standardised inputs and
/// describes standardised targets, or logits; its hyperparameters stay as given.
///
/// ```
/// # use ppl_models::gp::Kernel;
/// # use ppl_models::neural::{FunctionSpaceVi, Network};
/// let x: Vec<f64> = (0..50).map(|i| f64::from(i) / 10.0).collect();
/// let y: Vec<f64> = x.iter().map(|x| x.sin() + 0.1 * (50.0 * x).sin()).collect();
///
/// let method = FunctionSpaceVi::new(Network::new().dense(20).tanh().dense(1), Kernel::rbf(1.0));
/// let doubt = method.epochs(2000).seed(1).regress(&x, &y)?.predict([2.5, 7.0])?.epistemic_variance();
/// assert!(doubt.to_f64()[1] > 3.0 * doubt.to_f64()[0]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct FunctionSpaceVi {
    architecture: Architecture,
    noise: Noise,
    kernel: Kernel,
    context: Option<Result<Rows>>,
    points: usize,
    kl_weight: f64,
    training: Training,
}

/// Where points come from besides the training rows.
enum Context {
    Rows(Table),
    /// The ends for each number of a scaled row.
    Box([Vec<f64>; 2]),
}

impl FunctionSpaceVi {
    /// The default settings, for this network and the kernel of its prior.
    pub fn new(architecture: impl Into<Architecture>, kernel: Kernel) -> Self {
        let architecture = architecture.into();
        let training = Training::new(architecture.learning_rate());
        Self {
            architecture,
            noise: Noise::default(),
            kernel,
            context: None,
            points: 12,
            kl_weight: 1.0,
            training,
        }
    }

    /// Inputs at which the prior is to hold, such as unlabelled rows. The default is the box around the training rows, made twice
    /// as wide, which suits few features.
    pub fn context(self, x: impl Data) -> Self {
        Self { context: Some(Rows::new("context", x)), ..self }
    }

    /// The points in each step, from 2 to 256. The default is 12. More see finer detail of the prior, and each costs another network.
    pub fn points(self, points: usize) -> Self {
        Self { points, ..self }
    }

    /// Multiplies the KL divergence from the prior. The default is 1.
    pub fn kl_weight(self, kl_weight: f64) -> Self {
        Self { kl_weight, ..self }
    }

    network_method!(trained);

    #[model(crate = ppl_core)]
    fn model(&self, task: &Task, plan: &Plan, context: &Context, seed: u64) {
        let normals: Vec<_> = plan.free().map(|slot| declare_normal(slot, INIT_SCALE, seed)).collect();
        let network = |is_local: bool| {
            let mut normals = normals.iter();
            Layers::new(Ok(plan.clone()), |slot| {
                let &[location, scale] = normals.next().expect("each free slot has one");
                let drawn = location + scale * noise(&slot.name, &slot.shape);
                Weight { drawn, local: is_local.then_some([location, scale]), mask: None }
            })
        };
        let known = self.points / 2;
        let points = concat([some_rows(&task.inputs, known), context.draw(self.points - known)]);
        let x = points.reshape([&[self.points], &plan.input[..]].concat());
        let outputs = stack((0..self.points + SPARE_DRAWS).map(|_| network(false).outputs(x)));
        penalty("kl", self.kl_weight * divergence(outputs, self.kernel.matrix(points)));
        task.observe(network(true), self.training.batch);
    }

    fn fit(&self, task: &Task) -> Result<Posterior> {
        check_between("points", self.points, 2, MAX_POINTS).and(check_weight("kl_weight", self.kl_weight))?;
        let context = match self.context.clone().transpose()? {
            Some(rows) => Context::Rows(Table::new(&rows.shaped(&task.plan.input)?, &task.scaling)?),
            None => Context::around(&task.x, &task.scaling),
        };
        let fit = |plan: &Plan, seed| self.training.fit(task, seed, &self.model(task, plan, &context, seed));
        self.training.members(task, 1, Method::MeanField, fit)
    }
}

impl Context {
    fn around(x: &Rows, scaling: &Scaling) -> Self {
        let width = x.width();
        let [mut low, mut high] = [f64::INFINITY, f64::NEG_INFINITY].map(|end| vec![end; width]);
        x.for_each_block(width, |_, block| {
            for (&x, column) in block.iter().zip((0..width).cycle()) {
                (low[column], high[column]) = (low[column].min(x), high[column].max(x));
            }
        });
        scaling.apply(&mut low);
        scaling.apply(&mut high);
        let beyond = |near: &[f64], far: &[f64]| {
            near.iter().zip(far).map(|(near, far)| near + 0.5 * (near - far)).collect()
        };
        Self::Box([beyond(&low, &high), beyond(&high, &low)])
    }

    fn draw(&self, count: usize) -> Value {
        match self {
            Self::Rows(table) => some_rows(table, count),
            Self::Box([low, high]) => {
                let (low, high) = (Value::from(low), Value::from(high));
                low + (high - low) * noise("context", &[count, low.size()]).normal_cdf()
            }
        }
    }
}

/// Flat and scaled, drawn with replacement.
fn some_rows(table: &Table, count: usize) -> Value {
    let len = table.count() as f64;
    let positions = (noise("points", &[count]).normal_cdf() * len).floor().clamp(0.0, len - 1.0);
    let rows = table.scaled(|x| Value::from(x).take(positions));
    rows.reshape([count, rows.size() / count])
}

/// The KL divergence from `Normal(0, prior)`, summed over the outputs, estimated from `draws` of shape `[draw, point, output]`. The
/// log determinant of normal draws' covariance is off by a constant, which no gradient sees.
fn divergence(draws: Value, prior: Value) -> Value {
    let [count, points, outputs] = draws.shape()[..] else { return draws.sum() };
    let nugget = Value::identity(points) * (NUGGET * prior.diagonal().mean());
    let (root, log_determinant) =
        ((prior + nugget).cholesky(), |root: Value| 2.0 * root.diagonal().ln().sum());
    let of_output = |output: usize| {
        let draws = draws.at_in(2, output);
        let centered = draws - draws.mean_over(0);
        let covariance = centered.transpose().matmul(centered) / (count - 1) as f64 + nugget;
        let distance = root.solve_lower(draws.transpose()).square().sum() / count as f64;
        0.5 * (distance - points as f64 + log_determinant(root) - log_determinant(covariance.cholesky()))
    };
    stack((0..outputs).map(of_output)).sum()
}
