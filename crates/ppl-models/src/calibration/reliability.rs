//! Accuracy against confidence, in bins.

use ppl_core::{Data, Result};
use ppl_infer::Plot;
use ppl_infer::internal::reliability_plot;

use crate::classes::Classes;
use crate::errors::check_between;
use crate::logs::first_largest;

const MAX_BINS: usize = 100_000;

/// How often predictions are right, by how confident they were, in bins of equal width.
///
/// With several classes it is of each row's likeliest one. A vector is taken as it is: of probabilities of class 1, or of confidences
/// with whether each was right as its label.
///
/// ```
/// # use ppl_models::calibration::Reliability;
/// let reliability = Reliability::new([1.0, 0.92, 0.92, 0.65], [false, true, true, true], 10)?;
/// assert!((reliability.ece() - 0.2975).abs() < 1e-12 && (reliability.mce() - 0.35).abs() < 1e-12);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Reliability {
    bins: Vec<Bin>,
}

/// The predictions whose confidence is above `lower` and at most `upper`. The first bin also has those of 0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bin {
    /// Where it starts.
    pub lower: f64,
    /// Where it ends.
    pub upper: f64,
    /// How many it has.
    pub count: usize,
    /// Their mean confidence.
    pub confidence: f64,
    /// The share of them that were right.
    pub accuracy: f64,
}

impl Reliability {
    /// With so many `bins`, usually 10 or 15.
    pub fn new(probabilities: impl Data, labels: impl Data, bins: usize) -> Result<Self> {
        check_between("bins", bins, 1, MAX_BINS)?;
        let probabilities = Classes::probabilities(probabilities)?;
        let edge = |bin: usize| bin as f64 / bins as f64;
        let mut all: Vec<Bin> = (0..bins)
            .map(|bin| Bin {
                lower: edge(bin),
                upper: edge(bin + 1),
                count: 0,
                confidence: 0.0,
                accuracy: 0.0,
            })
            .collect();
        for (row, label) in probabilities.rows().zip(probabilities.labels(labels)?) {
            let class = if probabilities.is_vector { 1 } else { first_largest(row) };
            let place = all.partition_point(|bin| bin.upper < row[class]);
            let bin = &mut all[place];
            (bin.count, bin.confidence, bin.accuracy) =
                (bin.count + 1, bin.confidence + row[class], bin.accuracy + f64::from(class == label));
        }
        let averaged = |bin: Bin| Bin {
            confidence: bin.confidence / bin.count as f64,
            accuracy: bin.accuracy / bin.count as f64,
            ..bin
        };
        Ok(Self { bins: all.into_iter().filter(|bin| bin.count > 0).map(averaged).collect() })
    }

    /// Those that are not empty, in order.
    pub fn bins(&self) -> &[Bin] {
        &self.bins
    }

    /// The expected calibration error: the gap between a bin's accuracy and its confidence, averaged over the predictions. Chance
    /// alone makes it up to about `0.4 sqrt(bins / rows)`.
    pub fn ece(&self) -> f64 {
        let total: f64 =
            self.bins.iter().map(|bin| bin.count as f64 * (bin.accuracy - bin.confidence).abs()).sum();
        total / self.bins.iter().map(|bin| bin.count).sum::<usize>() as f64
    }

    /// The maximum calibration error: the largest gap of any bin.
    pub fn mce(&self) -> f64 {
        self.bins.iter().map(|bin| (bin.accuracy - bin.confidence).abs()).fold(0.0, f64::max)
    }

    /// The reliability diagram, over a histogram of the confidences. Points under the diagonal are overconfident.
    pub fn plot(&self) -> Result<Plot> {
        let bins = self
            .bins
            .iter()
            .map(|bin| [bin.lower, bin.upper, bin.count as f64, bin.confidence, bin.accuracy]);
        reliability_plot(&format!("ECE {:.3}", self.ece()), &bins.collect::<Vec<_>>())
    }
}
