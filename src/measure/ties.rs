//! Which arms of a case lead, and which cannot be told apart.

use super::estimate::{paired_ratio, quantile};
use crate::results::{Measurement, Ratio, Standing};

/// A smaller difference is a tie. Where its code lies in memory can change a kernel's time by nearly this much.
const LEAST_LEAD: f64 = 1.01;
/// Chance does not give a lead this large, so its interval need only leave out 1.
const WIDE_LEAD: f64 = 1.5;

/// Whether a ratio tells two arms apart.
///
/// A 95% interval alone would not do. Among several identical arms in several cases, some pair's usually misses 1,
/// and the fastest is picked after the fact. So it must clear 1 by half of its own width.
pub fn is_decisive(ratio: &Ratio) -> bool {
    let Some([low, high]) = ratio.interval else { return false };
    let clearance = low.max(1.0 / high);
    let size = ratio.value.max(1.0 / ratio.value);
    let margin = if size < WIDE_LEAD { (high / low).sqrt() } else { 1.0 };
    clearance > margin && size >= LEAST_LEAD
}

/// A timed arm. The baseline has no ratio.
#[derive(Clone, Copy)]
pub struct RankedArm<'a> {
    ratio: Option<&'a Ratio>,
    samples: &'a [f64],
    standing: Option<&'a Standing>,
}

impl<'a> RankedArm<'a> {
    pub fn of(result: &'a Measurement) -> Self {
        Self { ratio: result.ratio.as_ref(), samples: &result.samples_us, standing: result.standing.as_ref() }
    }

    /// Its time as a multiple of the baseline's.
    pub fn relative(self) -> f64 {
        self.ratio.map_or(1.0, |ratio| ratio.value)
    }

    fn trails(self, fastest: Self, timer_step_us: f64) -> bool {
        if let Some((own, its)) = self.standing.zip(fastest.standing) {
            return own.trails.contains(&its.number);
        }
        let ends = |runner: Self| runner.ratio.map_or(Some([1.0; 2]), |ratio| ratio.interval);
        let interval = ends(self)
            .zip(ends(fastest))
            .map(|(own, its)| [own[0] / its[1], own[1] / its[0]]);
        let by_baseline = Ratio { value: self.relative() / fastest.relative(), interval, ..Ratio::default() };
        // Disturbances that happen to fall on one arm move its median, but hardly its fastest runs.
        let by_p10 = quantile(self.samples, 0.1)
            .zip(quantile(fastest.samples, 0.1))
            .map(|(own, its)| own / its);
        let is_borne_out =
            |value: f64| value >= WIDE_LEAD || by_p10.is_none_or(|by_p10| by_p10 > value.sqrt());
        let is_slower = |ratio: &Ratio| ratio.value > 1.0 && is_decisive(ratio) && is_borne_out(ratio.value);
        // Going through the baseline adds its noise twice, so a close pair is compared directly.
        let direct = || paired_ratio(self.samples, fastest.samples, "", timer_step_us);
        is_slower(&by_baseline)
            || (self.ratio.and(fastest.ratio).is_some() && direct().is_some_and(|ratio| is_slower(&ratio)))
    }
}

/// For each arm of one case, whether it is the fastest or ties with it.
pub fn leaders(runners: &[RankedArm], timer_step_ns: Option<f64>) -> Vec<bool> {
    let fastest = runners.iter().copied().min_by(|a, b| a.relative().total_cmp(&b.relative()));
    let step_us = timer_step_ns.unwrap_or(0.0) / 1e3;
    fastest
        .iter()
        .flat_map(|&fastest| runners.iter().map(move |each| !each.trails(fastest, step_us)))
        .collect()
}

/// All that [`leaders`] would learn from the samples of one case's arms, for any choice among them.
pub fn standings(runners: &[RankedArm], timer_step_ns: Option<f64>) -> Vec<Standing> {
    let step_us = timer_step_ns.unwrap_or(0.0) / 1e3;
    let standing = |(number, runner): (usize, &RankedArm)| Standing {
        number,
        trails: (0..runners.len())
            .filter(|&other| runner.trails(runners[other], step_us))
            .collect(),
    };
    runners.iter().enumerate().map(standing).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// In how many of 400 noisy runs the leaders among arms of these true times are `expected`.
    fn share(times: &[f64], iterations: usize, expected: &[bool]) -> usize {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut run = || {
            let mut sample = |time: f64| time * (1.0 - 0.1 * (1.0 - random.random::<f64>()).ln());
            let samples = times
                .iter()
                .map(|&time| (0..iterations).map(|_| sample(time)).collect::<Vec<_>>());
            let samples: Vec<_> = samples.into_iter().collect();
            let ratio = |arm: usize| paired_ratio(&samples[arm], &samples[0], "", 0.0).filter(|_| arm > 0);
            let ratios: Vec<_> = (0..times.len()).map(ratio).collect();
            let runners = ratios.iter().zip(&samples);
            let runners =
                runners.map(|(ratio, samples)| RankedArm { ratio: ratio.as_ref(), samples, standing: None });
            leaders(&runners.into_iter().collect::<Vec<_>>(), None)
        };
        (0..400).filter(|_| run() == expected).count()
    }

    #[test]
    fn identical_arms_tie_and_a_real_lead_shows() {
        for iterations in [6, 30, 200] {
            let ties = share(&[10.0; 3], iterations, &[true; 3]);
            assert!(ties >= 396, "{ties} with {iterations} iterations");
        }
        let leads = share(&[30.0, 10.0, 13.0], 30, &[false, true, false]);
        assert!(leads >= 380, "{leads}");
        assert!(share(&[30.0, 10.0, 10.0], 30, &[false, true, true]) >= 396);
    }

    #[test]
    fn one_odd_sample_does_not_make_a_wide_lead_a_tie() {
        let ratio = |value, interval| Ratio { value, interval: Some(interval), ..Ratio::default() };
        assert!(is_decisive(&ratio(0.38, [0.3, 0.9])));
        assert!(!is_decisive(&ratio(0.38, [0.3, 1.1])) && !is_decisive(&ratio(0.8, [0.6, 0.9])));
    }

    #[test]
    fn a_lead_that_the_fastest_runs_do_not_show_is_a_tie() {
        let ratio = Ratio { value: 0.9, interval: Some([0.884, 0.955]), ..Ratio::default() };
        let leads = |baseline: &[f64]| {
            leaders(
                &[
                    RankedArm { ratio: None, samples: baseline, standing: None },
                    RankedArm { ratio: Some(&ratio), samples: &[9.0; 4], standing: None },
                ],
                None,
            )
        };
        assert_eq!(leads(&[9.1, 9.1, 11.0, 11.0]), [true, true]);
        assert_eq!(leads(&[10.0; 4]), [false, true]);
    }

    #[test]
    fn without_an_interval_nothing_leads_alone() {
        assert_eq!(share(&[30.0, 10.0], 5, &[true; 2]), 400);
    }
}
