//! Calibration, and scores of outliers.

use ppl::ErrorKind;
use ppl::models::calibration::*;
use ppl::models::outliers::*;
use proptest::prelude::*;
use rand::RngExt;

use crate::common::*;

const PROBABILITIES: [[f64; 3]; 4] = [[0.7, 0.2, 0.1], [0.1, 0.1, 0.8], [0.25, 0.5, 0.25], [0.3, 0.1, 0.6]];
const LABELS: [usize; 4] = [0, 1, 1, 2];

#[test]
fn a_confidence_of_one_is_in_the_last_bin_and_an_edge_in_the_bin_below() {
    let reliability = Reliability::new([1.0, 0.92, 0.92, 0.65], [false, true, true, true], 10).unwrap();
    assert_close(reliability.ece(), 0.2975);
    let edges = Reliability::new([0.0, 0.3, 0.7], [0, 0, 1], 10).unwrap();
    assert_eq!(edges.bins().iter().map(|bin| bin.upper).collect::<Vec<_>>(), [0.1, 0.3, 0.7]);
    assert!(reliability.plot().unwrap().svg().contains("ECE 0.29"));
}

#[test]
fn scores_of_several_classes_are_those_worked_by_hand() {
    // One bin has the confidence 0.5, which is right; the other has 0.7, 0.8 and 0.6, of which two are.
    let reliability = Reliability::new(PROBABILITIES, LABELS, 2).unwrap();
    let found = [
        reliability.ece(),
        reliability.mce(),
        brier_score(PROBABILITIES, LABELS).unwrap(),
        log_loss(PROBABILITIES, LABELS).unwrap(),
    ];
    assert_all_close(
        &found,
        &[0.15, 0.5, (0.14 + 1.46 + 0.375 + 0.26) / 4.0, -f64::ln(0.7 * 0.1 * 0.5 * 0.6) / 4.0],
    );
    assert_eq!(log_loss([1.0], [0]).unwrap(), f64::INFINITY);
    assert_eq!(
        interval_coverage([0.0, f64::NEG_INFINITY, 2.0, 0.0], [1.0, 0.0, 3.0, 1.0], [1.0, -9.0, 1.0, 0.5])
            .unwrap(),
        0.75
    );
}

#[test]
fn every_scaling_mends_an_overconfident_model() {
    let mut rng = rng(1);
    let logits: Vec<[f64; 3]> = (0..20_000).map(|_| [(); 3].map(|()| rng.random_range(-6.0..6.0))).collect();
    let label = |row: &[f64; 3]| {
        rng.sample(rand::distr::weighted::WeightedIndex::new(row.map(|own| (own / 3.0).exp())).unwrap())
    };
    let labels: Vec<usize> = logits.iter().map(label).collect();
    let ((fitted, test), (known, truth)) = (logits.split_at(10_000), labels.split_at(10_000));
    let ece = |probabilities: ppl::Result<ppl::Array>| {
        Reliability::new(probabilities.unwrap(), truth, 10).unwrap().ece()
    };
    assert!(ece(TemperatureScaling::new(1.0).unwrap().apply(test)) > 0.2);
    // From the Fisher information, the temperature's standard error is 0.05. Chance gives an ECE of about 0.01.
    let scaling = TemperatureScaling::fit(fitted, known).unwrap();
    assert!((scaling.temperature() - 3.0).abs() < 0.2 && ece(scaling.apply(test)) < 0.025, "{scaling:?}");
    let loss = |probabilities: ppl::Result<ppl::Array>| log_loss(probabilities.unwrap(), truth).unwrap();
    assert!(
        loss(PlattScaling::fit(fitted, known).unwrap().apply(test))
            < loss(TemperatureScaling::new(1.0).unwrap().apply(test))
    );

    // Of two classes, the other scalings can mend it wholly too.
    let scores: Vec<f64> = logits.iter().map(|row| row[0]).collect();
    let labels: Vec<bool> =
        scores.iter().map(|own| rng.random_bool(1.0 / (1.0 + (0.5 - own / 3.0).exp()))).collect();
    let ((fitted, test), (known, truth)) = (scores.split_at(10_000), labels.split_at(10_000));
    for probabilities in [
        PlattScaling::fit(fitted, known).unwrap().apply(test),
        IsotonicScaling::fit(fitted, known).unwrap().apply(test),
    ] {
        assert!(Reliability::new(probabilities.unwrap(), truth, 10).unwrap().ece() < 0.03);
    }
}

