use std::cell::Cell;
use std::rc::Rc;

use ppl::model;

struct Table;

#[model]
fn not_clone(_table: Table) {}

#[model]
fn not_send(scale: f64, y: Rc<f64>) -> f64 {
    scale * *y
}

#[model]
fn not_sync(count: &Cell<u8>) -> u8 {
    count.get()
}

fn main() {
    let _ = (not_clone(Table), not_send(1.0, Rc::new(1.0)), not_sync(&Cell::new(1)));
}
