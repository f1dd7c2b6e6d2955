//! The GPU generations that have an occupancy model, and how to recognise them.
//!
//! NVIDIA's figures are those of CUDA's `cuda_occupancy.h`, and AMD's those of Mesa's `ac_gpu_info.c`.

use super::occupancy::{AmdSimd, NvidiaSm, OccupancyModel, Pairing};
use super::units::RADV;
use crate::plan::{Device, Queue};

pub const NVIDIA: u32 = 0x10DE;
pub const AMD: u32 = 0x1002;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hardware {
    pub name: &'static str,
    pub model: OccupancyModel,
}

impl Hardware {
    /// Such as 2 for RDNA2.
    pub fn rdna_generation(self) -> Option<u32> {
        self.name.strip_prefix("RDNA")?.chars().next()?.to_digit(10)
    }
}

const fn sm(
    name: &'static str,
    [warps, blocks, shared_kib, shared_granule, shared_reserve]: [u64; 5],
) -> Hardware {
    Hardware {
        name,
        model: OccupancyModel::Nvidia(NvidiaSm { warps, blocks, shared_kib, shared_granule, shared_reserve }),
    }
}

const fn simd(
    name: &'static str,
    [slots, registers, register_granule, lds_granule]: [u64; 4],
    rdna: bool,
) -> Hardware {
    Hardware {
        name,
        model: OccupancyModel::Amd(AmdSimd {
            slots,
            registers,
            register_granule,
            lds_granule,
            rdna,
            pairing: Pairing::Never,
        }),
    }
}

pub const PASCAL: Hardware = sm("Pascal or Volta", [64, 32, 96, 256, 0]);
pub const TURING: Hardware = sm("Turing", [32, 16, 64, 256, 0]);
pub const A100: Hardware = sm("Ampere GA100", [64, 32, 164, 128, 1024]);
pub const AMPERE: Hardware = sm("Ampere", [48, 16, 100, 128, 1024]);
pub const ADA: Hardware = sm("Ada", [48, 24, 100, 128, 1024]);
/// Its shared memory is as `calibrate` measures it on each Vulkan queue, on driver 580. CUDA gets 228 KiB.
pub const HOPPER: Hardware = sm("Hopper", [64, 32, 48, 256, 0]);
pub const HOPPER_COMPUTE_QUEUE: Hardware = sm("Hopper", [64, 32, 100, 256, 0]);
pub const BLACKWELL: Hardware = sm("Blackwell RTX", [48, 24, 100, 128, 1024]);
pub const B200: Hardware = sm("Blackwell GB100", [64, 32, 228, 128, 1024]);

pub const POLARIS: Hardware = simd("GCN (Polaris)", [8, 256, 4, 512], false);
pub const GCN: Hardware = simd("GCN", [10, 256, 4, 512], false);
pub const RDNA1: Hardware = simd("RDNA1", [20, 512, 4, 512], true);
pub const RDNA2: Hardware = simd("RDNA2", [16, 512, 8, 1024], true);
pub const RDNA3_SMALL: Hardware = simd("RDNA3 (small)", [16, 512, 8, 1024], true);
pub const RDNA3_LARGE: Hardware = simd("RDNA3", [16, 768, 12, 1024], true);
pub const RDNA4: Hardware = simd("RDNA4", [16, 768, 12, 1024], true);

/// Mesa's names for chips, old and new. RADV puts them in its devices' names.
const CHIPS: [(Hardware, &[&str]); 7] = [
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

/// The generation of one of Mesa's chip names.
pub fn chip(name: &str) -> Option<Hardware> {
    let name = name.to_ascii_lowercase();
    CHIPS
        .iter()
        .find(|(_, names)| names.contains(&name.as_str()))
        .map(|(hardware, _)| *hardware)
}

/// `None` for a GPU that has no model, rather than that of its nearest relative.
pub fn of(device: &Device) -> Option<Hardware> {
    let named = || device.name.split([' ', '(', ')']).find_map(chip);
    match device.vendor_id {
        NVIDIA => nvidia(device.device_id, device.queue),
        AMD => named()
            .or_else(|| amd(device.device_id))
            .map(|hardware| paired(hardware, device)),
        _ => None,
    }
}

/// With the rule by which the device's driver pairs compute units. AMD's own does not, unless it is asked to.
fn paired(mut hardware: Hardware, device: &Device) -> Hardware {
    let numbers = device
        .driver_version
        .trim_start_matches("Mesa ")
        .split('.')
        .map_while(|part| part.parse::<u32>().ok());
    let is_recent = numbers.take(2).ge([25, 3]);
    if let OccupancyModel::Amd(simd @ AmdSimd { rdna: true, .. }) = &mut hardware.model
        && device.driver_id == Some(RADV)
    {
        simd.pairing = if is_recent { Pairing::WithoutLds } else { Pairing::Always };
    }
    hardware
}

fn nvidia(device_id: u32, queue: Option<Queue>) -> Option<Hardware> {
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

/// AMD's own driver gives only a product's name, so its PCI id tells the chip.
fn amd(device_id: u32) -> Option<Hardware> {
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
