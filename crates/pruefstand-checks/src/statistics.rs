//! Intervals and exact tests for failure rates.

use pruefstand_core::comparison::{Difference, Interval, Share};
use statrs::distribution::{Binomial, Discrete, DiscreteCDF};
use statrs::function::factorial::ln_binomial;

/// The normal quantile for two-sided 95%.
const Z: f64 = 1.959_963_984_540_054;

pub fn share(part: f64, of: u32) -> Share {
    Share { part, of, interval: wilson(part, f64::from(of)) }
}

pub fn counted(outcomes: impl Iterator<Item = bool>) -> Share {
    let (part, of) = outcomes.fold((0u32, 0), |(part, of), is_so| (part + u32::from(is_so), of + 1));
    share(part.into(), of)
}

/// Kaplan and Meier's estimate, at each turn in which a run broke. Each run is its last turn and whether it broke
/// there. One that did not is censored: it counts for as long as it lasted, and says nothing beyond.
pub fn survival(runs: &[(u32, bool)]) -> Vec<(u32, f64)> {
    let turns: std::collections::BTreeSet<u32> =
        runs.iter().filter(|(_, broke)| *broke).map(|(turn, _)| *turn).collect();
    let step = |share: &mut f64, turn: u32| {
        let (at_risk, broken) =
            (runs.iter().filter(|run| run.0 >= turn).count(), runs.iter().filter(|run| **run == (turn, true)).count());
        *share *= 1.0 - broken as f64 / at_risk as f64;
        Some((turn, *share))
    };
    turns.into_iter().scan(1.0, step).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Failures and runs of two arms, with what SciPy 1.17 gives: `fisher_exact`, the first arm's
    /// Wilson interval from `binomtest`, and `binomtest` on the two counts of failures.
    const SCIPY: [([u32; 4], f64, Interval, f64); 7] = [
        ([3, 10, 0, 10], 2.105263157895e-01, [0.107791267406, 0.603221852539], 2.500000000000e-01),
        ([10, 10, 0, 10], 1.082508822447e-05, [0.722467200137, 1.000000000000], 1.953125000000e-03),
        ([5, 10, 5, 10], 1.000000000000e+00, [0.236593090513, 0.763406909487], 1.000000000000e+00),
        ([1, 7, 9, 12], 1.976661109788e-02, [0.025679624345, 0.513127829274], 2.148437500000e-02),
        ([0, 5, 0, 5], 1.000000000000e+00, [0.000000000000, 0.434482464783], 1.000000000000e+00),
        ([120, 5000, 80, 5000], 5.216488091355e-03, [0.020109114740, 0.028621737512], 5.685155996750e-03),
        ([2, 3, 1, 40], 9.804715987359e-03, [0.207659600802, 0.938508055280], 1.000000000000e+00),
    ];

    #[test]
    fn agrees_with_scipy() {
        let is_near = |own: f64, other: f64| (own - other).abs() <= 1e-8 * other + 1e-12;
        for ([a, of_a, b, of_b], exact, interval, sign) in SCIPY {
            let (first, second) = (share(a.into(), of_a), share(b.into(), of_b));
            assert!(is_near(fisher(&first, &second), exact), "{a} {b}");
            assert!(is_near(first.interval[0], interval[0]) && is_near(first.interval[1], interval[1]), "{a}");
            assert!(is_near(sign_test(a.into(), b.into()), sign), "{a} {b}");
        }
    }

    #[test]
    fn the_difference_has_newcombes_interval() {
        // 56 of 70 against 48 of 80 is the first worked example of the method's paper.
        let [low, high] = difference(&share(56.0, 70), &share(48.0, 80), 1.0).unwrap().interval;
        assert_eq!([(low * 1e4).round(), (high * 1e4).round()], [524.0, 3339.0]);
    }

    #[test]
    fn a_run_that_never_broke_is_censored() {
        assert_eq!(survival(&[(1, true), (2, false), (3, true), (5, false)]), [(1, 0.75), (3, 0.375)]);
    }

    #[test]
    fn the_size_that_is_needed_is_the_first_that_suffices() {
        for (rate, limit) in [(0.0, 0.05), (0.0, 0.2), (0.02, 0.05), (0.3, 0.5)] {
            let size = needed(rate, limit).unwrap();
            let upper = |size: u32| share(rate * f64::from(size), size).interval[1];
            assert!(upper(size) <= limit && upper(size - 1) > limit, "{rate} {limit}");
        }
        assert_eq!(needed(0.05, 0.05), None);
    }
}
