//! The families of approximation.

use std::marker::PhantomData;

use crate::Init;

/// The mean-field guide: an independent normal for each unconstrained coordinate.
///
/// It finds posterior means well, and understates the spread where coordinates are correlated.
#[derive(Clone, Debug)]
#[must_use]
pub struct AutoNormal {
    pub(super) init: Init,
    pub(super) init_scale: f64,
}

impl AutoNormal {
    /// The default settings.
    pub fn new() -> Self {
        Self { init: Init::new(), init_scale: 0.1 }
    }

    /// Where the means start.
    pub fn init(self, init: Init) -> Self {
        Self { init, ..self }
    }

    /// The standard deviation that each coordinate starts with. The default is 0.1.
    pub fn init_scale(self, init_scale: f64) -> Self {
        Self { init_scale, ..self }
    }
}

impl Default for AutoNormal {
    fn default() -> Self {
        Self::new()
    }
}

/// Any guide that [`Svi`](crate::Svi) can fit. It may borrow data for `'a`.
#[derive(Clone, Debug)]
pub struct Guide<'a>(pub(super) AutoNormal, PhantomData<&'a ()>);

impl From<AutoNormal> for Guide<'_> {
    fn from(guide: AutoNormal) -> Self {
        Self(guide, PhantomData)
    }
}
