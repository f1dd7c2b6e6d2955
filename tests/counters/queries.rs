//! Counters through `VK_KHR_performance_query`, from the mock's layer.

use ash::vk::DriverId;
use serde_json::json;

use crate::{MockGpu, assert_no_counters, counters};

/// What the device did while the profiling lock was held.
fn under_the_lock(gpu: &MockGpu) -> Vec<String> {
    let log = gpu.log();
    let place = |event: &str| log.iter().position(|line| line == event).expect(event);
    log[place("lock") + 1..place("unlock")].to_vec()
}

#[test]
fn radvs_counters_become_the_figures_of_each_pass() {
    let gpu = MockGpu::new(DriverId::MESA_RADV);
    let [arm, first, second] = counters(gpu.profile().env("RADV_PROFILE_PSTATE", "peak"));
    for (found, groups) in [(&first, 4), (&second, 2), (&arm, 6)] {
        assert_eq!(found["cycles"], 1000 * groups);
        assert_eq!(found["dram_read_bytes"], 256 * groups);
        assert!(found["dram_bytes"].is_null());
    }
    assert_eq!(first["shares"], json!({ "arithmetic": 0.8, "scalar": 0.2 }));
    assert_eq!(second["shares"], json!({ "arithmetic": 0.4, "scalar": 0.1 }));

    // The eight counters take three groups. Every run restores the buffer, and then runs both passes in order.
    let events = under_the_lock(&gpu);
    assert!(events.len() >= 9 && events.chunks(3).all(|run| run == ["copy", "dispatch 4", "dispatch 2"]));
}

#[test]
fn cold_caches_are_flushed_before_each_run_and_that_is_not_counted() {
    let gpu = MockGpu::new(DriverId::MESA_RADV);
    let [arm, ..] = counters(
        gpu.profile()
            .args(["--cache", "cold", "--iterations", "1"])
            .env("RADV_PROFILE_PSTATE", "peak"),
    );
    assert_eq!(arm["cycles"], 1000 * 6);
    // The flush reads 64 MiB, with 128 threads of 16 bytes in a workgroup.
    let events = under_the_lock(&gpu);
    assert!(
        events.len() >= 12
            && events
                .chunks(4)
                .all(|run| run == ["copy", "dispatch 32768", "dispatch 4", "dispatch 2"])
    );
}

#[test]
fn radvs_clocks_are_left_alone_unless_the_user_chooses_a_power_state() {
    let gpu = MockGpu::new(DriverId::MESA_RADV);
    assert_no_counters(&mut gpu.profile(), &["clocks", "set RADV_PROFILE_PSTATE=peak"]);
    assert!(gpu.log().contains(&"dispatch 4".into()) && !gpu.log().contains(&"lock".into()));
}

#[test]
fn another_drivers_counters_are_only_readings() {
    let [_, first, _] = counters(&mut MockGpu::new(DriverId::INTEL_OPEN_SOURCE_MESA).profile());
    // The values come in four types. The hit ratio is NaN, and is left out.
    let readings = json!({
        "GPU active cycles": 4000.0,
        "Waves": 8.0,
        "Instructions": 200.0,
        "VALU Busy": 80.0,
        "SALU Busy": 20.0,
        "VRAM read size": 1024.0,
        "VRAM write size": 1536.0,
    });
    assert_eq!(first["readings"], readings);
    assert!(first["cycles"].is_null() && first["shares"] == json!({}));
}

#[test]
fn a_lock_that_another_program_holds_costs_only_the_counters() {
    let gpu = MockGpu::new(DriverId::MESA_TURNIP);
    let timed_out = "vkAcquireProfilingLockKHR=2";
    assert_no_counters(gpu.profile().env("MOCK_FAIL", timed_out), &["TIMEOUT", "stop any other profiler"]);
}

#[test]
fn a_failure_finishes_the_run_and_gives_the_lock_back() {
    let gpu = MockGpu::new(DriverId::MESA_TURNIP);
    assert_no_counters(gpu.profile().env("MOCK_FAIL", "vkGetQueryPoolResults=-1"), &["counters' values"]);
    assert_eq!(under_the_lock(&gpu), ["copy", "dispatch 4", "dispatch 2"]);
}
