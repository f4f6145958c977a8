//! The one error type.

use std::fmt;
use std::panic::Location;

use crate::Name;

/// The result of anything in this library that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs to match on. The message says the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes or named axes do not fit together.
    Shape,
    /// An index is out of range or not a whole number.
    Index,
    /// Two sites, variables, features or dimensions share a name.
    DuplicateSite,
    /// A name matches no site, variable, feature or dimension.
    UnknownSite,
    /// A distribution or a ready-made model was given a parameter outside its domain.
    InvalidParameter,
    /// A value lies outside the support of its distribution.
    OutsideSupport,
    /// The evidence given to a network has probability zero, or no sample fitted it.
    Impossible,
    /// A computation broke down, such as the Cholesky factorisation of an indefinite matrix.
    Numerical,
    /// No starting point with a finite log density and gradient was found.
    Initialization,
    /// The method cannot handle this model, or the distribution lacks this function.
    Unsupported,
    /// A [`Value`](crate::Value) was used outside the run that made it.
    ForeignValue,
    /// A setting or argument is out of range.
    InvalidArgument,
    /// The input is past a stated limit of size or nesting.
    TooLarge,
    /// This build or this machine lacks the [`Device`](crate::Device), or its precision; or it cannot write PNG, start a
    /// thread or listen for Ctrl-C.
    Unavailable,
    /// A file could not be read or written, or one of the library's own, such as a saved model or a checkpoint, is damaged.
    Io,
    /// A table or another file of data holds something that cannot be read as asked, or can be read in two ways.
    Data,
    /// A sampler was cancelled before it kept any draws, where the result needs some.
    Cancelled,
    /// Raised by a user's handler or distribution, or by a plot that cannot be drawn.
    Other,
}

/// An error with its cause and, where known, the site and the line of the model at fault.
///
/// ```
/// # use ppl_core::{Error, ErrorKind};
/// let error = Error::new(ErrorKind::Other, "too far from home").at_site("x");
/// assert_eq!(error.to_string(), "site `x`: too far from home");
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    site: Option<Name>,
    location: Option<&'static Location<'static>>,
}

impl Error {
    /// Makes an error. The message should give the cause and say what to change.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), site: None, location: None }))
    }

    /// Names the site at fault, unless one is named already.
    #[must_use]
    pub fn at_site(mut self, site: impl Into<Name>) -> Self {
        self.0.site.get_or_insert_with(|| site.into());
        self
    }

    /// Gives the place in the source, unless one is given already.
    #[must_use]
    pub fn at_location(mut self, location: &'static Location<'static>) -> Self {
        self.0.location.get_or_insert(location);
        self
    }

    /// The kind of mistake.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the site and the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The site at fault.
    pub fn site(&self) -> Option<&Name> {
        self.0.site.as_ref()
    }

    /// The file and line of the model at fault.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.location
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(site) = self.site() {
            write!(f, "site `{site}`: ")?;
        }
        f.write_str(self.message())?;
        if let Some(location) = self.location() {
            write!(f, " (at {}:{})", location.file(), location.line())?;
        }
        Ok(())
    }
}

// `main` and `unwrap` print this form, so it has to read well too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} [{:?}]", self.kind())
    }
}

impl std::error::Error for Error {}

/// Why a compiled function has no value at a point.
#[derive(Clone, Debug)]
pub enum EvalError {
    /// Other points may work. The reason is static so that rejecting allocates nothing.
    Rejected(&'static str),
    /// The model is at fault.
    Fatal(Error),
}

impl From<Error> for EvalError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<EvalError> for Error {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Rejected(reason) => Self::new(ErrorKind::Numerical, reason),
            EvalError::Fatal(error) => error,
        }
    }
}

/// The error for a name that matches none of `known`. `asker` says who used it, such as "`condition`".
pub fn unknown_site<'a>(asker: &str, name: &Name, known: impl IntoIterator<Item = &'a Name>) -> Error {
    const LISTED: usize = 30;
    let mut families = rustc_hash::FxHashSet::default();
    let listed: Vec<String> = known
        .into_iter()
        .filter(|known| families.insert(known.stem()))
        .take(LISTED + 1)
        .enumerate()
        .map(|(count, known)| match known.indices() {
            _ if count == LISTED => "and more".to_owned(),
            [] => format!("`{known}`"),
            _ => format!("`{known}` and its family"),
        })
        .collect();
    let sites = match listed.is_empty() {
        true => "there are no sites".to_owned(),
        false => format!("the sites are {}", listed.join(", ")),
    };
    Error::new(ErrorKind::UnknownSite, format!("{asker} names `{name}`, but there is no such site; {sites}"))
}

/// Shorthand for an [`Error`] of some kind with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($($message)+))
    };
}
pub(crate) use error;
