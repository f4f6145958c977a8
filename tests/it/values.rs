//! Array operations and named axes.

use ppl::prelude::*;
use ppl::{ErrorKind, eval};

use crate::common::{assert_close, assert_error};

#[track_caller]
fn shown(compute: impl FnOnce() -> Value) -> String {
    eval(compute).unwrap().to_string()
}

fn grid() -> Value {
    Value::from([[1, 2, 3], [4, 5, 6]])
}

#[test]
fn every_container_gives_the_same_value() {
    let rows = ndarray::array![[1.0_f32, 4.0], [2.0, 5.0], [3.0, 6.0]];
    let expected = "[[1, 2, 3], [4, 5, 6]]";
    assert_eq!(shown(grid), expected);
    assert_eq!(shown(|| rows.t().into()), expected);
    assert_eq!(shown(|| vec![vec![1_u8, 2, 3], vec![4, 5, 6]].into()), expected);
    assert_eq!(shown(|| Array::new([2, 3], (1..=6_i64).collect()).unwrap().into()), expected);
    assert_eq!(shown(|| 2 * Value::from(&[true, false][..]) - 0.5), "[1.5, -0.5]");
    assert_error(eval(|| vec![vec![1.0, 2.0], vec![3.0]]), ErrorKind::Shape, &["row [1]"]);
}

#[test]
fn indexing_and_joining() {
    assert_eq!(shown(|| grid().at(1).at(2)), "6");
    assert_eq!(shown(|| grid().at_in(-1, 0)), "[1, 4]");
    assert_eq!(shown(|| grid().slice_in(1, 1..)), "[[2, 3], [5, 6]]");
    assert_eq!(shown(|| grid().take([1, 1, 0]).sum_over(1)), "[15, 15, 6]");
    assert_eq!(shown(|| grid().take_in(1, [[2], [0]])), "[[[3], [1]], [[6], [4]]]");
    assert_eq!(shown(|| grid().pick([2, 0])), "[3, 4]");
    assert_eq!(shown(|| concat([0.into(), grid().at(0)])), "[0, 1, 2, 3]");
    assert_eq!(shown(|| concat_in(1, [grid(), [7, 8].into()])), "[[1, 2, 3, 7], [4, 5, 6, 8]]");
    assert_eq!(shown(|| grid().transpose().cumsum_in(0)), "[[1, 4], [3, 9], [6, 15]]");
    assert_eq!(shown(|| grid().at(0).column() - grid().at(0)), "[[0, -1, -2], [1, 0, -1], [2, 1, 0]]");
    assert_eq!(
        shown(|| stack([grid().largest(), grid().smallest_over(1).at(1), grid().mean()])),
        "[6, 4, 3.5]"
    );
    assert_eq!(shown(|| grid().slice(..0).sum_over(0)), "[0, 0, 0]");
}

#[test]
fn bad_indices_and_shapes_are_errors_with_the_line() {
    let error = assert_error(
        eval(|| grid().take([0, 2])),
        ErrorKind::Index,
        &["index 2 at position 1", "counts from 1"],
    );
    assert_eq!(error.location().map(|at| (at.file(), at.line() < line!())), Some((file!(), true)));
    assert_error(eval(|| grid().take([-1])), ErrorKind::Index, &["-1"]);
    assert_error(eval(|| grid().take([0.5])), ErrorKind::Index, &["0.5"]);
    assert_error(eval(|| grid().pick([3, 0])), ErrorKind::Index, &["index 3"]);
    assert_error(eval(|| grid().at(2)), ErrorKind::Index, &["[2, 3]"]);
    assert_error(eval(|| grid().slice(1..3)), ErrorKind::Index, &["1..3"]);
    assert_error(eval(|| grid() + [1, 2]), ErrorKind::Shape, &["[2, 3]", "[2]", file!()]);
    assert_error(eval(|| grid().matmul(grid())), ErrorKind::Shape, &["matmul", "[2, 3]"]);
    assert_error(eval(|| grid().sum_over("item")), ErrorKind::Shape, &["`item`"]);
    assert_error(eval(|| grid().reshape([4])), ErrorKind::Shape, &["[4]"]);
    assert_error(
        eval(|| Value::from([[1, 2], [2, 1]]).cholesky()),
        ErrorKind::Numerical,
        &["positive definite"],
    );
    let long = vec![0.0; 100_000];
    assert_error(eval(|| Value::from(&long).column() - &long), ErrorKind::TooLarge, &["[100000, 100000]"]);
}

