//! Ranks the timed arms of a case: which of them lead, and which cannot be told apart. Reports use this, so
//! it works from measurements alone.

use super::estimate::{paired_ratio, quantile};
use crate::results::{Measurement, Ratio, Standing};

/// A ratio closer to 1 than this is a tie. Where a kernel's code lies in memory can change its time by nearly
/// this much.
const MIN_LEAD: f64 = 1.01;
/// The same for arms at two places, which do not share their buffers either. Where a buffer lies can change the time of a
/// copy by this much on NVIDIA's Hopper.
const MIN_LEAD_BETWEEN_PLACES: f64 = 1.03;
/// Chance does not give a lead this large, so its interval need only leave out 1.
const WIDE_LEAD: f64 = 1.5;

/// Whether a ratio tells two arms apart.
///
/// A 95% interval alone would not do. Among several identical arms in several cases, some pair's usually misses 1,
/// and the fastest is picked after the fact. So the interval must clear 1 by half of its own width, on a
/// logarithmic scale: `[1.10, 1.20]` does, and `[1.02, 1.20]` does not.
pub fn is_decisive(ratio: &Ratio) -> bool {
    let Some([low, high]) = ratio.interval else { return false };
    let clearance = low.max(1.0 / high);
    let size = ratio.value.max(1.0 / ratio.value);
    let margin = if size < WIDE_LEAD { (high / low).sqrt() } else { 1.0 };
    clearance > margin && size >= MIN_LEAD
}

/// The parts of an arm's measurement that ranking needs.
#[derive(Clone, Copy)]
pub struct RankedArm<'a> {
    /// The arm's ratio to the baseline. The baseline itself has none.
    ratio: Option<&'a Ratio>,
    samples: &'a [f64],
    /// The name of the arm's place.
    on: Option<&'a str>,
    /// The arm's ranking, if it was worked out earlier by [`standings`].
    standing: Option<&'a Standing>,
}

impl<'a> RankedArm<'a> {
    pub fn of(result: &'a Measurement) -> Self {
        Self {
            ratio: result.ratio.as_ref(),
            samples: &result.samples_us,
            on: result.on.as_deref(),
            standing: result.standing.as_ref(),
        }
    }

    /// Whether an arm's time at a later place cannot be told from its time at the first.
    pub fn places_tie(later: &'a Measurement, first: &'a Measurement, timer_step_ns: Option<f64>) -> bool {
        let later = Self { ratio: later.place_ratio.as_ref(), ..Self::of(later) };
        let first = Self { ratio: None, ..Self::of(first) };
        !leaders(&[first, later], timer_step_ns).contains(&false)
    }

    /// The arm's time as a multiple of the baseline's.
    pub fn relative(self) -> f64 {
        self.ratio.map_or(1.0, |ratio| ratio.value)
    }

    /// The 95% interval of [`Self::relative`].
    fn interval(self) -> Option<[f64; 2]> {
        match self.ratio {
            Some(ratio) => ratio.interval,
            None => Some([1.0; 2]),
        }
    }

    /// The ratio of this arm's time to another's, worked out from their ratios to the baseline.
    fn ratio_through_baseline(self, other: Self) -> Ratio {
        let interval = match (self.interval(), other.interval()) {
            (Some([low, high]), Some([other_low, other_high])) => Some([low / other_high, high / other_low]),
            _ => None,
        };
        Ratio { value: self.relative() / other.relative(), interval, ..Ratio::default() }
    }

    /// Whether this arm is decisively slower than `fastest`.
    fn trails(self, fastest: Self, timer_step_us: f64) -> bool {
        if let (Some(standing), Some(fastest_standing)) = (self.standing, fastest.standing) {
            return standing.trails.contains(&fastest_standing.number);
        }

        // Disturbances that happen to fall on one arm move its median, but hardly its fastest runs. So the p10s
        // must show at least half of a narrow gap.
        let p10s = quantile(self.samples, 0.1).zip(quantile(fastest.samples, 0.1));
        let p10_ratio = p10s.map(|(p10, fastest_p10)| p10 / fastest_p10);
        let p10s_agree =
            |value: f64| value >= WIDE_LEAD || p10_ratio.is_none_or(|ratio| ratio > value.sqrt());
        let least_lead = if self.on == fastest.on { MIN_LEAD } else { MIN_LEAD_BETWEEN_PLACES };
        let is_slower =
            |ratio: &Ratio| ratio.value >= least_lead && is_decisive(ratio) && p10s_agree(ratio.value);
        if is_slower(&self.ratio_through_baseline(fastest)) {
            return true;
        }

        // Going through the baseline adds its noise twice, so a close pair is compared directly.
        let neither_is_baseline = self.ratio.is_some() && fastest.ratio.is_some();
        neither_is_baseline
            && paired_ratio(self.samples, fastest.samples, "", timer_step_us)
                .is_some_and(|ratio| is_slower(&ratio))
    }
}

