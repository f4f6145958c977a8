//! Stan CSV: one file for each chain.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ppl_core::Result;

use super::stan_names::{Field, fields};
use super::{io_error, write_atomically};
use crate::draws::Draws;
use crate::transition::Transition;

const FIRST_LINE: &str = "# inference_library = ppl-kit\n";
const FORMAT_VERSION: u32 = 1;
const SAMPLER_HEADINGS: [&str; 7] =
    ["lp__", "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", "divergent__", "energy__"];

fn sampler_cells(draw: &Transition) -> [f64; 7] {
    let (depth, steps, diverging) = (draw.tree_depth.into(), draw.n_steps.into(), draw.diverging.into());
    [draw.lp, draw.acceptance_rate, draw.step_size, depth, steps, diverging, draw.energy]
}

/// For one stretch of draws, the pairs of a field and the position in a row that fills it.
type Routes = Vec<(usize, usize)>;

impl Draws {
    /// Writes `chain-1.csv`, `chain-2.csv` and so on into `dir`, in the CSV format of Stan.
    ///
    /// ArviZ reads them with `from_cmdstan` if the chains have equal length. The folder is created if need
    /// be, each file is replaced atomically, and further chains left there by an earlier call are removed.
    ///
    /// - Draws of NUTS or HMC start with Stan's seven sampler columns. Weighted draws have `log_weight__`.
    /// - Indices count from 1 and the first varies fastest: `a[0,0]` is `a.1.1`, followed by `a.2.1`.
    /// - A family is written as an array. Its gaps, and sites absent from a draw, are `NaN`. A family that
    ///   would be mostly gaps, or whose members differ in rank, is written as separate scalars.
    /// - In names, everything but letters, digits, `_` and `/` becomes `~` and two hexadecimal digits for
    ///   each byte, so `a.b` is `a~2Eb`. So do a leading digit or `/`, and the last `_` of a final `__`.
    /// - Numbers have the fewest digits that read back exactly.
    ///
    /// ```
    /// # use ppl_core::Array;
    /// # use ppl_infer::Draws;
    /// # let dir = tempfile::tempdir()?;
    /// let fit = Draws::from_arrays([("beta", Array::new([1, 1, 2], vec![0.5, -1e-9])?)])?;
    /// fit.write_stan_csv(&dir)?;
    /// let text = std::fs::read_to_string(dir.path().join("chain-1.csv"))?;
    /// assert!(text.ends_with("beta.1,beta.2\n0.5,-1e-9\n"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn write_stan_csv(&self, dir: impl AsRef<Path>) -> Result<()> {
        let dir = dir.as_ref();
        let columns = self.columns();
        let fields = fields(&columns)?;
        fs::create_dir_all(dir).map_err(|cause| io_error("create the folder", dir, &cause))?;
        let heading = self.heading(&fields);
        for (chain, routes) in self.routes(&fields).iter().enumerate() {
            write_atomically(&chain_path(dir, chain), |out| {
                self.write_settings(chain, out)?;
                writeln!(out, "{heading}")?;
                self.write_rows(chain, routes, fields.len(), out)
            })?;
        }
        // A reader that takes every file in the folder would otherwise mix two runs.
        for stale in (self.n_chains()..).map(|chain| chain_path(dir, chain)).take_while(|path| is_ours(path))
        {
            fs::remove_file(&stale).map_err(|cause| io_error("remove the outdated", &stale, &cause))?;
        }
        Ok(())
    }

    fn heading(&self, fields: &[Field<'_>]) -> String {
        let sampled = self.chains().iter().any(|chain| !chain.transitions.is_empty());
        let sampler = SAMPLER_HEADINGS.into_iter().filter(|_| sampled);
        let weight = self.log_weights().map(|_| "log_weight__");
        let sites = fields.iter().map(|(heading, _)| heading.as_str());
        sampler.chain(weight).chain(sites).collect::<Vec<_>>().join(",")
    }

    /// The routes of each stretch of each chain.
    fn routes(&self, fields: &[Field<'_>]) -> Vec<Vec<Routes>> {
        let mut routes: Vec<_> =
            self.chains().iter().map(|chain| vec![Routes::new(); chain.stretches().len()]).collect();
        for (field, (_, column)) in fields.iter().enumerate() {
            for source in column.iter().flat_map(|column| column.sources()) {
                routes[source.chain][source.stretch].push((field, source.position));
            }
        }
        routes
    }

    fn write_settings(&self, chain: usize, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(FIRST_LINE.as_bytes())?;
        writeln!(out, "# inference_library_version = {}", env!("CARGO_PKG_VERSION"))?;
        writeln!(out, "# format_version = {FORMAT_VERSION}")?;
        writeln!(out, "# method = {}", self.method())?;
        writeln!(out, "# device = {}", self.device())?;
        if let Some(seed) = self.seed() {
            writeln!(out, "# seed = {seed}")?;
        }
        writeln!(out, "# id = {}", chain + 1)?;
        writeln!(out, "# num_samples = {}", self.chains()[chain].len())?;
        writeln!(out, "# save_warmup = 0\n# thin = 1")?;
        writeln!(out, "# interrupted = {}", u8::from(self.interrupted()))
    }

    fn write_rows(
        &self,
        chain: usize,
        routes: &[Routes],
        fields: usize,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (stored, log_weights) = (&self.chains()[chain], self.chain_log_weights(chain));
        for (stretch, routes) in stored.stretches().iter().zip(routes) {
            let mut cells = vec![f64::NAN; fields];
            for (draw, row) in stretch.draws.clone().zip(stored.rows_of(stretch)) {
                routes.iter().for_each(|&(field, position)| cells[field] = row[position]);
                let sampler = stored.transitions.get(draw).into_iter().flat_map(sampler_cells);
                let weight = log_weights.map(|log_weights| log_weights[draw]);
                write_line(sampler.chain(weight).chain(cells.iter().copied()), out)?;
            }
        }
        Ok(())
    }
}

fn write_line(cells: impl Iterator<Item = f64>, out: &mut dyn Write) -> io::Result<()> {
    for (i, cell) in cells.enumerate() {
        let comma = if i == 0 { "" } else { "," };
        match cell == 0.0 || (1e-4..1e16).contains(&cell.abs()) {
            true => write!(out, "{comma}{cell}")?,
            false => write!(out, "{comma}{cell:e}")?,
        }
    }
    writeln!(out)
}

fn chain_path(dir: &Path, chain: usize) -> PathBuf {
    dir.join(format!("chain-{}.csv", chain + 1))
}

fn is_ours(path: &Path) -> bool {
    let mut start = [0; FIRST_LINE.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == FIRST_LINE.as_bytes()
}
