//! A long kernel, run in shares of its rows.
//!
//! The shares depend on the kernel alone, and their totals are added in order, so the result is the same whether
//! they run one after another in place, or on several threads, each with a copy of what it reads.

use std::ops::Range;

use pulp::Arch;
use rayon::ThreadPool;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::kernel::{BLOCK, Formula, Instruction, Kernel, Operand, Total};
use super::memory::{LANES, Span, padded};

const FEWEST_ROWS: usize = 32 * BLOCK;
const FEWEST_SHARES: usize = 4;
/// A share has this many rows for each number that it must copy or add up, whatever its length.
const ROWS_FOR_EACH_FIXED: usize = 4;
/// With fewer operations on single numbers, waking the threads takes longer than they save.
const WORTH_THREADS: usize = 1 << 19;

pub(super) struct Shares {
    pub kernel: Kernel,
    /// The rows of each share but the last.
    rows: usize,
    totals: Vec<Range<usize>>,
    apart: Option<Apart>,
}

/// The kernel for a share that has a scratch space of its own.
#[derive(Default)]
struct Apart {
    kernel: Kernel,
    len: usize,
    /// Each of these has a place in the program's scratch space, and its offset in the share's.
    tables: Vec<(Range<usize>, usize)>,
    read: Vec<(usize, usize)>,
    written: Vec<(usize, usize)>,
    /// The offsets of the totals.
    totals: Vec<usize>,
}

impl Shares {
    /// Gives the kernel back if it is too short.
    pub fn of(kernel: Kernel, threaded: bool) -> Result<Self, Kernel> {
        let (mut totals, mut fixed, mut work) = (Vec::new(), 0, 0);
        for instruction in &kernel.instructions {
            let (numbers, operations) = match instruction {
                Instruction::Map { formula: Formula::Gather { table, .. }, .. } => (table.len, 1),
                Instruction::Map { formula: Formula::Combine { weights, .. }, .. } => {
                    (weights.len, weights.len)
                }
                Instruction::Map { .. } => (0, 1),
                Instruction::Reduce { total, out, .. } => {
                    let len = if let Total::Scatter { len, .. } = total { *len } else { out.len };
                    totals.push(out.start..out.start + len);
                    (out.len, if matches!(total, Total::Project { .. }) { len } else { 1 })
                }
            };
            (fixed, work) = (fixed + numbers, work + operations * kernel.len);
        }
        let rows = FEWEST_ROWS.max((ROWS_FOR_EACH_FIXED * fixed).next_multiple_of(BLOCK));
        if kernel.len < FEWEST_SHARES * rows {
            return Err(kernel);
        }
        let apart = (threaded && work >= WORTH_THREADS).then(|| Apart::of(&kernel, rows));
        Ok(Self { kernel, rows, totals, apart })
    }

    pub fn count(&self) -> usize {
        self.kernel.len.div_ceil(self.rows)
    }

    pub fn is_threaded(&self) -> bool {
        self.apart.is_some()
    }

    /// How many numbers [`run`](Self::run) needs besides the scratch space.
    pub fn room(&self) -> usize {
        let sums = self.totals.iter().map(Range::len).sum::<usize>();
        self.apart.as_ref().map_or(0, |apart| apart.len * self.count()).max(sums)
    }

    fn rows_of(&self, share: usize) -> Range<usize> {
        share * self.rows..self.kernel.len.min((share + 1) * self.rows)
    }

    pub fn run(
        &self,
        arch: Arch,
        scratch: &mut [f64],
        pool: &[f64],
        room: &mut [f64],
        threads: Option<&ThreadPool>,
    ) {
        match self.apart.as_ref().zip(threads) {
            Some((apart, threads)) => self.run_apart(apart, threads, arch, scratch, pool, room),
            None => self.run_in_place(arch, scratch, pool, room),
        }
    }

