//! The `fast` sort, which chooses a method by the list's capacity and the device. The lbvh suite uses it too.

use super::job::SortJob;
use super::radix::{self, SweepKernel};
use super::ranking;
use crate::plan::{Draft, Limits};

/// The longest list that is sorted by ranking. Twice as many keys would be four times the work.
const MAX_RANKED_COUNT: u32 = 1 << 16;

/// Adds the dispatches of the fastest method that suits the job and the device.
pub fn add_sort(plan: &mut Draft, job: &SortJob, limits: &Limits) {
    if job.capacity <= MAX_RANKED_COUNT {
        ranking::add_sort(plan, job, limits);
    } else if radix::require_onesweep(limits).is_ok() {
        radix::add_onesweep(plan, job, &SweepKernel::fastest(job, limits));
    } else {
        radix::add_tiled(plan, job);
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;
    use crate::plan::{Executor, InitialFill, Outputs, POISON, Plan, PlanId};
    use crate::shader::builtin;
    use crate::suites::sort::arms::SortMethod;
    use crate::suites::sort::input::SortInput;
    use crate::suites::sort::oracle::ExpectedSort;
    use crate::suites::sort::{ALL_PASSES, Distribution, GeneratorParams, keys};
    use crate::vulkan::{DeviceOptions, VulkanExecutor};

    fn open() -> VulkanExecutor {
        VulkanExecutor::open(&DeviceOptions::default(), std::time::Duration::MAX).unwrap()
    }

    fn plan(input: &SortInput, limits: &Limits) -> Plan {
        builtin::plan(&SortMethod::Fast.plan(input, ALL_PASSES, false, limits).unwrap()).unwrap()
    }

    /// Asserts that `fast` sorts a case, and returns the plan that ran. It runs the plan once, where `verify`
    /// takes five runs.
    fn assert_sorts(
        device: &mut VulkanExecutor,
        case: GeneratorParams,
        has_values: bool,
        limits: &Limits,
    ) -> Plan {
        let keys = keys::generate(&case);
        let input = SortInput::new(&keys, has_values, None);
        let plan = plan(&input, limits);
        let loaded = PlanId::new_unique();
        let mut outputs = Outputs::default();
        device.load(loaded, &plan).unwrap();
        device.execute(loaded, InitialFill::FIRST).unwrap();
        for (id, list) in plan.resources_with_ids().filter(|(_, resource)| resource.output) {
            let words = device.read(loaded, id, 0..list.shape.bytes() / 4).unwrap();
            outputs.by_name.insert(list.name.clone(), words);
        }
        device.unload(loaded);
        let expected = ExpectedSort::new(&keys, ALL_PASSES, has_values);
        assert_eq!(
            expected.check(SortMethod::Fast.expected_tail(&input, POISON), &outputs),
            Ok(()),
            "{case:?}"
        );
        plan
    }

    /// With one thread, lavapipe runs workgroups in order. With several, some start far ahead of those that
    /// they look back on. Lavapipe reads its settings once, so this test runs itself again in a new process for
    /// each setting.
    #[test]
    fn every_distribution_of_pairs_is_sorted_around_each_change_and_past_a_million() {
        const NAME: &str = "every_distribution_of_pairs_is_sorted_around_each_change_and_past_a_million";
        const LANES: &str = "SORT_TEST_LANES";
        let Ok(lanes) = std::env::var(LANES) else {
            let start = |(lanes, threads): (u32, u32)| {
                let settings =
                    [(LANES, lanes), ("LP_NATIVE_VECTOR_WIDTH", 32 * lanes), ("LP_NUM_THREADS", threads)];
                let mut command = Command::new(std::env::current_exe().unwrap());
                command.envs(settings.map(|(name, value)| (name, value.to_string())));
                (settings, command.arg(NAME).stdout(Stdio::piped()).spawn().unwrap())
            };
            for (settings, child) in [(4, 1), (4, 4), (8, 1), (8, 4)].map(start) {
                let stdout = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
                assert!(stdout.contains("ok. 1 passed"), "{settings:?}: {stdout}");
            }
            return;
        };
        let mut device = open();
        let limits = device.device().limits.clone();
        assert_eq!(limits.subgroup_size.to_string(), lanes);
        for distribution in Distribution::WITHOUT_FRAMES
            .into_iter()
            .filter(|&kind| kind != Distribution::Empty)
        {
            let kernels = [4096, 4097, 16_384, 16_385, 65_536, 65_537, 1_048_577].map(|count| {
                assert_sorts(
                    &mut device,
                    GeneratorParams { distribution, count, frame: 0, seed: 3 },
                    true,
                    &limits,
                )
                .name()
            });
            assert!(kernels.chunks_exact(2).all(|sides| sides[0] != sides[1]), "{kernels:?}");
            assert_ne!(kernels[5], kernels[6]);
        }
    }

    /// No flag makes a device report smaller limits, so only a unit test can cover them.
    #[test]
    fn it_sorts_within_smaller_workgroup_limits_and_with_no_subgroup_operations() {
        let mut device = open();
        for (threads, count) in [(128, 8191), (128, 8193), (512, 5000), (128, 65_537)] {
            let limits = Limits { threads, workgroup_size: [threads; 3], ..Limits::default() };
            let case = GeneratorParams { distribution: Distribution::LowEntropy, count, frame: 0, seed: 1 };
            let plans = [false, true].map(|has_values| assert_sorts(&mut device, case, has_values, &limits));
            for pipeline in plans.iter().flat_map(|plan| &plan.pipelines) {
                let reflection = &pipeline.module().reflection;
                assert!(
                    reflection.workgroup_size[0] <= threads && !reflection.uses_subgroups(),
                    "{pipeline}"
                );
            }
        }
    }

    #[test]
    fn a_device_that_cannot_promise_full_subgroups_gets_the_tiled_sort() {
        let kernels = |full_subgroups| {
            let limits = Limits { threads: 1024, workgroup_size: [1024; 3], ..Limits::default() };
            let limits = Limits { subgroup_operations: true, subgroup_size: 32, full_subgroups, ..limits };
            plan(&SortInput::new(&[], true, Some(1 << 20)), &limits).name()
        };
        assert!(kernels(Some(true)).contains("sort/sweep"));
        assert!(kernels(Some(false)).contains("sort/tiled_scatter"));
    }

    #[test]
    fn wide_tiles_are_for_long_lists_on_a_device_with_room_for_them() {
        let is_wide = |capacity, threads, shared_bytes| {
            let limits = Limits { threads, workgroup_size: [threads; 3], shared_bytes, ..Limits::default() };
            let limits = Limits { subgroup_operations: true, subgroup_size: 32, ..limits };
            let plan = plan(&SortInput::new(&[], true, Some(capacity)), &limits);
            let mut reflections = plan.pipelines.iter().map(|pipeline| &pipeline.module().reflection);
            assert!(reflections.all(|reflection| reflection.shared_bytes <= shared_bytes.into()));
            plan.name().contains("sweep.wide")
        };
        assert!(is_wide(1_048_577, 512, 24_576));
        assert!(!is_wide(1_048_576, 512, 24_576));
        assert!(!is_wide(1_048_577, 256, 24_576));
        assert!(!is_wide(1_048_577, 512, 16_384));
    }

    #[test]
    fn with_a_capacity_only_the_contents_of_buffers_depend_on_the_count() {
        let limits = Limits { threads: 1024, workgroup_size: [1024; 3], ..Limits::default() };
        let limits = Limits { subgroup_operations: true, subgroup_size: 32, ..limits };
        for (capacity, dispatches) in [(5000, 1), (65_536, 2), (65_537, 6)] {
            let [empty, full] = [0, capacity].map(|count| {
                let plan = plan(&SortInput::new(&vec![1; count as usize], true, Some(capacity)), &limits);
                assert_eq!(plan.timed.len(), dispatches);
                serde_json::json!([plan.name(), plan.resources, plan.timed])
            });
            assert_eq!(empty, full);
        }
    }
}
