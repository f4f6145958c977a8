//! The search for the most promising point of the unit cube.

use ppl_core::Result;
use ppl_infer::internal::Climb;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::space::Range;
use super::surrogate::Appraisal;
use crate::random::{Rng, normals};

/// Candidates are this many points of the whole cube, and as many near the best trials.
const CANDIDATES: usize = 480;
/// How many of each kind are climbed from, and for how many steps.
const CLIMBS: usize = 2;
const STEPS: usize = 40;
/// Of central differences. Their points go through the surrogate together, which costs little more than one does.
const DIFFERENCE: f64 = 1e-4;
/// A candidate near a trial moves about this many of its coordinates.
const MOVED: f64 = 5.0;

/// The point of this `index` in a Latin hypercube of `count`.
pub(super) fn spread_out(index: usize, count: usize, width: usize, rng: &mut Rng) -> Vec<f64> {
    let coordinate = |_| {
        let mut cells: Vec<f64> =
            (0..count).map(|cell| (cell as f64 + rng.random::<f64>()) / count as f64).collect();
        cells.shuffle(rng);
        cells[index]
    };
    (0..width).map(coordinate).collect()
}

pub(super) fn anywhere(width: usize, rng: &mut Rng) -> impl Iterator<Item = Vec<f64>> {
    (0..CANDIDATES).map(move |_| (0..width).map(|_| rng.random()).collect())
}

/// Points that the `ranges` can take, the most promising first. `leaders` are those of the best trials.
pub(super) fn ranked(
    appraisal: &Appraisal,
    ranges: &[Range],
    leaders: &[&[f64]],
    rng: &mut Rng,
) -> Result<Vec<Vec<f64>>> {
    let width = ranges.len();
    let snapped = |point: Vec<f64>| -> Vec<f64> {
        point.iter().zip(ranges).map(|(&own, range)| range.to_unit(range.value_at(own))).collect()
    };
    let mut points: Vec<Vec<f64>> = anywhere(width, rng).map(snapped).collect();
    for leader in leaders.iter().cycle().take(CANDIDATES) {
        let reach = 10_f64.powf(rng.random_range(-3.0..-0.5));
        let steps = normals(width, rng)
            .into_iter()
            .map(|step| if rng.random_bool((MOVED / width as f64).min(1.0)) { reach * step } else { 0.0 });
        points.push(snapped(leader.iter().zip(steps).map(|(own, step)| own + step).collect()));
    }
    let mut scored: Vec<(f64, Vec<f64>)> =
        appraisal.scores(&points.concat(), rng)?.into_iter().zip(points).collect();
    let best_first = |scored: &mut [(f64, Vec<f64>)]| scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    if appraisal.can_be_climbed() {
        scored.chunks_mut(CANDIDATES).for_each(best_first);
        let starts = scored.chunks(CANDIDATES).flat_map(|kind| &kind[..CLIMBS]);
        let peaks = starts
            .map(|(_, start)| climbed(appraisal, start, rng).map(snapped))
            .collect::<Result<Vec<_>>>()?;
        scored.extend(appraisal.scores(&peaks.concat(), rng)?.into_iter().zip(peaks));
    }
    best_first(&mut scored);
    Ok(scored.into_iter().map(|(_, point)| point).collect())
}

/// It climbs in angles, whose sines reach the faces of the cube and never leave it. Whole numbers count as real.
fn climbed(appraisal: &Appraisal, start: &[f64], rng: &mut Rng) -> Result<Vec<f64>> {
    let unit = |angle: f64| 0.5 * (1.0 + angle.sin());
    let height = |angles: &[f64], gradient: &mut [f64]| {
        let shifts =
            (0..angles.len()).flat_map(|axis| [(axis, DIFFERENCE), (axis, -DIFFERENCE)]).chain([(0, 0.0)]);
        let point = |(axis, shift)| {
            angles
                .iter()
                .enumerate()
                .map(move |(own, angle)| unit(angle + if own == axis { shift } else { 0.0 }))
        };
        let Ok(scores) = appraisal.scores(&shifts.flat_map(point).collect::<Vec<_>>(), rng) else {
            return f64::NEG_INFINITY;
        };
        gradient
            .iter_mut()
            .zip(scores.as_chunks().0)
            .for_each(|(slope, [up, down])| *slope = (up - down) / (2.0 * DIFFERENCE));
        scores[2 * angles.len()]
    };
    let mut climb = Climb::new(
        height,
        start.iter().map(|own| (2.0 * own - 1.0).clamp(-0.999, 0.999).asin()).collect(),
        Vec::new(),
    )?;
    for _ in 0..STEPS {
        let before = climb.height();
        if !(before.is_finite() && climb.step()?) || climb.height() - before < 1e-7 {
            break;
        }
    }
    Ok(climb.position().iter().map(|&angle| unit(angle)).collect())
}
