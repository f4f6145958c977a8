//! Bayesian classifiers, against their formulas written out and against networks learned from the same rows.

use ppl::ErrorKind::*;
use ppl::Table;
use ppl::models::classifiers::*;
use ppl::models::graphical::{Cases, Dag, Evidence, ParameterLearning, TablePrior, VariableElimination};
use rand::{RngExt, SeedableRng};

use crate::common::{assert_all_close, assert_error, assert_within, data_dir, normal_log_density};

fn table(text: &str) -> Table {
    Table::parse_csv(text).unwrap()
}

fn chances(classifier: &BayesClassifier, text: &str) -> Vec<f64> {
    classifier.predict(&table(text)).unwrap().probabilities().to_f64().into_owned()
}

fn normalized<const N: usize>(weights: [f64; N]) -> [f64; N] {
    weights.map(|weight| weight / weights.iter().sum::<f64>())
}

/// Rows of `a, b, c, d, class`, in which `a` and `c` lean on `b`, and `d` on `c`.
fn chained(count: usize) -> (Vec<[usize; 5]>, Table) {
    let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut near = |state: usize, size: usize| {
        if rng.random_bool(0.7) { state % size } else { rng.random_range(0..size) }
    };
    let row = |row: usize| {
        let (class, b) = (row % 3 / 2, near(row / 3, 3));
        let c = near(b + class, 3);
        [near(b + class, 2), b, c, near(c, 3), class]
    };
    let rows: Vec<[usize; 5]> = (0..count).map(row).collect();
    let lines: String =
        rows.iter().map(|row| row.map(|state| format!("s{state}")).join(",") + "\n").collect();
    (rows, table(&format!("a,b,c,d,class\n{lines}")))
}

#[test]
fn naive_bayes_multiplies_each_kind_of_column() {
    let rows = "Messages\n\nid;from;size;link;buy;hi;kind\n1;work;1,0;0;0;2;ham\n2;work;3,0;1;1;1;ham\n3;;2,0;0;0;;ham\n\
                4;shop;6,0;1;3;0;spam\n5;work;10,0;1;2;1;spam\n6;shop;NA;;0;0;spam\n7;shop;1,0;1;9;9;\n8;home;;0;0;0;ham\n";
    let learner =
        NaiveBayes::new().treat(["ID"], Feature::Ignored).treat(["buy", "hi"], Feature::Multinomial);
    let classifier = learner.fit(&table(rows), "Kind").unwrap();
    assert_eq!(classifier.classes(), ["ham", "spam"]);
    assert_eq!(
        classifier.features()[..3],
        [("from", Feature::Categorical), ("link", Feature::Bernoulli), ("size", Feature::Gaussian)]
    );
    assert_all_close(&classifier.class_probabilities(), &[5.0 / 9.0, 4.0 / 9.0]);
    assert_all_close(&classifier.parameters("size").unwrap().to_f64(), &[2.0, 1.0, 8.0, 8_f64.sqrt()]);
    assert_all_close(&classifier.parameters("link").unwrap().to_f64(), &[4.0 / 6.0, 2.0 / 6.0, 0.25, 0.75]);
    let (prior, from, link) = ([5.0, 4.0], [1.0 / 6.0, 3.0 / 6.0], [2.0 / 6.0, 3.0 / 4.0]);
    let size = [normal_log_density(4.0, 2.0, 1.0).exp(), normal_log_density(4.0, 8.0, 8_f64.sqrt()).exp()];
    let words = [(2.0_f64 / 6.0).powi(2) * (4.0 / 6.0), (6.0_f64 / 8.0).powi(2) * (2.0 / 8.0)];
    let whole =
        normalized([0, 1].map(|class| prior[class] * from[class] * link[class] * size[class] * words[class]));
    let gapped = normalized([0, 1].map(|class| prior[class] * link[class]));
    assert_all_close(
        &chances(&classifier, "hi,buy,link,size,from\n1,2,1,4,shop\n,0,yes,,\n"),
        &[whole, gapped].concat(),
    );
}

#[test]
fn a_matrix_of_counts_gives_the_textbook_answers() {
    // Manning, Raghavan and Schütze (2008), examples 13.1 and 13.2, whose prior is not smoothed.
    let x = [[2, 1, 0, 0, 0, 0], [2, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0], [1, 0, 0, 0, 1, 1]];
    let predict = |feature| {
        let classifier = NaiveBayes::new()
            .treat_others(feature)
            .fit_matrix(x, ["china", "china", "china", "other"])
            .unwrap();
        classifier.predict_matrix([[3, 0, 0, 0, 1, 1]]).unwrap().probabilities().to_f64().into_owned()
    };
    assert_all_close(
        &predict(Feature::Multinomial),
        &normalized([4.0 * (3.0_f64 / 7.0).powi(3) / 196.0, 2.0 * (2.0_f64 / 9.0).powi(5)]),
    );
    assert_all_close(
        &predict(Feature::Bernoulli),
        &normalized([4.0 * 0.8 * 0.04 * 0.6_f64.powi(3), 2.0 * (2.0_f64 / 3.0).powi(6)]),
    );
}