#[test]
fn linear_algebra() {
    let matrix = || Value::from([[4, 2], [2, 10]]);
    assert_eq!(shown(|| matrix().cholesky()), "[[2, 0], [1, 3]]");
    assert_eq!(shown(|| matrix().cholesky().solve_lower([2, 7])), "[1, 2]");
    assert_eq!(shown(|| matrix().cholesky().solve_lower_transposed([4, 6])), "[1, 2]");
    assert_eq!(shown(|| matrix().matmul(grid())), "[[12, 18, 24], [42, 54, 66]]");
    assert_eq!(shown(|| Value::from([1, 1]).matmul(grid()).matmul([1, 0, 1])), "14");
    assert_eq!(shown(|| stack([matrix(), Value::identity(2)]).matmul([1, -1])), "[[2, -8], [1, -1]]");
    // In a plate, each row is a vector of its own.
    let by_row =
        || plate!("row", 3, { Value::from([[1, 0], [1, 1]]).matmul(grid().transpose().named(["row"])) });
    assert_eq!(shown(by_row), "[[1, 5], [2, 7], [3, 9]]");
}

#[test]
fn log_sum_exp_survives_extremes() {
    for len in [2, 9] {
        let total = |x: f64| eval(|| Value::from(vec![x; len]).log_sum_exp()).unwrap().item().unwrap();
        assert_close(total(1000.0), 1000.0 + (len as f64).ln());
        assert_close(total(-1000.0), -1000.0 + (len as f64).ln());
        assert_eq!(total(f64::NEG_INFINITY), f64::NEG_INFINITY);
    }
}

#[test]
fn named_axes_line_up_by_name_and_unnamed_ones_by_size() {
    let (item, person) =
        (|| Value::from([10, 20]).named(["item"]), || Value::from([1, 2, 3]).named(["person"]));
    assert_eq!(shown(|| item() + person()), "[[11, 12, 13], [21, 22, 23]]");
    assert_eq!(shown(|| (item() + person()).sum_over("item")), "[32, 34, 36]");
    assert_eq!(shown(|| (item() + person()) * [1, 0]), "[[11, 12, 13], [0, 0, 0]]");
    assert_eq!(shown(|| (item() + person()) - grid().transpose()), "[[10, 10, 10], [17, 17, 17]]");
    assert_eq!(shown(|| item() * grid()), "[[10, 20, 30], [80, 100, 120]]");
    assert_eq!(shown(|| stack([item(), 0.into()])), "[[10, 0], [20, 0]]");
    assert_error(eval(|| item() + [1, 2, 3]), ErrorKind::Shape, &["[item: 2]", "[3]"]);
    assert_error(eval(|| item() + person().named(["item"])), ErrorKind::Shape, &["`item`"]);

    let square = || item() + Value::from([1, 2]).named(["person"]);
    assert_error(eval(|| square() * [[1, 0], [1, 1]]), ErrorKind::Shape, &[r#".named(["item", "person"])"#]);
    assert_eq!(
        shown(|| square() * Value::from([[1, 0], [1, 1]]).named(["person", "item"])),
        "[[11, 12], [0, 22]]"
    );
}

#[test]
fn a_value_is_refused_outside_its_run() {
    let trace = Model::new(grid).trace().unwrap();
    let stale = *trace.output();
    assert_eq!(trace.read(stale).unwrap().shape(), [2, 3]);
    assert_error(eval(|| stale + 1.0), ErrorKind::ForeignValue, &["another run"]);
    let homeless = Value::from([1.0, 2.0]);
    assert_error(eval(|| homeless + 1.0), ErrorKind::ForeignValue, &["outside the model"]);
    // An inner run leaves the outer one as it was.
    assert_eq!(shown(|| grid().at(0) + eval(|| grid().sum()).unwrap()), "[22, 23, 24]");
}
