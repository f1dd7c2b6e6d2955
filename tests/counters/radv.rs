//! What the real RADV lists, on the DRM shim of `drivers install`. The shim runs nothing, so no value can be read.

use std::path::PathBuf;
use std::process::Command;

use ash::vk::{self, PerformanceCounterUnitKHR as Unit};

use crate::common::Expect;

/// The variable that tells the shim which chip to be.
const CHIP: &str = "AMDGPU_GPU_ID";

/// The counters that become figures, by the names that the mock gives them too.
const MAPPED: [(&str, Unit); 4] = [
    ("GPU active cycles", Unit::CYCLES),
    ("VALU Busy", Unit::PERCENTAGE),
    ("SALU Busy", Unit::PERCENTAGE),
    ("VRAM read size", Unit::BYTES),
];

/// Runs again on each chip, in a process that has the shim.
#[test]
fn radv_lists_the_counters_that_become_figures() {
    if std::env::var_os(CHIP).is_some() {
        let listed = list_counters();
        for (name, unit) in MAPPED {
            assert!(listed.contains(&(name.into(), unit)), "no {name} in {listed:?}");
        }
        return;
    }

    let mesa = PathBuf::from(std::env::var_os("VKARMS_CACHE").expect("tools/test sets it")).join("mesa/usr");
    let libraries = mesa.join(format!("lib/{}-linux-gnu", std::env::consts::ARCH));
    let linker = if cfg!(target_arch = "aarch64") { "ld-linux-aarch64.so.1" } else { "ld-linux-x86-64.so.2" };
    for chip in ["navi21", "navi31", "gfx1201"] {
        let mut command = Command::new(libraries.join(linker));
        command
            .arg("--library-path")
            .arg(&libraries)
            .args(["--preload", "libamdgpu_noop_drm_shim.so"])
            .arg(std::env::current_exe().unwrap())
            .arg("radv_lists_the_counters_that_become_figures")
            .env("VK_DRIVER_FILES", mesa.join("share/vulkan/icd.d/radeon_icd.json"))
            .env(CHIP, chip);
        assert!(command.exits(0).stdout.contains("1 passed"));
    }
}

/// The name and unit of each counter of the first queue family. Each must fit one run, or vkarms would leave it out.
#[allow(unsafe_code, reason = "Vulkan is a C interface")]
fn list_counters() -> Vec<(String, Unit)> {
    // SAFETY: these are queries of a new instance, with the lengths and indices that the driver gives.
    unsafe {
        let entry = ash::Entry::load().unwrap();
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let instance = entry.create_instance(&info, None).unwrap();
        let device = instance.enumerate_physical_devices().unwrap()[0];
        let extension = ash::khr::performance_query::Instance::new(&entry, &instance);

        let count = extension
            .enumerate_physical_device_queue_family_performance_query_counters_len(device, 0)
            .unwrap();
        let mut counters = vec![vk::PerformanceCounterKHR::default(); count];
        let mut descriptions = vec![vk::PerformanceCounterDescriptionKHR::default(); count];
        extension
            .enumerate_physical_device_queue_family_performance_query_counters(
                device,
                0,
                &mut counters,
                &mut descriptions,
            )
            .unwrap();

        let mut listed = Vec::new();
        for (index, (counter, description)) in (0..).zip(counters.iter().zip(&descriptions)) {
            let name = description.name_as_c_str().unwrap().to_string_lossy().into_owned();
            let alone = [index];
            let contents = vk::QueryPoolPerformanceCreateInfoKHR::default().counter_indices(&alone);
            let runs = extension.get_physical_device_queue_family_performance_query_passes(device, &contents);
            assert_eq!(runs, 1, "{name}");
            listed.push((name, counter.unit));
        }
        listed
    }
}
