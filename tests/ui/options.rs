use ppl::model;

#[model(seed = 1)]
fn unknown() {}

#[model(crate = "ppl")]
fn quoted() {}

#[model(crate = ppl, crate = ppl)]
fn repeated() {}

fn main() {
    unknown().call();
    quoted().call();
    repeated().call();
}
