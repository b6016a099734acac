//! The figures as bars, each scaled to its own target.

use crate::figure::Figure;

const ROW: f64 = 30.0;
const TOP: f64 = 40.0;
/// Where the bars start, and how long one is that just meets its target.
const LEFT: f64 = 430.0;
const TARGET: f64 = 190.0;
/// Longer bars are cut off.
const MOST: f64 = 2.0;
const WIDTH: f64 = LEFT + TARGET * MOST + 60.0;

pub(crate) fn draw(figures: &[Figure]) -> String {
    let (mut rows, mut y) = (Vec::new(), TOP);
    for figure in figures {
        let Some(target) = figure.target.as_ref().filter(|it| it.limit > 0.0) else { continue };
        let length = |value: f64| (value / target.limit).min(MOST) * TARGET;
        let (kimo, baseline) = (length(target.kimo), target.baseline.map_or(0.0, length));
        let colour = if target.is_met() { "#1a7f64" } else { "#c2410c" };
        let (label, percent) =
            (figure.measure.replace('`', ""), target.kimo / target.limit * 100.0);
        rows.push(format!(
            r##"<g transform="translate({LEFT} {y})">
  <text x="-10" y="13" text-anchor="end">{label}</text>
  <rect width="{kimo:.0}" height="12" fill="{colour}"/>
  <rect y="13" width="{baseline:.0}" height="6" fill="#a8afb8"/>
  <text x="{kimo:.0}" dx="5" y="11" fill="{colour}">{percent:.0}%</text>
</g>"##
        ));
        y += ROW;
    }
    let (rows, line) = (rows.join("\n"), LEFT + TARGET);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="10" y="20">KIMO as a share of each target, with the baseline in grey. Shorter is better.</text>
<text x="{line}" y="20" text-anchor="middle">target</text>
<path d="M{line} 26V{y}" stroke="#a8afb8" stroke-dasharray="3"/>
{rows}
</svg>
"##
    )
}
