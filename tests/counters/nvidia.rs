//! NVIDIA's counters, from the mock's CUDA driver and CUPTI.

use ash::vk::DriverId;
use serde_json::json;

use crate::{MockGpu, assert_no_counters, counters};

/// A machine with NVIDIA's driver, and with CUPTI in this folder.
fn machine(cupti_folder: &str) -> MockGpu {
    let gpu = MockGpu::new(DriverId::NVIDIA_PROPRIETARY);
    gpu.install("lib/libcuda.so.1");
    gpu.install(&format!("{cupti_folder}/libcupti.so.13"));
    gpu
}

#[test]
fn each_pass_gets_the_figures_of_one_run_without_the_idle_time_or_the_restoring() {
    let [arm, first, second] = counters(&mut machine("lib").profile());
    for (found, groups) in [(&first, 4), (&second, 2), (&arm, 6)] {
        assert_eq!(found["cycles"], 100 * groups);
        assert_eq!(found["dram_read_bytes"], 256 * groups);
        assert_eq!(found["dram_bytes"], 384 * groups);
        assert_eq!(found["sectors"], 12 * groups);
        assert_eq!(found["instructions"], 10 * groups);
        assert_eq!(found["shares"], json!({ "dram": 0.25, "l2": 0.125, "l1": 0.75, "arithmetic": 0.0625 }));
        assert_eq!(found["occupancy"], 0.5);
        assert_eq!(found["active_lanes"], 0.25);
        // The mock's chip lacks a metric that each of these needs.
        assert!(found["l2_bytes"].is_null() && found["bank_ways"].is_null());
    }
    assert_eq!(first["readings"]["dram__bytes_write.sum"], 512.0);
}

#[test]
fn cupti_is_found_in_a_toolkit_in_python_and_by_its_variable() {
    for (folder, variable, value) in [
        ("cuda/extras/CUPTI/lib64", "CUDA_HOME", "cuda"),
        ("packages/nvidia/cu13/lib", "PYTHONPATH", "packages"),
        ("own", "VKARMS_CUPTI", "own"),
        ("own", "VKARMS_CUPTI", "own/libcupti.so.13"),
    ] {
        let gpu = machine(folder);
        let [arm, ..] = counters(gpu.profile().env(variable, gpu.path(value)));
        assert_eq!(arm["cycles"], 600, "{variable}");
    }
}

#[test]
fn a_missing_library_costs_only_the_counters() {
    let gpu = machine("nowhere");
    assert_no_counters(&mut gpu.profile(), &["pip install -U nvidia-cuda-cupti", "VKARMS_CUPTI"]);
    assert_no_counters(
        gpu.profile().env("VKARMS_CUPTI", gpu.path("mock.json")),
        &["VKARMS_CUPTI does not name a CUPTI", "mock.json"],
    );
}

#[test]
fn each_refusal_costs_only_the_counters_and_names_its_remedy() {
    let gpu = machine("lib");
    for (failure, remedy) in [
        ("cuInit=100", "CUDA_VISIBLE_DEVICES"),
        ("cuptiPmSamplingGetCounterAvailability=35", "NVreg_RestrictProfilingToAdminUsers=0"),
        ("cuptiProfilerHostInitialize=46", "does not know this chip; get a newer CUPTI"),
        ("cuptiPmSamplingSetConfig=26", "another program is using"),
        ("cuptiPmSamplingStart=999", "cuptiPmSamplingStart of libcupti.so.13 failed with error 999"),
    ] {
        assert_no_counters(gpu.profile().env("MOCK_FAIL", failure), &[remedy]);
    }
}
