//! Gibbs sampling on the tables themselves.

use std::collections::BTreeMap;

use ppl_core::Result;
use ppl_core::internal::fresh_seed;
use ppl_infer::Draws;
use ppl_infer::internal::{made_by, quoted};
use rand::RngExt;
use rayon::prelude::*;

use super::counts::{ChainCounts, as_draws};
use super::reduced::{Reduced, Tally, least_blocked};
use crate::errors::{check_between, check_count, error};
use crate::graphical::evidence::Given;
use crate::graphical::exact::{CliqueTree, Collected, DEFAULT_LIMIT, Tables};
use crate::graphical::factor_graph::{Groups, log_product};
use crate::graphical::tables::{Logs, Potential, Semiring};
use crate::graphical::{Evidence, FactorGraph, Marginals};
use crate::logs::normalize;
use crate::random::{Rng, check_drawn, choose, stream};

/// The most bytes in the cliques of a block that is summed again in each sweep.
const BLOCK_LIMIT: u64 = 16 << 20;
/// The log of the odds past which single moves through a table are too rare.
const NEARLY_CERTAIN: f64 = 6.0;
const MAX_CHAINS: usize = 1024;

/// Draws each variable in turn, given the others. Chains start at random, and run in parallel.
///
/// Zeros in a table can trap such a chain with no sign of it. Variables that are tied by zeros are therefore drawn together,
/// exactly, so that every possible assignment can be reached. So are those tied by odds of over 400, where that is cheap.
///
/// ```
/// # use ppl_models::graphical::{Evidence, GibbsSampling, MarkovRandomField};
/// let pair = MarkovRandomField::ising([[0.0, 0.0]], 0.5)?;
/// let marginals = GibbsSampling::new().seed(1).marginals(&pair, &Evidence::from([("x[0,0]", 1)]))?;
/// assert!(marginals.accuracy().is_settled());
/// assert!((marginals.probability("x[0,1]", 1)? - 0.731).abs() < 0.02);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GibbsSampling {
    chains: usize,
    warmup: usize,
    draws: usize,
    blocks: bool,
    seed: Option<u64>,
}

impl Default for GibbsSampling {
    fn default() -> Self {
        Self { chains: 4, warmup: 500, draws: 2500, blocks: true, seed: None }
    }
}

impl GibbsSampling {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many chains, up to 1,024. The default is 4.
    pub fn chains(self, chains: usize) -> Self {
        Self { chains, ..self }
    }

    /// The sweeps that each chain discards. The default is 500.
    pub fn warmup(self, warmup: usize) -> Self {
        Self { warmup, ..self }
    }

    /// The sweeps that each chain keeps. The default is 2,500.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// With `false`, every variable is drawn alone, zeros or not. That is right only if changes of one variable at a time lead
    /// from each possible assignment to every other.
    pub fn blocks(self, blocks: bool) -> Self {
        Self { blocks, ..self }
    }

    /// Makes the result the same each time, on any number of threads.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The distribution of every variable, counted without storing the draws.
    pub fn marginals(&self, network: impl AsRef<FactorGraph>, evidence: &Evidence) -> Result<Marginals> {
        let (graph, seed) = (network.as_ref(), self.seed.unwrap_or_else(fresh_seed));
        let plan = Plan::new(self, graph, evidence)?;
        let chains =
            plan.run(seed, || ChainCounts::new(&plan.reduced.slots, self.draws), ChainCounts::add)?;
        let (shares, accuracy) = ChainCounts::pooled(&chains);
        Ok(Marginals::new(graph, &plan.given, plan.reduced.slots.split(&shares), None, accuracy))
    }

    /// The draws, with a site for each variable whose value is the position of its state.
    pub fn run(&self, network: impl AsRef<FactorGraph>, evidence: &Evidence) -> Result<Draws> {
        let (graph, seed) = (network.as_ref(), self.seed.unwrap_or_else(fresh_seed));
        check_drawn(self.chains.saturating_mul(self.draws), graph.sizes().len())?;
        let keep =
            |rows: &mut Vec<u16>, states: &[usize]| rows.extend(states.iter().map(|&state| state as u16));
        let rows = Plan::new(self, graph, evidence)?.run(seed, Vec::new, keep)?.concat();
        Ok(made_by(as_draws(graph, &rows, self.chains)?, "gibbs sampling", seed, false, None))
    }
}

enum Step {
    /// A variable, and the potentials around it with its stride in each.
    Single(usize, Vec<(usize, usize)>),
    /// With its messages, if they depend on no other variable.
    Block(CliqueTree, Option<Collected>),
}

struct Plan<'p> {
    settings: &'p GibbsSampling,
    evidence: &'p Evidence,
    given: Given,
    /// For the reduced potentials, which have the evidence in them.
    nothing: Given,
    reduced: Reduced<'p>,
    steps: Vec<Step>,
}

impl<'p> Plan<'p> {
    fn new(settings: &'p GibbsSampling, graph: &'p FactorGraph, evidence: &'p Evidence) -> Result<Self> {
        check_count("draws", settings.draws)?;
        check_between("chains", settings.chains, 1, MAX_CHAINS)?;
        let given = evidence.on(graph)?;
        let (reduced, nothing) = (Reduced::new(graph, &given), Given::nothing(graph.sizes().len()));
        let mut plan = Self { settings, evidence, given, nothing, reduced, steps: Vec::new() };
        // Where the tables that are nearly deterministic tie too much together, those with zeros still must be blocks.
        plan.steps = plan
            .steps(graph, NEARLY_CERTAIN, BLOCK_LIMIT)
            .or_else(|_| plan.steps(graph, f64::INFINITY, DEFAULT_LIMIT))?;
        Ok(plan)
    }

