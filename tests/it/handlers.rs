//! The handlers, alone and together, and traces.

use std::sync::{Arc, Mutex};

use ppl::prelude::*;
use ppl::{ErrorKind, Flow, Handler, Site, Trace};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::{assert_close, assert_error, assert_moments, normal_log_density};

#[model]
fn chain() -> Value {
    let a = sample!(Normal::new(0.0, 1.0));
    let b = sample!(Normal::new(a, 2.0));
    sample!("c", Normal::new(b, 3.0))
}

fn number<T>(trace: &Trace<T>, site: &str) -> f64 {
    trace.site(site).unwrap().value().item().unwrap()
}

#[test]
fn a_seed_fixes_each_draw_by_name() {
    let first = chain().seed(1).trace().unwrap();
    assert_eq!(first.sites(), chain().seed(1).trace().unwrap().sites());
    assert_eq!(first.sites(), chain().seed(1).seed(2).trace().unwrap().sites());
    assert_ne!(first.sites(), chain().seed(2).trace().unwrap().sites());
    assert_ne!(chain().trace().unwrap().sites(), chain().trace().unwrap().sites());
    let shifted = chain().substitute("a", 10.0).seed(1).trace().unwrap();
    assert_close(number(&shifted, "b") - 10.0, number(&first, "b") - number(&first, "a"));
}

#[test]
fn condition_observes_and_substitute_only_fixes() {
    let trace = chain().condition("c", 0.0).condition("c", 3.0).substitute("b", 1.0).seed(1).trace().unwrap();
    assert_eq!(trace.sites().iter().map(|site| site.is_observed()).collect::<Vec<_>>(), [false, false, true]);
    assert_close(trace.site("c").unwrap().log_prob(), normal_log_density(3.0, 1.0, 3.0));
    for model in [chain().condition("b", 5.0), chain().substitute("b", 5.0)] {
        assert_moments(&Nuts::new().seed(1).run(&model).unwrap(), "a", &[1.0], &[0.8_f64.sqrt()]);
    }
    assert_error(chain().substitute("a", [1.0, 2.0]).trace(), ErrorKind::Shape, &["`a`", "[2]"]);
    let computed = Model::new(|| deterministic!("d", 1.0));
    assert_error(computed.condition("d", 2.0).trace(), ErrorKind::Unsupported, &["`d`", "deterministic"]);
}

#[test]
fn a_stem_gives_each_member_of_a_family_its_entry() {
    let walk =
        Model::new(|| (0..3_usize).fold(Value::from(0.0), |x, t| sample!(("x", t), Normal::new(x, 1.0))));
    let trace = walk.condition("x", [1.0, 3.0, 6.0]).trace().unwrap();
    assert_close(
        trace.log_joint(),
        [1.0, 2.0, 3.0].map(|step| normal_log_density(step, 0.0, 1.0)).iter().sum(),
    );
    assert_eq!(number(&walk.condition(("x", 1), 7.0).trace().unwrap(), "x[1]"), 7.0);
    assert_error(walk.condition("x", [1.0, 3.0]).trace(), ErrorKind::Shape, &["`x[2]`", "[2]"]);
    assert_error(walk.condition("x", [0.0; 4]).trace(), ErrorKind::Shape, &["4 numbers", "hold 3"]);
}

#[test]
fn replay_reuses_latents_and_keeps_data() {
    let recorded = chain().seed(3).trace().unwrap();
    assert_eq!(chain().replay(&recorded).seed(4).trace().unwrap().sites(), recorded.sites());
    let mixed = chain().condition("c", 9.0).replay(&recorded).trace().unwrap();
    assert_eq!([number(&mixed, "b"), number(&mixed, "c")], [number(&recorded, "b"), 9.0]);
}

#[test]
fn scopes_let_a_model_be_called_many_times() {
    let model = Model::new(|| {
        (0..2_usize).map(|i| chain().block(["a"]).scope(("unit", i)).call()).collect::<Vec<_>>()
    });
    let trace = model.scope("study").condition("study/unit[1]/c", 2.0).seed(1).trace().unwrap();
    let names: Vec<String> = trace.sites().iter().map(|site| site.name().to_string()).collect();
    assert_eq!(names, ["study/unit[0]/b", "study/unit[0]/c", "study/unit[1]/b", "study/unit[1]/c"]);
    assert_eq!(trace.read(trace.output()[1]).unwrap().item().unwrap(), 2.0);
}

#[test]
fn hidden_namesakes_draw_independently() {
    let model = Model::new(|| chain().block_if(|_| true).call() - chain().block_if(|_| true).call());
    let trace = model.seed(1).trace().unwrap();
    assert!(trace.sites().is_empty());
    assert_ne!(trace.read(*trace.output()).unwrap().item().unwrap(), 0.0);
}

