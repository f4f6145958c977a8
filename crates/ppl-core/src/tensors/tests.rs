//! The burn engine against plain evaluation, on every device in the build.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Plan, Runner};
use crate::graph::{Binary, Graph, Id, Op, Unary};
use crate::random_graphs::{assert_close, plainly, recipes, wiggles};
use crate::staging::{Signature, Staged, State, carry, input};
use crate::value::Tensor;
use crate::{Array, Device, ErrorKind, Precision, Value, passes};

const NEVER: usize = usize::MAX;

pub(super) fn devices() -> Vec<Device> {
    let single = |device: Device| device.with_precision(Precision::F32);
    let all = [
        (cfg!(feature = "flex"), vec![Device::flex(), single(Device::flex())]),
        (cfg!(feature = "ndarray"), vec![Device::ndarray(), single(Device::ndarray())]),
        (cfg!(feature = "wgpu"), vec![Device::wgpu()]),
        (cfg!(feature = "cuda"), vec![Device::cuda()]),
        (cfg!(feature = "metal"), vec![Device::metal()]),
        (cfg!(feature = "vulkan"), vec![Device::vulkan()]),
    ];
    let devices: Vec<Device> =
        all.into_iter().filter(|(on, _)| *on).flat_map(|(_, devices)| devices).collect();
    assert!(!devices.is_empty(), "enable the feature of a device");
    devices
}

/// Each device with no fused loops, and each CPU with as many as can be.
fn paths() -> Vec<(Device, usize)> {
    let fused = devices().into_iter().filter(|device| !device.backend.is_gpu()).map(|device| (device, 2));
    devices().into_iter().map(|device| (device, NEVER)).chain(fused).collect()
}

fn by_precision(device: &Device, single: f64, double: f64) -> f64 {
    if device.precision() == Precision::F32 { single } else { double }
}

fn run(
    device: &Device,
    fused_from: usize,
    graph: Graph,
    inputs: &[Id],
    outputs: &[Id],
    point: &[f64],
) -> Vec<f64> {
    let signature = Signature { inputs: inputs.to_vec(), outputs: outputs.to_vec(), carried: 0 };
    let mut runner = Runner::new(Arc::new(Plan::fusing(graph, signature, device, fused_from).unwrap()));
    // Nothing of an earlier run may be left over.
    runner.run(&vec![0.25; point.len()]).unwrap();
    runner.run(point).unwrap().to_vec()
}

