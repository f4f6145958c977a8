//! What `#[model]` and the site macros must accept. Any warning in here is one that users would see.
#![deny(unused, unused_qualifications, unused_lifetimes)]

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ndarray::{ArrayView2, array};
use ppl::prelude::*;

fn output<T: Clone>(model: Model<'_, T>) -> T {
    model.seed(1).trace().unwrap().output().clone()
}

fn site_names<T>(model: Model<'_, T>) -> Vec<String> {
    model.seed(1).trace().unwrap().sites().iter().map(|site| site.name().to_string()).collect()
}

fn standard() -> Normal {
    Normal::new(0.0, 1.0)
}

#[test]
fn the_body_runs_once_for_each_trace_and_not_before() {
    #[model]
    fn count(runs: &AtomicUsize) {
        runs.fetch_add(1, Ordering::Relaxed);
    }
    let runs = AtomicUsize::new(0);
    let model = count(&runs);
    assert_eq!(runs.load(Ordering::Relaxed), 0);
    output(model.clone());
    output(model);
    assert_eq!(runs.load(Ordering::Relaxed), 2);
}

#[test]
fn each_run_gets_its_own_arguments() {
    #[model]
    fn grow(mut list: Vec<i32>, next: i32) -> Vec<i32> {
        list.push(next);
        list
    }
    let model: Model<'static, Vec<i32>> = grow(vec![1], 2);
    assert_eq!(output(model.clone()), [1, 2]);
    assert_eq!(std::thread::spawn(|| output(model)).join().unwrap(), [1, 2]);
}

