use std::sync::atomic::{AtomicUsize, Ordering};

use ppl_core::{Error, ErrorKind};

use super::*;

fn short() -> Settings {
    Settings { warmup: 100, draws: 100, ..settings() }
}

#[test]
fn draws_depend_on_the_seed_and_the_chain_but_not_on_threads() {
    for dim in [3, 80] {
        let with =
            |seed, threads| sample(&Settings { seed, threads, ..short() }, dim, &standard_normal).unwrap();
        let chains = with(7, Some(1));
        assert!(chains == with(7, Some(3)) && chains == with(7, None));
        let all = [chains, with(8, None)].concat();
        assert!((0..8).all(|i| (0..i).all(|j| all[i].0[0] != all[j].0[0])));
    }
}

#[test]
fn cancelling_keeps_the_first_draws_of_the_unbroken_run() {
    let whole = sample(&short(), 3, &standard_normal).unwrap();
    let warmup = whole[0].1.warmup_gradients as usize;
    for (after, in_warmup) in [(0, true), (warmup / 2, true), (warmup + 50, false)] {
        let (token, calls) = (CancelToken::new(), AtomicUsize::new(0));
        let density = |x: &[f64], grad: &mut [f64]| {
            if calls.fetch_add(1, Ordering::Relaxed) == after {
                token.cancel();
            }
            standard_normal(x, grad)
        };
        let cut = sample(&Settings { cancel: Some(token.clone()), ..short() }, 3, &density).unwrap();
        assert_eq!(cut.len(), 4);
        assert!(cut.iter().zip(&whole).all(|(cut, whole)| cut.1.interrupted && whole.0.starts_with(&cut.0)));
        assert_eq!((cut[0].0.is_empty(), cut[0].1.warmup_iterations < 100), (in_warmup, in_warmup));
    }
    assert!(whole.iter().all(|(_, report)| !report.interrupted));
}

#[test]
fn a_fatal_error_stops_chains_that_would_run_for_ever() {
    let settings = Settings { threads: Some(2), warmup: 1_000_000_000, ..settings() };
    let result = run(&settings, |chain| {
        let calls = AtomicUsize::new(0);
        Ok(target(2, move |x, grad| match (chain, calls.fetch_add(1, Ordering::Relaxed)) {
            (1, 500) => Err(Error::new(ErrorKind::Other, "broken").into()),
            _ => standard_normal(x, grad),
        }))
    });
    assert_eq!(result.unwrap_err().message(), "broken");
}

#[test]
fn a_step_size_that_runs_away_or_collapses_is_an_error() {
    let error = sample(&short(), 2, &|_, _| Ok(0.0)).unwrap_err();
    assert!(error.message().contains("improper"), "{error}");
    let start = std::sync::OnceLock::new();
    let spike = |x: &[f64], _: &mut [f64]| Ok(if start.get_or_init(|| x.to_vec()) == x { 0.0 } else { -1e9 });
    let error = sample(&short(), 2, &spike).unwrap_err();
    assert!(error.message().contains("shrank"), "{error}");
}

#[test]
fn bad_settings_are_refused_by_name() {
    let with = |algorithm| Settings { algorithm, ..short() };
    for (name, settings) in [
        ("chains", Settings { chains: 0, ..short() }),
        ("draws", Settings { draws: 0, ..short() }),
        ("warmup", Settings { warmup: usize::MAX, ..short() }),
        ("threads", Settings { threads: Some(0), ..short() }),
        ("target_accept", Settings { target_accept: 1.0, ..short() }),
        ("target_accept", Settings { target_accept: f64::NAN, ..short() }),
        ("step_size", Settings { step_size: Some(0.0), ..short() }),
        ("max_depth", with(Algorithm::Nuts { max_depth: 0 })),
        ("max_depth", with(Algorithm::Nuts { max_depth: 31 })),
        ("steps", with(Algorithm::Hmc(PathLength::Steps(0)))),
        ("trajectory_length", with(Algorithm::Hmc(PathLength::Time(f64::INFINITY)))),
    ] {
        let error = sample(&settings, 1, &standard_normal).unwrap_err();
        assert!(error.message().starts_with(&format!("`{name}`")), "{error}");
    }
    let low_rank = Settings { metric: Metric::LowRank, ..short() };
    assert_eq!(sample(&low_rank, 20_001, &standard_normal).unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(sample(&short(), 0, &standard_normal).unwrap_err().kind(), ErrorKind::Unsupported);
}
