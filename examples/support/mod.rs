//! The options and the pictures that examples share.

// Each example uses only some of it.
#![allow(dead_code)]

pub mod chart;

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use plotters::style::RGBColor;
use ppl::{Array, Device};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub const BLUE: RGBColor = RGBColor(33, 102, 172);
pub const ORANGE: RGBColor = RGBColor(214, 96, 20);
pub const FASHION_MNIST: &str = "/usr/share/datasets/fashion-mnist";

#[derive(Args)]
pub struct Options {
    /// Where to compute: native, flex, flex:f32, ndarray or wgpu. All but native need their Cargo feature
    #[arg(long, default_value = "native")]
    pub device: Device,
    /// The folder for the pictures
    #[arg(long, default_value = "target/pictures")]
    pub out: PathBuf,
    /// The seed of the data and the fits
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

impl Options {
    /// Where the picture `name` goes.
    pub fn picture(&self, name: &str) -> Result<PathBuf> {
        picture_in(&self.out, name)
    }
}

/// The path of a picture in a folder, which is made if need be.
pub fn picture_in(folder: &Path, name: &str) -> Result<PathBuf> {
    fs::create_dir_all(folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
    Ok(folder.join(name))
}

/// An axis that holds the `values`, with a margin.
pub fn range(values: &[f64]) -> std::ops::Range<f64> {
    let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(f64::NAN, pick));
    let margin = if high > low { 0.04 * (high - low) } else { 1.0 };
    low - margin..high + margin
}

pub fn exit(outcome: Result) -> ExitCode {
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Prints a line, to a reader that may have stopped reading.
pub fn print(text: &str) -> Result {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// The chosen entries of the first axis.
pub fn pick(array: &Array, rows: impl IntoIterator<Item = usize>) -> Result<Array> {
    Ok(ppl::eval(|| ppl::Value::from(array).take(rows.into_iter().collect::<Vec<_>>()))?)
}

/// Writes images of shape `[image, height, width]`, with levels from 0 to 255, as a PNG with `columns` to a row.
pub fn write_grid(path: &Path, images: &Array, columns: usize) -> Result {
    const ZOOM: usize = 2;
    let &[count, height, width] = images.shape() else {
        return Err(format!("an array of shape {:?} is not a list of grey images", images.shape()).into());
    };
    let (levels, across, down) = (images.to_f64(), columns * width * ZOOM, count / columns * height * ZOOM);
    let level = |pixel: usize| {
        let (y, x) = (pixel / across / ZOOM, pixel % across / ZOOM);
        let image = y / height * columns + x / width;
        levels[(image * height + y % height) * width + x % width].round() as u8
    };
    let mut encoder = png::Encoder::new(BufWriter::new(File::create(path)?), across as u32, down as u32);
    encoder.set_color(png::ColorType::Grayscale);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&(0..across * down).map(level).collect::<Vec<_>>())?;
    writer.finish()?;
    println!("Wrote {}", path.display());
    Ok(())
}
