//! What a report says.

use ppl_core::{Name, Result};

use super::page::Page;
use super::{CHECKS, InferenceData, unchecked};
use crate::diagnostics::Dependence;
use crate::draws::{Column, Role};
use crate::plot::Element;
use crate::summary::DEFAULT_MASS;
use crate::text_table::TextTable;
use crate::{Draws, Plot, PredictiveCheck, Summary, SummaryRow};

/// The most rows of the summary, elements with panels of their own, forests, rows of each, and paired elements.
const ROWS: usize = 2000;
const PANELS: usize = 12;
const FORESTS: usize = 4;
const FOREST_ROWS: usize = 100;
const PAIRED: usize = 4;

/// The elements of the draws, with their rows of the summary.
struct Elements<'r> {
    draws: &'r Draws,
    all: Vec<(Column, &'r SummaryRow)>,
}

impl Elements<'_> {
    fn families(&self) -> impl Iterator<Item = &[(Column, &SummaryRow)]> {
        self.all.chunk_by(|a, b| a.0.site.stem() == b.0.site.stem())
    }

    /// Those most worth a look, in their own order: the `first`, then the slowest of each site, then its next slowest.
    fn chosen(&self, count: usize, first: &[&Name]) -> Vec<Element> {
        let (mut order, mut start) = (Vec::new(), 0);
        for family in self.families() {
            let mut varying: Vec<usize> =
                (start..start + family.len()).filter(|&own| self.all[own].1.sd != 0.0).collect();
            let ess = |own: usize| {
                self.all[own]
                    .1
                    .ess_bulk
                    .zip(self.all[own].1.ess_tail)
                    .map_or(0.0, |(bulk, tail)| bulk.min(tail))
            };
            varying.sort_by(|&a, &b| ess(a).total_cmp(&ess(b)));
            let key = |(rank, own): (usize, usize)| {
                let (column, row) = &self.all[own];
                (
                    !first.contains(&&row.name),
                    rank,
                    column.role != Role::Latent,
                    row.r_hat.is_none_or(|r_hat| r_hat <= 1.01),
                    own,
                )
            };
            order.extend(varying.into_iter().enumerate().map(key));
            start += family.len();
        }
        order.sort_unstable();
        let mut places: Vec<usize> = order.into_iter().take(count).map(|key| key.4).collect();
        places.sort_unstable();
        places.into_iter().map(|own| Element::new(self.draws, &self.all[own].0)).collect()
    }
}

impl InferenceData {
    pub(super) fn page(&self) -> Result<Page> {
        let (fit, summary) = (&self.posterior, self.posterior.summary());
        let chains = if fit.chain_count() == 1 {
            "1 chain".to_owned()
        } else {
            format!("{} chains", fit.chain_count())
        };
        let lead = format!("{} draws of {} quantities in {chains}.", fit.len(), summary.rows().len());
        let mut page = Page::new(self.title.as_deref().unwrap_or("Report on a fit"), &lead);
        page.warnings.extend_from_slice(summary.warnings());
        let elements = Elements { draws: fit, all: fit.columns().into_iter().zip(summary.rows()).collect() };
        self.estimates(&mut page, &summary, &elements)?;
        self.sampling(&mut page, &elements)?;
        page.warnings.extend_from_slice(&self.omissions);
        self.checks(&mut page);
        let failure = self.prediction(&mut page).err();
        page.warnings.extend(failure.map(|error| unchecked("cross-validation", &error)));
        if let Some(sensitivity) = &self.sensitivity {
            page.section("Prior sensitivity");
            let meaning = "and the likelihood, moves each estimate by so much. Over 0.05 is sensitive.";
            page.text(&format!("{}, {meaning}", sensitivity.caption()));
            page.table(&sensitivity.table());
            page.warnings.extend(sensitivity.warnings());
        }
        if !self.plots.is_empty() {
            page.section("More plots");
            self.plots.iter().for_each(|(heading, plot)| page.figure(heading, "", plot));
        }
        page.section("About this fit");
        let origin = fit.origin();
        let facts = [
            ("method", fit.method().to_owned()),
            ("device", fit.device().to_string()),
            ("ppl-kit", origin.library_version.to_string()),
        ];
        let facts = facts.into_iter().chain(fit.seed().map(|seed| ("seed", seed.to_string())));
        let facts = facts.chain(fit.log_evidence().map(|own| ("log evidence", format!("{own:.3}"))));
        let facts = facts.chain(origin.settings.iter().map(|(name, value)| (name.as_str(), value.clone())));
        page.table(&TextTable::new([""], facts.map(|(name, value)| ([name.to_owned()], value))));
        Ok(page)
    }

