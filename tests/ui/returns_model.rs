use ppl::prelude::*;

#[model]
fn prior() -> Model<'static, Value> {
    sample!("mu", Normal::new(0.0, 1.0))
}

#[model]
fn likelihood(y: &[f64]) -> ppl::Model {
    observe!("y", Normal::new(0.0, 1.0), y);
}

fn main() {
    let _: Value = prior().call();
    likelihood(&[1.0]).call();
}
