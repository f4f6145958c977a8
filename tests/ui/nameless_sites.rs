use ppl::prelude::*;

#[model]
fn inside() -> Value {
    let shifted = sample!(Normal::new(0.0, 1.0)) + 1.0;
    let _ = sample!(Normal::new(0.0, 1.0));
    deterministic!(shifted)
}

fn outside() -> Value {
    let mu = sample!(Normal::new(0.0, 1.0));
    mu + 1.0
}

fn main() {
    let _ = (inside(), outside());
}