    fn estimates(&self, page: &mut Page, summary: &Summary, elements: &Elements<'_>) -> Result<()> {
        let (fit, chosen) = (&self.posterior, elements.chosen(PANELS, &[]));
        page.section("Estimates");
        page.table(&summary.table(&summary.rows().iter().collect::<Vec<_>>()).cut(ROWS));
        if !chosen.is_empty() {
            let note = format!(
                "These are {} of the quantities: those of each site that mix most slowly.",
                chosen.len()
            );
            page.figure(
                "Densities",
                if chosen.len() < elements.all.len() { &note } else { "" },
                &Plot::density_of(fit, &chosen, DEFAULT_MASS)?,
            );
        }
        for family in elements.families().filter(|family| family.len() > 1).take(FORESTS) {
            let rows: Vec<Element> =
                family.iter().take(FOREST_ROWS).map(|own| Element::new(fit, &own.0)).collect();
            let note = if rows.len() < family.len() {
                format!("The first {} of {}.", rows.len(), family.len())
            } else {
                String::new()
            };
            page.figure(
                &format!("Intervals of {}", family[0].0.site.stem()),
                &note,
                &Plot::forest_of(fit, &rows)?,
            );
        }
        Ok(())
    }

    fn sampling(&self, page: &mut Page, elements: &Elements<'_>) -> Result<()> {
        let suspects: Vec<&Name> =
            self.divergences.regions().iter().take(2).map(|region| &region.name).collect();
        let (fit, chosen, paired) =
            (&self.posterior, elements.chosen(PANELS, &suspects), elements.chosen(PAIRED, &suspects));
        let is_markov = fit.dependence() == Dependence::Markov && !chosen.is_empty();
        if is_markov || paired.len() > 1 {
            page.section("Sampling");
        }
        if fit.divergences() > 0 {
            page.heading("Divergences");
            page.text(&self.divergences.advice());
            self.divergences.table().iter().for_each(|table| page.table(table));
        }
        if paired.len() > 1 {
            page.figure(
                "Pairs",
                "Look for funnels, ridges and separate modes.",
                &Plot::pairs_of(fit, &paired)?,
            );
        }
        if is_markov {
            page.figure("Traces", "The chains should form one level band.", &Plot::trace_of(fit, &chosen)?);
            page.figure(
                "Ranks",
                "Each chain's bars should be level with its line.",
                &Plot::rank_of(fit, &chosen)?,
            );
            page.figure(
                "Autocorrelation",
                "It should soon fall to 0.",
                &Plot::autocorrelation_of(fit, &chosen)?,
            );
        }
        if fit.bfmi().iter().any(Option::is_some) {
            page.figure("Energy", "The two should be about as wide, and BFMI over 0.3.", &Plot::energy(fit)?);
        }
        Ok(())
    }

    fn checks(&self, page: &mut Page) {
        let Some(data) =
            self.data.as_ref().filter(|_| self.prior.is_some() || self.posterior_predictive.is_some())
        else {
            return;
        };
        let families = self.observed_families();
        page.section("Predictive checks");
        if families.len() > CHECKS {
            page.text(&format!("These are of the first {CHECKS} of the {} observed sites.", families.len()));
        }
        for name in families.iter().take(CHECKS) {
            let failure = self.check(page, data, name).err();
            page.warnings.extend(failure.map(|error| unchecked("a predictive check", &error)));
        }
    }

    fn check(&self, page: &mut Page, data: &Draws, name: &Name) -> Result<()> {
        if let Some((_, error)) = self.unlike_data.iter().find(|own| own.0 == *name) {
            return Err(error.clone());
        }
        if let Some(prior) = self.prior.as_ref().filter(|own| own.site(name).is_ok()) {
            let plot = Plot::predictive(&PredictiveCheck::new(name.clone(), data, prior, true)?)?;
            page.figure(
                &format!("Prior predictions of {name}"),
                "They should allow for the data, and for little that is absurd.",
                &plot,
            );
        }
        if let Some(simulated) = &self.posterior_predictive {
            let check = PredictiveCheck::new(name.clone(), data, simulated, false)?;
            page.figure(
                &format!("Posterior predictions of {name}"),
                "The data should look like one of the simulations.",
                &Plot::predictive(&check)?,
            );
            page.table(&check.table());
            page.warnings.extend(check.warnings());
        }
        if let Some(pit) = self.calibrations.iter().find(|own| own.site == *name) {
            page.figure(
                &format!("Calibration of {name}"),
                "Leave-one-out predictions are calibrated if the line stays in the band.",
                &Plot::loo_pit(pit)?,
            );
            page.warnings.extend(pit.warnings());
        }
        Ok(())
    }

    fn prediction(&self, page: &mut Page) -> Result<()> {
        if let Some(comparison) = &self.comparison {
            page.section("Comparison");
            page.text("The model with the highest `elpd` predicts best. Judge how far another is behind by the error of that difference.");
            page.table(&comparison.table());
            page.warnings.extend_from_slice(comparison.warnings());
        }
        if let Some(loo) = self.log_likelihood.as_ref().map(|own| own.loo()).transpose()? {
            page.section("Cross-validation");
            page.table(&loo.table());
            page.figure(
                "Pareto k",
                "An observation over the line has too much influence for the estimate to hold.",
                &Plot::pareto_k(&loo)?,
            );
            page.warnings
                .extend(loo.warnings().iter().filter(|own| !self.posterior.caveats().contains(own)).cloned());
        }
        Ok(())
    }
}
