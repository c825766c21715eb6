//! Verdicts, and the table that shows them.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::race::{Outcome, Unit};
use crate::suite::{Bench, Target};

/// The error of a case whose device this machine lacks.
#[derive(Debug)]
pub struct NotRun(pub String);

impl Display for NotRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for NotRun {}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "&str")]
enum Verdict {
    Met,
    Missed,
    NoTarget,
    Incomplete,
    Checked,
    NotRun,
    Failed,
}

impl From<Verdict> for &str {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Met => "met",
            Verdict::Missed => "missed",
            Verdict::NoTarget => "no target",
            Verdict::Incomplete => "incomplete",
            Verdict::Checked => "right, not timed",
            Verdict::NotRun => "not run",
            Verdict::Failed => "FAILED",
        }
    }
}

impl Verdict {
    fn new(outcome: &Outcome, ratio: Option<f64>, target: Option<Target>) -> Self {
        match (outcome.ours, target) {
            _ if !outcome.missing.is_empty() => Self::Incomplete,
            (None, _) => Self::Checked,
            (_, None) => Self::NoTarget,
            (_, Some(Target::Ratio(least))) if ratio >= Some(least) => Self::Met,
            (Some(ours), Some(Target::AtMost(most))) if ours <= most => Self::Met,
            (_, Some(Target::Overhead(most))) if outcome.excess().is_some_and(|it| it <= most) => {
                Self::Met
            }
            _ => Self::Missed,
        }
    }
}

/// One case's result.
#[derive(Serialize)]
pub struct Row {
    pub name: String,
    #[serde(flatten)]
    outcome: Outcome,
    ratio: Option<f64>,
    target: Option<Target>,
    verdict: Verdict,
    error: Option<String>,
}

impl Row {
    pub fn new(name: &str, target: Option<Target>, result: Result<Outcome>) -> Self {
        let (outcome, error) = match result {
            Ok(outcome) => (outcome, None),
            Err(error) => (Outcome::default(), Some(error)),
        };
        let ratio = outcome.ours.zip(outcome.peers.first()).map(|(ours, best)| best.cost / ours);
        let is_overhead = matches!(target, Some(Target::Overhead(_)));
        let ratio = ratio.filter(|ratio| ratio.is_finite() && !is_overhead);
        let verdict = match &error {
            None => Verdict::new(&outcome, ratio, target),
            Some(error) if error.is::<NotRun>() => Verdict::NotRun,
            Some(_) => Verdict::Failed,
        };
        let error = error.map(|error| format!("{error:#}"));
        Self { name: name.into(), outcome, ratio, target, verdict, error }
    }
}

/// The geometric mean of a group's ratios.
#[derive(Serialize)]
pub struct Mean {
    name: String,
    measured: usize,
    cases: usize,
    ratio: f64,
    target: f64,
    verdict: Verdict,
}

impl Mean {
    /// `rows` are those that ran, of the group's `cases`. `None` if fewer than two have a ratio.
    pub fn new<'a>(
        name: String,
        target: f64,
        rows: impl Iterator<Item = &'a Row>,
        cases: usize,
    ) -> Option<Self> {
        let rows = rows.filter(|row| row.verdict != Verdict::Incomplete);
        let logarithms: Vec<f64> = rows.filter_map(|row| row.ratio).map(f64::ln).collect();
        let measured = logarithms.len();
        let ratio = (logarithms.iter().sum::<f64>() / measured as f64).exp();
        let verdict = match ratio >= target {
            _ if measured < cases => Verdict::Incomplete,
            true => Verdict::Met,
            false => Verdict::Missed,
        };
        (measured > 1).then_some(Self { name, measured, cases, ratio, target, verdict })
    }
}

/// A whole run.
#[derive(Serialize)]
pub struct Report {
    seed: u64,
    machine: Vec<String>,
    cases: Vec<Row>,
    means: Vec<Mean>,
}

impl Report {
    pub fn new(seed: u64, bench: &Bench, cases: Vec<Row>, means: Vec<Mean>) -> Self {
        Self { seed, machine: bench.describe(), cases, means }
    }

    /// The name and the ratio of each case that was timed against all of its peers.
    pub fn ratios(&self) -> impl Iterator<Item = (&str, f64)> {
        let timed = self.cases.iter().filter(|row| row.outcome.unit == Unit::Seconds);
        let whole = timed.filter(|row| row.verdict != Verdict::Incomplete);
        whole.filter_map(|row| Some((row.name.as_str(), row.ratio?)))
    }

    /// A missed time is a finding, since it depends on the machine. A missed count is an error.
    pub fn conclude(&self, strict: bool) -> Result<()> {
        let bad = self.cases.iter().filter(|row| match row.verdict {
            Verdict::Failed => true,
            Verdict::Missed => matches!(row.outcome.unit, Unit::Calls | Unit::Allocations),
            Verdict::NotRun | Verdict::Incomplete => strict,
            _ => false,
        });
        let names: Vec<_> = bad.map(|row| row.name.as_str()).collect();
        ensure!(names.is_empty(), "these cases did not pass: {}", names.join(", "));
        Ok(())
    }
}

