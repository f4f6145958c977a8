//! The collapsed Gibbs sampler.

use pulp::bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};
use rand::{Rng as _, RngExt};

use super::Corpus;
use super::priors::{Evidence, Priors, WordCounts};
use crate::random::Rng;

/// The sweeps between two looks at the joint probability, and so between updates of the priors.
const INTERVAL: usize = 10;
/// The priors are left alone for this share of the sweeps, in which topics are still mostly noise.
const SETTLING: f64 = 0.05;
/// The topics are averaged over this share of the sweeps.
const AVERAGED: f64 = 0.2;

struct Chain<'a> {
    corpus: &'a Corpus,
    topics: usize,
    /// The topic of each token.
    labels: Vec<u16>,
    /// Word by word, the count in each topic, padded to whole vector registers.
    counts: Vec<i32>,
    stride: usize,
    totals: Vec<i32>,
    rng: Rng,
}

/// The mean of the topics, word by word, and the log joint probability at each look.
pub(super) fn sample(corpus: &Corpus, priors: &mut Priors, sweeps: usize, rng: Rng) -> (Vec<f64>, Vec<f64>) {
    let mut chain = Chain::new(corpus, priors, rng);
    let averaged = ((AVERAGED * sweeps as f64) as usize).div_ceil(INTERVAL).max(1);
    let (mut mean, mut objectives) = (vec![0.0; priors.eta.len() * chain.topics], Vec::new());
    for left in (0..sweeps).rev() {
        Arch::new().dispatch(Sweep(&mut chain, priors));
        if left % INTERVAL == 0 {
            let evidence = chain.evidence(priors);
            objectives.push(evidence[0].log + evidence[1].log);
            if left / INTERVAL < averaged {
                chain.word_counts().add_mean(&priors.eta, 1.0 / averaged as f64, &mut mean);
            }
            if left > 0 && (left as f64) < (1.0 - SETTLING) * sweeps as f64 {
                priors.learn(&evidence, 1.0);
            }
        }
    }
    (mean, objectives)
}

struct Lanes;

impl WithSimd for Lanes {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        S::F32_LANES
    }
}

struct Sweep<'a, 'c>(&'a mut Chain<'c>, &'a Priors);

impl WithSimd for Sweep<'_, '_> {
    type Output = ();

    /// Few topics get loops of a known length.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.0.stride / S::F32_LANES {
            1 => self.0.sweep(simd, self.1, 1),
            2 => self.0.sweep(simd, self.1, 2),
            3 => self.0.sweep(simd, self.1, 3),
            4 => self.0.sweep(simd, self.1, 4),
            rows => self.0.sweep(simd, self.1, rows),
        }
    }
}

impl<'a> Chain<'a> {
    fn new(corpus: &'a Corpus, priors: &Priors, mut rng: Rng) -> Self {
        let topics = priors.alpha.len();
        let stride = topics.next_multiple_of(Arch::new().dispatch(Lanes));
        let labels: Vec<u16> = corpus.words.iter().map(|_| rng.random_range(0..topics) as u16).collect();
        let (mut counts, mut totals) = (vec![0; priors.eta.len() * stride], vec![0; topics]);
        for (&word, &label) in corpus.words.iter().zip(&labels) {
            counts[word as usize * stride + usize::from(label)] += 1;
            totals[usize::from(label)] += 1;
        }
        Self { corpus, topics, labels, counts, stride, totals, rng }
    }

