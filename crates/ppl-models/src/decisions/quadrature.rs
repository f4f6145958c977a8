//! Integrals over arms whose posteriors may differ in width by any factor, and roots of rising functions.

use ppl_core::internal::linalg::add_scaled;

use super::marginal::Marginal;

/// The most by which halving may change a panel's integral. What is left after extrapolating is far less.
const TOLERANCE: f64 = 1e-10;
/// Past this many halvings, what seems to be error is rounding.
const MAX_HALVINGS: usize = 20_000;

/// The integrals of the entries of `function`, by Simpson's rule on panels that grow away from each of the `arms`, and are halved
/// where they need it. The rule takes in the ends of its panels, so it cannot miss a step.
pub(super) fn integrate(arms: &[Marginal], function: impl Fn(f64) -> Vec<f64>) -> Vec<f64> {
    let reaches = arms.iter().map(|arm| arm.reach());
    let [start, end] =
        reaches.fold([f64::INFINITY, f64::NEG_INFINITY], |[a, b], [low, high]| [a.min(low), b.max(high)]);
    let bends: Vec<[f64; 2]> = arms.iter().map(|arm| arm.centre_and_width()).collect();
    let (mut from, mut first, mut halvings) = (start, function(start), 0);
    let mut totals = vec![0.0; first.len()];
    while from < end {
        let step = bends
            .iter()
            .map(|[centre, width]| (0.5 * width).max(0.25 * (from - centre).abs()))
            .fold(f64::INFINITY, f64::min);
        let to = (from + step).max(from.next_up());
        let last = function(to);
        let mut panels = vec![(from, to, [first, function(from.midpoint(to)), last.clone()])];
        while let Some((a, b, [left, middle, right])) = panels.pop() {
            let (centre, length) = (a.midpoint(b), b - a);
            let [early, late] = [a, b].map(|end| function(centre.midpoint(end)));
            let change = |at: usize| {
                length / 12.0 * (left[at] - 4.0 * early[at] + 6.0 * middle[at] - 4.0 * late[at] + right[at])
            };
            if halvings < MAX_HALVINGS
                && a < centre
                && centre < b
                && (0..totals.len()).any(|at| change(at).abs() > TOLERANCE)
            {
                halvings += 1;
                panels
                    .extend([(centre, b, [middle.clone(), late, right]), (a, centre, [left, early, middle])]);
            } else {
                // Boole's rule is what the two of Simpson's extrapolate to.
                let weighted = [(7.0, left), (32.0, early), (12.0, middle), (32.0, late), (7.0, right)];
                weighted
                    .iter()
                    .for_each(|(weight, values)| add_scaled(&mut totals, weight * length / 90.0, values));
            }
        }
        (from, first) = (to, last);
    }
    totals
}

/// Where a rising `function` passes 0, found from a `guess` that is good to about a `step`, by the Illinois method.
pub(super) fn crossing(guess: f64, mut step: f64, function: impl Fn(f64) -> f64) -> f64 {
    let at = |x: f64| (x, function(x));
    let mut old = at(guess);
    step = step.max(f64::MIN_POSITIVE).copysign(-old.1);
    let mut new = at(guess + step);
    while old.1 * new.1 > 0.0 && (new.0 + 4.0 * step).is_finite() {
        step *= 4.0;
        (old, new) = (new, at(new.0 + step));
    }
    for _ in 0..200 {
        if old.1 * new.1 >= 0.0 || new.1.abs() < 1e-12 || (new.0 - old.0).abs() <= 1e-13 * new.0.abs() {
            break;
        }
        let next = at(new.0 + (old.0 - new.0) * (new.1 / (new.1 - old.1)));
        (old, new) = (if next.1 * new.1 < 0.0 { new } else { (old.0, 0.5 * old.1) }, next);
    }
    if old.1 == 0.0 { old.0 } else { new.0 }
}
