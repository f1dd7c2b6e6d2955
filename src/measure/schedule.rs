//! The schedule of a timed run: where the timestamps go, in which order the arms run, and how often.

use std::ops::Range;

use indexmap::IndexMap;

use crate::plan::{Device, Module, Plan};

/// The rounds of a run. Nine is the fewest whose 95% interval leaves out the lowest and the highest median,
/// so that one odd round does not widen it.
const ROUNDS: usize = 9;

/// How a trial times its arms.
#[derive(Clone, Debug, Default)]
pub struct Schedule {
    /// How many samples each arm gets. With `None`, the arms' cost decides.
    pub iterations: Option<usize>,
    /// The ways in which the arms are timed. Each is a run of its own, because timestamps inside an arm slow
    /// it.
    pub splits: Vec<TimestampSplit>,
    /// Whether one tiny dispatch is timed along with the arms, to show the least time that any could take.
    pub times_floor: bool,
}

/// Which parts of an arm get their own pair of timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimestampSplit {
    /// All of its timed passes together.
    Whole,
    /// Each of its named phases.
    Phases,
    /// Each of its timed passes.
    Passes,
}

impl TimestampSplit {
    /// The ranges of a plan's timed passes that this split times, each with its name. A plan with one phase
    /// has no phases to time.
    pub fn spans(self, plan: &Plan) -> Vec<(String, Range<usize>)> {
        match self {
            Self::Whole => vec![(String::new(), 0..plan.timed.len())],
            Self::Phases => plan.phases(),
            Self::Passes => step_names(plan)
                .into_iter()
                .enumerate()
                .map(|(index, name)| (name, index..index + 1))
                .collect(),
        }
    }
}

/// The name of each timed pass. Many passes may share a pipeline, whose name is worked out only once.
fn step_names(plan: &Plan) -> Vec<String> {
    let modules: IndexMap<_, _> = plan
        .timed
        .iter()
        .map(|pass| (pass.pipeline, plan.pipeline(pass).module()))
        .collect();
    let names: IndexMap<_, _> = modules
        .iter()
        .map(|(index, module)| (index, step_name(module, modules.values().copied())))
        .collect();
    plan.timed.iter().map(|pass| names[&pass.pipeline].clone()).collect()
}

/// The name of a module's kernel, with the entry point, defines and constants that tell the module from the
/// other timed modules of the same file.
fn step_name<'a>(module: &Module, timed: impl Iterator<Item = &'a Module>) -> String {
    let mut name = module.kernel.to_string();
    let same_file: Vec<_> = timed.filter(|other| other.kernel.to_string() == name).collect();
    if same_file.iter().any(|other| other.entry != module.entry) {
        name += &format!(" {}", module.entry);
    }
    for (key, value) in module.defines.iter().chain(&module.constants) {
        let differs = |other: &&Module| other.defines.get(key).or(other.constants.get(key)) != Some(value);
        if same_file.iter().any(differs) {
            name += &format!(" {key}={value}");
        }
    }
    name
}

/// The order of `count` arms in one iteration: a row of a Williams design. Over a cycle every arm
/// takes every place, and follows every other arm, equally often.
pub fn order(count: usize, iteration: usize) -> Vec<usize> {
    let zigzag = |place: usize| if place % 2 == 1 { place.div_ceil(2) } else { count - place / 2 };
    let mut order: Vec<_> = (0..count).map(|place| (zigzag(place) + iteration) % count).collect();
    // An odd count is balanced only together with its mirror image.
    if count % 2 == 1 && (iteration / count) % 2 == 1 {
        order.reverse();
    }
    order
}

/// Splits the iterations into rounds. Between rounds, the buffers move.
pub fn rounds(iterations: usize) -> impl Iterator<Item = Range<usize>> {
    let count = iterations.min(ROUNDS);
    (0..count).map(move |round| round * iterations / count..(round + 1) * iterations / count)
}

/// How many iterations of this cost to run when the user names no number.
pub fn iterations(device: &Device, iteration_us: f64) -> usize {
    // Six is the least that gives an interval.
    let (budget_us, least, most) = if device.is_cpu() { (0.2e6, 6, 30) } else { (0.4e6, 20, 500) };
    ((budget_us / iteration_us) as usize).clamp(least, most)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_change_every_iteration_and_are_balanced() {
        for count in 2..=9 {
            let cycle: Vec<_> = (0..2 * count).map(|iteration| order(count, iteration)).collect();
            assert!(cycle.windows(2).all(|pair| pair[0] != pair[1]));
            assert_ne!(cycle[2 * count - 1], order(count, 2 * count));
            for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
                assert_eq!(cycle.iter().filter(|order| order[b] == a).count(), 2, "arm {a} in place {b}");
                let follows = cycle.iter().flat_map(|order| order.windows(2)).filter(|pair| *pair == [a, b]);
                assert_eq!(follows.count(), if a == b { 0 } else { 2 }, "{b} after {a} among {count}");
            }
        }
    }
}
