//! Random graphs that use every operation, on which tests hold the engines and passes against plain evaluation.

use proptest::prelude::*;

use crate::graph::{Graph, Id, Reader};
use crate::run::Run;
use crate::staging::input;
use crate::{Value, concat, stack};

/// A graph of two scalars, a vector of `k` and a vector of `n`.
#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    k: usize,
    n: usize,
    steps: Vec<[usize; 4]>,
}

pub(crate) fn recipes(n: impl Strategy<Value = usize>) -> impl Strategy<Value = Recipe> {
    let steps = prop::collection::vec([0..STEPS, 0_usize..1000, 0_usize..1000, 0_usize..1000], 1..16);
    (1_usize..10, n, steps).prop_map(|(k, n, steps)| Recipe { k, n, steps })
}

impl Recipe {
    /// For graphs too long to trace a row at a time.
    pub fn without_scalar_loops(mut self) -> Self {
        self.steps.iter_mut().filter(|step| step[0] == LOOP_OVER_ROWS).for_each(|step| step[0] = 12);
        self
    }

    pub fn point(&self) -> Vec<f64> {
        wiggles(2 + self.k + self.n, self.steps.len())
    }

    /// The graph, its inputs, and its ends: a scalar that depends on the other three, and those.
    pub fn build(&self) -> (Graph, Vec<Id>, [Id; 4]) {
        let Self { k, n, ref steps } = *self;
        let body = || {
            let (scalars, short, long) = (vec![input(&[]), input(&[])], vec![input(&[k])], vec![input(&[n])]);
            let mut stock = Stock { scalars, short, long, k, n };
            steps.iter().for_each(|&step| stock.step(step));
            let ends = [&stock.scalars, &stock.short, &stock.long].map(|all| all[all.len() - 1]);
            let objective = ends[0] + ends[1].matmul(wiggles(k, 2)) + (ends[2] * wiggles(n, 3)).sum();
            Ok([objective, ends[0], ends[1], ends[2]])
        };
        let (ends, mut run) = Run::at(&self.point()).enter(body).unwrap();
        let ends = ends.map(|end| run.tensor(end).unwrap().id);
        (run.graph, run.inputs, ends)
    }
}

pub(crate) fn plainly(graph: &Graph, outputs: &[Id], point: &[f64]) -> Vec<f64> {
    let mut reader = Reader::at(point.to_vec());
    outputs.iter().flat_map(|&id| reader.read(graph, id).unwrap().to_vec()).collect()
}

#[track_caller]
pub(crate) fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let size = expected.iter().fold(1.0_f64, |size, x| size.max(x.abs()));
    for (i, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * size, "element {i}: {a} against {b}");
    }
}

/// Fixed, irregular numbers between -1 and 1.
pub(crate) fn wiggles(len: usize, salt: usize) -> Vec<f64> {
    (0..len).map(|i| (((i + 1) * (i + 7 * salt + 3)) as f64 * 0.731).sin()).collect()
}

/// Values of three shapes, to which each step adds one made from earlier ones. All stay of moderate size.
struct Stock {
    scalars: Vec<Value>,
    short: Vec<Value>,
    long: Vec<Value>,
    k: usize,
    n: usize,
}

const STEPS: usize = 30;
const LOOP_OVER_ROWS: usize = 26;

fn unary(x: Value, choice: usize) -> Value {
    let positive = x.square() + 0.5;
    match choice % 20 {
        0 => -x,
        1 => positive.sqrt(),
        2 => x.sin().exp(),
        3 => positive.ln(),
        4 => positive.ln_1p(),
        5 => x.sigmoid(),
        6 => x.softplus(),
        7 => x.softplus() + x.sigmoid(),
        8 => x.tanh(),
        9 => x.cos() * x.atan(),
        10 => (x.sigmoid() + 0.5).ln_gamma(),
        11 => positive.digamma(),
        12 => x.erf() - 0.3 * x.erfc(),
        13 => x.tanh().normal_log_cdf(),
        14 => (0.1 + 0.8 * x.sigmoid()).normal_quantile(),
        15 => x.tanh().exp_m1(),
        16 => (x.sin() - 2.0).abs(),
        17 => positive.powi(-3),
        18 => (x.sigmoid() + 1.0).log_gamma_q(x.cos() + 2.0),
        _ => (-positive).log_1m_exp(),
    }
}

fn binary(a: Value, b: Value, choice: usize) -> Value {
    match choice % 13 {
        0 => a + b,
        1 => a - b,
        2 => a * b.tanh(),
        3 => a / (b.square() + 1.0),
        4 => a.log_add_exp(b),
        5 => (a.sigmoid() + 0.5).powf(b.sin()),
        6 => a.max(b.sin() + 0.0123),
        7 => a.min(b.cos() - 0.0321),
        8 => a.gt(0.0123).select((a + 1.0).ln(), b),
        9 => 0.5 * a - 0.5 * b,
        10 => b - a.sin() * b,
        11 => (a.sigmoid() + 0.5).ln_beta(b.sigmoid() + 0.5),
        _ => a.sin().times_or_zero(b),
    }
}

