//! Parameter files and checkpoints.

use std::fs;
use std::path::PathBuf;

use ppl::ErrorKind::{InvalidArgument, Io, Shape};
use ppl::prelude::*;

use super::{assert_near, conjugate, normal_guide, seeded};
use crate::common::assert_error;

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", name].iter().collect()
}

fn of_every_type() -> Params {
    let mut params = Params::new();
    params.insert("layer/weights", Array::new([2, 2], vec![0.1, -2.0, 1e-300, f64::MAX]).unwrap());
    params.insert(("shift", 3), 0.1_f32);
    params.insert("i32", vec![-1, 2]);
    params.insert("i64", i64::MIN);
    params.insert("usize", 7_usize);
    params.insert("u8", Vec::<u8>::new());
    params.insert("bool", vec![true, false]);
    params.set_metadata("format", "the user's own");
    params
}

fn checkpointed() -> Svi<'static> {
    Svi::new(normal_guide()).steps(40)
}

#[test]
fn params_come_back_as_they_were_saved() {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for params in [of_every_type(), Params::new()] {
        params.save(&path).unwrap();
        assert_eq!(Params::load(&path).unwrap(), params);
    }
    assert_eq!(Params::load(fixture("params-v1.safetensors")).unwrap(), of_every_type());
}

#[test]
fn a_stored_checkpoint_of_the_first_version_still_resumes() {
    let run = checkpointed().resume(fixture("checkpoint-v1.safetensors"), &conjugate()).unwrap();
    assert_eq!(run.steps(), 35);
    let whole = checkpointed().seed(1).run(&conjugate()).unwrap();
    assert_near(run.run_to_end().unwrap().losses(), whole.losses(), 1e-9);
}

#[test]
fn a_file_that_will_not_do_is_named_with_the_cause() {
    let dir = tempfile::tempdir().unwrap();
    let (path, good) = (dir.path().join("weights.bin"), fs::read(fixture("params-v1.safetensors")).unwrap());
    let replaced = |old: &[u8], new: &[u8]| {
        let start = good.windows(old.len()).position(|window| window == old).unwrap();
        [&good[..start], new, &good[start + old.len()..]].concat()
    };
    assert_error(Params::load(&path), Io, &["weights.bin"]);
    for (bytes, cause) in [
        (b"x,y\n1,2\n3,4\n".to_vec(), "not a parameter file"),
        (replaced(br#""version":"1""#, br#""version":"2""#), "version 2"),
        (replaced(b"ppl-params", b"foreign-pt"), "foreign-pt"),
        (fs::read(fixture("checkpoint-v1.safetensors")).unwrap(), "ppl-svi-checkpoint"),
    ]
    .into_iter()
    .chain((0..good.len()).step_by(7).map(|len| (good[..len].to_vec(), "cut off")))
    {
        fs::write(&path, bytes).unwrap();
        assert_error(Params::load(&path), Io, &["weights.bin", cause]);
    }
    assert_error(
        checkpointed().resume(fixture("params-v1.safetensors"), &conjugate()),
        Io,
        &["not a checkpoint"],
    );
    assert_error(Params::new().save(dir.path().join("absent/weights.bin")), Io, &["weights.bin"]);
}

#[test]
fn a_checkpoint_for_another_run_says_what_differs() {
    let path = fixture("checkpoint-v1.safetensors");
    let wider = Model::new(|| (normal_guide().call(), param!("more", [1.0, 2.0])));
    for (svi, words) in [
        (checkpointed().seed(2), ["seed", "`2`"]),
        (Svi::new(AutoNormal::new()).steps(40), ["guide", "AutoNormal"]),
        (Svi::new(wider).steps(40), ["parameters", "more of shape [2]"]),
        (checkpointed().objective(Elbo::new().particles(2)), ["objective", "particles 2"]),
        (checkpointed().optimizer(Optimizer::default().learning_rate(0.1)), ["optimiser", "rate 0.05"]),
        (checkpointed().steps(80), ["optimiser", "steps 40"]),
    ] {
        assert_error(
            svi.resume(&path, &conjugate()),
            InvalidArgument,
            &[&words[..], &["checkpoint-v1"]].concat(),
        );
    }
    let guide = |family: fn(Value, Value) -> Dist, support: fn() -> Support| {
        let spread = move || param!("spread", 1.0, support());
        Svi::new(Model::new(move || sample!("mu", family(param!("center", 0.0), spread())))).steps(40)
    };
    let heavy = guide(|center, spread| Cauchy::new(center, spread).into(), Support::positive);
    assert_error(heavy.resume(&path, &conjugate()), InvalidArgument, &["guide", "Normal", "Cauchy"]);
    let bounded = guide(|center, spread| Normal::new(center, spread).into(), || Support::interval(0.0, 5.0));
    assert_error(
        bounded.resume(&path, &conjugate()),
        InvalidArgument,
        &["supports", "spread", "from 0 to 5"],
    );
    let other = Model::new(|| sample!("mu", Cauchy::new(0.0, 1.0)));
    assert_error(checkpointed().resume(&path, &other), InvalidArgument, &["model", "Cauchy"]);
}

#[test]
fn a_resumed_run_stops_where_the_unbroken_one_does() {
    let svi = seeded(AutoNormal::new()).optimizer(Optimizer::adam(4e-4));
    let whole = svi.run(&conjugate()).unwrap();
    assert!(whole.converged() && whole.steps() > 4000, "{whole:?}");
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for steps in [3500, whole.steps()] {
        let mut run = svi.start(&conjugate()).unwrap();
        run.advance(steps).unwrap();
        run.save(&path).unwrap();
        assert_eq!(svi.resume(&path, &conjugate()).unwrap().run_to_end().unwrap().losses(), whole.losses());
    }
}

#[test]
fn params_apply_through_scopes_and_check_shapes() {
    let layer = Model::new(|| param!("weights", [[0.0; 2]; 2]) + param!("bias", 1.0)).scope("layer");
    let trace = of_every_type().apply(&layer).trace().unwrap();
    assert_eq!(Some(trace.site("layer/weights").unwrap().value()), of_every_type().get("layer/weights"));
    assert_eq!(trace.site("layer/bias").unwrap().value().item().unwrap(), 1.0);
    let misshapen = Params::from_iter([("layer/bias", vec![1.0, 2.0])]);
    assert_error(misshapen.apply(&layer).trace(), Shape, &["`layer/bias`", "[]", "[2]"]);
}

#[test]
fn a_guide_is_drawn_from_again_with_its_saved_params() {
    let (svi, path) = (seeded(AutoNormal::new()), tempfile::NamedTempFile::new().unwrap().into_temp_path());
    let fit = svi.clone().steps(100).run(&conjugate()).unwrap();
    fit.params().save(&path).unwrap();
    let again = svi.init_params(&Params::load(&path).unwrap()).start(&conjugate()).unwrap().finish().unwrap();
    let [first, again] =
        [fit, again].map(|fit| fit.sample(10).unwrap().site("mu").unwrap().values().unwrap());
    assert_eq!(first, again);
}
