//! The settings of each kind of classifier.

use ppl_core::{Data, Result};
use ppl_infer::Table;

use super::fitting::{Dependence, Settings};
use super::{BayesClassifier, Feature};

/// Takes the columns to be independent within each class. Missing values are left out, in fitting and in predicting.
///
/// ```
/// # use ppl_infer::Table;
/// # use ppl_models::classifiers::{Feature, NaiveBayes};
/// let fruit = Table::parse_csv(
///     "id,colour,grams,kind\n1,red,150,apple\n2,green,170,apple\n3,red,,apple\n4,red,8,cherry\n5,black,10,cherry\n",
/// )?;
/// let classifier = NaiveBayes::new().treat(["id"], Feature::Ignored).fit(&fruit, "kind")?;
/// let new = Table::parse_csv("colour,grams\nred,9\n,140\n")?;
/// assert_eq!(classifier.predict(&new)?.labels(), ["cherry", "apple"]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NaiveBayes(Settings);

impl NaiveBayes {
    /// The default settings.
    pub fn new() -> Self {
        Self(Settings::new(Dependence::None))
    }
}

impl Default for NaiveBayes {
    fn default() -> Self {
        Self::new()
    }
}

/// Lets each discrete column depend on one other, besides the class. Numbers are [binned](Feature::Binned) to take part, and those
/// that are made Gaussian or multinomial depend on the class alone. Missing values are summed out.
///
/// ```
/// # use ppl_infer::Table;
/// # use ppl_models::classifiers::OneDependence;
/// // Neither column says anything alone, so naive Bayes could not learn this.
/// let xor = Table::parse_csv(&format!("a,b,differ\n{}", "x,x,no\nx,y,yes\ny,x,yes\ny,y,no\n".repeat(5)))?;
/// assert_eq!(OneDependence::aode().fit(&xor, "differ")?.accuracy(&xor)?, 1.0);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct OneDependence(Settings);

impl OneDependence {
    /// SPODE: this one column, the super-parent, is the parent of all the others.
    pub fn spode(super_parent: impl Into<String>) -> Self {
        Self(Settings::new(Dependence::SuperParent(super_parent.into())))
    }

    /// AODE: the average of the SPODE of every column that a row has. With none it is naive Bayes.
    pub fn aode() -> Self {
        Self(Settings::new(Dependence::Averaged))
    }

    /// TAN: the columns form the tree of greatest mutual information given the class, with the first as its root.
    pub fn tan() -> Self {
        Self(Settings::new(Dependence::Tree))
    }

    /// AODE uses a column as a super-parent only where its value occurred this often in training. The default is 1. SPODE and
    /// TAN have no use for it.
    pub fn min_count(self, min_count: usize) -> Self {
        Self(Settings { min_count, ..self.0 })
    }
}

macro_rules! learner {
    ($($learner:ident),*) => {$(
        impl $learner {
            /// The count that is added to each class, label and multinomial column. The default is 1, which is Laplace's.
            pub fn pseudo_count(self, pseudo_count: f64) -> Self {
                Self(Settings { pseudo_count, ..self.0 })
            }

            /// Says how to model these columns, by name or, in a matrix, by position.
            pub fn treat(mut self, columns: impl IntoIterator<Item: ToString>, feature: Feature) -> Self {
                self.0.named.extend(columns.into_iter().map(|column| (column.to_string(), feature)));
                self
            }

            /// Says how to model all the other columns. By default that follows from what each holds: see [`Feature`].
            pub fn treat_others(self, feature: Feature) -> Self {
                Self(Settings { others: Some(feature), ..self.0 })
            }

            /// Whether a label that did not occur in training counts as missing when predicting. By default it is an error.
            pub fn unseen_as_missing(self, unseen_as_missing: bool) -> Self {
                Self(Settings { unseen_as_missing, ..self.0 })
            }

            /// Learns to predict the column `target` from the others. Rows that lack it are left out.
            pub fn fit(&self, table: &Table, target: &str) -> Result<BayesClassifier> {
                self.0.fit_table(table, target)
            }

            /// The same from a matrix of shape `[row, column]`, in which NaN is missing, and a class for each row.
            pub fn fit_matrix(&self, x: impl Data, classes: impl IntoIterator<Item: ToString>) -> Result<BayesClassifier> {
                self.0.fit_matrix(&x.to_array()?, &crate::names::strings(classes))
            }
        }
    )*};
}
learner!(NaiveBayes, OneDependence);
