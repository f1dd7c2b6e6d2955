//! Repeats a counted run, and takes the median of each value.

use std::time::{Duration, Instant};

use crate::Result;

/// The most runs that are made for one group of counters.
const MOST_RUNS: usize = 3;
/// The time for all groups together, after which each has only the one run that it must have.
const BUDGET: Duration = Duration::from_millis(400);

/// What one run counted: for each pass, a value for each counter of a group.
pub type RunValues = Vec<Vec<f64>>;

/// Makes runs for one of `groups` groups of counters, as many as its part of the time allows, and returns the medians.
pub fn median_run(groups: usize, mut run: impl FnMut() -> Result<RunValues>) -> Result<RunValues> {
    let start = Instant::now();
    let budget = BUDGET.div_f64(groups as f64);
    let mut runs = vec![run()?];
    while runs.len() < MOST_RUNS && start.elapsed() < budget {
        runs.push(run()?);
    }
    Ok(medians(&runs))
}

/// The median of each value. Of two middle values it takes the lower, since other programs' work can only add.
fn medians(runs: &[RunValues]) -> RunValues {
    let mut passes = runs[0].clone();
    for (pass, values) in passes.iter_mut().enumerate() {
        for (counter, value) in values.iter_mut().enumerate() {
            let mut seen: Vec<f64> = runs.iter().map(|run| run[pass][counter]).collect();
            seen.sort_by(f64::total_cmp);
            *value = seen[(seen.len() - 1) / 2];
        }
    }
    passes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_disturbed_run_changes_nothing() {
        let quiet = vec![vec![1.0, 20.0], vec![3.0, 40.0]];
        let disturbed = vec![vec![900.0, 20.0], vec![3.0, 900.0]];
        assert_eq!(medians(&[disturbed.clone(), quiet.clone()]), quiet);
        assert_eq!(medians(&[quiet.clone(), disturbed, quiet.clone()]), quiet);
    }
}
