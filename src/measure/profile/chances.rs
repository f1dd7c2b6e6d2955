//! Shares the log of a counting run among the groups of blocks of all its stages.
//!
//! Every group gets the same number of sampled executions, or all of its own if it has fewer. So a small dispatch is
//! logged whole, and the sample of a large one is no larger than that of any other.

use std::ops::Range;

/// The sample is planned to fill this share of the log. The rest is room for chance, and for work that varies.
const PLANNED_FILL: f64 = 0.5;
/// This share of the log is split evenly among the stages, so that a stage with few events has room for chance too.
const EVEN_SHARE: f64 = 0.2;

/// What one group of blocks would log.
#[derive(Clone, Copy, Debug)]
pub struct GroupDemand {
    /// How often threads run the group.
    pub executions: u64,
    /// How many events each execution logs.
    pub events: u64,
}

/// For each stage, the chance of each of its groups and the stage's part of a log of `log_events`.
pub fn share_log(stages: &[Vec<GroupDemand>], log_events: u32) -> Vec<(Vec<f64>, Range<u32>)> {
    let room = f64::from(log_events);
    let quota = sampled_executions(stages.concat(), room * PLANNED_FILL);
    let expected_events = |groups: &Vec<GroupDemand>| -> f64 {
        groups
            .iter()
            .map(|group| quota.min(group.executions as f64) * group.events as f64)
            .sum()
    };
    let all_events: f64 = stages.iter().map(expected_events).sum();

    let mut shares = Vec::new();
    let mut start = 0;
    for groups in stages {
        let by_need = (1.0 - EVEN_SHARE) * expected_events(groups) / all_events.max(1.0);
        let end = start + (room * (by_need + EVEN_SHARE / stages.len() as f64)) as u32;
        let chances = groups.iter().map(|group| (quota / group.executions.max(1) as f64).min(1.0));
        shares.push((chances.collect(), start..end));
        start = end;
    }
    shares
}

/// How many executions of each group can be logged in `budget` events. It is infinite if all of them can.
fn sampled_executions(mut groups: Vec<GroupDemand>, mut budget: f64) -> f64 {
    groups.retain(|group| group.events > 0);
    groups.sort_by_key(|group| group.executions);
    let mut events_of_rest: u64 = groups.iter().map(|group| group.events).sum();
    for group in groups {
        let quota = budget / events_of_rest as f64;
        if group.executions as f64 > quota {
            return quota;
        }
        budget -= (group.executions * group.events) as f64;
        events_of_rest -= group.events;
    }
    f64::INFINITY
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn a_rare_group_is_logged_whole_and_hot_ones_share_the_rest() {
        let group = |executions, events| GroupDemand { executions, events };
        // Half of the log is 1,000 events. The rare group takes 100, and the hot ones get 300 executions each.
        let shares = share_log(&[vec![group(50, 2), group(3_000, 1), group(30_000, 2)]], 2000);
        assert_eq!(shares, [(vec![1.0, 0.1, 0.01], 0..2000)]);
    }

    #[test]
    fn the_parts_lie_apart_within_the_log_and_have_room_to_spare() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..200 {
            let mut stages = vec![Vec::new(); random.random_range(1..20)];
            for groups in &mut stages {
                for _ in 0..random.random_range(0..10) {
                    let executions = (1_u64 << random.random_range(0..40)) - 1;
                    groups.push(GroupDemand { executions, events: random.random_range(1..30) });
                }
            }

            let log_events = 1 << 20;
            let mut next_free = 0;
            for (groups, (chances, part)) in stages.iter().zip(share_log(&stages, log_events)) {
                let events =
                    |(group, chance): (&GroupDemand, f64)| (group.executions * group.events) as f64 * chance;
                let expected: f64 = groups.iter().zip(chances).map(events).sum();
                assert!(part.start >= next_free && part.end <= log_events, "{part:?}");
                assert!(expected * 1.5 < part.len() as f64, "{expected} events in {part:?}");
                next_free = part.end;
            }
        }
    }
}