    fn word_counts(&self) -> WordCounts<'_, i32> {
        WordCounts { counts: &self.counts, stride: self.stride, topics: self.topics }
    }

    fn evidence(&self, Priors { alpha, eta, .. }: &Priors) -> [Evidence; 2] {
        let (mut documents, mut counts) = (alpha.evidence(), vec![0.0; self.topics]);
        for index in 0..self.corpus.len() {
            counts.fill(0.0);
            self.labels[self.corpus.span(index)].iter().for_each(|&label| counts[usize::from(label)] += 1.0);
            documents.add_row(alpha, &counts);
        }
        [documents, self.word_counts().evidence(eta)]
    }

    /// A token's topic has the weight `(its word's count there + eta) × share`, where the share is
    /// `(its document's count there + alpha) / (the topic's total + all of eta)`.
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S, priors: &Priors, rows: usize) {
        let (Self { corpus, topics, labels, counts, totals, rng, .. }, stride) = (self, rows * S::F32_LANES);
        let narrow = |entries: &[f64]| entries.iter().map(|&own| own as f32).collect::<Vec<f32>>();
        let (alpha, eta, all_eta) =
            (narrow(&priors.alpha.entries), narrow(&priors.eta.entries), priors.eta.total as f32);
        let [mut shares, mut sums, mut places] = [(); 3].map(|()| vec![simd.splat_f32s(0.0); rows]);
        cast_slice_mut::<_, f32>(&mut places)
            .iter_mut()
            .enumerate()
            .for_each(|(topic, own)| *own = topic as f32);
        let (shares, sums, places, mut held) =
            (&mut shares[..rows], &mut sums[..rows], &places[..rows], vec![0_i32; *topics]);
        let share =
            |topic: usize, held: i32, total: i32| (held as f32 + alpha[topic]) / (total as f32 + all_eta);
        for index in 0..corpus.len() {
            let (words, labels) = (corpus.words_of(index), &mut labels[corpus.span(index)]);
            held.fill(0);
            labels.iter().for_each(|&label| held[usize::from(label)] += 1);
            for topic in 0..*topics {
                cast_slice_mut(shares)[topic] = share(topic, held[topic], totals[topic]);
            }
            for (&word, label) in words.iter().zip(labels) {
                let (own, eta) = (&mut counts[word as usize * stride..][..stride], eta[word as usize]);
                let old = usize::from(*label);
                // The token is left out in registers: writing one number would stall the load of its whole row.
                let (place, zero) = (simd.splat_f32s(old as f32), simd.splat_f32s(0.0));
                let (mut running, registers) = (zero, &S::as_simd_i32s(own).0[..rows]);
                for row in 0..rows {
                    let counts = simd.add_f32s(to_floats::<S>(registers[row]), simd.splat_f32s(eta));
                    let shares = simd.select_f32s(simd.equal_f32s(places[row], place), zero, shares[row]);
                    running = simd.add_f32s(running, simd.mul_f32s(counts, shares));
                    sums[row] = running;
                }
                // Most tokens stay, which takes no search.
                let without = share(old, held[old] - 1, totals[old] - 1);
                let (stay, [uniform, _]) = (((own[old] - 1) as f32 + eta) * without, uniforms(rng));
                if uniform * simd.reduce_sum_f32s(running) < (1.0 - uniform) * stay {
                    continue;
                }
                let Some(new) = pick::<S>(sums, uniforms(rng)).filter(|&new| new < *topics && new != old)
                else {
                    continue;
                };
                *label = new as u16;
                (own[old], held[old], totals[old]) = (own[old] - 1, held[old] - 1, totals[old] - 1);
                (own[new], held[new], totals[new]) = (own[new] + 1, held[new] + 1, totals[new] + 1);
                let shares = cast_slice_mut(shares);
                (shares[old], shares[new]) = (without, share(new, held[new], totals[new]));
            }
        }
    }
}

#[inline(always)]
fn uniforms(rng: &mut Rng) -> [f32; 2] {
    let bits = rng.next_u64();
    [bits >> 40, (bits >> 16) & 0xFF_FFFF].map(|bits| bits as i32 as f32 / (1 << 24) as f32)
}

/// The compiler makes one instruction of it.
#[inline(always)]
fn to_floats<S: Simd>(counts: S::i32s) -> S::f32s {
    let mut register = [counts];
    cast_slice_mut::<S::i32s, i32>(&mut register)
        .iter_mut()
        .for_each(|own| *own = (*own as f32).to_bits().cast_signed());
    cast_slice(&register)[0]
}

/// Chooses a lane by its total, and then a row by the running `sums` down that lane. Rounding may choose none.
#[inline(always)]
fn pick<S: Simd>(sums: &[S::f32s], [across, down]: [f32; 2]) -> Option<usize> {
    let (rows, mut running) = (sums.len(), [sums[sums.len() - 1]]);
    let (sums, running): (&[f32], &mut [f32]) = (cast_slice(sums), cast_slice_mut(&mut running));
    (1..S::F32_LANES).for_each(|lane| running[lane] += running[lane - 1]);
    let level = across * running[S::F32_LANES - 1];
    let lane = running.iter().map(|&sum| usize::from(sum <= level)).sum::<usize>();
    let level = down * sums.get((rows - 1) * S::F32_LANES + lane)?;
    let (mut row, mut left) = (0, rows);
    while left > 1 {
        let half = left / 2;
        row = std::hint::select_unpredictable(
            sums[(row + half - 1) * S::F32_LANES + lane] <= level,
            row + half,
            row,
        );
        left -= half;
    }
    Some(row * S::F32_LANES + lane)
}
