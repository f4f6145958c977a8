//! Progress bars on standard error.

use std::io::IsTerminal;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::Settings;

const TEMPLATE: &str = "{prefix} {bar:30} {pos}/{len} {msg} ({eta} left)";

/// The bars of the chains that are running, or nothing if there is nobody to see them.
pub(super) struct Progress {
    bars: Option<MultiProgress>,
    iterations: u64,
}

impl Progress {
    pub fn new(settings: &Settings) -> Self {
        let shown = settings.progress && std::io::stderr().is_terminal();
        Self { bars: shown.then(MultiProgress::new), iterations: (settings.warmup + settings.draws) as u64 }
    }

    pub fn chain(&self, index: usize) -> ChainBar {
        let bar = self.bars.as_ref().map(|bars| {
            let bar = ProgressBar::new(self.iterations)
                .with_style(ProgressStyle::with_template(TEMPLATE).expect("the template is valid"))
                .with_prefix(format!("chain {index}"))
                .with_message("warming up")
                .with_finish(ProgressFinish::AndClear);
            bars.add(bar)
        });
        ChainBar { bar, divergences: 0, shown: None }
    }
}

/// One chain's bar, which is cleared when dropped.
pub(super) struct ChainBar {
    bar: Option<ProgressBar>,
    divergences: usize,
    /// The count in the message, once sampling has begun.
    shown: Option<usize>,
}

impl ChainBar {
    #[inline]
    pub fn advance(&mut self, sampling: bool, diverging: bool) {
        let Some(bar) = &self.bar else { return };
        self.divergences += usize::from(sampling && diverging);
        if sampling && self.shown != Some(self.divergences) {
            self.shown = Some(self.divergences);
            bar.set_message(format!("sampling, {} divergent", self.divergences));
        }
        bar.inc(1);
    }
}