#[test]
fn scale_and_mask_reach_inference() {
    #[model]
    fn likelihood(mu: Value) {
        observe!("y", Normal::new(mu, 1.0), [2.0, 100.0]);
    }
    let model =
        Model::new(|| likelihood(sample!("mu", Normal::new(0.0, 1.0))).mask([true, false]).scale(3.0).call());
    assert_moments(&Nuts::new().seed(1).run(&model).unwrap(), "mu", &[1.5], &[0.5]);
    assert_error(model.mask([true, false]).trace(), ErrorKind::Shape, &["`mu`", "mask", "[2]"]);
    assert_error(model.scale(-1.0).trace(), ErrorKind::InvalidArgument, &["-1"]);
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn handlers_compose_in_any_order(order in Just((0..8).collect::<Vec<usize>>()).prop_shuffle()) {
        let recorded = chain().condition("b", -1.0).seed(1).trace().unwrap();
        let only_b = chain().replay(&recorded).block(["a", "c"]);
        let (mut model, mut prefix) = (Model::new(|| chain().call() + sample!("d", Normal::new(0.0, 1.0))), "");
        for step in order {
            let name = |site: &str| format!("{prefix}{site}");
            model = match step {
                0 => model.condition(name("c"), 4.0),
                1 => model.substitute(name("a"), 0.5),
                2 if prefix.is_empty() => model.replay(&only_b.trace().unwrap()),
                2 => model.replay(&only_b.scope("s").trace().unwrap()),
                3 => model.seed(9),
                4 => model.block([name("d")]),
                5 => model.scale(2.0),
                6 => model.mask_site(name("a"), false),
                _ => {
                    prefix = "s/";
                    model.scope("s")
                }
            };
        }
        let trace = model.trace().unwrap();
        prop_assert_eq!(trace.sites().len(), 3);
        assert_close(trace.log_joint(), 2.0 * (normal_log_density(-1.0, 0.5, 2.0) + normal_log_density(4.0, -1.0, 3.0)));
        let hidden_draw = Model::new(|| sample!("s/d", Normal::new(0.0, 1.0))).seed(9).trace().unwrap();
        assert_close(trace.read(*trace.output()).unwrap().item().unwrap(), 4.0 + number(&hidden_draw, "s/d"));
    }
}

#[derive(Clone)]
struct Log(&'static str, Arc<Mutex<Vec<String>>>);

impl Handler for Log {
    fn before(&mut self, site: &mut Site) -> ppl::Result<Flow> {
        self.1.lock().unwrap().push(format!("{} before {} {}", self.0, site.name(), site.value().is_some()));
        Ok(Flow::Continue)
    }

    fn after(&mut self, site: &mut Site) -> ppl::Result<()> {
        self.1.lock().unwrap().push(format!("{} after {} {}", self.0, site.name(), site.value().is_some()));
        Ok(())
    }
}

#[test]
fn a_site_goes_out_through_the_handlers_and_back() {
    let log = Arc::<Mutex<Vec<String>>>::default();
    let model = Model::new(|| sample!("x", Normal::new(0.0, 1.0)));
    model.handle(Log("inner", log.clone())).scope("s").handle(Log("outer", log.clone())).trace().unwrap();
    assert_eq!(
        *log.lock().unwrap(),
        ["inner before x false", "outer before s/x false", "outer after s/x true", "inner after x true"]
    );
}

/// Replaces a site by a transform of a new one that it makes itself.
#[derive(Clone)]
struct Doubled;

impl Handler for Doubled {
    fn before(&mut self, site: &mut Site) -> ppl::Result<Flow> {
        if site.name().stem() != "a" {
            return Ok(Flow::Continue);
        }
        site.set_value(2.0 * sample!("half", Normal::new(1.0, 0.5)))?;
        Ok(Flow::Hide)
    }
}

#[test]
fn a_users_handler_can_make_sites_that_inference_sees() {
    let fit = Nuts::new().seed(1).run(&chain().handle(Doubled)).unwrap();
    assert_moments(&fit, "b", &[2.0], &[5.0_f64.sqrt()]);
}

#[model]
fn varied() {
    let scale = param!("scale", 2.0, Support::positive());
    plate!("row", 2, {
        let x = sample!(Normal::new(0.0, scale));
        deterministic!("ratio", x / [0.0, 4.0]);
        observe!(("y", 1), Normal::new(x, 1.0).mask([true, false]), [1.0, f64::NAN]);
    });
    factor!("wall", f64::NEG_INFINITY);
}

fn varied_trace() -> Trace {
    varied().substitute("x", [1.0, 3.0]).trace().unwrap()
}

#[test]
fn a_trace_prints_as_a_table() {
    let text = varied_trace().to_string();
    let rows: Vec<String> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[0], "site kind distribution shape log prob value");
    assert_eq!(rows[2], "x latent Normal [row: 2] -4.4742 [1.000, 3.000]");
    assert_eq!(rows[6], "log joint: -inf");
}

const FIXTURE: &str = include_str!("../fixtures/trace-v1.json");

#[test]
fn stored_traces_open_whole() {
    let written = serde_json::to_string(&varied_trace()).unwrap();
    for text in [&written, FIXTURE] {
        let read: Trace = serde_json::from_str(text).unwrap();
        assert_eq!(format!("{read:#}"), format!("{:#}", varied_trace()));
        assert_close(read.site("x").unwrap().log_prob(), varied_trace().site("x").unwrap().log_prob());
        assert_eq!(varied().replay(&read).trace().unwrap().site("x").unwrap().value().to_string(), "[1, 3]");
    }
}

#[test]
fn damaged_or_newer_traces_are_refused() {
    let refusal = |text: &str| serde_json::from_str::<Trace>(text).unwrap_err().to_string();
    assert!(refusal(&FIXTURE.replace("version\": 1", "version\": 2")).contains("version 2"));
    assert!(refusal(&FIXTURE.replace("\"shape\": [2]", "\"shape\": [3]")).contains("site `x`"));
    assert!(refusal(&FIXTURE.replace("\"ratio\"", "\"x\"")).contains("twice"));
    assert!(refusal(&FIXTURE[..FIXTURE.len() / 2]).contains("EOF"));
}
