//! Data from files.

mod cells;
mod csv_options;
mod factor;
mod numerals;
mod sheet;
mod stan_data;
mod table;

use std::fmt::Display;
use std::path::Path;

use ppl_core::internal::{io_error, printable};
use ppl_core::{Error, ErrorKind, Result};

pub use self::csv_options::Csv;
pub use self::factor::Factor;
pub(crate) use self::numerals::Mark;
pub(crate) use self::sheet::{Row, Sheet};
pub use self::stan_data::StanData;
pub use self::table::{Table, booleans_with_gaps, cell_error, labels_with_gaps, share_of_numbers};

/// Where text came from, for errors.
#[derive(Clone, Debug)]
pub struct Source(String);

impl Source {
    /// A string that came from no file.
    pub fn text() -> Self {
        Self("the text".to_owned())
    }

    /// A file that the caller reads.
    pub fn file(path: &Path) -> Self {
        Self(format!("`{}`", path.display()))
    }

    /// The text of a file, in UTF-8 or whatever its byte-order mark says.
    pub fn read(path: &Path) -> Result<(Self, String)> {
        Self::decode(path, encoding_rs::UTF_8)
    }

    fn decode(path: &Path, encoding: &'static encoding_rs::Encoding) -> Result<(Self, String)> {
        let bytes = std::fs::read(path).map_err(|cause| io_error("read", path, cause))?;
        let (source, (text, _, is_damaged)) = (Self::file(path), encoding.decode(&bytes));
        match text.find(|c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER)) {
            Some(place) => Err(source.at(
                1 + text[..place].matches('\n').count(),
                format!(
                    "this is not {} text; save the file as UTF-8, or for a table give its `Csv::encoding`",
                    encoding.name()
                ),
            )),
            None => Ok((source, text.into_owned())),
        }
    }

    /// A fault of the whole.
    pub fn error(&self, cause: impl Display) -> Error {
        Error::new(ErrorKind::Data, format!("{}: {cause}", self.0))
    }

    /// A fault of one line, counted from 1.
    pub fn at(&self, line: usize, cause: impl Display) -> Error {
        Error::new(ErrorKind::Data, format!("{}, line {line}: {cause}", self.0))
    }

    /// Columns count from 0 here, and from 1 in the message.
    pub fn at_cell(&self, line: usize, (column, name): (usize, &str), cause: impl Display) -> Error {
        Error::new(
            ErrorKind::Data,
            format!("{}, line {line}, column {} ({}): {cause}", self.0, column + 1, quoted(name)),
        )
    }
}

/// The start of a user's `text`, for a message.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 60;
    let start: String = text.chars().take(SHOWN).collect();
    format!("`{}{}`", printable(&start), if start.len() < text.len() { "..." } else { "" })
}

/// The first few `names`, for a message.
pub fn listed<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    const SHOWN: usize = 30;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(quoted).collect();
    shown.join(", ") + if names.next().is_some() { " and more" } else { "" }
}