fn random_graphs_match(device: &Device, fused_from: usize, cases: u32, n: impl Strategy<Value = usize>) {
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(Config { max_shrink_iters: 30, ..config }).run(&recipes(n), |recipe| {
        let (point, (mut graph, inputs, ends)) = (recipe.point(), recipe.build());
        let plain = [&ends[..1], &graph.gradient(ends[0], &inputs).unwrap(), &ends[1..]].concat();
        let expected = plainly(&graph, &plain, &point);
        let outputs = [&passes::with_gradient(&mut graph, ends[0], &inputs).unwrap(), &ends[1..]].concat();
        let found = run(device, fused_from, graph, &inputs, &outputs, &point);
        assert_close(&found, &expected, by_precision(device, 1e-4, 1e-11));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("on {device}: {failure}"));
}

#[test]
fn values_and_gradients_of_random_graphs_match_plain_evaluation() {
    for device in devices() {
        random_graphs_match(&device, NEVER, if device.backend.is_gpu() { 25 } else { 100 }, 1_usize..20);
    }
}

#[test]
fn fused_loops_match_plain_evaluation() {
    for device in devices().iter().filter(|device| !device.backend.is_gpu()) {
        random_graphs_match(device, 6, 60, prop_oneof![1_usize..20, 250_usize..260]);
        random_graphs_match(device, 2048, 4, 17_000_usize..17_600);
    }
}

/// The figures in docs/devices.md. Errors are relative, but absolute where `|result|` is under `floor`.
#[test]
fn special_functions_have_their_stated_accuracy() {
    let powers = |from: i32, to: i32| (8 * from..8 * to).map(|i| 10_f64.powf(f64::from(i) / 8.0));
    let even = |to: f64| (0..400).map(move |i| (f64::from(i) + 0.37) * to / 400.0);
    let signed = |to: f64| powers(-20, 0).chain(even(to)).flat_map(|x| [x, -x]).collect::<Vec<_>>();
    let positive: Vec<f64> = powers(-12, 12).chain(even(20.0)).collect();
    let gamma: Vec<f64> = positive.iter().copied().chain(even(-9.0)).collect();
    let unary = Op::Unary;
    let cases = [
        (unary(Unary::Ln1p), [signed(0.99), positive.clone()].concat(), 0.0, [2e-6, 2e-15]),
        (unary(Unary::ExpM1), signed(20.0), 0.0, [2e-6, 2e-15]),
        (unary(Unary::Sigmoid), signed(20.0), 0.0, [2e-6, 2e-15]),
        (unary(Unary::Softplus), signed(20.0), 0.0, [2e-6, 2e-15]),
        (Op::Binary(Binary::LogAddExp), signed(20.0), 1.0, [2e-6, 2e-15]),
        (unary(Unary::Erf), signed(6.0), 0.0, [2e-6, 1e-13]),
        (unary(Unary::Erfc), signed(8.0), 0.0, [1e-5, 1e-13]),
        (
            unary(Unary::NormalLogCdf),
            [signed(10.0), powers(1, 12).map(|x| -x).collect()].concat(),
            0.0,
            [1e-5, 1e-13],
        ),
        (unary(Unary::NormalLogCdfSlope), signed(10.0), 0.0, [1e-5, 1e-13]),
        (unary(Unary::LnGamma), gamma.clone(), 1.0, [1e-5, 1e-13]),
        (unary(Unary::Polygamma(0)), gamma.clone(), 1.0, [1e-5, 1e-13]),
        (unary(Unary::Polygamma(1)), gamma, 0.0, [1e-5, 1e-13]),
        (Op::Binary(Binary::LnBeta), positive, 1.0, [1e-5, 1e-13]),
    ];
    let mut failures = Vec::new();
    for ((device, fused_from), (op, xs, floor, bounds)) in
        paths().iter().flat_map(|path| cases.iter().map(move |case| (path, case)))
    {
        let others = (0..xs.len()).map(|i| xs[i * 7 % xs.len()]);
        let point: Vec<f64> = xs.iter().copied().chain(others).map(|x| f64::from(x as f32)).collect();
        let mut graph = Graph::default();
        let inputs = [graph.input(0, &[xs.len()]), graph.input(xs.len(), &[xs.len()])];
        let output = [graph.elementwise(*op, &inputs[..if matches!(op, Op::Unary(_)) { 1 } else { 2 }])];
        let expected = plainly(&graph, &output, &point);
        let found = run(device, *fused_from, graph, &inputs, &output, &point);
        let errors = found.iter().zip(&expected).map(|(a, b)| (a - b).abs() / b.abs().max(*floor));
        let (error, x) = errors.zip(xs).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        if error.is_nan() || error > by_precision(device, bounds[0], bounds[1]) {
            failures.push(format!("{op:?} on {device} is off by {error:.1e} at {x}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

pub(super) fn evaluated(
    device: &Device,
    point: &[f64],
    body: impl Fn() -> Vec<Value> + Send + Sync,
) -> crate::Result<Vec<f64>> {
    let staged = Staged::on(device, false, &[], || Ok((body(), ())))?;
    Ok(staged.evaluator().eval(point)?.0.to_vec())
}

#[test]
fn infinities_and_nans_behave_as_on_the_native_engine() {
    let edges = [0.0, -2.0, 3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let body = |copies: usize| {
        let x = input(&[6]).take((0..6 * copies).map(|i| i % 6).collect::<Vec<_>>());
        let (a, b) = (x.slice(..6).column(), x);
        let pairs = [a.max(b), a.min(b), a.times_or_zero(b), a.lt(b), a.equals(b), a.select(b, 1.0)];
        [
            &pairs[..],
            &[x.max(0.0), x.sigmoid(), x.softplus(), x.is_finite(), x.tanh(), x.slice(..3).powf(3.0)],
        ]
        .concat()
    };
    // The longer arrays are fused.
    for (device, copies) in devices().into_iter().flat_map(|device| [(device.clone(), 1), (device, 350)]) {
        let body = || body(copies);
        let expected = evaluated(&Device::native(), &edges, body).unwrap();
        for (i, (a, b)) in evaluated(&device, &edges, body).unwrap().iter().zip(&expected).enumerate() {
            let same = a == b || (a - b).abs() < 1e-5 || (a.is_nan() && b.is_nan());
            assert!(same, "on {device}, output {i} is {a} and not {b}");
        }
    }
}

#[test]
fn state_and_tables_stay_on_the_device_and_survive_a_bad_index() {
    let table = Array::new([5, 3], (0..15).collect::<Vec<u8>>()).unwrap();
    for device in devices() {
        let staged = Staged::on(&device, false, &[], || {
            let (picks, sum, before) = (input(&[2]), input(&[3]), input(&[3]));
            let rows = Value::build(|run| {
                run.tensor(picks).map(|picks| Tensor::unnamed(run.graph.rows(&table, picks.id)))
            });
            carry(&[sum + rows.sum_over(0), sum])?;
            Ok((vec![before.sum()], ()))
        })
        .unwrap();
        let (mut evaluator, mut state) = (staged.evaluator(), State::new(vec![1.0; 6]));
        evaluator.step(&[0.0, 4.0], &mut state).unwrap();
        let error = crate::Error::from(evaluator.step(&[0.0, 5.0], &mut state).unwrap_err());
        assert_eq!(error.kind(), ErrorKind::Index);
        (0..2).for_each(|_| evaluator.step(&[1.0, 1.0], &mut state).unwrap());
        assert_eq!(state.numbers().unwrap(), [25.0, 31.0, 37.0, 19.0, 23.0, 27.0], "on {device}");
        assert_eq!(state.take_outputs().unwrap(), [3.0, 3.0, 45.0]);
    }
}

#[test]
fn whole_numbers_stay_exact_or_are_refused() {
    let large = (1_usize << 24) + 1;
    for device in devices() {
        // In f32 the two inputs would be equal.
        let by_difference = || vec![(input(&[]) * wiggles(4, 0)).take(input(&[]) - large)];
        let found = evaluated(&device, &[1.0, (large + 2) as f64], by_difference).unwrap();
        assert_close(&found, &wiggles(4, 0)[2..3], 1e-7);

        let outcome = evaluated(&device, &[1.0], || vec![input(&[]) * [3, large]]);
        match device.precision() {
            Precision::F64 => assert_eq!(outcome.unwrap(), [3.0, large as f64]),
            Precision::F32 => {
                assert!(outcome.unwrap_err().message().contains("16777217, which f32 would round"))
            }
        }
    }
}
