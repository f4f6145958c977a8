use ppl::prelude::*;

#[model]
fn checked() {
    plate!("row", 2, {
        let mu = sample!("mu", Normal::new(0.0, 1.0))?;
        factor!("penalty", mu);
    });
}

fn main() {
    checked().call();
}
