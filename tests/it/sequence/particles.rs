use ppl::ErrorKind::*;
use ppl::prelude::*;

use super::joint::moments;
use super::*;
use crate::common::{assert_error, assert_within, series};

fn walk() -> ParticleModel {
    ParticleModel::new(
        || Normal::new(0.0, 1.0),
        |x, u| Normal::new(0.8 * x + u, 1.0),
        |x, _| Normal::new(x, 0.5),
    )
}

/// The best proposal, which is the posterior given the last state.
fn guided() -> ParticleModel {
    walk().proposal(|x, u, y| Normal::new(0.2 * (0.8 * x + u) + 0.8 * y, 0.2_f64.sqrt()))
}

fn exact() -> KalmanFilter {
    StateSpace::new(0.0, 1.0)
        .and_then(|own| KalmanFilter::new(&own.transition(0.8, 1.0)?.control(1.0)?.observation(1.0, 0.25)?))
        .unwrap()
}

fn data(steps: usize) -> Series {
    Series::new(
        series(steps).iter().enumerate().map(|(step, &y)| (step != 3).then_some(y)).collect::<Vec<_>>(),
    )
    .with_inputs(vec![0.3; steps])
}

#[test]
fn each_filter_matches_the_kalman_filter() {
    let (truth, of) = (exact().filter(data(6)).unwrap(), |model: ParticleModel| {
        SirFilter::new(&model).particles(20_000).seed(1)
    });
    for filter in [
        of(walk()),
        of(guided()),
        of(walk()).resample_below(1.0).resampling(Resampling::Residual),
        of(guided()).resample_below(0.0),
    ] {
        let found = filter.filter(data(6)).unwrap();
        for step in 0..6 {
            // Resampling adds about as much noise again.
            assert_within(
                &moments(&found.estimates, step),
                &moments(&truth, step),
                5.0 * (2.0 / found.ess[step]).sqrt(),
            );
        }
        assert_within(
            &[found.estimates.log_likelihood() - truth.log_likelihood()],
            &[0.0],
            5.0 * found.ess.iter().map(|ess| ess.recip()).sum::<f64>().sqrt(),
        );
    }
}

#[test]
fn it_resamples_exactly_when_the_ess_falls_below_half() {
    let run = |model: ParticleModel, threshold: f64| {
        SirFilter::new(&model).resample_below(threshold).seed(1).filter(data(40)).unwrap()
    };
    let (plain, never) = (SirFilter::new(&walk()).seed(1).filter(data(40)).unwrap(), run(walk(), 0.0));
    assert_eq!(plain.resamplings, plain.ess[..39].iter().filter(|&&ess| ess < 500.0).count());
    assert!(
        never.resamplings == 0
            && never.ess[39] < 10.0
            && run(guided(), 0.5).resamplings < plain.resamplings / 2
    );
}

#[test]
fn the_likelihood_is_unbiased_even_with_few_particles() {
    let truth = exact().log_likelihood(data(5)).unwrap();
    let ratios: Vec<f64> = (0..1000)
        .map(|seed| {
            (SirFilter::new(&walk()).particles(10).seed(seed).log_likelihood(data(5)).unwrap() - truth).exp()
        })
        .collect();
    let moment = |power: i32| ratios.iter().map(|ratio| (ratio - 1.0).powi(power)).sum::<f64>() / 1000.0;
    assert!(moment(1).abs() < 4.0 * (moment(2) / 1000.0).sqrt());
}

#[test]
fn smoothing_matches_the_kalman_smoother() {
    let (truth, found) =
        (exact().smooth(data(6)).unwrap(), SirFilter::new(&guided()).seed(1).smooth(data(6), 1000).unwrap());
    (0..6).for_each(|step| {
        assert_within(
            &moments(&found, step),
            &moments(&truth, step),
            4.0 * (3.0 * truth.covariance(step)[0] / 1000.0).sqrt(),
        )
    });
}

#[test]
fn a_discrete_state_matches_the_hmm() {
    let (moves, rates, y) = ([[0.9, 0.1], [0.3, 0.7]], [1.0, 4.0], [0, 5, 3, 1]);
    let model = ParticleModel::new(
        || Categorical::new([0.5, 0.5]),
        move |x, _| Categorical::new(Value::from(moves).take(x)),
        move |x, _| Poisson::new(Value::from(rates).take(x)),
    );
    let truth = numbers(Hmm::new([0.5, 0.5], moves, PoissonEmission::new(rates).unwrap()).unwrap().filter(y));
    let found = SirFilter::new(&model).particles(20_000).seed(1).filter(y).unwrap().estimates.means();
    assert_within(&found.to_f64(), &truth.into_iter().skip(1).step_by(2).collect::<Vec<_>>(), 0.03);
}

#[test]
fn s7_tiny_weights_count_and_zero_weights_are_an_error() {
    let model = ParticleModel::new(|| Delta::new(1.0), |x, _| Delta::new(x), |x, _| Poisson::new(x));
    let mut tracker = SirFilter::new(&model).tracker().unwrap();
    tracker.set_particles([2000.0, 2001.0, 2002.0]).unwrap();
    let gained = tracker.update(0).unwrap();
    assert_within(
        &[tracker.weights(), vec![tracker.ess(), gained]].concat(),
        &[0.665_240_96, 0.244_728_47, 0.090_030_57, 1.958_698_65, -2_000.691_006],
        1e-8,
    );
    let before = tracker.weights();
    assert_error(tracker.update(-1), Numerical, &["step 1", "every particle has zero weight"]);
    assert_eq!(tracker.weights(), before);
}

#[test]
fn mistakes_are_named() {
    let run = |model: ParticleModel| SirFilter::new(&model).seed(1).filter([1.0, 2.0]);
    let first = || Normal::new(0.0, 1.0);
    assert_error(
        run(ParticleModel::new(first, |x, _| Normal::new(x, [1.0, 1.0]), |x, _| Normal::new(x, 1.0))),
        Shape,
        &["step 1", "the transition", "[2]"],
    );
    assert_error(
        run(ParticleModel::new(first, |x, _| Normal::new(x, 1.0), |x, _| Normal::new(x, [1.0, 1.0]))),
        Shape,
        &["step 0", "[2]", "1 columns"],
    );
    assert_error(
        run(ParticleModel::new(first, |x, _| Normal::new(x, 1.0), |x, u| Normal::new(x + u, 1.0))),
        Shape,
        &["step 0", "with_inputs"],
    );
    assert_error(
        run(ParticleModel::new(first, |x, _| Normal::new(0.0, x), |x, _| Normal::new(x, 1.0))),
        Numerical,
        &["step 1", "parameter"],
    );
    assert_error(SirFilter::new(&walk()).filter(Vec::<f64>::new()), InvalidArgument, &["empty"]);
    assert_error(
        SirFilter::new(&walk()).resample_below(2.0).tracker(),
        InvalidArgument,
        &["`resample_below`"],
    );
    assert_error(SirFilter::new(&walk()).particles(usize::MAX).tracker(), TooLarge, &["limit"]);
}
