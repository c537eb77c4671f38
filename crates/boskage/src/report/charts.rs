//! Line charts, as SVG that stands in the page.

use plotters::prelude::*;

const SIZE: (u32, u32) = (400, 270);
/// From Okabe and Ito's palette, whose colours people with colour blindness can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];
const GREY: RGBColor = RGBColor(130, 138, 146);
const GRID: RGBColor = RGBColor(230, 233, 236);

/// The colour of each line in turn, as CSS.
pub(super) fn colours() -> impl Iterator<Item = String> {
    COLOURS.iter().map(|RGBColor(red, green, blue)| format!("#{red:02x}{green:02x}{blue:02x}"))
}

pub(super) struct ChartAxis<'a> {
    pub title: &'a str,
    /// The text of a tick, which may be empty.
    pub format: &'a dyn Fn(&f64) -> String,
}

pub(super) struct LineChart<'a> {
    pub x: ChartAxis<'a>,
    pub y: ChartAxis<'a>,
    pub lines: Vec<Vec<(f64, f64)>>,
    /// Dashed lines to compare them with.
    pub guides: Vec<Vec<(f64, f64)>>,
}

impl LineChart<'_> {
    pub(super) fn to_svg(&self) -> String {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, SIZE).into_drawing_area())
            .expect("drawing to a string cannot fail");
        svg
    }

    fn draw(
        &self,
        area: &DrawingArea<SVGBackend<'_>, plotters::coord::Shift>,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let is_finite = |(x, y): &(f64, f64)| (x * x + y * y).is_finite();
        let points = || self.lines.iter().chain(&self.guides).flatten().copied().filter(is_finite);
        let (xs, ys) = (padded(points().map(|(x, _)| x)), padded(points().map(|(_, y)| y)));
        // The library adds up its ticks, so that the one at 0 can be off by a rounding error.
        let rounding = 1e-9 * (ys.end - ys.start);
        let format_y = |y: &f64| (self.y.format)(if y.abs() < rounding { &0.0 } else { y });
        let mut chart = ChartBuilder::on(area)
            .margin(8)
            .margin_right(24)
            .x_label_area_size(44)
            .y_label_area_size(72)
            .build_cartesian_2d(xs, ys)?;
        chart
            .configure_mesh()
            .x_labels(6)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GREY)
            .label_style(("sans-serif", 15))
            .x_label_formatter(self.x.format)
            .y_label_formatter(&format_y)
            .x_desc(self.x.title)
            .y_desc(self.y.title)
            .draw()?;
        for guide in &self.guides {
            let points = Vec::from_iter(guide.iter().copied().filter(is_finite));
            chart.draw_series(DashedLineSeries::new(points, 5, 4, GREY.into()))?;
        }
        for (line, colour) in self.lines.iter().zip(COLOURS) {
            let points = line.iter().copied().filter(is_finite);
            chart.draw_series(
                LineSeries::new(points, colour.filled().stroke_width(2)).point_size(2),
            )?;
        }
        Ok(area.present()?)
    }
}

/// The range of the `values`, with a little room at both ends. It is never empty.
fn padded(values: impl Iterator<Item = f64>) -> std::ops::Range<f64> {
    let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (low, high) = ends.unwrap_or((0.0, 1.0));
    let room = (0.04 * (high - low)).max(1e-3 * high.abs()).max(1e-9);
    low - room..high + room
}
