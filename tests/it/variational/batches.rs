//! Parameters for each row of a minibatch plate, and batches that the user streams in.

use ppl::ErrorKind::InvalidArgument;
use ppl::prelude::*;

use super::{assert_near, numbers, seeded};
use crate::common::assert_error;

#[test]
fn rows_that_are_seldom_visited_find_their_spread() {
    let y: Vec<f64> = (0..200).map(|i| 3.0 * f64::from(i).sin()).collect();
    let model = Model::new(|| {
        plate!("row", 200, batch = 2, |rows| {
            observe!("y", Normal::new(sample!("z", Normal::new(0.0, 1.0)), 0.5), rows.take(&y));
        });
    });
    let spread = |optimizer| {
        let fit = seeded(AutoNormal::new()).optimizer(optimizer).steps(60_000).run(&model).unwrap();
        numbers(&fit, "auto_log_scale/z").iter().map(|log| log.exp()).sum::<f64>() / 200.0
    };
    // Each row averages 150 gradients, and the mean of the rows leaves an error of about 0.003.
    assert_near(&[spread(Optimizer::default())], &[0.2_f64.sqrt()], 0.015);
    assert!(spread(Optimizer::default().betas(0.9, 0.99)) > 0.5, "betas that are given are kept");
}

#[model]
fn noisy(x: &[f64]) {
    plate!("row", x.len(), total = 4, {
        observe!("x", Normal::new(sample!("z", Normal::new(0.0, 1.0)), 1.0), x)
    });
}

#[model]
fn encoder(x: &[f64]) {
    let weight = param!("weight", 0.0);
    plate!("row", x.len(), total = 4, { sample!("z", Normal::new(weight * x, 0.7)) });
}

#[test]
fn a_streamed_run_never_falls_back_on_its_first_batch() {
    let (first, second) = ([1.0, 2.0], [-3.0, 0.5]);
    let (svi, path) = (seeded(encoder(&first)), tempfile::NamedTempFile::new().unwrap().into_temp_path());
    let mut run = svi.start(&noisy(&first)).unwrap();
    assert_error(run.step(&noisy(&second)), InvalidArgument, &["`row`", "`step_with`"]);
    run.step_with(&noisy(&second), &encoder(&second)).unwrap();
    run.save(&path).unwrap();
    for mut run in [run, svi.resume(&path, &noisy(&first)).unwrap()] {
        assert_error(run.advance(1), InvalidArgument, &["`advance`", "`step`"]);
        assert_error(run.run_to_end(), InvalidArgument, &["`run_to_end`", "`finish`"]);
    }
}