/// For each arm of one case, whether it is the fastest or ties with it.
pub fn leaders(arms: &[RankedArm], timer_step_ns: Option<f64>) -> Vec<bool> {
    let fastest = arms.iter().copied().min_by(|a, b| a.relative().total_cmp(&b.relative()));
    let Some(fastest) = fastest else { return Vec::new() };
    let step_us = timer_step_ns.unwrap_or(0.0) / 1e3;
    arms.iter().map(|arm| !arm.trails(fastest, step_us)).collect()
}

/// For each arm of one case, the arms that it trails. With these, [`leaders`] can rank any subset of the arms
/// without their samples.
pub fn standings(arms: &[RankedArm], timer_step_ns: Option<f64>) -> Vec<Standing> {
    let step_us = timer_step_ns.unwrap_or(0.0) / 1e3;
    let standing = |(number, arm): (usize, &RankedArm)| Standing {
        number,
        trails: (0..arms.len()).filter(|&other| arm.trails(arms[other], step_us)).collect(),
    };
    arms.iter().enumerate().map(standing).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// In how many of 400 noisy runs the leaders among arms of these true times are `expected`.
    fn count_matches(times: &[f64], iterations: usize, expected: &[bool]) -> usize {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut run = || {
            let mut sample = |time: f64| time * (1.0 - 0.1 * (1.0 - random.random::<f64>()).ln());
            let samples: Vec<Vec<f64>> = times
                .iter()
                .map(|&time| (0..iterations).map(|_| sample(time)).collect())
                .collect();
            let ratio = |arm: usize| paired_ratio(&samples[arm], &samples[0], "", 0.0).filter(|_| arm > 0);
            let ratios: Vec<_> = (0..times.len()).map(ratio).collect();
            let arms: Vec<RankedArm> = ratios
                .iter()
                .zip(&samples)
                .map(|(ratio, samples)| RankedArm {
                    ratio: ratio.as_ref(),
                    samples,
                    on: None,
                    standing: None,
                })
                .collect();
            leaders(&arms, None)
        };
        (0..400).filter(|_| run() == expected).count()
    }

    #[test]
    fn identical_arms_tie_and_a_real_lead_shows() {
        for iterations in [6, 30, 200] {
            let ties = count_matches(&[10.0; 3], iterations, &[true; 3]);
            assert!(ties >= 396, "{ties} with {iterations} iterations");
        }
        let leads = count_matches(&[30.0, 10.0, 13.0], 30, &[false, true, false]);
        assert!(leads >= 380, "{leads}");
        assert!(count_matches(&[30.0, 10.0, 10.0], 30, &[false, true, true]) >= 396);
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
                    RankedArm { ratio: None, samples: baseline, on: None, standing: None },
                    RankedArm { ratio: Some(&ratio), samples: &[9.0; 4], on: None, standing: None },
                ],
                None,
            )
        };
        assert_eq!(leads(&[9.1, 9.1, 11.0, 11.0]), [true, true]);
        assert_eq!(leads(&[10.0; 4]), [false, true]);
    }

    #[test]
    fn two_places_need_a_wider_lead_than_two_arms() {
        let leads = |value: f64, on| {
            let ratio = Ratio { value, interval: Some([value - 0.001, value + 0.001]), ..Ratio::default() };
            let first = RankedArm { ratio: None, samples: &[], on: Some("old"), standing: None };
            leaders(&[first, RankedArm { ratio: Some(&ratio), on: Some(on), ..first }], None)
        };
        assert_eq!([leads(1.015, "old"), leads(1.015, "new")], [[true, false], [true, true]]);
        assert_eq!(leads(1.04, "new"), [true, false]);
    }

    #[test]
    fn without_an_interval_nothing_leads_alone() {
        assert_eq!(count_matches(&[30.0, 10.0], 5, &[true; 2]), 400);
    }
}
