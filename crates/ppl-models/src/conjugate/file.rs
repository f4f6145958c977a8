//! What every family has: its evidence, and a file.

use std::path::Path;

use ppl_core::Result;

use crate::errors::error;
use crate::stored::Stored;

/// A posterior as one list of numbers, which is how files hold it.
pub(crate) trait Packed: Sized {
    const KIND: &str;

    fn pack(&self) -> Vec<f64>;

    /// Nothing, if the numbers are not as many as it needs.
    fn parse(numbers: &[f64]) -> Option<Result<Self>>;

    fn unpack(numbers: &[f64]) -> Result<Self> {
        let parsed = numbers.iter().all(|own| own.is_finite()).then(|| Self::parse(numbers)).flatten();
        parsed.unwrap_or_else(|| Err(error!(Io, "its {} is damaged", Self::KIND)))
    }

    /// After an update, whose result must be fit to go on from and to be stored.
    fn checked(self) -> Result<Self> {
        Self::unpack(&self.pack()).map_err(|_| {
            error!(
                Numerical,
                "the posterior overflows or loses all its digits; rescale the data or the prior"
            )
        })
    }

    fn write(&self, path: &Path) -> Result<()> {
        let mut stored = Stored::default();
        stored.insert("numbers", self.pack().into());
        stored.save(path, Self::KIND, &())
    }

    fn read(path: &Path) -> Result<Self> {
        Stored::load(path, Self::KIND, |(), stored| Self::unpack(&stored.get("numbers")?.to_f64()))
    }
}

macro_rules! evidence_and_file {
    () => {
        /// The log probability, under the first prior, of all the data that it has been updated with.
        pub fn log_evidence(&self) -> f64 {
            self.log_evidence
        }

        /// Writes a safetensors file, atomically.
        pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
            self.write(path.as_ref())
        }

        /// Reads what [`save`](Self::save) wrote.
        pub fn load(path: impl AsRef<std::path::Path>) -> Result<Self> {
            Self::read(path.as_ref())
        }
    };
}
pub(super) use evidence_and_file;

/// A method for each of some fields that are numbers.
macro_rules! getters {
    ($($(#[$doc:meta])+ $name:ident;)+) => {$(
        $(#[$doc])+
        pub fn $name(&self) -> f64 {
            self.$name
        }
    )+};
}
pub(super) use getters;
