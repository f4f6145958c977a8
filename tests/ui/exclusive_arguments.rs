use ppl::prelude::*;

#[model]
fn logged(log: &mut Vec<Value>) {
    log.push(sample!("mu", Normal::new(0.0, 1.0)));
}

struct Counter(usize);

impl Counter {
    #[model]
    fn bump(&mut self) {
        self.0 += 1;
    }

    #[model]
    fn finish(self) -> usize {
        self.0
    }
}

fn main() {
    logged(&mut Vec::new()).call();
    Counter(0).bump().call();
    let _: usize = Counter(0).finish().call();
}
