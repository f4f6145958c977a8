//! From columns to a classifier's structure and numbers.

use ppl_core::{Array, Result};
use ppl_infer::Table;
use ppl_infer::internal::quoted;

use super::classifier::Numbers;
use super::columns::{Coding, Columns};
use super::structure::{Structure, Tree};
use super::{BayesClassifier, Feature};
use crate::errors::{check_between, check_weight, error};
use crate::graphical::{MAX_STATES, MISSING, mutual_information, spanning_tree};
use crate::names::Names;

/// The most numbers in all the tables.
const MAX_ENTRIES: usize = 1 << 27;
/// No class's variance is under this share of its column's.
const VARIANCE_FLOOR: f64 = 1e-9;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Dependence {
    None,
    SuperParent(String),
    Averaged,
    Tree,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub dependence: Dependence,
    pub pseudo_count: f64,
    pub named: Vec<(String, Feature)>,
    pub others: Option<Feature>,
    pub unseen_as_missing: bool,
    pub min_count: usize,
}

/// The position of a column, whose letter case counts only where it must.
fn find(names: &Names, name: &str) -> Result<usize> {
    let alike = || names.list().iter().position(|own| own.to_lowercase() == name.trim().to_lowercase());
    let absent = || error!(Data, "no column is named {}; there are {}", quoted(name), names.listed());
    names.get(name).or_else(alike).ok_or_else(absent)
}

impl Settings {
    pub fn new(dependence: Dependence) -> Self {
        Self {
            dependence,
            pseudo_count: 1.0,
            named: Vec::new(),
            others: None,
            unseen_as_missing: false,
            min_count: 1,
        }
    }

    pub fn fit_table(&self, table: &Table, target: &str) -> Result<BayesClassifier> {
        let table = table.complete_rows([target])?;
        let (columns, classes) = (Columns::Table(&table), Columns::Table(&table).labels(target)?);
        let labels = columns.states(target, &Coding::Labels(classes.clone()), false)?;
        self.fit(&columns, Some(target), classes, &labels)
    }

