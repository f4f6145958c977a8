//! Which watermelons are good? Four Bayesian classifiers on a table of labels and numbers.
//!
//! The data is table 4.3 of Zhou Zhihua's *Machine Learning* (2016), known as the watermelon data set 3.0. Save it as CSV, with
//! an identifier first and the class last, and run `cargo run --release --example watermelon -- FILE.csv`.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ppl::Table;
use ppl::models::classifiers::{BayesClassifier, Feature, NaiveBayes, OneDependence};

/// Compares naive Bayes, SPODE, AODE and TAN on a small table, leaving out one row at a time.
#[derive(Parser)]
struct Arguments {
    /// A table with an identifier in its first column, and the class in its last
    file: PathBuf,
}

type Learner<'a> = &'a dyn Fn(&Table) -> ppl::Result<BayesClassifier>;

fn run(Arguments { file }: Arguments) -> support::Result {
    let table = Table::read_csv(file)?;
    let &[id, first, .., target] = &table.names()[..] else {
        return Err("the table needs an identifier, at least one feature, and the class".into());
    };
    let table = table.complete_rows([target])?;
    let naive = NaiveBayes::new().treat([id], Feature::Ignored).unseen_as_missing(true);
    let one = |learner: OneDependence, rows: &Table| {
        learner.treat([id], Feature::Ignored).unseen_as_missing(true).fit(rows, target)
    };
    let learners: [(&str, Learner<'_>); 4] = [
        ("naive Bayes", &|rows| naive.fit(rows, target)),
        ("SPODE", &|rows| one(OneDependence::spode(first), rows)),
        ("AODE", &|rows| one(OneDependence::aode(), rows)),
        ("TAN", &|rows| one(OneDependence::tan(), rows)),
    ];

    println!("Share of the {} rows that is right", table.len());
    println!("{:12} {:>8} {:>9}  first row", "", "fitted", "held out");
    for (name, learn) in learners {
        let classifier = learn(&table)?;
        let held_out = (0..table.len())
            .map(|out| learn(&table.filter(|row| row != out))?.accuracy(&table.filter(|row| row == out)));
        let held_out = held_out.sum::<ppl::Result<f64>>()? / table.len() as f64;
        let prediction = classifier.predict(&table.filter(|row| row == 0))?;
        let (label, chance) =
            (prediction.labels()[0], prediction.probabilities().to_f64()[prediction.indices()[0]]);
        println!(
            "{name:12} {:8.2} {held_out:9.2}  {label}, with probability {chance:.3}",
            classifier.accuracy(&table)?
        );
    }
    let tan = one(OneDependence::tan(), &table)?;
    let arrows: Vec<String> =
        tan.dependencies().iter().map(|(parent, child)| format!("{parent} -> {child}")).collect();
    println!("TAN's tree: {}", arrows.join(", "));
    Ok(())
}

fn main() -> ExitCode {
    support::exit(run(Arguments::parse()))
}