#[test]
fn scalings_of_two_scores_have_closed_forms_at_any_scale() {
    for (centre, unit) in [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-8)] {
        let scores = [0.0, 0.0, 0.0, 1.0, 1.0].map(|own| centre + unit * own);
        // The targets are 1/4 and 4/5, and two parameters meet the mean of each group.
        let found = PlattScaling::fit(scores, [0, 0, 1, 1, 1]).unwrap().apply(&scores[2..4]).unwrap();
        assert_within(&found.to_f64(), &[(0.25 + 0.25 + 0.8) / 3.0, 0.8], 1e-6);
        assert_within(
            &[TemperatureScaling::fit([unit; 10], [1, 1, 1, 1, 1, 1, 1, 1, 1, 0]).unwrap().temperature()
                / unit],
            &[1.0 / 9_f64.ln()],
            1e-6,
        );
    }
}

#[test]
fn outlier_scores_are_those_of_their_definitions() {
    let logits = [[1.0, 2.0, 3.0], [1000.0, 0.0, 1000.0]];
    assert_all_close(
        &least_confidence(logits).unwrap(),
        &[1.0 - (3.0 - log_sum(logits[0].into_iter())).exp(), 0.5],
    );
    assert_all_close(
        &energy(logits, 2.0).unwrap(),
        &logits.map(|row| -2.0 * log_sum(row.into_iter().map(|own| own / 2.0))),
    );
    let (draws, entropy) = ([[[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.2, 0.8]]], |p: f64| {
        -p * p.ln() - (1.0 - p) * (1.0 - p).ln()
    });
    assert_all_close(&predictive_entropy(draws).unwrap(), &[entropy(0.7), entropy(0.2)]);
    assert_all_close(&bald(draws).unwrap(), &[entropy(0.7) - 0.5 * (entropy(0.9) + entropy(0.5)), 0.0]);
    assert_all_close(&epistemic_variance(draws).unwrap(), &[0.08, 0.0]);

    // Each class has the covariance [[2, 1], [1, 1]], whose inverse is [[1, -1], [-1, 2]]. The last column is constant.
    let around = |[a, b]: [f64; 2]| {
        [[a + 2.0, b + 1.0, 0.1], [a - 2.0, b - 1.0, 0.1], [a, b + 1.0, 0.1], [a, b - 1.0, 0.1]]
    };
    let detector =
        Mahalanobis::fit([around([0.0, 0.0]), around([10.0, 0.0])].concat(), [7, 7, 7, 7, 2, 2, 2, 2])
            .unwrap();
    let scores = detector.scores([[1.0, 2.0, 0.1], [9.0, 1.0, 0.1], [0.0, 0.0, 0.2]]).unwrap();
    assert_within(&scores[..2], &[5.0, 5.0], 1e-7);
    assert!(scores[2] > 1e6);
}