    pub fn fit_matrix(&self, x: &Array, given: &[String]) -> Result<BayesClassifier> {
        let (columns, mut classes) = (Columns::of_matrix(x)?, given.to_vec());
        if given.len() != columns.rows() {
            return Err(error!(Shape, "`x` has {} rows, but `classes` has {}", columns.rows(), given.len()));
        }
        if let Some(row) = given.iter().position(|class| class == "NaN") {
            return Err(error!(Data, "the class of row {row} is NaN; leave out the rows that have none"));
        }
        let number = |class: &String| class.parse().unwrap_or(f64::INFINITY);
        classes.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| a.cmp(b)));
        classes.dedup();
        if classes.len() > MAX_STATES {
            return Err(error!(
                TooLarge,
                "there are {} classes, past the limit of {MAX_STATES}",
                classes.len()
            ));
        }
        let names = Names::new(&classes);
        self.fit(
            &columns,
            None,
            classes,
            &given.iter().filter_map(|class| Some(names.get(class)? as u16)).collect::<Vec<_>>(),
        )
    }

    fn fit(
        &self,
        columns: &Columns<'_>,
        target: Option<&str>,
        classes: Vec<String>,
        labels: &[u16],
    ) -> Result<BayesClassifier> {
        check_weight("pseudo_count", self.pseudo_count)?;
        if labels.is_empty() {
            return Err(error!(InvalidArgument, "there are no rows with a class to learn from"));
        }
        let mut structure = self.sort_columns(columns, target, classes)?;
        let states = structure.discrete.iter().map(|(name, coding)| columns.states(name, coding, false));
        let counter = Counter {
            settings: self,
            labels,
            states: states.collect::<Result<_>>()?,
            classes: structure.classes.len(),
        };
        structure.trees = counter.trees(&structure)?;

        let mut numbers = Numbers::default();
        for tree in &structure.trees {
            counter.count(&structure, tree, &mut numbers.tables);
        }
        for name in &structure.gaussian {
            numbers.normals.extend(counter.normals(&columns.numbers(name)?));
        }
        for name in &structure.multinomial {
            let mut totals = vec![0.0; counter.classes];
            columns
                .counts(name)?
                .iter()
                .zip(labels)
                .for_each(|(count, &class)| totals[usize::from(class)] += count.unwrap_or(0.0));
            numbers.shares.extend(totals);
        }
        for class in 0..counter.classes {
            let mut row: Vec<f64> =
                numbers.shares.iter().skip(class).step_by(counter.classes).copied().collect();
            smooth(&mut row, self.pseudo_count);
            numbers
                .shares
                .iter_mut()
                .skip(class)
                .step_by(counter.classes)
                .zip(row)
                .for_each(|(share, log)| *share = log);
        }
        Ok(BayesClassifier { structure, numbers })
    }

    /// A structure with no trees yet.
    fn sort_columns(
        &self,
        columns: &Columns<'_>,
        target: Option<&str>,
        classes: Vec<String>,
    ) -> Result<Structure> {
        let names = columns.names();
        let mut features = vec![self.others; names.len()];
        for (name, feature) in &self.named {
            features[find(&names, name)?] = Some(*feature);
        }
        if let Some(target) = target {
            features[find(&names, target)?] = Some(Feature::Ignored);
        }
        let (mut discrete, mut gaussian, mut multinomial) = (Vec::new(), Vec::new(), Vec::new());
        for (name, chosen) in names.list().iter().cloned().zip(features) {
            let is_numeric = chosen != Some(Feature::Ignored) && columns.is_numeric(&name)?;
            let is_binary = || {
                Ok::<_, ppl_core::Error>(
                    columns.numbers(&name)?.iter().flatten().all(|&x| x == 0.0 || x == 1.0),
                )
            };
            let feature = match chosen {
                Some(feature) => feature,
                None if !is_numeric => Feature::Categorical,
                None if is_binary()? => Feature::Bernoulli,
                None if self.dependence == Dependence::None => Feature::Gaussian,
                None => Feature::Binned(((columns.rows() as f64).cbrt() as usize).clamp(2, 10)),
            };
            let coding = match feature {
                Feature::Categorical => match columns.labels(&name)? {
                    labels if labels.is_empty() => continue,
                    labels => Coding::Labels(labels),
                },
                Feature::Bernoulli if is_numeric && chosen.is_some() => Coding::Cuts(vec![0.0]),
                Feature::Bernoulli => Coding::Boolean,
                Feature::Binned(bins) => {
                    check_between("Binned", bins, 1, MAX_STATES)?;
                    Coding::binned(&columns.numbers(&name)?, bins)
                }
                Feature::Gaussian | Feature::Multinomial | Feature::Ignored => {
                    gaussian.extend((feature == Feature::Gaussian).then(|| name.clone()));
                    multinomial.extend((feature == Feature::Multinomial).then_some(name));
                    continue;
                }
            };
            discrete.push((name, coding));
        }
        let (target, width) = (target.map(str::to_owned), target.is_none().then_some(names.len()));
        let (unseen_as_missing, trees) = (self.unseen_as_missing, Vec::new());
        Ok(Structure { target, width, classes, unseen_as_missing, discrete, gaussian, multinomial, trees })
    }
}

/// Turns counts into log probabilities. With nothing to go by, they are equal.
fn smooth(counts: &mut [f64], pseudo_count: f64) {
    let (total, len) = (counts.iter().sum::<f64>() + pseudo_count * counts.len() as f64, counts.len() as f64);
    let is_informed = total > 0.0 && total.is_finite();
    counts.iter_mut().for_each(|count| {
        *count = if is_informed { ((*count + pseudo_count) / total).ln() } else { -len.ln() }
    });
}

struct Counter<'c> {
    settings: &'c Settings,
    labels: &'c [u16],
    classes: usize,
    /// By discrete column.
    states: Vec<Vec<u16>>,
}

