use ppl::model;

#[model]
fn inner() {}

#[model]
fn outer() {
    inner();
}

fn main() {
    outer().call();
}
