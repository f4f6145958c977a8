use ppl::ErrorKind;
use ppl::models::conjugate::*;
use ppl::models::decisions::*;
use ppl::prelude::*;
use rand::RngExt;

use super::{assert_mean, normal};
use crate::common::*;

#[test]
fn each_arm_is_chosen_as_often_as_it_is_the_best() {
    let rewarded = |prior: Arm, rewards: [&[f64]; 3]| {
        let mut bandit = Bandit::new(prior, 3).unwrap().seed(1);
        (0..3).for_each(|arm| rewards[arm].iter().for_each(|&reward| bandit.update(arm, reward).unwrap()));
        bandit
    };
    for mut bandit in [
        rewarded(ConjugateBeta::new(0.001, 0.002).unwrap().into(), [&[], &[1.0, 0.0], &[1.0]]),
        rewarded(ConjugateGamma::new(0.5, 0.3).unwrap().into(), [&[], &[2.0, 1.0], &[3.0]]),
        rewarded(ConjugateNormal::new(0.0, 2.0, 1.0).unwrap().into(), [&[], &[0.5, 0.7], &[1.0]]),
        rewarded(NormalInverseGamma::new(0.0, 0.5, 1.0, 1.0).unwrap().into(), [&[], &[0.5, 0.7], &[3.0]]),
    ] {
        let test = AbTest::new(bandit.arms().iter().copied().enumerate()).unwrap();
        let choices: Vec<usize> = (0..20_000).map(|_| bandit.choose()).collect();
        (0..3).for_each(|arm| {
            assert_mean(choices.iter().map(|&own| f64::from(own == arm)), test.probability_best()[arm])
        });
    }
}

#[test]
fn bernoulli_regret_is_near_the_bound_of_lai_and_robbins() {
    let (rates, mut rng, mut regret) = ([0.3, 0.5, 0.4], rng(1), 0.0);
    for seed in 0..20 {
        let mut bandit = Bandit::bernoulli(3).unwrap().seed(seed);
        for _ in 0..3000 {
            let arm = bandit.choose();
            bandit.update(arm, rng.random_bool(rates[arm]).into()).unwrap();
            regret += (0.5 - rates[arm]) / 20.0;
        }
    }
    let bound: f64 = [0.3, 0.4]
        .map(|rate| (0.5 - rate) / Bernoulli::new(rate).kl(Bernoulli::new(0.5)).item())
        .iter()
        .sum();
    assert!(regret < bound * 3000_f64.ln(), "{regret}");
}

#[test]
fn linear_bandits_choose_with_the_posteriors_probability_and_learn() {
    let prior = BayesianRegression::ridge(2, 1.0, NoiseVariance::known(1.0)).unwrap();
    let (mut shared, mut apart) =
        (LinearBandit::new(prior.clone()).seed(1), ContextualBandit::new(&prior, 2).unwrap().seed(1));
    shared.update([1.0, 0.0], 2.0).and(apart.update(0, [1.0, 0.0], 2.0)).unwrap();
    // The first coefficient is now normal about 1 with variance 0.5, and the others are standard.
    let chance = Normal::new(1.0, 1.5_f64.sqrt()).cdf(0.0).item();
    assert_mean((0..10_000).map(|_| shared.choose([[1.0, 0.0], [0.0, 1.0]]).unwrap() as f64), chance);
    assert_mean((0..10_000).map(|_| apart.choose([1.0, 0.0]).unwrap() as f64), chance);

    let (mut rng, mut late_regret) = (rng(2), 0.0);
    for round in 0..1500 {
        let context = [normal(&mut rng), normal(&mut rng)];
        let arm = apart.choose(context).unwrap();
        apart.update(arm, context, context[arm] + normal(&mut rng)).unwrap();
        late_regret += f64::from(round >= 1000) * (context[0].max(context[1]) - context[arm]) / 500.0;
    }
    // Choosing blindly would lose 0.56 a round.
    assert!(late_regret < 0.02, "{late_regret}");
}

#[test]
fn a_mistake_changes_nothing() {
    let mut bandit = Bandit::bernoulli(2).unwrap();
    let before = bandit.clone();
    assert_error(bandit.update(1, 0.5), ErrorKind::OutsideSupport, &["arm 1", "0.5", "0 or 1"]);
    assert_error(bandit.update(2, 1.0), ErrorKind::Index, &["arm 2"]);
    assert_eq!(bandit, before);
    assert_error(Bandit::bernoulli(0), ErrorKind::InvalidArgument, &["`arms`"]);
    let prior = BayesianRegression::ridge(2, 1.0, NoiseVariance::known(1.0)).unwrap();
    assert_error(
        ContextualBandit::new(&prior, 2).unwrap().choose([[0.0; 2]; 2]),
        ErrorKind::Shape,
        &["one row"],
    );
    assert_error(
        LinearBandit::new(prior).choose([[0.0, f64::NAN]]),
        ErrorKind::InvalidArgument,
        &["NaN at index [0, 1]"],
    );
}
