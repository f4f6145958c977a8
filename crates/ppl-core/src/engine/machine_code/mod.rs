//! Tapes as the processor's own instructions, on x86-64 with AVX2 and FMA.
//!
//! The interpreter passes every result through memory, and takes three times as long as this for a recurrence.
//! A general code generator would take longer to run than a small model takes to sample.

mod x86;

use memmap2::{Mmap, MmapMut};

use super::tape::Tape;
use crate::graph::Op;

/// Whether tapes usually get machine code on this kind of processor.
pub(super) const IS_USUAL: bool = cfg!(all(target_arch = "x86_64", unix));

/// The tapes of one program, compiled.
pub(super) struct MachineCode {
    code: Mmap,
    /// Where each tape's function starts.
    starts: Vec<usize>,
    /// The code reads and writes no number from this one on.
    reach: usize,
    /// The code holds the addresses of these.
    _others: Vec<Vec<Op>>,
}

impl MachineCode {
    /// `None` if the processor lacks the instructions, or the system refuses to run new code.
    pub fn of<'t>(tapes: impl Iterator<Item = &'t Tape> + Clone) -> Option<Self> {
        let reach =
            tapes.clone().map(Tape::reach).max().filter(|&reach| is_supported() && reach <= x86::REACH)?;
        let (mut bytes, mut starts, mut all_others) = (Vec::new(), Vec::new(), Vec::new());
        for tape in tapes {
            starts.push(bytes.len());
            let others = tape.others().to_vec();
            x86::append_function(&mut bytes, tape.instructions(), &others);
            all_others.push(others);
        }
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        Some(Self { code: code.make_exec().ok()?, starts, reach, _others: all_others })
    }

    /// Does what the tape at this position does, but rounds a product and its sum once.
    #[inline]
    #[expect(unsafe_code)]
    pub fn run(&self, tape: usize, scratch: &mut [f64]) {
        let (start, scratch) = (self.code[self.starts[tape]..].as_ptr(), &mut scratch[..self.reach]);
        // SAFETY: `start` is a function of this signature that `append_function` wrote, in executable memory that
        // lives as long as `self`, and `of` checked that the processor has its instructions. It touches only the
        // numbers below `reach`, which `scratch` lends in full, and the operations in `_others`, which stay put.
        unsafe { std::mem::transmute::<*const u8, x86::Function>(start)(scratch.as_mut_ptr()) }
    }
}

/// The code follows the System V calling convention, and has no tables for Windows to unwind through.
fn is_supported() -> bool {
    #[cfg(all(target_arch = "x86_64", unix))]
    return pulp::x86::V3::is_available();
    #[cfg(not(all(target_arch = "x86_64", unix)))]
    false
}
