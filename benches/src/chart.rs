//! The chart of a run: a dot for each case, on a logarithmic axis of speed against the best peer.

use std::fmt::Write;

use anyhow::{Result, ensure};

const LEFT: f64 = 350.0;
const PLOT_WIDTH: f64 = 520.0;
const TOP: f64 = 62.0;
const ROW_HEIGHT: f64 = 19.0;
const FASTER: &str = "#0072b2";
const SLOWER: &str = "#d55e00";

/// The row that a case is drawn in. Those of a subfolder share one, and so do those of drawn sizes.
fn row_of(name: &str) -> String {
    match name.split(' ').next().unwrap_or(name).split('/').collect::<Vec<_>>()[..] {
        [subject, folder, _, ..] => format!("{subject}/{folder}"),
        [subject, ..] if name.contains("drawn") => format!("{subject}, drawn sizes"),
        _ => name.into(),
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

fn times(ratio: f64) -> String {
    let decimals = usize::from(ratio < 100.0) + usize::from(ratio < 10.0);
    format!("{ratio:.decimals$}x")
}

pub fn draw<'a>(cases: impl Iterator<Item = (&'a str, f64)>) -> Result<String> {
    let mut rows: Vec<(String, Vec<(&str, f64)>)> = Vec::new();
    let (mut least, mut most) = (-1f64, 2f64);
    // Python is set against Rust, or against an interpreter that would stretch the axis.
    for case @ (name, ratio) in cases.filter(|(name, _)| !name.starts_with("python/")) {
        (least, most) = (least.min(ratio.log2().floor()), most.max(ratio.log2().ceil()));
        let label = row_of(name);
        match rows.iter_mut().find(|row| row.0 == label) {
            Some(row) => row.1.push(case),
            None => rows.push((label, vec![case])),
        }
    }
    ensure!(!rows.is_empty(), "no case was timed, so there is nothing to chart");
    let x = |ratio: f64| (LEFT + PLOT_WIDTH * (ratio.log2() - least) / (most - least)).round();
    let (right, bottom) = (LEFT + PLOT_WIDTH, TOP + ROW_HEIGHT * rows.len() as f64);
    let (width, height) = (right + 70.0, bottom + 12.0);

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="20" font-size="15" font-weight="bold">Offhand's speed against the best peer</text>
<text x="12" y="37">A dot is a case: <tspan fill="{FASTER}">faster</tspan> or <tspan fill="{SLOWER}">slower</tspan>. The figure is the row's geometric mean.</text>
"#
    );
    let step = if most - least > 12.0 { 2 } else { 1 };
    for power in (least as i32..=most as i32).filter(|power| power % step == 0) {
        let (ratio, stroke) = (2f64.powi(power), if power == 0 { "black" } else { "#ddd" });
        let (x, y) = (x(ratio), TOP - 5.0);
        writeln!(svg, r#"<path d="M{x} {TOP}V{bottom}" stroke="{stroke}"/>"#)?;
        writeln!(svg, r#"<text x="{x}" y="{y}" text-anchor="middle">{ratio}x</text>"#)?;
    }
    for (index, (label, cases)) in rows.iter().enumerate() {
        let top = TOP + ROW_HEIGHT * index as f64;
        let (middle, baseline) = (top + ROW_HEIGHT / 2.0, top + ROW_HEIGHT - 5.0);
        if index % 2 == 0 {
            writeln!(svg, r#"<rect y="{top}" width="100%" height="{ROW_HEIGHT}" opacity=".04"/>"#)?;
        }
        let mean = (cases.iter().map(|case| case.1.ln()).sum::<f64>() / cases.len() as f64).exp();
        let (label, mean, end) = (escape(label), times(mean), width - 10.0);
        writeln!(svg, r#"<text x="12" y="{baseline}">{label}</text>"#)?;
        writeln!(svg, r#"<text x="{end}" y="{baseline}" text-anchor="end">{mean}</text>"#)?;
        for &(name, ratio) in cases {
            let (x, fill) = (x(ratio), if ratio < 1.0 { SLOWER } else { FASTER });
            write!(svg, r#"<circle cx="{x}" cy="{middle}" r="4.5" fill="{fill}" opacity=".7">"#)?;
            writeln!(svg, "<title>{}: {}</title></circle>", escape(name), times(ratio))?;
        }
    }
    Ok(svg + "</svg>\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_shows_beside_the_wins_of_its_row() {
        let svg = draw([("a/b/c 1/2", 0.5), ("a/b/d", 8.0), ("e/<f>", 1.0)].into_iter()).unwrap();
        let dots = |colour| svg.matches(&format!(r#"r="4.5" fill="{colour}""#)).count();
        assert_eq!((dots(SLOWER), dots(FASTER)), (1, 2));
        assert!(svg.contains(">a/b<") && svg.contains(">2.00x<") && svg.contains(">e/&lt;f><"));
    }
}
