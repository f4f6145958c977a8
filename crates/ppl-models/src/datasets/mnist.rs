//! Folders laid out as MNIST is.

use std::path::{Path, PathBuf};

use ppl_core::{Array, ElementType, Result};

use super::read_idx;
use crate::errors::{error, in_file};

/// Grey images and their classes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LabeledImages {
    /// Bytes of shape `[image, height, width]`.
    pub images: Array,
    /// A byte for each image.
    pub labels: Array,
}

/// MNIST, Fashion-MNIST, or any data set in their layout.
///
/// ```no_run
/// # use ppl_models::datasets::Mnist;
/// // Where Debian's package `dataset-fashion-mnist` puts it.
/// let data = Mnist::read("/usr/share/datasets/fashion-mnist")?;
/// assert_eq!(data.train.images.shape(), [60_000, 28, 28]);
/// # Ok::<(), ppl_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mnist {
    /// From `train-images-idx3-ubyte` and `train-labels-idx1-ubyte`.
    pub train: LabeledImages,
    /// From `t10k-images-idx3-ubyte` and `t10k-labels-idx1-ubyte`.
    pub test: LabeledImages,
}

impl Mnist {
    /// Reads the four IDX files in `folder`. Their names may end in `.gz`, and may have a dot before `idx`.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { train: read_part(folder.as_ref(), "train")?, test: read_part(folder.as_ref(), "t10k")? })
    }
}

fn read_part(folder: &Path, part: &str) -> Result<LabeledImages> {
    let (images_path, images) = read_bytes(folder, &format!("{part}-images"), 3)?;
    let (labels_path, labels) = read_bytes(folder, &format!("{part}-labels"), 1)?;
    match images.shape()[0] {
        count if count == labels.len() => Ok(LabeledImages { images, labels }),
        count => Err(error!(
            Shape,
            "`{}` holds {count} images, but `{}` holds {} labels",
            images_path.display(),
            labels_path.display(),
            labels.len()
        )),
    }
}

fn read_bytes(folder: &Path, stem: &str, rank: usize) -> Result<(PathBuf, Array)> {
    let names = [("-", ""), ("-", ".gz"), (".", ""), (".", ".gz")]
        .map(|(joint, ending)| format!("{stem}{joint}idx{rank}-ubyte{ending}"));
    let Some(path) = names.iter().map(|name| folder.join(name)).find(|path| path.is_file()) else {
        return Err(error!(Io, "the folder `{}` holds none of {}", folder.display(), names.join(", ")));
    };
    let array = read_idx(&path)?;
    if array.shape().len() != rank || array.element_type() != ElementType::U8 {
        let (kind, shape) = (array.element_type(), array.shape());
        let cause =
            error!(Shape, "it holds {kind:?} of shape {shape:?}, but should hold bytes of rank {rank}");
        return Err(in_file(&path, &cause));
    }
    Ok((path, array))
}