#[test]
fn spode_and_aode_are_webbs_formulas() {
    let ((rows, training), sizes) = (chained(60), [2.0, 3.0, 3.0, 3.0]);
    let count = |class: usize, known: &[(usize, usize)]| {
        rows.iter()
            .filter(|row| row[4] == class && known.iter().all(|&(own, state)| row[own] == state))
            .count() as f64
    };
    let joint = |class: usize, root: (usize, usize), known: &[(usize, usize)]| {
        let others = known
            .iter()
            .filter(|own| own.0 != root.0)
            .map(|&own| (count(class, &[root, own]) + 1.0) / (count(class, &[root]) + sizes[own.0]));
        (count(class, &[root]) + 1.0) / (60.0 + 2.0 * sizes[root.0]) * others.product::<f64>()
    };
    let (known, row) = ([(0, 1), (2, 0), (3, 2)], "a,b,c,d\ns1,,s0,s2\n");
    let found = |learner: OneDependence| chances(&learner.fit(&training, "class").unwrap(), row);
    assert_all_close(
        &found(OneDependence::spode("c")),
        &normalized([0, 1].map(|class| joint(class, known[1], &known))),
    );
    assert_all_close(
        &found(OneDependence::spode("b")),
        &normalized([0, 1].map(|class| (0..3).map(|b| joint(class, (1, b), &known)).sum())),
    );
    assert_all_close(
        &found(OneDependence::aode()),
        &normalized([0, 1].map(|class| known.iter().map(|&root| joint(class, root, &known)).sum())),
    );
    assert_all_close(
        &found(OneDependence::aode().min_count(61)),
        &chances(&NaiveBayes::new().fit(&training, "class").unwrap(), row),
    );
}

#[test]
fn tan_finds_the_tree_and_sums_out_any_gaps() {
    let training = chained(2000).1;
    let tan = OneDependence::tan().fit(&training, "class").unwrap();
    assert_eq!(tan.dependencies(), [("a", "b"), ("b", "c"), ("c", "d")]);
    assert!(
        tan.accuracy(&training).unwrap()
            > NaiveBayes::new().fit(&training, "class").unwrap().accuracy(&training).unwrap() + 0.1
    );
    let dag = Dag::new(tan.dependencies().into_iter().chain(["a", "b", "c", "d"].map(|own| ("class", own))))
        .unwrap();
    let network = ParameterLearning::new()
        .prior(TablePrior::PseudoCount(1.0))
        .fit(&dag, &Cases::from_table(&training).unwrap())
        .unwrap();
    for gaps in 0..16 {
        let cells: [&str; 4] =
            std::array::from_fn(
                |own| if gaps >> own & 1 == 1 { "NA" } else { ["s1", "s0", "s2", "s1"][own] },
            );
        let evidence: Evidence =
            ["a", "b", "c", "d"].into_iter().zip(cells).filter(|own| own.1 != "NA").collect();
        let expected = VariableElimination::new(&network).joint(["class"], &evidence).unwrap();
        assert_all_close(&chances(&tan, &format!("a,b,c,d,e\n{},1\n", cells.join(","))), expected.values());
    }
}

#[test]
fn numbers_are_binned_so_that_they_can_depend_on_each_other() {
    let x: Vec<[f64; 2]> = (0..400).map(|i| [f64::from(i % 20) - 9.5, f64::from(i / 20) - 9.5]).collect();
    let learner = OneDependence::tan().treat_others(Feature::Binned(4));
    let classifier = learner.fit_matrix(&x, x.iter().map(|own| own[0] * own[1] > 0.0)).unwrap();
    assert_eq!(
        classifier.predict_matrix([[0.1, 0.1], [-0.1, 50.0], [-7.0, -0.1]]).unwrap().labels(),
        ["true", "false", "true"]
    );
}

#[test]
fn degenerate_columns_and_long_rows_stay_finite() {
    let classifier = NaiveBayes::new()
        .fit(&table("same,x,none,y\n0.1,2,,a\n0.1,2,,a\n0.1,2,,a\n0.1,5,,b\n"), "y")
        .unwrap();
    assert_within(
        &chances(&classifier, "same,x,none\n1e9,2,\n7,5,\n3,,\n"),
        &[1.0, 0.0, 0.0, 1.0, 2.0 / 3.0, 1.0 / 3.0],
        1e-4,
    );
    let wide = NaiveBayes::new().fit_matrix([[0; 5000], [1; 5000]], [10, 9]).unwrap();
    assert_eq!(wide.classes(), ["9", "10"]);
    assert_all_close(
        &wide.predict_matrix([[1; 5000]]).unwrap().log_probabilities().to_f64(),
        &[0.0, -5000.0 * 2_f64.ln()],
    );
}

