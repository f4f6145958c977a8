//! The engine and the passes against plain evaluation, and gradients against finite differences.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use pulp::Arch;

use super::{Machine, Program};
use crate::graph::{Binary, Graph, Id, Op, Reader, Unary};
use crate::run::Run;
use crate::staging::input;
use crate::{Value, concat, passes, stack};

fn architectures() -> Vec<Arch> {
    let mut all = vec![Arch::Scalar, Arch::new()];
    #[cfg(target_arch = "x86_64")]
    all.extend(pulp::x86::V3::try_new().map(Arch::V3));
    all
}

fn plainly(graph: &Graph, outputs: &[Id], point: &[f64]) -> Vec<f64> {
    let mut reader = Reader::at(point.to_vec());
    outputs.iter().flat_map(|&id| reader.read(graph, id).unwrap().to_vec()).collect()
}

/// The outputs on each instruction set, from a machine that has run at another point before.
fn compiled(graph: &Graph, inputs: &[Id], outputs: &[Id], point: &[f64]) -> Vec<Vec<f64>> {
    let program = Arc::new(Program::compile(graph, inputs, outputs).unwrap());
    let on = |arch| {
        let mut machine = Machine { arch, ..Machine::new(Arc::clone(&program)) };
        let _ = machine.run(&vec![f64::NAN; point.len()]);
        machine.run(point).unwrap().to_vec()
    };
    architectures().into_iter().map(on).collect()
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let size = expected.iter().fold(1.0_f64, |size, x| size.max(x.abs()));
    for (i, (a, b)) in found.iter().zip(expected).enumerate() {
        assert!((a - b).abs() <= tolerance * size, "element {i}: {a} against {b}");
    }
}

/// Fixed, irregular numbers between -1 and 1.
fn wiggles(len: usize, salt: usize) -> Vec<f64> {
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
            11 => self.scalars.push(u.sum() - x.at(choice % n)),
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
            24 => self.long.push(grid.softmax().pick(groups)),
            25 => self.scalars.push(x.sin().largest() + grid.slice_in(1, k / 2..).mean()),
            26 => {
                let row = |row: usize| {
                    binary(u.at(groups[row]) * (row % 3) as f64 + s, wiggles(n, 1)[row].into(), choice)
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

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn compiled_graphs_and_gradients_match_plain_evaluation(
        k in 1_usize..10,
        n in prop_oneof![1_usize..20, 250_usize..270, 500_usize..530],
        steps in prop::collection::vec([0..STEPS, 0_usize..1000, 0_usize..1000, 0_usize..1000], 1..16),
    ) {
        let point = wiggles(2 + k + n, steps.len());
        let (ends, mut run) = Run::at(&point).enter(|| {
            let (scalars, short, long) = (vec![input(&[]), input(&[])], vec![input(&[k])], vec![input(&[n])]);
            let mut stock = Stock { scalars, short, long, k, n };
            steps.iter().for_each(|&step| stock.step(step));
            let ends = [&stock.scalars, &stock.short, &stock.long].map(|all| all[all.len() - 1]);
            let objective = ends[0] + ends[1].matmul(wiggles(k, 2)) + (ends[2] * wiggles(n, 3)).sum();
            Ok([objective, ends[0], ends[1], ends[2]])
        }).unwrap();
        let ends = ends.map(|end| run.tensor(end).unwrap().id);
        let Run { graph, inputs, .. } = &mut *run;

        let values = plainly(graph, &ends, &point);
        let optimized = passes::optimize(graph, &ends);
        for outputs in [&ends[..], &optimized] {
            compiled(graph, inputs, outputs, &point).iter().for_each(|found| assert_close(found, &values, 1e-11));
        }

        let plain_gradient = graph.gradient(ends[0], inputs).unwrap();
        let gradient = plainly(graph, &plain_gradient, &point);
        let fast = passes::with_gradient(graph, ends[0], inputs).unwrap();
        compiled(graph, inputs, &fast[1..], &point).iter().for_each(|found| assert_close(found, &gradient, 1e-10));

        let direction = wiggles(point.len(), 5);
        let along = |step: f64| {
            let moved: Vec<f64> = point.iter().zip(&direction).map(|(x, d)| x + step * d).collect();
            plainly(graph, &ends[..1], &moved)[0]
        };
        let slope: f64 = gradient.iter().zip(&direction).map(|(g, d)| g * d).sum();
        assert_close(&[slope], &[(along(1e-7) - along(-1e-7)) / 2e-7], 1e-5);
    }
}

#[test]
fn vector_functions_match_the_scalar_ones_over_the_whole_range() {
    let edges = [
        0.0,
        1.0,
        5e-324,
        1e-310,
        1e-17,
        708.0,
        709.7,
        710.0,
        744.0,
        746.0,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    let sweep = (-3000..3000).map(|i| 1.27_f64.powi(i)).chain((0..4000).map(|i| f64::from(i) * 0.0013));
    let xs: Vec<f64> = edges.into_iter().chain(sweep).flat_map(|x| [x, -x]).collect();
    let others = xs.iter().enumerate().map(|(i, &x)| if i % 3 == 0 { x } else { xs[i * 7 % xs.len()] });
    let point: Vec<f64> = xs.iter().copied().chain(others).collect();

    let unary =
        [Unary::Exp, Unary::Ln, Unary::Ln1p, Unary::Sigmoid, Unary::Softplus, Unary::Sqrt, Unary::Abs];
    let binary = [
        Binary::LogAddExp,
        Binary::Max,
        Binary::Min,
        Binary::Gate,
        Binary::Less,
        Binary::LessEqual,
        Binary::Equal,
    ];
    for op in unary.map(Op::Unary).into_iter().chain(binary.map(Op::Binary)) {
        let mut graph = Graph::default();
        let inputs = [graph.input(0, &[xs.len()]), graph.input(xs.len(), &[xs.len()])];
        let output = [graph.elementwise(op, &inputs[..if matches!(op, Op::Unary(_)) { 1 } else { 2 }])];
        let expected = plainly(&graph, &output, &point);
        // A sum of logs can cancel, so its error is relative to its terms.
        let floor = if op == Op::Binary(Binary::LogAddExp) { 1.0 } else { 1e-307 };
        for found in compiled(&graph, &inputs, &output, &point) {
            for ((x, a), b) in xs.iter().zip(found).zip(&expected) {
                let close = (a - b).abs() <= 4.0 * f64::EPSILON * b.abs().max(floor) && b.is_finite();
                assert!(a == *b || close || (a.is_nan() && b.is_nan()), "{op:?} at {x}: {a} against {b}");
            }
        }
    }
}

#[test]
fn a_loop_of_like_scalars_compiles_to_a_graph_that_does_not_grow() {
    let nodes = |rows: usize| {
        let (objective, mut run) = Run::at(&[])
            .enter(|| {
                let (effects, slope, data) = (input(&[20]), input(&[]), wiggles(rows, 1));
                Ok((0..rows)
                    .map(|i| (effects.at(i * i % 20) + slope * data[i] - 0.1 * i as f64).square())
                    .sum::<Value>())
            })
            .unwrap();
        let objective = run.tensor(objective).unwrap().id;
        let roots = passes::with_gradient(&mut run.graph, objective, &run.inputs).unwrap();
        run.graph.needed(&roots, &Default::default()).len()
    };
    assert!(nodes(5000) <= nodes(500) + 10, "{} against {}", nodes(5000), nodes(500));
}
