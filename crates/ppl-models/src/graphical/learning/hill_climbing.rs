//! Greedy search over structures.

use std::collections::VecDeque;
use std::sync::Arc;

use ppl_core::Result;
use ppl_infer::internal::quoted;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::score::Combinations;
use super::{Cases, Score};
use crate::errors::{check_between, error};
use crate::graphical::Dag;
use crate::graphical::tables::count_entries;
use crate::names::Names;

/// The search holds a number for each pair.
const MAX_VARIABLES: usize = 2000;
const MAX_TABU: usize = 10_000;
/// Gains closer than this, for each case, are ties: equivalent graphs differ by rounding alone.
const TIE: f64 = 1e-11;

/// Adds, removes or reverses the one arrow that gains most, until none gains. That finds a local optimum of the [`Score`].
/// Observations cannot show the direction of every arrow: graphs that are Markov equivalent score the same.
///
/// ```
/// # use ppl_models::graphical::{BayesianNetwork, HillClimbing, Node, Score};
/// let coin = |name| Node::new(name, 0..2).table([0.5, 0.5]);
/// let effect = Node::new("c", 0..2).given(["a", "b"]).table([[0.9, 0.1], [0.5, 0.5], [0.5, 0.5], [0.05, 0.95]]);
/// let truth = BayesianNetwork::new([coin("a"), coin("b"), effect])?;
/// let found = HillClimbing::new().score(Score::BDeu(1.0)).fit(&truth.simulate(2000, 1)?)?;
/// assert_eq!(&found, truth.dag());
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HillClimbing {
    score: Score,
    max_parents: usize,
    tabu: usize,
    start: Option<Dag>,
    required: Vec<(String, String)>,
    forbidden: Vec<(String, String)>,
}

impl Default for HillClimbing {
    fn default() -> Self {
        Self {
            score: Score::Bic,
            max_parents: usize::MAX,
            tabu: 50,
            start: None,
            required: Vec::new(),
            forbidden: Vec::new(),
        }
    }
}

impl HillClimbing {
    /// By BIC, from a graph with no arrows.
    pub fn new() -> Self {
        Self::default()
    }

    /// What to climb.
    pub fn score(self, score: Score) -> Self {
        Self { score, ..self }
    }

    /// The search gives no node more parents than this.
    pub fn max_parents(self, max_parents: usize) -> Self {
        Self { max_parents, ..self }
    }

    /// How many steps it takes past the best graph so far in search of a better, without going back to a recent one.
    /// The default is 50, the most is 10,000, and 0 is plain hill climbing.
    pub fn tabu(self, tabu: usize) -> Self {
        Self { tabu, ..self }
    }

    /// The arrows to start from.
    pub fn start(self, start: &Dag) -> Self {
        Self { start: Some(start.clone()), ..self }
    }

    /// An arrow that the result must have.
    pub fn require(mut self, parent: impl Into<String>, child: impl Into<String>) -> Self {
        self.required.push((parent.into(), child.into()));
        self
    }

    /// An arrow that it must not have.
    pub fn forbid(mut self, parent: impl Into<String>, child: impl Into<String>) -> Self {
        self.forbidden.push((parent.into(), child.into()));
        self
    }

    /// The structure over all the variables of the cases, of which there may be 2,000. No value may be missing.
    pub fn fit(&self, cases: &Cases) -> Result<Dag> {
        let mut search = Search::new(self, cases)?;
        let (mut best, mut lead, mut since) = (search.parents.clone(), 0.0, 0);
        // `lead` is the score over the best so far.
        while let Some((step, gain)) = search.best_step(lead)? {
            lead += gain;
            let is_better = lead > search.tie;
            if !is_better && since == self.tabu {
                break;
            }
            search.take(step);
            since += 1;
            if is_better {
                (best, lead, since) = (search.parents.clone(), 0.0, 0);
            }
        }
        best.iter_mut().for_each(|parents| parents.sort_unstable());
        Ok(Dag::from_parents(search.names, best)?)
    }
}

/// Adds the arrow if it is absent, and otherwise removes or reverses it.
#[derive(Clone, Copy)]
struct Step {
    parent: usize,
    child: usize,
    reverses: bool,
}

impl Step {
    /// What it does to the graph's hash, which has a term for each arrow.
    fn flips(self) -> u64 {
        let term = |parent: usize, child: usize| ppl_core::internal::mix(parent as u64, child as u64);
        term(self.parent, self.child) ^ if self.reverses { term(self.child, self.parent) } else { 0 }
    }
}

struct Search<'s> {
    settings: &'s HillClimbing,
    cases: &'s Cases,
    names: Arc<Names>,
    tie: f64,
    /// The arrows that are required or forbidden.
    settled: FxHashSet<(usize, usize)>,
    parents: Vec<Vec<usize>>,
    /// By child and parent, what adding or removing the arrow would gain; minus infinity if that is not allowed.
    gains: Vec<Vec<f64>>,
    /// The hashes of the latest graphs, this one last.
    recent: VecDeque<u64>,
}

