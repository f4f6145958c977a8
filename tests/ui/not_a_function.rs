use ppl::model;

#[model]
struct Regression;

trait Family {
    #[model]
    fn prior(&self);
}

fn main() {
    let _ = Regression;
}
