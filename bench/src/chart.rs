//! Draws the table's throughput as SVG, in colours that show on light and on dark pages.

use crate::engine::Kind;
use crate::report::Line;

/// In pixels: where the bars begin, the longest one, and the height of each.
const LEFT: usize = 110;
const LONGEST: f64 = 470.0;
const BAR: usize = 11;

pub fn draw(engines: &[Kind], lines: &[Line]) -> String {
    let rates = lines
        .iter()
        .flat_map(|line| line.runs.iter().filter_map(|(_, run)| run.map(|run| line.rate(run.cpu))));
    let scale = LONGEST / rates.fold(0.0, f64::max);
    let mut shapes = vec![text(LEFT, 14, "", "Thousands of records per CPU-second")];
    for (n, &kind) in engines.iter().enumerate() {
        let x = LEFT + 125 * n;
        shapes.extend([bar(kind, x, 25, BAR), text(x + BAR + 5, 35, "", kind.name())]);
    }
    let mut y = 50;
    for line in lines {
        let middle = y + BAR * engines.len() / 2 + 4;
        shapes.push(text(LEFT - 8, middle, r#" text-anchor="end""#, line.workload));
        for &(kind, run) in &line.runs {
            if let Some(rate) = run.map(|run| line.rate(run.cpu)) {
                let ratio = line.speed_ratio().filter(|_| kind == Kind::Weir);
                let ratio = ratio.map(|ratio| format!(" ({ratio:.1}×)")).unwrap_or_default();
                let (width, label) = ((rate * scale).ceil() as usize, format!("{rate:.0}{ratio}"));
                let label = text(LEFT + width + 4, y + BAR - 2, r#" font-size="10""#, &label);
                shapes.extend([bar(kind, LEFT, y, width), label]);
            }
            y += BAR;
        }
        y += 8;
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{y}" viewBox="0 0 660 {y}" font-family="sans-serif" font-size="13" fill="#767f89">
{}
</svg>
"##,
        shapes.join("\n")
    )
}

fn bar(kind: Kind, x: usize, y: usize, width: usize) -> String {
    let colour = match kind {
        Kind::Weir => "#2f81f7",
        Kind::Streams => "#d9822b",
        Kind::Flink => "#8b949e",
    };
    format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{}" fill="{colour}"/>"#, BAR - 1)
}

fn text(x: usize, y: usize, attributes: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{y}"{attributes}>{words}</text>"#)
}
