//! Medians and spreads.

use std::time::Instant;

pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() - 1) * percent / 100]
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(&mut Vec::from_iter(samples), 50)
}

/// "1.20 (1.10–1.45)": the median, the least and the greatest.
pub fn spread(samples: impl IntoIterator<Item = f64>) -> String {
    let mut samples = Vec::from_iter(samples);
    let [least, median, greatest] = [0, 50, 100].map(|percent| percentile(&mut samples, percent));
    format!("{median:.2} ({least:.2}–{greatest:.2})")
}

pub fn millis<T>(work: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1e3
}
