//! The GPU generations that have an occupancy model, and how to tell a device's generation.
//!
//! NVIDIA's figures are from CUDA's `cuda_occupancy.h`, and AMD's are from Mesa's `ac_gpu_info.c`.

use super::occupancy::{AmdSimd, NvidiaSm, OccupancyModel, WgpMode};
use super::units::RADV;
use crate::plan::{Device, Queue};

/// NVIDIA's PCI vendor id.
pub const NVIDIA: u32 = 0x10DE;
/// AMD's PCI vendor id.
pub const AMD: u32 = 0x1002;

/// From this version of Mesa on, RADV uses WGP mode only for workgroups that have no LDS.
const MESA_WITH_SELECTIVE_WGP_MODE: [u32; 2] = [25, 3];

/// A GPU generation: the name that records give it, and its occupancy model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuGeneration {
    pub name: &'static str,
    pub model: OccupancyModel,
}

impl GpuGeneration {
    /// The number in the name of an RDNA generation, such as 2 for RDNA2. `None` for any other hardware.
    pub fn rdna_generation(self) -> Option<u32> {
        self.name.strip_prefix("RDNA")?.chars().next()?.to_digit(10)
    }
}

/// An NVIDIA generation, from one line of the table below.
const fn nvidia(
    name: &'static str,
    [warps, workgroups, shared_kib, shared_granule, shared_reserve]: [u64; 5],
) -> GpuGeneration {
    let sm = NvidiaSm { warps, workgroups, shared_kib, shared_granule, shared_reserve };
    GpuGeneration { name, model: OccupancyModel::Nvidia(sm) }
}

/// An AMD generation, from one line of the table below. The WGP mode depends on the driver, and is set later.
const fn amd(
    name: &'static str,
    [slots, registers, register_granule, lds_granule]: [u64; 4],
    is_rdna: bool,
) -> GpuGeneration {
    let simd = AmdSimd { slots, registers, register_granule, lds_granule, is_rdna, wgp_mode: WgpMode::Never };
    GpuGeneration { name, model: OccupancyModel::Amd(simd) }
}

const fn gcn(name: &'static str, figures: [u64; 4]) -> GpuGeneration {
    amd(name, figures, false)
}

const fn rdna(name: &'static str, figures: [u64; 4]) -> GpuGeneration {
    amd(name, figures, true)
}

// For each SM: warps, workgroups, KiB of shared memory, and that memory's granule and reserve in bytes.
pub const PASCAL: GpuGeneration = nvidia("Pascal or Volta", [64, 32, 96, 256, 0]);
pub const TURING: GpuGeneration = nvidia("Turing", [32, 16, 64, 256, 0]);
pub const A100: GpuGeneration = nvidia("Ampere GA100", [64, 32, 164, 128, 1024]);
pub const AMPERE: GpuGeneration = nvidia("Ampere", [48, 16, 100, 128, 1024]);
pub const ADA: GpuGeneration = nvidia("Ada", [48, 24, 100, 128, 1024]);
/// Hopper's shared memory is what `calibrate` measures on each Vulkan queue with driver 580. CUDA gets 228 KiB.
pub const HOPPER: GpuGeneration = nvidia("Hopper", [64, 32, 48, 256, 0]);
pub const HOPPER_COMPUTE_QUEUE: GpuGeneration = nvidia("Hopper", [64, 32, 100, 256, 0]);
pub const BLACKWELL: GpuGeneration = nvidia("Blackwell RTX", [48, 24, 100, 128, 1024]);
pub const B200: GpuGeneration = nvidia("Blackwell GB100", [64, 32, 228, 128, 1024]);

// For each SIMD: wave slots, VGPRs, the VGPR granule, and the LDS granule in bytes.
pub const POLARIS: GpuGeneration = gcn("GCN (Polaris)", [8, 256, 4, 512]);
pub const GCN: GpuGeneration = gcn("GCN", [10, 256, 4, 512]);
pub const RDNA1: GpuGeneration = rdna("RDNA1", [20, 512, 4, 512]);
pub const RDNA2: GpuGeneration = rdna("RDNA2", [16, 512, 8, 1024]);
pub const RDNA3_SMALL: GpuGeneration = rdna("RDNA3 (small)", [16, 512, 8, 1024]);
pub const RDNA3_LARGE: GpuGeneration = rdna("RDNA3", [16, 768, 12, 1024]);
pub const RDNA4: GpuGeneration = rdna("RDNA4", [16, 768, 12, 1024]);

