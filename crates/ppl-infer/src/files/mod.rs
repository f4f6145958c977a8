//! Draws on disk.

mod stan_csv;
mod stan_names;
#[cfg(test)]
mod tests;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use ppl_core::{Error, ErrorKind, Result};

fn io_error(action: &str, path: &Path, cause: &io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot {action} `{}`: {cause}", path.display()))
}

/// Replaces the file at `path` with what `write` writes, or else leaves it as it was.
fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let mut file = BufWriter::new(AtomicWriteFile::open(path)?);
        write(&mut file)?;
        file.into_inner()?.commit()
    };
    attempt().map_err(|cause| io_error("write", path, &cause))
}
