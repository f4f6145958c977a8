//! The engine and the passes against plain evaluation, and gradients against finite differences.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use pulp::Arch;

use super::{Machine, Program};
use crate::graph::{Binary, Graph, Id, Op, Unary};
use crate::random_graphs::{assert_close, plainly, recipes, wiggles};
use crate::run::Run;
use crate::staging::input;
use crate::{Value, passes};

fn architectures() -> Vec<Arch> {
    let mut all = vec![Arch::Scalar, Arch::new()];
    #[cfg(target_arch = "x86_64")]
    all.extend(pulp::x86::V3::try_new().map(Arch::V3));
    all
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

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_batch_matches_its_instances(recipe in recipes(1_usize..12), count in 1_usize..4, varied in 1_usize..16) {
        let (point, (graph, inputs, ends)) = (recipe.point(), &mut recipe.build());
        let roots = [&ends[..], &graph.gradient(ends[0], inputs).unwrap()].concat();
        let (mut points, mut pairs, mut start) = (vec![point.clone(); count], Vec::new(), 0);
        for (position, &input) in inputs.iter().enumerate() {
            let range = start..start + graph.len(input);
            start = range.end;
            if varied >> position & 1 == 1 {
                let rows = wiggles(count * range.len(), position);
                let each = points.iter_mut().zip(rows.chunks(range.len()));
                each.for_each(|(point, row)| point[range.clone()].copy_from_slice(row));
                let (rows, zero) = (graph.numbers(&[&[count], graph.shape(input)].concat(), rows), graph.input(99, &[]));
                pairs.push((input, graph.binary(Binary::Add, rows, zero)));
            }
        }
        for (&root, stacked) in roots.iter().zip(passes::batch(graph, &roots, &pairs, count).unwrap()) {
            let expected: Vec<f64> = points.iter().flat_map(|point| plainly(graph, &[root], point)).collect();
            assert_close(&plainly(graph, &[stacked], &point), &expected, 1e-11);
        }
    }

    #[test]
    fn compiled_graphs_and_gradients_match_plain_evaluation(
        recipe in recipes(prop_oneof![1_usize..20, 250_usize..270, 500_usize..530]),
    ) {
        let (point, (graph, inputs, ends)) = (recipe.point(), &mut recipe.build());
        let ends = *ends;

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

/// Enough rows for shares, which are run in place and on threads.
#[test]
fn long_loops_match_plain_evaluation_and_do_not_depend_on_threads() {
    let mut runner = TestRunner::deterministic();
    let mut threaded = 0;
    for _ in 0..40 {
        let recipe =
            recipes(33_000_usize..42_000).new_tree(&mut runner).unwrap().current().without_scalar_loops();
        let (point, (graph, inputs, ends)) = (recipe.point(), &mut recipe.build());
        let roots = [&ends[..], &graph.gradient(ends[0], inputs).unwrap()].concat();
        let [one, two, five] = [1, 2, 5].map(|threads| {
            graph.options.threads = threads;
            let program = Program::compile(&*graph, inputs, &roots).unwrap();
            threaded += usize::from(program.threads.is_some());
            Machine::new(Arc::new(program)).run(&point).unwrap().to_vec()
        });
        assert!(one == two && one == five, "{recipe:?}");
        assert_close(&one, &plainly(graph, &roots, &point), 1e-10);
    }
    assert!(threaded >= 20, "{threaded}");
}

#[test]
fn machine_code_matches_the_interpreter_on_every_odd_number() {
    let odd = [0.0, -0.0, 1.0, -2.5, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let mut graph = Graph::default();
    let inputs = [0, 1, 2].map(|offset| graph.input(offset, &[]));
    let unary = [Unary::Neg, Unary::Abs, Unary::Sqrt, Unary::Exp, Unary::Ln, Unary::Tanh].map(Op::Unary);
    let binary =
        [Binary::Sub, Binary::Div, Binary::Less, Binary::LessEqual, Binary::Equal, Binary::Gate, Binary::Pow];
    let mut outputs: Vec<Id> = unary.iter().map(|&op| graph.elementwise(op, &inputs[..1])).collect();
    for pair in [[inputs[0], inputs[1]], [inputs[2], inputs[0]], [inputs[1], inputs[1]]] {
        outputs.extend(binary.map(|op| graph.elementwise(Op::Binary(op), &pair)));
    }
    outputs.push(graph.elementwise(Op::Select, &inputs));
    let bits = |all: &[f64]| all.iter().map(|x| (!x.is_nan()).then_some(x.to_bits())).collect::<Vec<_>>();
    for case in 0..odd.len().pow(3) {
        let point = [0, 1, 2].map(|place| odd[case / odd.len().pow(place) % odd.len()]);
        let expected = bits(&plainly(&graph, &outputs, &point));
        compiled(&graph, &inputs, &outputs, &point)
            .iter()
            .for_each(|found| assert_eq!(bits(found), expected, "{point:?}"));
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
