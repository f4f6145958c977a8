use ppl::prelude::*;

#[model]
fn miscounted() {
    let _mu = sample!();
    sample!("y", Normal::new(0.0, 1.0), 1.0);
    observe!("y", Normal::new(0.0, 1.0));
    deterministic!("sum", 1.0, 2.0);
    factor!(1.0);
    param!("weight");
    plate!("row", {});
    plate!("row", 2, |_| {});
}

fn main() {
    miscounted().call();
}