    fn run_in_place(&self, arch: Arch, scratch: &mut [f64], pool: &[f64], sums: &mut [f64]) {
        let places = || self.totals.iter().flat_map(Range::clone);
        for share in 0..self.count() {
            self.kernel.run_rows(arch, scratch, pool, self.rows_of(share), 0);
            sums.iter_mut().zip(places()).for_each(|(sum, place)| add(sum, scratch[place], share));
        }
        sums.iter().zip(places()).for_each(|(&sum, place)| scratch[place] = sum);
    }

    fn run_apart(
        &self,
        apart: &Apart,
        threads: &ThreadPool,
        arch: Arch,
        scratch: &mut [f64],
        pool: &[f64],
        room: &mut [f64],
    ) {
        let (room, shared) = (&mut room[..apart.len * self.count()], &*scratch);
        let run = |(share, own): (usize, &mut [f64])| {
            let rows = self.rows_of(share);
            let streams = apart.read.iter().map(|&(start, to)| (start + rows.start..start + rows.end, to));
            for (from, to) in apart.tables.iter().cloned().chain(streams) {
                own[to..to + from.len()].copy_from_slice(&shared[from]);
            }
            apart.kernel.run_rows(arch, own, pool, rows.clone(), rows.start);
        };
        threads.install(|| room.par_chunks_mut(apart.len).enumerate().for_each(run));
        for (share, own) in room.chunks(apart.len).enumerate() {
            let rows = self.rows_of(share);
            for &(start, from) in &apart.written {
                scratch[start..][rows.clone()].copy_from_slice(&own[from..from + rows.len()]);
            }
            for (total, &from) in self.totals.iter().zip(&apart.totals) {
                scratch[total.clone()]
                    .iter_mut()
                    .zip(&own[from..])
                    .for_each(|(sum, &part)| add(sum, part, share));
            }
        }
    }
}

fn add(sum: &mut f64, part: f64, share: usize) {
    *sum = if share == 0 { part } else { *sum + part };
}

impl Apart {
    fn of(kernel: &Kernel, rows: usize) -> Self {
        let (mut this, mut kernel, mut moved) = (Self::default(), kernel.clone(), FxHashMap::default());
        for instruction in &mut kernel.instructions {
            match instruction {
                Instruction::Map { formula, args, out } => {
                    if let Formula::Gather { table: span, .. } | Formula::Combine { weights: span, .. } =
                        formula
                        && !span.pooled
                    {
                        span.start = this.table(*span);
                    }
                    args.iter_mut().for_each(|arg| this.relocate(arg, rows, false, &mut moved));
                    this.relocate(out, rows, true, &mut moved);
                }
                Instruction::Reduce { args, out, .. } => {
                    args.iter_mut().for_each(|arg| this.relocate(arg, rows, false, &mut moved));
                    out.start = this.allocate(out.len);
                    this.totals.push(out.start);
                }
            }
        }
        Self { kernel, ..this }
    }

    fn allocate(&mut self, len: usize) -> usize {
        let start = self.len;
        self.len += padded(len) + LANES;
        start
    }

    fn table(&mut self, span: Span) -> usize {
        let start = self.allocate(span.len);
        self.tables.push((span.range(), start));
        start
    }

    fn relocate(
        &mut self,
        operand: &mut Operand,
        rows: usize,
        writes: bool,
        moved: &mut FxHashMap<Operand, Operand>,
    ) {
        *operand = *moved.entry(*operand).or_insert_with(|| match *operand {
            Operand::Scalar(place) => Operand::Scalar(self.table(Span::scratch(place, 1))),
            Operand::Register(_) => Operand::Register(self.allocate(BLOCK)),
            Operand::Scratch(start) => {
                let own = self.allocate(rows);
                if writes { &mut self.written } else { &mut self.read }.push((start, own));
                Operand::Scratch(own)
            }
            pooled @ Operand::Pool(_) => pooled,
        });
    }
}
