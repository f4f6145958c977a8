//! The files of regressions. They hold the data and the hyperparameters, and the factors are made again.

use std::path::Path;
use std::sync::Arc;

use ppl_core::{Array, Result};
use ppl_infer::Draws;
use serde::{Deserialize, Serialize};

use super::approximation::Basis;
use super::hilbert::Waves;
use super::kernel::{Form, Part, Step};
use super::problem::{Method, Problem, check_numbers, inputs, targets};
use super::{FittedGp, Hyperparameter, Kernel, SampledGp};
use crate::Accuracy;
use crate::errors::error;
use crate::stored::{Entries, Stored};

const FITTED: &str = "Gaussian process";
const SAMPLED: &str = "sampled Gaussian process";

#[derive(Serialize, Deserialize)]
struct Header<E> {
    parts: Vec<StoredPart>,
    steps: Vec<Step>,
    mean: f64,
    /// The functions along each column, and the box.
    hilbert: Option<(usize, Vec<[f64; 2]>)>,
    /// How the hyperparameters were found.
    ending: E,
}

#[derive(Serialize, Deserialize)]
struct StoredPart {
    form: Form,
    name: String,
    columns: Option<Vec<usize>>,
    /// The start of each hyperparameter, whether it is fixed, and its bounds.
    hyperparameters: Vec<(Vec<f64>, bool, Option<[f64; 2]>)>,
}

/// The iterations, and the last gain if the climb did not converge.
type Climbed = Option<(usize, Option<f64>)>;
/// The names of the hyperparameters that were drawn.
type Drawn = Vec<String>;

fn save(problem: &Problem, theta: Array, path: &Path, kind: &str, ending: impl Serialize) -> Result<()> {
    let (Problem { covariance, x, y, mean, method }, mut stored) = (problem, Stored::default());
    let points = |x: &Vec<f64>| Array::new([x.len() / covariance.width, covariance.width], x.clone());
    stored.insert("x", points(x)?);
    stored.insert("residuals", y.clone().into());
    stored.insert("theta", theta);
    let mut hilbert = None;
    match method {
        Method::Exact => {}
        Method::Inducing(own) => stored.insert("inducing", points(own)?),
        Method::Hilbert(waves, ..) => hilbert = Some((waves.functions, waves.bounds.clone())),
    }
    let part = |Part { form, name, columns, hyperparameters }: Part| {
        let hyperparameters =
            hyperparameters.iter().map(|own| (own.numbers().to_vec(), own.is_fixed, own.bounds)).collect();
        StoredPart { form, name, columns, hyperparameters }
    };
    let Kernel { parts, steps } = covariance.kernel.clone();
    stored.save(
        path,
        kind,
        &Header { parts: parts.into_iter().map(part).collect(), steps, mean: *mean, hilbert, ending },
    )
}

/// The problem, and the hyperparameters, whose shape is `[leading axes.., number]`.
fn restore<E>(header: Header<E>, stored: &Stored, leading: usize) -> Result<(Arc<Problem>, Array, E)> {
    let Header { parts, steps, mean, hilbert, ending } = header;
    let depth = steps.iter().try_fold(0_usize, |depth, &step| {
        if step == Step::Part { Some(depth + 1) } else { (depth > 1).then(|| depth - 1) }
    });
    if depth != Some(1)
        || steps.len() + 1 != 2 * parts.len()
        || parts.iter().any(|part| part.hyperparameters.len() != part.form.roles().len())
    {
        return Err(error!(Io, "its kernel is damaged"));
    }
    let part = |StoredPart { form, name, columns, hyperparameters }| {
        let restored = |(numbers, is_fixed, bounds): (Vec<f64>, _, _)| Hyperparameter {
            is_fixed,
            bounds,
            ..numbers.into()
        };
        Part { form, name, columns, hyperparameters: hyperparameters.into_iter().map(restored).collect() }
    };
    let (kernel, x) =
        (Kernel { parts: parts.into_iter().map(part).collect(), steps }, inputs(stored.get("x")?)?);
    check_numbers(&kernel, x.width())?;
    let basis = match (hilbert, stored.get("inducing")) {
        (Some((functions, bounds)), _) if bounds.len() == x.width() => {
            Some(Basis::Hilbert(Waves::new(&kernel, functions, bounds)?))
        }
        (Some(_), _) => return Err(error!(Io, "its box is damaged")),
        (None, Ok(points)) => {
            let points = inputs(points)?.shaped(&[x.width()])?.array().to_f64().into_owned();
            Some(Basis::inducing(&kernel, points, x.width())?)
        }
        (None, Err(_)) => None,
    };
    let sizes = stored.get("theta")?.shape().iter().chain(&[1, 1]).take(leading).map(|&size| size.max(1));
    let shape: Vec<usize> = sizes.chain([kernel.numbers().len() + 1]).collect();
    let theta = stored.checked("theta", &shape, Entries::Finite)?.clone();
    if theta.to_f64().iter().any(|&own| own < 0.0) {
        return Err(error!(Io, "a hyperparameter is negative"));
    }
    let y = targets(stored.get("residuals")?, x.count())?;
    Ok((Arc::new(Problem::new(kernel, &x, y, mean, basis)?), theta, ending))
}

impl FittedGp {
    /// Writes a safetensors file, atomically. It holds the data, and not the priors of the hyperparameters.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let ending: Climbed = match self.accuracy {
            Accuracy::Converged { iterations } => Some((iterations, None)),
            Accuracy::NotConverged { iterations, change } => Some((iterations, Some(change.min(f64::MAX)))),
            _ => None,
        };
        save(&self.problem, self.solution.theta.clone().into(), path.as_ref(), FITTED, ending)
    }

    /// Reads what [`save`](Self::save) wrote, in the time of one factorisation.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), FITTED, |header: Header<Climbed>, stored| {
            let (problem, theta, ending) = restore(header, &stored, 0)?;
            let accuracy = match ending {
                None => Accuracy::Exact,
                Some((iterations, None)) => Accuracy::Converged { iterations },
                Some((iterations, Some(change))) => Accuracy::NotConverged { iterations, change },
            };
            Self::new(problem, &theta.to_f64(), accuracy)
        })
    }
}

impl SampledGp {
    /// Writes a safetensors file, atomically. It holds the data and every draw; [`Draws::write_json`] keeps the sampler's statistics too.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let lengths = self.draws.chain_lengths();
        let chains = if lengths.iter().all(|&own| own == lengths[0]) { lengths.len() } else { 1 };
        let shape = [chains, self.draws.len() / chains, self.problem.covariance.len + 1];
        let ending: Drawn = self.draws.site_names().map(ToString::to_string).collect();
        save(&self.problem, Array::new(shape, self.thetas.clone())?, path.as_ref(), SAMPLED, ending)
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Stored::load(path.as_ref(), SAMPLED, |header: Header<Drawn>, stored| {
            let (problem, theta, drawn) = restore(header, &stored, 2)?;
            let (thetas, shape, mut sites, mut start) =
                (theta.to_f64().into_owned(), theta.shape(), Vec::new(), 0);
            for (name, first) in problem.by_name(&thetas) {
                let own = thetas
                    .chunks_exact(shape[2])
                    .flat_map(|theta| &theta[start..][..first.len()])
                    .copied()
                    .collect();
                if drawn.contains(&name) {
                    sites.push((
                        name,
                        Array::new(
                            &[shape[0], shape[1], first.len()][..2 + usize::from(first.len() > 1)],
                            own,
                        )?,
                    ));
                }
                start += first.len();
            }
            Ok(Self { draws: Draws::from_arrays(sites)?, problem, thetas })
        })
    }
}
