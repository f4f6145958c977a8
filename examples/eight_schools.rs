//! The effect of coaching on test scores in eight schools, from Rubin (1981).
//!
//! Run it with `cargo run --release --example eight_schools`.

use ppl::prelude::*;

#[model]
fn eight_schools(y: &[f64], sigma: &[f64]) {
    let mu = sample!("mu", Normal::new(0.0, 10.0));
    let tau = sample!("tau", HalfCauchy::new(5.0));
    plate!("school", y.len(), {
        let z = sample!("z", Normal::new(0.0, 1.0));
        let theta = deterministic!("theta", mu + tau * z);
        observe!("y", Normal::new(theta, sigma), y);
    });
}

fn main() -> ppl::Result<()> {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let model = eight_schools(&y, &sigma);

    let fit = Nuts::new().draws(2000).target_accept(0.95).seed(1).run(&model)?;
    println!("{}", fit.summary());

    let repeated = Predictive::new(&fit).seed(2).run(&model)?.site("y")?;
    let (low, high) = (repeated.quantile(0.055)?[0], repeated.quantile(0.945)?[0]);
    println!("\nSchool 0 measured {}. A repeat would give {low:.1} to {high:.1}, 89 times in 100.", y[0]);
    Ok(())
}