impl<'s> Search<'s> {
    fn new(settings: &'s HillClimbing, cases: &'s Cases) -> Result<Self> {
        let count = cases.variables().len();
        if count > MAX_VARIABLES {
            return Err(error!(
                TooLarge,
                "hill climbing takes up to {MAX_VARIABLES} variables, and there are {count}; use `ChowLiu`"
            ));
        }
        check_between("tabu", settings.tabu, 0, MAX_TABU)?;
        settings.score.check(cases, 0..count)?;
        let arrow =
            |parent: &str, child: &str| Ok((cases.names.variable(parent)?, cases.names.variable(child)?));
        let arrows = |named: &[(String, String)]| {
            named.iter().map(|(parent, child)| arrow(parent, child)).collect::<Result<Vec<_>>>()
        };
        let (required, forbidden) =
            (arrows(&settings.required)?, FxHashSet::from_iter(arrows(&settings.forbidden)?));
        if let Some(&(parent, child)) = required.iter().find(|own| forbidden.contains(own)) {
            let [parent, child] = [parent, child].map(|own| quoted(&cases.names[own]));
            return Err(error!(
                InvalidArgument,
                "the arrow {parent} -> {child} is both required and forbidden"
            ));
        }
        let mut parents = vec![Vec::new(); count];
        let start = settings.start.iter().flat_map(Dag::edges).map(|(parent, child)| arrow(parent, child));
        for own in required.iter().copied().map(Ok).chain(start) {
            let (parent, child) = own?;
            if !forbidden.contains(&(parent, child)) && !parents[child].contains(&parent) {
                parents[child].push(parent);
            }
        }
        let settled = forbidden.into_iter().chain(required).collect();
        let mut search = Self {
            settings,
            cases,
            names: Arc::new(cases.names.clone()),
            tie: TIE * cases.len() as f64,
            settled,
            parents,
            gains: Vec::new(),
            recent: [0].into(),
        };
        search.gains = (0..count).map(|child| search.gains_of(child)).collect();
        Ok(search)
    }

    fn gains_of(&self, child: usize) -> Vec<f64> {
        let (cases, parents) = (self.cases, &self.parents[child]);
        let score = |combinations: &Combinations| self.settings.score.of_family(cases, combinations, child);
        let current = Combinations::of(cases, parents.iter().copied());
        let base = score(&current);
        let fits = |added: usize| {
            let sizes = parents.iter().chain([&added, &child]).map(|&own| cases.variables()[own].size());
            parents.len() < self.settings.max_parents && count_entries(sizes, String::new).is_ok()
        };
        let gain = |other: usize| match parents.contains(&other) {
            _ if other == child || self.settled.contains(&(other, child)) => f64::NEG_INFINITY,
            true => {
                score(&Combinations::of(cases, parents.iter().copied().filter(|&own| own != other))) - base
            }
            false if fits(other) => score(&current.and(cases, other)) - base,
            false => f64::NEG_INFINITY,
        };
        (0..self.parents.len()).into_par_iter().map(gain).collect()
    }

    fn best_step(&self, lead: f64) -> Result<Option<(Step, f64)>> {
        let (ancestors, mut best, mut to_beat) = (self.ancestors()?, None, f64::NEG_INFINITY);
        let is_above = |upper: usize, lower: usize| ancestors[lower][upper / 64] >> (upper % 64) & 1 == 1;
        let mut offer = |step: Step, gain: f64, is_acyclic: &dyn Fn() -> bool| {
            if gain > to_beat && is_acyclic() && (lead + gain > self.tie || !self.goes_back(step)) {
                (best, to_beat) = (Some((step, gain)), gain + self.tie);
            }
        };
        for (child, (gains, parents)) in self.gains.iter().zip(&self.parents).enumerate() {
            for (parent, &gain) in gains.iter().enumerate() {
                offer(Step { parent, child, reverses: false }, gain, &|| !is_above(child, parent));
            }
            for &parent in parents {
                let gain = gains[parent] + self.gains[parent][child];
                offer(Step { parent, child, reverses: true }, gain, &|| {
                    !parents.iter().any(|&other| is_above(parent, other))
                });
            }
        }
        Ok(best)
    }

    /// Of each node, as bits.
    fn ancestors(&self) -> Result<Vec<Vec<u64>>> {
        let mut ancestors = vec![Vec::new(); self.parents.len()];
        for node in Dag::from_parents(Arc::clone(&self.names), self.parents.clone())?.order {
            let mut own = vec![0_u64; ancestors.len().div_ceil(64)];
            for &parent in &self.parents[node] {
                own.iter_mut().zip(&ancestors[parent]).for_each(|(bits, above)| *bits |= above);
                own[parent / 64] |= 1 << (parent % 64);
            }
            ancestors[node] = own;
        }
        Ok(ancestors)
    }

    fn goes_back(&self, step: Step) -> bool {
        self.recent.contains(&(self.recent[self.recent.len() - 1] ^ step.flips()))
    }

    fn take(&mut self, step: Step) {
        self.recent.push_back(self.recent[self.recent.len() - 1] ^ step.flips());
        if self.recent.len() - 1 > self.settings.tabu {
            self.recent.pop_front();
        }
        self.toggle(step.parent, step.child);
        if step.reverses {
            self.toggle(step.child, step.parent);
        }
    }

    fn toggle(&mut self, parent: usize, child: usize) {
        match self.parents[child].iter().position(|&own| own == parent) {
            Some(place) => _ = self.parents[child].remove(place),
            None => self.parents[child].push(parent),
        }
        self.gains[child] = self.gains_of(child);
    }
}