#[test]
fn mistakes_are_named() {
    assert_error(
        log_loss(PROBABILITIES, [0, 1, 3, 0]),
        ErrorKind::OutsideSupport,
        &["`labels` holds 3 at index [2]", "3 classes"],
    );
    assert_error(brier_score(PROBABILITIES, [0, 1]), ErrorKind::Shape, &["4 rows"]);
    assert_error(Reliability::new([[2.0, -1.0]], [0], 10), ErrorKind::InvalidArgument, &["logits"]);
    assert_error(
        Reliability::new([[0.5, 0.5], [0.5, 0.2]], [0, 0], 10),
        ErrorKind::InvalidArgument,
        &["row 1", "0.7"],
    );
    assert_error(
        interval_coverage([0.0, 2.0], [1.0, f64::NAN], [0.0; 2]),
        ErrorKind::InvalidArgument,
        &["interval 1"],
    );
    assert_error(TemperatureScaling::fit([1.0, -1.0], [1, 0]), ErrorKind::InvalidArgument, &["every row"]);
    assert_error(TemperatureScaling::fit([1.0, -1.0], [0, 1]), ErrorKind::InvalidArgument, &["no higher"]);
    assert_error(PlattScaling::fit([1.0, 2.0], [1, 1]), ErrorKind::InvalidArgument, &["label 0"]);
    assert_error(
        IsotonicScaling::fit([1.0, 2.0], [0, 1]).unwrap().apply(PROBABILITIES),
        ErrorKind::Shape,
        &["3 columns"],
    );
    assert_error(
        Detection::from_labels([0.1, 0.2], [true, true]),
        ErrorKind::InvalidArgument,
        &["0 inliers", "one class"],
    );
    assert_error(
        Detection::new([0.1], [0.2, f64::NAN]),
        ErrorKind::InvalidArgument,
        &["`outliers` holds NaN at index [1]"],
    );
    assert_error(
        Detection::new([0.1], [0.2]).unwrap().fpr_at_tpr(95.0),
        ErrorKind::InvalidArgument,
        &["`tpr`"],
    );
    assert_error(bald(PROBABILITIES), ErrorKind::Shape, &["[draw, row, class]"]);
    assert_error(Mahalanobis::fit([1.0, 2.0], [0, 1]), ErrorKind::InvalidArgument, &["do not vary"]);
}

proptest! {
    #![proptest_config(seeded_cases(300))]

    #[test]
    fn detection_under_ties_is_that_of_brute_force(inliers in prop::collection::vec(0..6, 1..25), outliers in prop::collection::vec(0..6, 1..25)) {
        let share = |scores: &[i32], test: &dyn Fn(i32) -> bool| scores.iter().filter(|&&own| test(own)).count() as f64 / scores.len() as f64;
        let mean = |term: &dyn Fn(i32) -> f64| outliers.iter().map(|&own| term(own)).sum::<f64>() / outliers.len() as f64;
        let auroc = mean(&|own| share(&inliers, &|other| other < own) + 0.5 * share(&inliers, &|other| other == own));
        let above = |scores: &[i32], level: i32| share(scores, &|own| own >= level) * scores.len() as f64;
        let aupr = mean(&|own| above(&outliers, own) / (above(&outliers, own) + above(&inliers, own)));
        let level = (0..6).rfind(|&level| share(&outliers, &|own| own >= level) >= 0.95).unwrap();

        let detection = Detection::new(&inliers, &outliers).unwrap();
        assert_all_close(&[detection.auroc(), detection.aupr(), detection.fpr_at_tpr(0.95).unwrap()], &[auroc, aupr, share(&inliers, &|own| own >= level)]);
        let negated = |scores: &[i32]| scores.iter().map(|own| -own).collect::<Vec<_>>();
        prop_assert_eq!(detection.reversed(), Detection::new(negated(&outliers), negated(&inliers)).unwrap());
    }

    /// The fit at a score is the largest, over starts up to it, of the smallest mean over ends from it on.
    #[test]
    fn isotonic_scaling_is_the_max_min_formula(mut rows in prop::collection::vec((0..8, any::<bool>()), 0..30)) {
        rows.extend([(3, false), (4, true)]);
        let (scores, labels): (Vec<i32>, Vec<bool>) = rows.iter().copied().unzip();
        let mean = |from: i32, to: i32| {
            let within = || rows.iter().filter(|row| (from..=to).contains(&row.0));
            within().filter(|row| row.1).count() as f64 / within().count() as f64
        };
        let fit = |&own: &i32| (0..=own).map(|from| (own..8).map(|to| mean(from, to)).fold(1.0, f64::min)).fold(0.0, f64::max);
        let found = IsotonicScaling::fit(&scores, &labels).unwrap().apply(&scores).unwrap();
        assert_all_close(&found.to_f64(), &scores.iter().map(fit).collect::<Vec<_>>());
    }
}
