//! A set of measured times.

use std::fmt;

use chrono::{TimeDelta, Utc};

/// Sorted, and never empty.
pub(crate) struct Sample(Vec<TimeDelta>);

impl Sample {
    pub(crate) fn new(mut times: Vec<TimeDelta>) -> anyhow::Result<Self> {
        anyhow::ensure!(!times.is_empty(), "nothing was measured");
        times.sort();
        Ok(Self(times))
    }

    /// Of `count` calls, one after the other. Each gets its number.
    pub(crate) async fn of(
        count: usize,
        call: impl AsyncFn(usize) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let mut times = Vec::new();
        for number in 0..count {
            let began = Utc::now();
            call(number).await?;
            times.push(Utc::now() - began);
        }
        Self::new(times)
    }

    /// By the nearest rank, in milliseconds.
    pub(crate) fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1].as_seconds_f64() * 1000.0
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, tail, most] = [50, 99, 100].map(|percent| self.percentile(percent));
        write!(f, "p50 {median:.1} ms, p99 {tail:.1} ms, max {most:.1} ms (n = {})", self.0.len())
    }
}