#[test]
fn arguments_may_be_patterns() {
    #[derive(Clone)]
    struct Point {
        x: i32,
        y: i32,
    }
    #[model]
    fn sum(
        (a, mut b): (i32, i32),
        Point { x, y }: Point,
        &[first, ..]: &[i32; 2],
        _: u8,
        _unused: u8,
    ) -> i32 {
        b *= 10;
        a + b + x + y + first
    }
    #[model]
    fn awkward_names(r#type: i32, argument_2: i32, (z,): (i32,)) -> [i32; 3] {
        [r#type, argument_2, z]
    }
    let model: Model<'static, i32> = sum((1, 2), Point { x: 300, y: 4000 }, &[50000, 0], 0, 0);
    assert_eq!(output(model), 54321);
    assert_eq!(output(awkward_names(1, 2, (3,))), [1, 2, 3]);
}

#[test]
fn lifetimes_may_be_elided_anywhere() {
    #[model]
    fn pick(y: Option<&[f64]>, labels: &[&str], x: ArrayView2<'_, f64>) -> (Option<&f64>, &str, f64) {
        (y.and_then(<[f64]>::first), labels[1], x[[0, 1]])
    }
    let (y, label, x) = (Vec::from([1.5]), String::from("b"), array![[1.0, 2.0]]);
    assert_eq!(output(pick(Some(&y), &["a", &label], x.view())), (Some(&1.5), "b", 2.0));
}

#[test]
fn lifetimes_may_be_hidden_in_paths() {
    #[model]
    fn hidden(
        x: ArrayView2<f64>,
        text: Option<Cow<str>>,
        inner: Model<usize>,
        again: &Model<usize>,
    ) -> usize {
        x.len() + text.map_or(0, |text| text.len()) + inner.call() + again.call()
    }
    #[model]
    fn length(text: &str) -> usize {
        text.len()
    }
    let (x, text) = (array![[1.0, 2.0]], String::from("abc"));
    assert_eq!(output(hidden(x.view(), Some(Cow::from(&text)), length(&text), &length(&text))), 11);
}

#[test]
fn function_arguments_keep_their_own_lifetimes() {
    #[model]
    fn apply(
        pointer: fn(&str) -> &str,
        object: &(dyn Fn(&str) -> usize + Sync),
        owned: impl Fn(&usize) -> usize,
        borrowed: &impl Fn(&usize) -> usize,
    ) -> usize {
        let local = String::from(" abc ");
        borrowed(&owned(&object(pointer(&local))))
    }
    let step = 1;
    assert_eq!(output(apply(str::trim, &str::len, |n| n + step, &|n| n * 10)), 40);
}

#[test]
fn named_lifetimes_outlive_the_model() {
    #[model]
    fn longer<'a, 'model>(first: &'a str, second: &'a str, _: &'model str, _: &str) -> &'a str {
        if first.len() > second.len() { first } else { second }
    }
    let kept = {
        let short_lived = String::new();
        output(longer("ab", "abc", &short_lived, &short_lived))
    };
    assert_eq!(kept, "abc");
}

#[test]
fn generics_get_the_bounds_that_they_need() {
    struct NotClone(u8);
    impl From<&NotClone> for f64 {
        fn from(number: &NotClone) -> f64 {
            number.0.into()
        }
    }
    #[model]
    fn total<T: Into<f64>, const N: usize>(terms: [T; N]) -> f64 {
        terms.into_iter().map(Into::into).sum()
    }
    #[model]
    fn shared<T, S>(borrowed: &T, counted: Arc<T>, text: &S) -> f64
    where
        for<'x> &'x T: Into<f64>,
        S: AsRef<str> + ?Sized,
    {
        borrowed.into() + (&*counted).into() + text.as_ref().len() as f64
    }
    #[model]
    fn fresh<T: Default>() -> T {
        T::default()
    }
    #[model]
    fn lengths(words: impl Iterator<Item = &str> + Clone) -> impl Into<usize> + Clone {
        words.map(str::len).sum::<usize>()
    }
    assert_eq!(output(total::<u8, 2>([1, 2])), 3.0);
    assert_eq!(output(shared::<NotClone, _>(&NotClone(1), Arc::new(NotClone(2)), "abc")), 6.0);
    assert_eq!(output(fresh::<std::rc::Rc<i32>>()), 0.into());
    assert_eq!(output(lengths(String::from("a bc").split(' '))).into(), 3);
}

#[test]
fn methods_and_associated_functions_are_models() {
    struct Study<'a, T> {
        rows: &'a [T],
    }
    impl<'a, T: Clone + Send + Sync> Study<'a, T> {
        #[model]
        fn row(&self, index: usize) -> &T {
            &self.rows[index]
        }
        #[model]
        fn repeated(&self, times: usize) -> Vec<T> {
            Self::repeat(self.row(0).call().clone(), times).call()
        }
        #[model]
        fn repeat(row: T, times: usize) -> Vec<T> {
            vec![row; times]
        }
        #[model]
        fn over(rows: &'a [T]) -> Self {
            Self { rows }
        }
    }
    trait Counted {
        fn count(&self) -> Model<'_, usize>;
    }
    impl Counted for Study<'_, i32> {
        #[model]
        fn count(&self) -> usize {
            self.rows.len()
        }
    }
    let rows = Vec::from([7, 8]);
    let study = Study { rows: &rows };
    assert_eq!(output(study.row(1)), &8);
    assert_eq!(output(study.repeated(2)), [7, 7]);
    assert_eq!(output(study.count()), 2);
    assert_eq!(Study::over(&rows).trace().unwrap().output().rows, [7, 8]);
}

#[test]
fn models_return_early_and_recurse() {
    #[model]
    fn factorial(n: u64) -> u64 {
        if n == 0 {
            return 1;
        }
        n * factorial(n - 1).call()
    }
    #[model]
    fn parse(text: &str) -> Result<i32, std::num::ParseIntError> {
        Ok(plate!("row", 1, { text.parse::<i32>()? }) + 1)
    }
    #[model]
    fn question_mark_in_a_closure(y: &[f64]) {
        let first = || Some(y.first()? + 1.0);
        observe!("y", standard(), first());
    }
    assert_eq!(output(factorial(5)), 120);
    assert_eq!(output(parse("2")), Ok(3));
    assert!(output(parse("two")).is_err());
    assert_eq!(site_names(question_mark_in_a_closure(&[1.0])), ["y"]);
}

mod exported {
    //! Uses nothing from the prelude.

    pub(crate) use ppl as renamed;

    /// Keeps its documentation, attributes and visibility.
    #[inline]
    #[ppl::model(crate = crate::macros::exported::renamed)]
    #[allow(non_snake_case, clippy::mixed_attributes_style)]
    pub fn Doubled(#[cfg(false)] absent: Missing, #[allow(unused_mut)] mut n: usize) -> usize {
        #![allow(unused_variables)]
        let site = ppl::sample!(ppl::prelude::Normal::new(0.0, 1.0));
        2 * n
    }
}

