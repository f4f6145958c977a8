use ppl::model;

#[model]
const fn constant() {}

#[model]
async fn asynchronous() {}

#[model]
unsafe fn unchecked() {}

#[model]
extern "C" fn foreign() {}

fn main() {
    constant().call();
    asynchronous().call();
    unsafe { unchecked() }.call();
    foreign().call();
}
