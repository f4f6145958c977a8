//! Lines, bands and dots on one pair of axes.

use std::ops::Range;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{BLUE, ORANGE, Result, picture_in, range};

pub const COLOURS: [RGBColor; 5] =
    [BLUE, ORANGE, RGBColor(27, 140, 80), RGBColor(130, 70, 160), RGBColor(90, 90, 90)];

#[derive(PartialEq)]
enum Mark {
    Line,
    Band,
    Dots,
}

struct Layer {
    mark: Mark,
    /// For the legend, unless it is empty.
    label: String,
    colour: RGBColor,
    points: Vec<(f64, f64)>,
}

pub struct Chart {
    title: String,
    axes: [&'static str; 2],
    heights: Option<Range<f64>>,
    layers: Vec<Layer>,
}

impl Chart {
    pub fn new(title: &str, x: &'static str, y: &'static str) -> Self {
        Self { title: title.to_owned(), axes: [x, y], heights: None, layers: Vec::new() }
    }

    /// By default they are those of what is drawn.
    pub fn heights(self, heights: Range<f64>) -> Self {
        Self { heights: Some(heights), ..self }
    }

    pub fn line(self, label: &str, colour: RGBColor, x: &[f64], y: &[f64]) -> Self {
        self.with(Mark::Line, label, colour, x.iter().copied().zip(y.iter().copied()))
    }

    pub fn dots(self, label: &str, colour: RGBColor, x: &[f64], y: &[f64]) -> Self {
        self.with(Mark::Dots, label, colour, x.iter().copied().zip(y.iter().copied()))
    }

    pub fn band(self, label: &str, colour: RGBColor, x: &[f64], ends: &[(f64, f64)]) -> Self {
        let along = || x.iter().zip(ends);
        let outline = along().map(|(&x, own)| (x, own.0)).chain(along().rev().map(|(&x, own)| (x, own.1)));
        self.with(Mark::Band, label, colour, outline)
    }

    fn with(
        mut self,
        mark: Mark,
        label: &str,
        colour: RGBColor,
        points: impl Iterator<Item = (f64, f64)>,
    ) -> Self {
        self.layers.push(Layer { mark, label: label.to_owned(), colour, points: points.collect() });
        self
    }

    fn draw(&self, area: &DrawingArea<SVGBackend<'_>, Shift>) -> Result {
        let (xs, ys): (Vec<f64>, Vec<f64>) =
            self.layers.iter().flat_map(|own| own.points.iter().copied()).unzip();
        let mut chart = ChartBuilder::on(area);
        chart.caption(&self.title, ("sans-serif", 18)).margin(12).x_label_area_size(40).y_label_area_size(60);
        let mut chart = chart.build_cartesian_2d(range(&xs), self.heights.clone().unwrap_or(range(&ys)))?;
        let short = |x: &f64| format!("{}", (x * 1e9).round() / 1e9 + 0.0);
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh()
            .x_desc(self.axes[0])
            .y_desc(self.axes[1])
            .x_label_formatter(&short)
            .y_label_formatter(&short)
            .draw()?;
        for &Layer { ref mark, ref label, colour, ref points } in &self.layers {
            let drawn = match mark {
                Mark::Line => chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(2)))?,
                Mark::Band => chart.draw_series([Polygon::new(points.clone(), colour.mix(0.2))])?,
                Mark::Dots => {
                    chart.draw_series(points.iter().map(|&own| Circle::new(own, 2, colour.filled())))?
                }
            };
            let key = colour.mix(if *mark == Mark::Band { 0.2 } else { 1.0 }).filled();
            if !label.is_empty() {
                drawn.label(label).legend(move |(x, y)| Rectangle::new([(x, y - 4), (x + 14, y + 4)], key));
            }
        }
        if self.layers.iter().any(|own| !own.label.is_empty()) {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperLeft)
                .background_style(WHITE.mix(0.8))
                .draw()?;
        }
        Ok(())
    }
}

/// Writes some `charts` to the SVG file `name` in a `folder`, up to three to a row.
pub fn write(folder: &Path, name: &str, charts: &[Chart]) -> Result {
    let (path, across) = (picture_in(folder, name)?, charts.len().min(3));
    let down = charts.len().div_ceil(across);
    let canvas =
        SVGBackend::new(&path, ((520 * across as u32).max(900), 420 * down as u32)).into_drawing_area();
    canvas.fill(&WHITE)?;
    charts.iter().zip(canvas.split_evenly((down, across))).try_for_each(|(chart, area)| chart.draw(&area))?;
    canvas.present()?;
    println!("Wrote {}", path.display());
    Ok(())
}
