//! A driver's own counters, through `VK_KHR_performance_query`. Mesa's RADV, ANV and Turnip have it.

use ash::khr::performance_query;
use ash::vk;

use super::runner::{PassRunner, QueryPool, run_in_steps};
use super::{groups, radv, rounds};
use crate::plan::Counters;
use crate::{Error, Result};

/// The variable that chooses the power state in which RADV holds the GPU while counters are read.
const POWER_STATE: &str = "RADV_PROFILE_PSTATE";
/// How long to wait for another program to give up the counters.
const LOCK_TIMEOUT_NS: u64 = 1_000_000_000;

/// The open device whose counters are wanted.
pub struct QueryDevice<'a> {
    pub entry: &'a ash::Entry,
    pub instance: &'a ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: &'a ash::Device,
    /// The family of the queue that runs the plans.
    pub family: u32,
    pub driver: vk::DriverId,
}

/// One counter that a driver lists.
#[derive(Clone)]
struct ListedCounter {
    index: u32,
    name: String,
    storage: vk::PerformanceCounterStorageKHR,
}

/// The counters of one device.
pub struct QueryCounters {
    device: ash::Device,
    functions: performance_query::DeviceFn,
    family: u32,
    driver: vk::DriverId,
    /// All the counters, in groups that each take one run.
    groups: Vec<Vec<ListedCounter>>,
}

/// The error for a device without the extension.
pub fn absence(driver: vk::DriverId) -> Error {
    let text = match driver {
        vk::DriverId::INTEL_OPEN_SOURCE_MESA => {
            "Intel's driver keeps its counters for administrators; run `sysctl dev.i915.perf_stream_paranoid=0` as \
             root, or for the xe module `sysctl dev.xe.observation_paranoid=0`"
        }
        vk::DriverId::MESA_TURNIP => "Turnip offers its counters only on request; set TU_DEBUG=perfc",
        _ => "this device has no hardware counters",
    };
    Error::Unsupported(text.into())
}

impl QueryCounters {
    /// Lists the device's counters, and splits them into groups.
    ///
    /// # Safety
    /// The device must have the feature `performanceCounterQueryPools` on, and must be alive whenever the result is used.
    pub unsafe fn open(target: &QueryDevice) -> Result<Self> {
        let &QueryDevice { entry, instance, physical, device, family, driver } = target;
        let extension = performance_query::Instance::new(entry, instance);
        // SAFETY: the caller's promise.
        let listed = unsafe { list(&extension, physical, family) }.map_err(refused("list its counters"))?;
        let groups = groups::split(&listed, |group| {
            let indices = indices(group);
            let info = pool_contents(family, &indices);
            // SAFETY: the indices are the driver's own.
            Ok(unsafe {
                extension.get_physical_device_queue_family_performance_query_passes(physical, &info)
            } == 1)
        })?;

        if groups.is_empty() {
            return Err(Error::Unsupported(
                "this queue has no hardware counters; try the other kind of --queue".into(),
            ));
        } else if driver == vk::DriverId::MESA_RADV && std::env::var_os(POWER_STATE).is_none() {
            return Err(Error::Unsupported(format!(
                "RADV holds the GPU's clocks fixed while its counters are read; set {POWER_STATE}=peak to allow that"
            )));
        }
        let functions = performance_query::Device::new(instance, device).fp().clone();
        Ok(Self { device: device.clone(), functions, family, driver, groups })
    }

    /// Runs a plan once or more for each group of counters, and returns the figures of one run of each pass.
    pub fn read(&self, runner: &mut dyn PassRunner) -> Result<Vec<Counters>> {
        let lock = vk::AcquireProfilingLockInfoKHR::default().timeout(LOCK_TIMEOUT_NS);
        // SAFETY: the device has the extension.
        let locked = unsafe { (self.functions.acquire_profiling_lock_khr)(self.device.handle(), &lock) };
        locked.result().map_err(refused("lend its counters"))?;
        let passes = self.read_groups(runner);
        // SAFETY: the lock is held, and each command buffer that had a query was for one submit only.
        unsafe { (self.functions.release_profiling_lock_khr)(self.device.handle()) };
        passes
    }

    fn read_groups(&self, runner: &mut dyn PassRunner) -> Result<Vec<Counters>> {
        let mut passes = vec![Counters::default(); runner.passes()];
        for group in &self.groups {
            for (pass, values) in passes.iter_mut().zip(self.read_group(runner, group)?) {
                let named = group.iter().map(|counter| counter.name.clone()).zip(values);
                // The hit ratio of a cache that nothing used is 0 / 0.
                pass.readings.extend(named.filter(|(_, value)| value.is_finite()));
            }
        }

        if self.driver == vk::DriverId::MESA_RADV {
            for pass in &mut passes {
                *pass = Counters { readings: pass.readings.clone(), ..radv::interpret(&pass.readings) };
            }
        }
        Ok(passes)
    }