impl Stock {
    fn step(&mut self, [kind, i, j, choice]: [usize; 4]) {
        let (k, n) = (self.k, self.n);
        // Recent values are the likelier, so that chains form.
        let pick = |all: &[Value], i: usize| all[all.len() - 1 - (i % all.len()).min(i / 7 % all.len())];
        let (s, t) = (pick(&self.scalars, i), pick(&self.scalars, j));
        let (u, v) = (pick(&self.short, i), pick(&self.short, j));
        let (x, y) = (pick(&self.long, i), pick(&self.long, j));
        let matrix = Value::from(wiggles(n * k, choice % 2)).reshape([n, k]);
        let groups: Vec<usize> = (0..n).map(|row| (row * (choice % 5) + row / 3) % k).collect();
        let grid = (x.column() + u).sin();
        let covariance = (-(u.column() - u).square()).exp() + Value::identity(k);
        match kind % STEPS {
            0 => self.scalars.push(unary(s, choice)),
            1 => self.short.push(unary(u, choice)),
            2 | 3 => self.long.push(unary(x, choice)),
            4 => self.scalars.push(binary(s, t, choice)),
            5 => self.short.push(binary(u, if j % 2 == 0 { v } else { t }, choice)),
            6 | 7 => self.long.push(binary(x, y, choice)),
            8 => self.long.push(if j % 2 == 0 { binary(x, t, choice) } else { binary(t, x, choice) }),
            9 => self.long.push(binary(x, wiggles(n, j).into(), choice)),
            10 => self.scalars.push((x * y * s - t).mean().atan()),
            11 => self.scalars.push(u.sum() - x.at(choice % n) + (x * s).matmul(y).atan()),
            12 => self.long.push(u.take(groups)),
            13 => self.long.push(matrix.matmul(u * s.tanh())),
            14 => self.short.push(x.matmul(matrix) / n),
            15 => self.short.push(matrix.transpose().matmul(x) / n),
            16 => self.long.push(grid.sum_over(1)),
            17 => self.short.push(grid.log_sum_exp_over(0)),
            18 => self.long.push(grid.transpose().cumsum_in(choice % 2).mean_over(0).sin()),
            19 => self.long.push(concat([x.slice(choice % n..), y.slice(..choice % n)])),
            20 => {
                self.short.push(stack((0..k).map(|i| if i % 3 == 0 { s } else { v.at(k - 1 - i) * t.sin() })))
            }
            21 => self.short.push(covariance.cholesky().matmul(v)),
            22 => {
                self.short.push(covariance.cholesky().solve_lower(v) + covariance.solve_lower_transposed(v))
            }
            23 => self.short.push(grid.transpose().matmul(grid).diagonal() / n),
            24 => self
                .long
                .push(grid.softmax().pick(groups) + (x.column() * u - matrix).tanh().transpose().at(0)),
            25 => self.scalars.push(x.sin().largest() + grid.slice_in(1, k / 2..).mean()),
            LOOP_OVER_ROWS => {
                let row = |row: usize| {
                    let own = match i % 4 {
                        0 => u.at(groups[row]) * (row % 3) as f64,
                        1 => grid.at(row).at(groups[row]),
                        2 => u.matmul(matrix.at(row)) + (v * matrix.at(row / 2)).sum(),
                        _ => t * ((row % 4) as f64 - 1.0),
                    };
                    binary(own + s, wiggles(n, 1)[row].into(), choice)
                };
                self.long.push(stack((0..n).map(|i| unary(row(i), choice + i % 2))));
            }
            27 => {
                let mut level = s;
                let term = |row: usize| {
                    level = 0.5 * level.tanh() + t * x.at(row).cos();
                    binary(level, t, choice)
                };
                self.scalars.push((0..n.min(60)).map(term).sum::<Value>().atan());
            }
            28 if choice % 2 == 0 => {
                let add = |total: Value, row: usize| match (row + choice / 2) % 7 {
                    0 => total - (s * x.at(row % n)).sin(),
                    _ => total + (t + row as f64).cos(),
                };
                self.scalars.push((0..100).fold(s, add).atan());
            }
            28 => self.scalars.push((0..12).map(|i| x.take([i % n, (i * choice) % n]).sum().sin()).sum()),
            _ => self.long.push(
                stack([grid, -grid])
                    .matmul(stack([covariance, grid.at(0) + covariance]))
                    .mean_over(0)
                    .at_in(1, 0),
            ),
        }
    }
}