#[test]
fn codes_saved_as_floats_are_the_same_labels() {
    let classifier = NaiveBayes::new()
        .treat_others(Feature::Categorical)
        .fit(&table("code,y\n1,1\n2,2\n2.0,2.0\n"), "y")
        .unwrap();
    assert_eq!(classifier.classes(), ["1", "2"]);
    assert_eq!(chances(&classifier, "code,z\n1.0,0\n"), chances(&classifier, "code,z\n1,0\n"));
}

#[test]
fn mistakes_are_named() {
    let (rows, naive) = (table("colour,size,y\nred,1.5,a\nblue,2.5,b\nred,-3,a\n"), NaiveBayes::new());
    let new = table("colour,size\nred,1\ngreen,1\n");
    assert_error(naive.fit(&rows, "y").unwrap().predict(&new), Data, &["line 3", "`green`", "`blue`, `red`"]);
    let lenient = naive.clone().unseen_as_missing(true).fit(&rows, "y").unwrap();
    assert_eq!(chances(&lenient, "colour,size\ngreen,1\n"), chances(&lenient, "colour,size\n,1\n"));
    assert_error(lenient.predict(&table("colour\nred\n")), Data, &["`size`"]);
    assert_error(lenient.predict_matrix([[0.0, 1.0]]), InvalidArgument, &["table"]);
    assert_error(naive.fit(&rows, "z"), Data, &["`z`"]);
    assert_error(
        naive.fit(&table("size,y\n1,a\n2,b\n3O,a\n"), "y"),
        Data,
        &["line 4", "`3O`", "another `Feature`"],
    );
    assert_error(
        naive.clone().treat(["sise"], Feature::Ignored).fit(&rows, "y"),
        Data,
        &["`sise`", "`size`"],
    );
    assert_error(
        naive.clone().treat(["size"], Feature::Multinomial).fit(&rows, "y"),
        Data,
        &["line 4", "`size`", "-3"],
    );
    assert_error(naive.clone().pseudo_count(-1.0).fit(&rows, "y"), InvalidArgument, &["`pseudo_count`"]);
    assert_error(naive.fit_matrix([[1.0], [2.0]], ["a"]), Shape, &["2 rows"]);
    assert_error(naive.fit_matrix([[1.0], [f64::INFINITY]], ["a", "b"]), Data, &["row 1", "inf"]);
    assert_error(naive.fit_matrix([[1.0], [2.0]], [0.0, f64::NAN]), Data, &["row 1", "NaN"]);
    assert_error(OneDependence::spode("y").fit(&rows, "y"), UnknownSite, &["super-parent", "`y`"]);
    assert_error(OneDependence::aode().fit_matrix([[0; 5000], [1; 5000]], [0, 1]), TooLarge, &["NaiveBayes"]);
    let strict = naive.pseudo_count(0.0).fit(&table("p,q,y\nu,u,a\nv,v,b\n"), "y").unwrap();
    assert_error(strict.predict(&table("p,q\nu,u\nu,v\n")), Impossible, &["row 1", "pseudo_count"]);
}

#[test]
#[ignore = "needs the reference data in PPL_DATA"]
fn the_first_watermelon_has_the_odds_of_its_textbook() {
    let melons = Table::read_csv(
        std::fs::read_dir(data_dir().join("watermelon")).unwrap().next().unwrap().unwrap().path(),
    )
    .unwrap();
    let classifier =
        NaiveBayes::new().pseudo_count(0.0).treat(["编号"], Feature::Ignored).fit(&melons, "好瓜").unwrap();
    // The counts of its table, and the densities of Zhou's section 7.3, which have about three digits.
    let good = 8.0 * (3.0 * 5.0 * 6.0 * 7.0 * 5.0 * 6.0) / 8_f64.powi(6) * 1.959 * 0.788;
    let bad = 9.0 * (3.0 * 3.0 * 4.0 * 2.0 * 2.0 * 6.0) / 9_f64.powi(6) * 1.203 * 0.066;
    let logs = classifier.predict(&melons).unwrap().log_probabilities();
    assert_eq!(classifier.classes(), ["否", "是"]);
    assert!((logs.to_f64()[1] - logs.to_f64()[0] - (good / bad).ln()).abs() < 0.01);
}
