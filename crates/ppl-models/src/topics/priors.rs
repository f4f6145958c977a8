//! The two Dirichlet priors, and learning them from counts.

use libm::lgamma;
use ppl_core::internal::special::{digamma, polygamma};

/// Learning keeps each concentration within these, so that a topic that is idle for a while can come back.
const LEARNED: [f64; 2] = [1e-5, 1e5];

/// The most by which the log of one changes at a time.
const MAX_STEP: f64 = 0.7;

/// The concentrations of a Dirichlet prior on rows of counts: of topics in documents, or of words in topics.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Prior {
    pub entries: Vec<f64>,
    pub total: f64,
}

/// The log probability of some rows with their proportions integrated out, and the two sides of its slope.
#[derive(Clone, Debug)]
pub(super) struct Evidence {
    pub log: f64,
    /// For each entry.
    rises: Vec<Slope>,
    fall: Slope,
}

/// A sum of differences of the digamma function, and how fast it shrinks as the concentration grows.
#[derive(Clone, Copy, Debug, Default)]
struct Slope {
    size: f64,
    bend: f64,
}

impl Slope {
    /// The power of the concentration that it falls with.
    fn power(self, concentration: f64) -> f64 {
        concentration * self.bend / self.size
    }
}

/// The log gamma function and its first two derivatives.
fn gammas(x: f64) -> [f64; 3] {
    [lgamma(x), digamma(x), polygamma(1, x)]
}

/// The change in the log of each concentration that makes its rise equal the fall, if both go as powers. With powers of 1 and 0
/// it would be Minka's fixed-point step, which takes dozens of turns to move them all together.
fn log_steps(entries: &[f64], rises: &[Slope], fall: Slope) -> Vec<f64> {
    let total: f64 = entries.iter().sum();
    let alone = |(&own, rise): (&f64, &Slope)| {
        let power = if rise.size > 0.0 { rise.power(own).max(0.1) } else { 1.0 };
        ((rise.size / fall.size).ln().max(-MAX_STEP) / power, fall.power(total) / power)
    };
    let alone: Vec<(f64, f64)> = entries.iter().zip(rises).map(alone).collect();
    let (step, gain) = entries.iter().zip(&alone).fold((0.0, 0.0), |sums, (own, (step, gain))| {
        (sums.0 + own / total * step, sums.1 + own / total * gain)
    });
    let together = step / f64::max(1.0 - gain, 0.05);
    alone.iter().map(|(step, gain)| (step + gain * together).clamp(-MAX_STEP, MAX_STEP)).collect()
}

impl Prior {
    pub fn new(entries: Vec<f64>) -> Self {
        Self { total: entries.iter().sum(), entries }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Of no rows.
    pub fn evidence(&self) -> Evidence {
        Evidence { log: 0.0, rises: vec![Slope::default(); self.len()], fall: Slope::default() }
    }

    /// A share `rate` of a step towards the most evidence, for each entry by itself.
    pub fn learn_each(&mut self, evidence: &Evidence, rate: f64) {
        let steps = log_steps(&self.entries, &evidence.rises, evidence.fall);
        self.multiply(|entry| (rate * steps[entry]).exp());
    }

    /// The same for one factor on all entries.
    pub fn learn_scale(&mut self, evidence: &Evidence, rate: f64) {
        let add = |sum: Slope, (own, rise): (&f64, &Slope)| {
            let share = own / self.total;
            Slope { size: sum.size + share * rise.size, bend: sum.bend + share * share * rise.bend }
        };
        let rise = self.entries.iter().zip(&evidence.rises).fold(Slope::default(), add);
        let [least, most] =
            [f64::min, f64::max].map(|pick| self.entries.iter().copied().fold(f64::NAN, pick));
        let factor = (rate * log_steps(&[self.total], &[rise], evidence.fall)[0]).exp();
        let factor = factor.clamp((LEARNED[0] / least).min(1.0), (LEARNED[1] / most).max(1.0));
        self.multiply(|_| factor);
    }

    fn multiply(&mut self, factor: impl Fn(usize) -> f64) {
        let moved = |(entry, &own): (usize, &f64)| match factor(entry) {
            factor if factor.is_finite() => (own * factor).clamp(LEARNED[0].min(own), LEARNED[1].max(own)),
            _ => own,
        };
        *self = Self::new(self.entries.iter().enumerate().map(moved).collect());
    }
}

impl Evidence {
    /// Adds the counts that any rows have of one entry. They need not be whole.
    pub fn add_counts(&mut self, prior: &Prior, entry: usize, counts: impl IntoIterator<Item = f64>) {
        let own = prior.entries[entry];
        let mut at_zero = None;
        for count in counts.into_iter().filter(|count| own + count > own) {
            let (before, after, rise) =
                (*at_zero.get_or_insert_with(|| gammas(own)), gammas(own + count), &mut self.rises[entry]);
            self.log += after[0] - before[0];
            (rise.size, rise.bend) = (rise.size + (after[1] - before[1]), rise.bend + (before[2] - after[2]));
        }
    }

    /// Adds the total of one row.
    pub fn add_total(&mut self, prior: &Prior, total: f64) {
        let ([before, after], fall) = ([prior.total, prior.total + total].map(gammas), &mut self.fall);
        self.log -= after[0] - before[0];
        (fall.size, fall.bend) = (fall.size + (after[1] - before[1]), fall.bend + (before[2] - after[2]));
    }

    pub fn add_row(&mut self, prior: &Prior, counts: &[f64]) {
        counts.iter().enumerate().for_each(|(entry, &count)| self.add_counts(prior, entry, [count]));
        self.add_total(prior, counts.iter().sum());
    }
}

/// The priors of a fit, and which of them it learns.
#[derive(Clone, Debug)]
pub(super) struct Priors {
    pub alpha: Prior,
    pub eta: Prior,
    pub learns: [bool; 2],
}

impl Priors {
    pub fn learn(&mut self, [documents, topics]: &[Evidence; 2], rate: f64) {
        if self.learns[0] {
            self.alpha.learn_each(documents, rate);
        }
        if self.learns[1] {
            self.eta.learn_scale(topics, rate);
        }
    }
}

/// The count of each word in each topic, word by word, in rows that may be padded.
pub(super) struct WordCounts<'a, T> {
    pub counts: &'a [T],
    pub stride: usize,
    pub topics: usize,
}

impl<T: Copy + Into<f64>> WordCounts<'_, T> {
    fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = f64>> {
        self.counts.chunks_exact(self.stride).map(|row| row[..self.topics].iter().map(|&count| count.into()))
    }

    pub fn totals(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.topics];
        self.rows().for_each(|row| totals.iter_mut().zip(row).for_each(|(total, count)| *total += count));
        totals
    }

    pub fn evidence(&self, eta: &Prior) -> Evidence {
        let mut evidence = eta.evidence();
        self.rows().enumerate().for_each(|(word, row)| evidence.add_counts(eta, word, row));
        self.totals().into_iter().for_each(|total| evidence.add_total(eta, total));
        evidence
    }

    /// Adds `weight` times the posterior mean of the topics to `sums`, word by word.
    pub fn add_mean(&self, eta: &Prior, weight: f64, sums: &mut [f64]) {
        let scales: Vec<f64> = self.totals().iter().map(|total| weight / (total + eta.total)).collect();
        for ((row, sums), prior) in self.rows().zip(sums.chunks_exact_mut(self.topics)).zip(&eta.entries) {
            sums.iter_mut()
                .zip(row)
                .zip(&scales)
                .for_each(|((sum, count), scale)| *sum += (count + prior) * scale);
        }
    }
}
