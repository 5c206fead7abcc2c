//! Intervals and exact tests for failure rates.

use pruefstand_core::comparison::{Difference, Interval, Share};
use statrs::distribution::{Binomial, Discrete, DiscreteCDF};
use statrs::function::factorial::ln_binomial;

/// The normal quantile for two-sided 95%.
const Z: f64 = 1.959_963_984_540_054;

pub fn share(part: f64, of: u32) -> Share {
    Share { part, of, interval: wilson(part, f64::from(of)) }
}

fn wilson(part: f64, of: f64) -> Interval {
    if of == 0.0 {
        return [0.0, 1.0];
    }
    let centre = (part + Z * Z / 2.0) / (of + Z * Z);
    let half = Z / (of + Z * Z) * (part * (of - part) / of + Z * Z / 4.0).sqrt();
    [if part == 0.0 { 0.0 } else { centre - half }, if part == of { 1.0 } else { centre + half }]
}

/// `a` less `b`, with Newcombe's interval from the two Wilson intervals.
pub fn difference(a: &Share, b: &Share, p: f64) -> Option<Difference> {
    let (first, second) = (a.rate()?, b.rate()?);
    let estimate = first - second;
    let below = (first - a.interval[0]).hypot(b.interval[1] - second);
    let above = (a.interval[1] - first).hypot(second - b.interval[0]);
    Some(Difference { estimate, interval: [estimate - below, estimate + above], p })
}

/// Two-sided: the chance of all tables with these margins that are no likelier than this one.
/// It works in logarithms, since the binomial coefficients of a large suite overflow.
pub fn fisher(a: &Share, b: &Share) -> f64 {
    let (first, second, failed) = (u64::from(a.of), u64::from(b.of), (a.part + b.part) as u64);
    let chance = |own: u64| {
        (ln_binomial(first, own) + ln_binomial(second, failed - own) - ln_binomial(first + second, failed)).exp()
    };
    let seen = chance(a.part as u64) * (1.0 + 1e-7);
    let tables = failed.saturating_sub(second)..=failed.min(first);
    tables.map(chance).filter(|chance| *chance <= seen).sum::<f64>().min(1.0)
}

/// Two-sided, for pairs that went one way or the other.
pub fn sign_test(worse: u64, better: u64) -> f64 {
    let coin = Binomial::new(0.5, worse + better).expect("one half is a probability");
    let fewer = worse.min(better);
    (2.0 * if fewer == 0 { coin.pmf(0) } else { coin.cdf(fewer) }).min(1.0)
}

/// The smallest sample whose interval stays at or below `limit`, if failures go on at `rate`.
pub fn needed(rate: f64, limit: f64) -> Option<u32> {
    // The interval's upper end solves the score equation, which can be solved for the size instead.
    (rate < limit).then(|| (Z * Z * limit * (1.0 - limit) / (limit - rate).powi(2)).ceil() as u32)
}
