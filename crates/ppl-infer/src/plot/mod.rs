//! Pictures of a fit.

mod chains;
mod checks;
mod curves;
mod figure;
mod posterior;
mod scale;

use std::fmt;
use std::path::Path;

use ppl_core::internal::write_atomically;
use ppl_core::{Error, ErrorKind, Name, Result};

pub use self::checks::reliability_plot;
use crate::draws::{Column, Draws};

/// A picture, which [`save`](Self::save) writes as SVG or PNG.
///
/// Those of draws take the names that [`Draws::site`] does, and have a panel or a row for each element.
///
/// ```
/// # extern crate ppl_core as ppl;
/// # use ppl::prelude::*;
/// # use ppl_infer::{Nuts, Plot};
/// # let dir = tempfile::tempdir().unwrap();
/// let fit = Nuts::new().seed(1).run(&Model::new(|| sample!("x", Normal::new(0.0, 1.0).expand([2]))))?;
/// Plot::trace(&fit, ["x"])?.save(dir.path().join("trace.svg"))?;
/// assert!(Plot::forest(&fit, ["x[1]"])?.svg().contains("x[1]"));
/// # Ok::<(), ppl::Error>(())
/// ```
#[derive(Clone)]
pub struct Plot {
    svg: String,
}

impl Plot {
    /// The picture as an SVG document.
    pub fn svg(&self) -> &str {
        &self.svg
    }

    /// The picture as a PNG file, at twice its size in SVG. It needs the Cargo feature `png`, and has the letters of the
    /// font DejaVu Sans, which lacks those of Chinese and Japanese.
    pub fn png(&self) -> Result<Vec<u8>> {
        #[cfg(feature = "png")]
        return rasterize(&self.svg)
            .map_err(|cause| Error::new(ErrorKind::Other, format!("cannot draw the PNG: {cause}")));
        #[cfg(not(feature = "png"))]
        Err(Error::new(
            ErrorKind::Unavailable,
            "PNG needs the feature `png`: run `cargo add ppl-kit --features png`, or save the plot as `.svg`",
        ))
    }

    /// Writes it atomically, in the format that `path` ends in: `.svg` or `.png`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let bytes = match path.extension().map(std::ffi::OsStr::to_ascii_lowercase) {
            Some(ending) if ending == "svg" => self.svg.clone().into_bytes(),
            Some(ending) if ending == "png" => self.png()?,
            _ => {
                return Err(Error::new(
                    ErrorKind::InvalidArgument,
                    format!("`{}` must end in `.svg` or `.png`", path.display()),
                ));
            }
        };
        write_atomically(path, |file| file.write_all(&bytes))
    }
}

#[cfg(feature = "png")]
fn rasterize(svg: &str) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    use resvg::{tiny_skia, usvg};
    const ZOOM: u16 = 2;
    let mut options = usvg::Options::default();
    options.fontdb_mut().load_font_data(dejavu::sans::regular().to_vec());
    let tree = usvg::Tree::from_str(svg, &options)?;
    let size = tree.size().to_int_size();
    let mut pixels = tiny_skia::Pixmap::new(size.width() * u32::from(ZOOM), size.height() * u32::from(ZOOM))
        .ok_or("it is too large")?;
    resvg::render(&tree, tiny_skia::Transform::from_scale(ZOOM.into(), ZOOM.into()), &mut pixels.as_mut());
    Ok(pixels.encode_png()?)
}

impl fmt::Debug for Plot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plot").field("bytes", &self.svg.len()).finish_non_exhaustive()
    }
}

/// One scalar of the draws.
pub(crate) struct Element {
    name: String,
    /// In every draw, and NaN where it is absent.
    values: Vec<f64>,
    /// Where trajectories diverged, if that is known.
    at_divergences: Option<Vec<f64>>,
}

impl Element {
    pub fn new(draws: &Draws, column: &Column) -> Self {
        Self {
            name: draws.labels().name(column).to_string(),
            values: draws.aligned(column),
            at_divergences: draws.at_divergences(column),
        }
    }

    /// Those that `names` cover, which may be so many at `most`.
    fn all(draws: &Draws, names: impl IntoIterator<Item: Into<Name>>, most: usize) -> Result<Vec<Self>> {
        let mut columns = Vec::new();
        for name in names {
            columns.extend_from_slice(draws.site(name)?.columns());
        }
        match columns.len() {
            0 => Err(Error::new(
                ErrorKind::InvalidArgument,
                "there is nothing to plot; name a site that has elements",
            )),
            count if count > most => {
                let message = format!(
                    "these sites have {count} elements, and this plot takes up to {most}; name some, as in `{}`",
                    columns[0].name()
                );
                Err(Error::new(ErrorKind::TooLarge, message))
            }
            _ => Ok(columns.iter().map(|column| Self::new(draws, column)).collect()),
        }
    }
}