fn amount(cost: f64, unit: Unit) -> String {
    let (value, unit) = match unit {
        Unit::Calls => return format!("{} calls", (cost * 1e3).round() / 1e3),
        Unit::Allocations => return format!("{} allocations", (cost * 1e3).round() / 1e3),
        Unit::Bytes => (cost, "B"),
        Unit::Seconds if cost < 1e-6 => (cost * 1e9, "ns"),
        Unit::Seconds if cost < 1e-3 => (cost * 1e6, "µs"),
        Unit::Seconds => (cost * 1e3, "ms"),
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

fn times(ratio: Option<f64>) -> String {
    ratio.map_or_else(String::new, |ratio| format!("{ratio:.2}x"))
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Seed {}. {}.\n", self.seed, self.machine.join(". "))?;
        let mut table =
            vec![["Case", "Offhand", "Best peer", "Ratio", "Target", "Verdict"].map(String::from)];
        let mut notes = BTreeSet::new();
        for Row { name, outcome, ratio, target, verdict, error } in &self.cases {
            let ours = outcome.ours.map(|cost| amount(cost, outcome.unit)).unwrap_or_default();
            let best = outcome.peers.first();
            let best = best.map(|it| format!("{} {}", amount(it.cost, outcome.unit), it.name));
            let (best, said) = (best.unwrap_or_default(), <&str>::from(*verdict));
            let signed = |seconds: f64| {
                format!(
                    "{}{}",
                    if seconds < 0.0 { '-' } else { '+' },
                    amount(seconds.abs(), Unit::Seconds)
                )
            };
            let compared = match target {
                Some(Target::Overhead(_)) => outcome.excess().map(signed).unwrap_or_default(),
                _ => times(*ratio),
            };
            let target = match *target {
                Some(Target::Overhead(most)) => format!("≤ {}", signed(most)),
                Some(Target::AtMost(most)) => format!("≤ {most}"),
                Some(Target::Ratio(least)) => times(Some(least)),
                None => String::new(),
            };
            // Markdown would take `RwLock<BTreeMap>` for a tag.
            let best = best.replace('<', "\\<");
            table.push([name.clone(), ours, best, compared, target, said.into()]);
            notes.extend(outcome.missing.iter().map(|peer| format!("Missing peer {peer}")));
            notes.extend(error.iter().map(|error| match verdict {
                Verdict::NotRun => format!("Not run: {error}"),
                _ => format!("{name} failed: {error}"),
            }));
        }
        for Mean { name, measured, cases, ratio, target, verdict } in &self.means {
            let (name, count) = (format!("mean of {name}"), format!("{measured} of {cases} cases"));
            let [ratio, target] = [*ratio, *target].map(Some).map(times);
            table.push([name, String::new(), count, ratio, target, <&str>::from(*verdict).into()]);
        }

        let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max();
        let widths: [usize; 6] = std::array::from_fn(|column| width(column).unwrap_or(0));
        table.insert(1, widths.map(|width| "-".repeat(width)));
        for row in &table {
            row.iter().zip(widths).try_for_each(|(cell, width)| write!(f, "| {cell:width$} "))?;
            writeln!(f, "|")?;
        }
        notes.iter().try_for_each(|note| writeln!(f, "\n{note}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::race::Cost;

    fn row(ours: f64, peer: f64, missing: &[&str]) -> Row {
        let peers = vec![Cost { name: "peer".into(), cost: peer }];
        let missing = missing.iter().map(ToString::to_string).collect();
        Row::new(
            "case",
            Some(Target::Ratio(2.0)),
            Ok(Outcome { unit: Unit::Seconds, ours: Some(ours), peers, missing }),
        )
    }

    #[test]
    fn target_is_met_only_against_every_peer() {
        assert_eq!(row(1.0, 2.0, &[]).verdict, Verdict::Met);
        assert_eq!(row(1.0, 1.9, &[]).verdict, Verdict::Missed);
        assert_eq!(row(1.0, 9.0, &["PoCL"]).verdict, Verdict::Incomplete);
    }

    #[test]
    fn a_binding_is_judged_by_what_it_adds_and_has_no_ratio() {
        let judged =
            |ours| Row::new("case", Some(Target::Overhead(1.0)), Ok(row(ours, 5.0, &[]).outcome));
        assert_eq!((judged(6.0).verdict, judged(6.5).verdict), (Verdict::Met, Verdict::Missed));
        assert_eq!(judged(6.0).ratio, None);
    }

    #[test]
    fn a_count_past_its_limit_fails_the_run() {
        let passes = |ours| {
            let outcome = Outcome { unit: Unit::Calls, ours: Some(ours), ..Outcome::default() };
            let cases = vec![Row::new("case", Some(Target::AtMost(0.0)), Ok(outcome))];
            Report { seed: 0, machine: vec![], cases, means: vec![] }.conclude(false).is_ok()
        };
        assert!(passes(0.0) && !passes(0.001));
    }

    #[test]
    fn mean_is_geometric_and_judged_only_when_whole() {
        let rows = [row(1.0, 1.0, &[]), row(1.0, 9.0, &[])];
        let mean = |cases| Mean::new("all".into(), 4.0, rows.iter(), cases).unwrap();
        assert!((mean(2).ratio - 3.0).abs() < 1e-12);
        assert_eq!((mean(2).verdict, mean(3).verdict), (Verdict::Missed, Verdict::Incomplete));
    }
}