    fn read_group(&self, runner: &mut dyn PassRunner, group: &[ListedCounter]) -> Result<rounds::RunValues> {
        let indices = indices(group);
        let mut contents = pool_contents(self.family, &indices);
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::PERFORMANCE_QUERY_KHR)
            .query_count(1)
            .push_next(&mut contents);
        // SAFETY: the feature is on, and the indices are the driver's own.
        let pool = unsafe { self.device.create_query_pool(&info, None) };
        let pool = QueryPool(pool.map_err(refused("make a query of its counters"))?);

        let values = rounds::median_run(self.groups.len(), || {
            run_in_steps(runner, Some(&pool), |run_pass| {
                run_pass()?;
                self.results(&pool, group)
            })
        });
        // After any other error, a submit may still be using the pool.
        if matches!(values, Ok(_) | Err(Error::Unsupported(_))) {
            // SAFETY: every submit has finished.
            unsafe { self.device.destroy_query_pool(pool.raw(), None) };
        }
        values
    }

    /// Reads a query that has finished.
    fn results(&self, pool: &QueryPool, group: &[ListedCounter]) -> Result<Vec<f64>> {
        let mut results = vec![vk::PerformanceCounterResultKHR::default(); group.len()];
        let bytes = size_of_val(&results[..]);
        let get = self.device.fp_v1_0().get_query_pool_results;
        let data = results.as_mut_ptr().cast();
        let wait = vk::QueryResultFlags::WAIT;
        // SAFETY: the query has been submitted, and there is room for a result of each of its counters.
        let code = unsafe { get(self.device.handle(), pool.raw(), 0, 1, bytes, data, bytes as u64, wait) };
        code.result().map_err(refused("give its counters' values"))?;
        Ok(group
            .iter()
            .zip(results)
            .map(|(counter, result)| number(counter.storage, result))
            .collect())
    }
}

/// The counters of a queue family.
///
/// # Safety
/// The device must be of the extension's instance, and have the extension and the family.
unsafe fn list(
    extension: &performance_query::Instance,
    physical: vk::PhysicalDevice,
    family: u32,
) -> ash::prelude::VkResult<Vec<ListedCounter>> {
    // SAFETY: the caller's promise.
    let count = unsafe {
        extension.enumerate_physical_device_queue_family_performance_query_counters_len(physical, family)
    }?;
    let mut counters = vec![vk::PerformanceCounterKHR::default(); count];
    let mut descriptions = vec![vk::PerformanceCounterDescriptionKHR::default(); count];
    // SAFETY: the same, and both lists have the length that the driver gave.
    unsafe {
        extension.enumerate_physical_device_queue_family_performance_query_counters(
            physical,
            family,
            &mut counters,
            &mut descriptions,
        )?;
    }

    let mut listed = Vec::new();
    for (index, (counter, description)) in (0..).zip(counters.iter().zip(&descriptions)) {
        let name = description.name_as_c_str().unwrap_or_default().to_string_lossy().into_owned();
        listed.push(ListedCounter { index, name, storage: counter.storage });
    }
    Ok(listed)
}

fn indices(group: &[ListedCounter]) -> Vec<u32> {
    group.iter().map(|counter| counter.index).collect()
}

fn pool_contents(family: u32, indices: &[u32]) -> vk::QueryPoolPerformanceCreateInfoKHR<'_> {
    vk::QueryPoolPerformanceCreateInfoKHR::default()
        .queue_family_index(family)
        .counter_indices(indices)
}

/// A counter's value, or NaN if it is of a type that is newer than this code.
fn number(storage: vk::PerformanceCounterStorageKHR, result: vk::PerformanceCounterResultKHR) -> f64 {
    // SAFETY: the union was zeroed, and any bits are a valid number.
    unsafe {
        match storage {
            vk::PerformanceCounterStorageKHR::INT32 => result.int32.into(),
            vk::PerformanceCounterStorageKHR::INT64 => result.int64 as f64,
            vk::PerformanceCounterStorageKHR::UINT32 => result.uint32.into(),
            vk::PerformanceCounterStorageKHR::UINT64 => result.uint64 as f64,
            vk::PerformanceCounterStorageKHR::FLOAT32 => result.float32.into(),
            vk::PerformanceCounterStorageKHR::FLOAT64 => result.float64,
            _ => f64::NAN,
        }
    }
}

/// For `map_err`: the error for a driver that would not do something with its counters.
fn refused(action: &str) -> impl FnOnce(vk::Result) -> Error + '_ {
    move |code| {
        Error::Unsupported(format!(
            "the driver would not {action} ({code:?}); stop any other profiler that is running"
        ))
    }
}
