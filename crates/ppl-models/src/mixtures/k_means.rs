//! Clusters to start from.

use ppl_core::internal::linalg::add_scaled;
use rand::RngExt;

use crate::random::{Rng, choose};

const MAX_ITERATIONS: usize = 30;

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// The cluster of each row of `x` and the centre of each cluster, by Lloyd's iteration from greedy k-means++ centres.
pub(crate) fn k_means(x: &[f64], width: usize, count: usize, rng: &mut Rng) -> (Vec<usize>, Vec<f64>) {
    let rows = || x.chunks_exact(width);
    let row = |index: usize| &x[index * width..][..width];
    let mut centres = row(rng.random_range(0..rows().len())).to_vec();
    let mut distances: Vec<f64> = rows().map(|own| distance(own, &centres)).collect();
    while centres.len() < count * width {
        let candidate = |_| {
            let centre = row(choose(&distances, rng));
            let nearer: Vec<f64> =
                rows().zip(&distances).map(|(own, known)| known.min(distance(own, centre))).collect();
            (nearer.iter().sum::<f64>(), centre, nearer)
        };
        let best = (0..2 + count.ilog2())
            .map(candidate)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there are candidates");
        centres.extend(best.1);
        distances = best.2;
    }
    let mut clusters = Vec::new();
    for _ in 0..MAX_ITERATIONS {
        let nearest = |own| {
            centres
                .chunks(width)
                .map(|centre| distance(own, centre))
                .enumerate()
                .min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let moved: Vec<usize> = rows().filter_map(|own| Some(nearest(own)?.0)).collect();
        if moved == clusters {
            break;
        }
        clusters = moved;
        let mut sizes = vec![0.0; count];
        clusters.iter().for_each(|&cluster| sizes[cluster] += 1.0);
        centres
            .chunks_mut(width)
            .zip(&sizes)
            .filter(|(_, size)| **size > 0.0)
            .for_each(|(centre, _)| centre.fill(0.0));
        rows().zip(&clusters).for_each(|(own, &cluster)| {
            add_scaled(&mut centres[cluster * width..], 1.0 / sizes[cluster], own)
        });
    }
    (clusters, centres)
}