#[test]
fn attributes_visibility_and_the_crate_option_are_kept() {
    assert_eq!(output(exported::Doubled(2)), 4);
    assert_eq!(site_names(exported::Doubled(2)), ["site"]);
}

#[test]
fn models_may_come_from_macro_rules() {
    macro_rules! define {
        ($name:ident, $argument:ident: $type:ty, $site:expr) => {
            #[model]
            fn $name($argument: $type) {
                let mu = $site;
                observe!("y", Normal::new(mu, 1.0), $argument);
            }
        };
    }
    define!(generated, y: &[f64], sample!(standard()));
    assert_eq!(site_names(generated(&Vec::from([1.0]))), ["mu", "y"]);
}

#[test]
fn sites_take_their_names_from_bindings() {
    fn pair<A, B>() -> Normal {
        let _ = size_of::<(A, B)>();
        standard()
    }
    #[model]
    fn named() -> [Value; 7] {
        let plain = sample!(standard());
        let mut changed = sample!(pair::<u8, u8>(),);
        let r#type: Value = ppl::sample!(Normal::new(changed, 1.0));
        let renamed = sample!("explicit", pair::<u8, u8>());
        changed = plate!("outer", 2, {
            plate!("inner", 3, {
                let in_plates = sample!(standard());
                deterministic!("copy", in_plates)
            })
        });
        let closure = |mean: Value| {
            let in_closure = sample!(Normal::new(mean, 1.0));
            in_closure
        };
        let outer = deterministic!({
            let in_argument = sample!(standard());
            in_argument
        });
        [plain, changed, r#type, renamed, closure(plain), outer, outer]
    }
    let expected =
        ["plain", "changed", "type", "explicit", "in_plates", "copy", "in_argument", "outer", "in_closure"];
    assert_eq!(site_names(named()), expected);
}

#[test]
fn plates_are_ordinary_blocks() {
    #[model]
    fn first_above(limit: usize, sizes: &[usize]) -> usize {
        for i in 0..sizes.len() {
            plate!("row", 2, {
                if sizes[i] == 0 {
                    break;
                }
                if sizes[i] > limit {
                    return i;
                }
            });
        }
        plate!("row", 2, { 99 },)
    }
    assert_eq!(output(first_above(2, &[1, 3])), 1);
    assert_eq!(output(first_above(2, &[1, 0, 3])), 99);
}

#[test]
fn every_site_macro_works_in_a_plain_function() {
    fn sites() {
        let location = param!("location", 0.5,);
        let scale = param!("scale", 2.0, Support::positive(),);
        observe!("data", Normal::new(location, scale), 2.5,);
        observe!("present", standard(), Some([0.0, 1.0]));
        observe!("absent", standard(), None,);
        sample!(("z", 3), standard(),);
        deterministic!("sum", location + scale,);
        factor!("bonus", 1.5,);
    }
    #[model]
    fn caller() {
        sites();
    }
    let trace = caller().seed(1).trace().unwrap();
    let site = |name: &str| trace.site(name).unwrap();
    assert_eq!(
        site_names(caller()),
        ["location", "scale", "data", "present", "absent", "z[3]", "sum", "bonus"]
    );
    assert!(site("data").is_observed() && site("present").is_observed() && !site("absent").is_observed());
    let expected = -0.5 - (2.0 * std::f64::consts::TAU.sqrt()).ln();
    assert!((site("data").log_prob() - expected).abs() < 1e-12);
    assert_eq!(site("bonus").log_prob(), 1.5);
}

#[test]
fn a_plate_ends_with_its_block_however_that_is_left() {
    #[model]
    fn interrupted() {
        'plate: {
            plate!("row", 3, {
                sample!("inside", standard());
                break 'plate;
            });
        }
        sample!("after", standard());
    }
    let trace = interrupted().seed(1).trace().unwrap();
    assert_eq!(trace.site("inside").unwrap().value().shape(), [3]);
    assert!(trace.site("after").unwrap().value().shape().is_empty());
}

#[test]
fn errors_give_the_line_of_the_site() {
    const BEFORE: u32 = line!();
    #[model]
    fn repeated() -> Value {
        sample!("mu", standard());
        plate!("row", 2, {
            let mu = sample!(standard());
            mu
        })
    }
    let message = repeated().seed(1).trace().err().unwrap().to_string();
    assert!(message.contains(&format!("{}:{}", file!(), BEFORE + 5)), "{message}");
}