    /// Tables with zeros, or with more than this `span`, tie their variables. `limit` is for a block that is summed only once.
    fn steps(&self, graph: &FactorGraph, span: f64, limit: u64) -> Result<Vec<Step>> {
        let (mut groups, mut blocks) =
            (Groups::new(graph.sizes().len()), BTreeMap::<usize, Vec<usize>>::new());
        for Potential { scope, weights } in &self.reduced.potentials {
            let [least, most] = Logs::range(weights.logs());
            if self.settings.blocks && (weights.has_zero || most - least > span) {
                groups.join_all(scope.iter().copied());
            }
        }
        self.reduced
            .free
            .iter()
            .for_each(|&variable| blocks.entry(groups.leader(variable)).or_default().push(variable));
        blocks.values().map(|block| self.step(graph, block, &mut groups, limit)).collect()
    }

    fn step(&self, graph: &FactorGraph, block: &[usize], groups: &mut Groups, limit: u64) -> Result<Step> {
        let Reduced { sizes, potentials, around, .. } = &self.reduced;
        if let [variable] = *block {
            let strides =
                around[variable].iter().map(|&index| (index, potentials[index].stride(sizes, variable)));
            return Ok(Step::Single(variable, strides.collect()));
        }
        let mut members: Vec<usize> =
            block.iter().flat_map(|&variable| around[variable].iter().copied()).collect();
        members.sort_unstable();
        members.dedup();
        let leader = groups.leader(block[0]);
        let is_alone = members
            .iter()
            .flat_map(|&index| &potentials[index].scope)
            .all(|&own| groups.leader(own) == leader);
        let tree = CliqueTree::new(
            sizes,
            potentials,
            &members,
            block,
            &[],
            if is_alone { limit } else { BLOCK_LIMIT },
        );
        let tree = tree.map_err(|_| {
            error!(
                TooLarge,
                "zeros in the tables tie {} to {} other variables, too tightly to draw them together; use \
                 `LikelihoodWeighting` or `BeliefPropagation`, or set `blocks(false)`, whose chains may be trapped",
                quoted(&graph.names()[block[0]]),
                block.len() - 1
            )
        })?;
        let collected = is_alone.then(|| tree.sum(self.tables(), &self.given.states));
        Ok(Step::Block(tree, collected))
    }

    fn tables(&self) -> Tables<'_> {
        Tables { sizes: self.reduced.sizes, potentials: &self.reduced.potentials, given: &self.nothing }
    }

    /// What `keep` makes of each chain's draws.
    fn run<T: Send>(
        &self,
        seed: u64,
        start: impl Fn() -> T + Sync,
        keep: impl Fn(&mut T, &[usize]) + Sync,
    ) -> Result<Vec<T>> {
        let (Reduced { sizes, free, potentials, log_constant, .. }, warmup) =
            (&self.reduced, self.settings.warmup.max(1));
        let chain = |index: usize| {
            let (mut rng, mut states, mut kept) = (stream(seed, index), self.given.states.clone(), start());
            free.iter().for_each(|&variable| states[variable] = rng.random_range(0..sizes[variable]));
            if !(0..warmup).all(|_| self.sweep(&mut states, &mut rng))
                || log_constant + log_product(potentials, sizes, &states) == f64::NEG_INFINITY
            {
                return Err(self.evidence.unmatched(&format!("in {warmup} sweeps of warm-up, no sample")));
            }
            for _ in 0..self.settings.draws {
                self.sweep(&mut states, &mut rng);
                keep(&mut kept, &states);
            }
            Ok(kept)
        };
        (0..self.settings.chains).into_par_iter().map(chain).collect()
    }

    /// Returns false if a block has no possible states.
    fn sweep(&self, states: &mut [usize], rng: &mut Rng) -> bool {
        let (Reduced { sizes, potentials, .. }, mut tallies, mut logs) =
            (&self.reduced, Vec::new(), Vec::new());
        let mut draw = |logs: &mut [f64]| {
            normalize(logs);
            choose(logs, rng)
        };
        for step in &self.steps {
            match step {
                Step::Single(variable, strides) => {
                    tallies.clear();
                    tallies.resize(sizes[*variable], Tally::default());
                    states[*variable] = 0;
                    for &(index, stride) in strides {
                        let entries =
                            &potentials[index].weights.logs()[potentials[index].position(sizes, states)..];
                        tallies
                            .iter_mut()
                            .enumerate()
                            .for_each(|(state, tally)| tally.add(entries[state * stride], 1.0));
                    }
                    least_blocked(&tallies, &mut logs);
                    states[*variable] = draw(&mut logs);
                }
                Step::Block(tree, known) => {
                    let mut fresh = None;
                    let collected =
                        known.as_ref().unwrap_or_else(|| fresh.insert(tree.sum(self.tables(), states)));
                    if collected.log_total == f64::NEG_INFINITY {
                        return false;
                    }
                    tree.decode(self.tables(), collected, states, &mut draw);
                }
            }
        }
        true
    }
}