/// Mesa's names, old and new, for the chips of each AMD generation. RADV puts the chip's name in the device's name.
const CHIPS: [(GpuGeneration, &[&str]); 7] = [
    (POLARIS, &["polaris10", "polaris11", "polaris12", "vegam"]),
    (GCN, &["vega10", "vega12", "vega20", "raven", "raven2", "renoir"]),
    (RDNA1, &["navi10", "navi12", "navi14"]),
    (
        RDNA2,
        &["navi21", "navi22", "navi23", "navi24", "vangogh", "rembrandt", "gfx1036", "raphael_mendocino"],
    ),
    (
        RDNA3_SMALL,
        &[
            "gfx1102",
            "navi33",
            "gfx1103",
            "gfx1103_r1",
            "gfx1103_r2",
            "phoenix",
            "phoenix2",
            "gfx1150",
            "strix1",
            "gfx1152",
            "krackan1",
            "gfx1153",
        ],
    ),
    (RDNA3_LARGE, &["gfx1100", "gfx1101", "navi31", "navi32", "gfx1151", "strix_halo"]),
    (RDNA4, &["gfx1200", "gfx1201"]),
];

/// The generation of the AMD chip that Mesa calls `name`, such as `navi21` or `gfx1201`.
pub fn generation_of_chip(name: &str) -> Option<GpuGeneration> {
    let name = name.to_ascii_lowercase();
    CHIPS
        .iter()
        .find(|(_, names)| names.contains(&name.as_str()))
        .map(|(hardware, _)| *hardware)
}

/// The generation of a device. An unknown GPU gets `None`, and never the model of its nearest relative.
pub fn generation_of(device: &Device) -> Option<GpuGeneration> {
    match device.vendor_id {
        NVIDIA => nvidia_by_device_id(device.device_id, device.queue),
        AMD => {
            let by_name = device.name.split([' ', '(', ')']).find_map(generation_of_chip);
            let hardware = by_name.or_else(|| amd_by_device_id(device.device_id))?;
            Some(with_wgp_mode(hardware, device))
        }
        _ => None,
    }
}

/// Sets when the device's driver uses WGP mode. Only RADV uses it unasked.
fn with_wgp_mode(mut hardware: GpuGeneration, device: &Device) -> GpuGeneration {
    if let OccupancyModel::Amd(simd) = &mut hardware.model
        && simd.is_rdna
        && device.driver_id == Some(RADV)
    {
        let version = device.driver_version.trim_start_matches("Mesa ");
        let major_and_minor = version.split('.').map_while(|number| number.parse::<u32>().ok()).take(2);
        let is_selective = major_and_minor.ge(MESA_WITH_SELECTIVE_WGP_MODE);
        simd.wgp_mode = if is_selective { WgpMode::WithoutLds } else { WgpMode::Always };
    }
    hardware
}

/// The generation of an NVIDIA GPU, which the high byte of its PCI device id tells.
fn nvidia_by_device_id(device_id: u32, queue: Option<Queue>) -> Option<GpuGeneration> {
    Some(match device_id >> 8 {
        0x1B..=0x1D => PASCAL,
        0x1E | 0x1F | 0x21 => TURING,
        0x20 => A100,
        0x22 | 0x24 | 0x25 => AMPERE,
        0x23 if queue == Some(Queue::Compute) => HOPPER_COMPUTE_QUEUE,
        0x23 => HOPPER,
        0x26..=0x28 => ADA,
        0x29 | 0x31 => B200,
        0x2B..=0x2F => BLACKWELL,
        _ => return None,
    })
}

/// The generation of an AMD GPU by its PCI device id. AMD's own driver names only the product, and not the chip.
fn amd_by_device_id(device_id: u32) -> Option<GpuGeneration> {
    Some(match device_id {
        0x67C0..=0x67FF | 0x6980..=0x699F | 0x6FDF => POLARIS,
        0x6860..=0x687F | 0x66A0..=0x66AF | 0x15D8 | 0x15DD | 0x15E7 | 0x1636 | 0x1638 | 0x164C => GCN,
        0x7310..=0x731F | 0x7340..=0x734F | 0x7360..=0x7362 => RDNA1,
        0x73A0..=0x73FF | 0x7420..=0x743F | 0x163F | 0x164D | 0x164E | 0x1681 => RDNA2,
        0x13C0 | 0x1435 | 0x1506 => RDNA2,
        0x7440..=0x747F | 0x1586 => RDNA3_LARGE,
        0x7480..=0x749F | 0x15BF | 0x15C8 | 0x1900..=0x1902 | 0x150E | 0x1114 => RDNA3_SMALL,
        0x7550 | 0x7551 | 0x7590 => RDNA4,
        _ => return None,
    })
}
