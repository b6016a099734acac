//! One row of the results.

use std::fmt;

use crate::sample::Sample;
use crate::usage::Span;

pub(crate) struct Figure {
    pub(crate) measure: String,
    kimo: String,
    baseline: String,
    pub(crate) target: Option<Target>,
    /// Where the processor's time went, for KIMO's side and for the baseline.
    pub(crate) spans: Option<[Span; 2]>,
}

/// What a figure should stay under. The three numbers have one unit.
pub(crate) struct Target {
    text: String,
    pub(crate) kimo: f64,
    pub(crate) baseline: Option<f64>,
    pub(crate) limit: f64,
}

impl Target {
    pub(crate) fn is_met(&self) -> bool {
        self.kimo <= self.limit
    }
}

impl Figure {
    pub(crate) const HEAD: &str = "| Measure | KIMO | Baseline | Target |\n|---|---|---|---|";

    pub(crate) fn new(
        measure: impl fmt::Display,
        kimo: impl fmt::Display,
        baseline: impl fmt::Display,
    ) -> Self {
        let (measure, kimo, baseline) =
            (measure.to_string(), kimo.to_string(), baseline.to_string());
        Self { measure, kimo, baseline, target: None, spans: None }
    }

    /// A comparison of two times, of which KIMO's should be at most `factor` times the other.
    pub(crate) fn race(measure: String, rival: &str, [kimo, bare]: [Span; 2], factor: f64) -> Self {
        let (ours, theirs) = (kimo.seconds, bare.seconds);
        let result = format!("{ours:.2} s ({:.2}×)", ours / theirs);
        let figure = Self::new(measure, result, format!("{rival}: {theirs:.2} s"));
        let figure = figure.aiming(&format!("≤ {factor}×"), ours, Some(theirs), theirs * factor);
        Self { spans: Some([kimo, bare]), ..figure }
    }

    /// A comparison of two samples at one percentile, where KIMO's should be at most `factor` times the other.
    pub(crate) fn compare(
        measure: String,
        rival: &str,
        [kimo, bare]: [&Sample; 2],
        percent: usize,
        factor: f64,
    ) -> Self {
        let [ours, theirs] = [kimo, bare].map(|sample| sample.percentile(percent));
        let result = format!("{kimo}: {:.2}×", ours / theirs);
        let figure = Self::new(measure, result, format!("{rival}: {bare}"));
        figure.aiming(&format!("p{percent} ≤ {factor}×"), ours, Some(theirs), theirs * factor)
    }

    pub(crate) fn aiming(self, text: &str, kimo: f64, baseline: Option<f64>, limit: f64) -> Self {
        Self { target: Some(Target { text: text.to_owned(), kimo, baseline, limit }), ..self }
    }

    /// Makes this a comparison that only shows a limit, and so is neither judged nor drawn.
    pub(crate) fn without_target(self) -> Self {
        Self { target: None, ..self }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { measure, kimo, baseline, target, .. } = self;
        let target = target.as_ref().map_or_else(String::new, |target| {
            format!("{}: {}", target.text, if target.is_met() { "met" } else { "**missed**" })
        });
        write!(f, "| {measure} | {kimo} | {baseline} | {target} |")
    }
}