impl Counter<'_> {
    fn trees(&self, structure: &Structure) -> Result<Vec<Tree>> {
        let (count, size) = (self.states.len(), |column: usize| structure.size(Some(column)));
        let (all_states, widest) = (0..count)
            .fold((0.0, 0.0_f64), |(sum, most), own| (sum + size(own) as f64, most.max(size(own) as f64)));
        let copies = match self.settings.dependence {
            Dependence::None => 1.0,
            Dependence::Averaged => all_states,
            Dependence::SuperParent(_) | Dependence::Tree => widest,
        };
        let entries = self.classes as f64
            * (all_states * copies + (structure.gaussian.len() + structure.multinomial.len()) as f64);
        if entries > MAX_ENTRIES as f64 {
            let advice = "make identifiers a `Feature::Ignored`, or use fewer columns or `NaiveBayes`";
            return Err(error!(
                TooLarge,
                "the tables could need {entries:.1e} numbers, past the limit of {MAX_ENTRIES}; {advice}"
            ));
        }
        let plain = |links| Tree { links, applies: Vec::new() };
        let naive = plain((0..count).map(|column| (column, None)).collect());
        let star = |root: usize| {
            let mut seen = vec![0; size(root)];
            self.states[root]
                .iter()
                .filter(|&&state| state != MISSING)
                .for_each(|&state| seen[usize::from(state)] += 1);
            let others = (0..count).filter(|&column| column != root).map(|column| (column, Some(root)));
            let applies = seen.into_iter().map(|seen| seen >= self.settings.min_count).collect();
            Tree { links: [(root, None)].into_iter().chain(others).collect(), applies }
        };
        Ok(match &self.settings.dependence {
            Dependence::None => vec![naive],
            Dependence::Averaged => [naive].into_iter().chain((0..count).map(star)).collect(),
            Dependence::SuperParent(name) => {
                let root = find(&Names::new(structure.discrete.iter().map(|own| &own.0)), name);
                vec![star(root.map_err(|cause| {
                    error!(UnknownSite, "the super-parent must be a discrete feature, but of those, {cause}")
                })?)]
            }
            Dependence::Tree => {
                let column = |own: usize| (&self.states[own][..], size(own));
                let parents = spanning_tree(count, 0, |a, b| {
                    mutual_information(column(a), column(b), Some((self.labels, self.classes)))
                });
                let mut links: Vec<_> = parents.iter().copied().enumerate().collect();
                links.sort_by_cached_key(|&(column, _)| {
                    std::iter::successors(Some(column), |&own| parents[own]).count()
                });
                vec![plain(links)]
            }
        })
    }

    /// Adds a tree's logs to `logs`. Each table is counted from the rows that have its columns.
    fn count(&self, structure: &Structure, tree: &Tree, logs: &mut Vec<f64>) {
        // A super-parent and the class are smoothed together, as one variable.
        let root = tree.links.first().filter(|_| !tree.applies.is_empty()).map(|link| link.0);
        let (mut prior, pseudo_count) = (vec![0.0; self.classes], self.settings.pseudo_count);
        for (row, &class) in self.labels.iter().enumerate() {
            prior[usize::from(class)] += f64::from(root.is_none_or(|root| self.states[root][row] != MISSING));
        }
        smooth(&mut prior, pseudo_count * structure.size(root) as f64);
        logs.extend(prior);
        for &(column, parent) in &tree.links {
            let (size, mut table) =
                (structure.size(Some(column)), vec![0.0; structure.table_len((column, parent))]);
            for (row, &class) in self.labels.iter().enumerate() {
                let (own, given) =
                    (self.states[column][row], parent.map_or(0, |parent| self.states[parent][row]));
                if own != MISSING && given != MISSING {
                    table[(usize::from(class) * structure.size(parent) + usize::from(given)) * size
                        + usize::from(own)] += 1.0;
                }
            }
            table.chunks_mut(size).for_each(|row| smooth(row, pseudo_count));
            logs.extend(table);
        }
    }

    /// The mean and sd for each class. A class with too few values takes the whole column's.
    fn normals(&self, column: &[Option<f64>]) -> impl Iterator<Item = f64> + use<> {
        let mut groups = vec![Vec::new(); self.classes];
        column.iter().zip(self.labels).for_each(|(x, &class)| groups[usize::from(class)].extend(x));
        let moments = |values: &[f64], [mean, variance]: [f64; 2]| {
            let (count, first) = (values.len() as f64, values.first().copied().unwrap_or(mean));
            let mean = first + values.iter().map(|x| x - first).sum::<f64>() / count.max(1.0);
            [
                mean,
                if count < 2.0 {
                    variance
                } else {
                    values.iter().map(|x| (x - mean).powi(2) / (count - 1.0)).sum()
                },
            ]
        };
        let [mean, variance] = moments(&groups.concat(), [0.0; 2]);
        // A constant column is then the same for every class.
        let floor = if variance > 1e-290 { VARIANCE_FLOOR * variance } else { 1.0 };
        groups
            .into_iter()
            .map(move |own| moments(&own, [mean, variance]))
            .flat_map(move |[mean, own]| [mean, own.max(floor).sqrt()])
    }
}
