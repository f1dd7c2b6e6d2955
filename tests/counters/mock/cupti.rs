//! The CUDA driver and CUPTI. The offsets and sizes are those of CUPTI 13.0's headers on a 64-bit system.
//!
//! As on a real GPU, the first sample after a start has all the work that was done while the sampler was stopped. Each
//! dispatch then gets a sample of its own, with an idle one after it.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use crate::{Struct, get, outcome, set};

/// The second of CUDA's two devices is the Vulkan device.
pub const UUID: [u8; 16] = [7; 16];
const DEVICE: usize = 1;

const METRICS_IN_A_RUN: usize = 6;
const SAMPLE_CYCLES: f64 = 10_000.0;

/// The chip's metrics, each with its value for one workgroup. A workgroup is active for 1% of a sample.
const METRICS: [(&CStr, f64); 15] = [
    (c"TPC.Triage.sm__cycles_active", 100.0),
    (c"sm__cycles_elapsed", 0.0),
    (c"dram__throughput", 0.25),
    (c"lts__throughput", 0.99),
    (c"LTS.Triage.lts__throughput", 0.125),
    (c"SM.Triage.l1tex__throughput", 0.75),
    (c"Triage.sm__throughput", 0.0625),
    (c"sm__warps_active_realtime", 0.5),
    (c"dram__bytes_read", 256.0),
    (c"dram__bytes_write", 128.0),
    (c"smsp__inst_executed", 10.0),
    (c"sm__thread_inst_executed_pred_on_realtime", 80.0),
    (c"l1tex__t_sectors", 12.0),
    (c"l1tex__data_pipe_lsu_wavefronts_mem_shared", 67.0),
    (c"l1tex__data_bank_conflicts_pipe_lsu_mem_shared", 0.0),
];
/// A metric that takes several runs even alone.
const TOO_LARGE: &str = "lts__throughput.";

struct Hardware {
    is_enabled: bool,
    /// The workgroups in each sample. There are none while the sampler is stopped.
    samples: Vec<u32>,
    /// The workgroups that no sample has yet.
    unsampled: u32,
    /// The samples of the last time that the sampler ran.
    finished: Vec<u32>,
}

static HARDWARE: Mutex<Hardware> =
    Mutex::new(Hardware { is_enabled: false, samples: Vec::new(), unsampled: 0, finished: Vec::new() });

pub fn count(groups: u32) {
    let mut hardware = HARDWARE.lock().unwrap();
    if hardware.samples.is_empty() {
        hardware.unsampled += groups;
    } else {
        hardware.samples.extend([groups, 0]);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_: u32) -> i32 {
    outcome("cuInit")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDriverGetVersion(version: *mut i32) -> i32 {
    *version = 13000;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetCount(count: *mut i32) -> i32 {
    *count = 2;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGet(device: *mut i32, index: i32) -> i32 {
    *device = index;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: i32) -> i32 {
    *uuid = if device as usize == DEVICE { UUID } else { [1; 16] };
    0
}

/// Defines functions of CUPTI, each of which first checks the size that its struct claims.
macro_rules! functions {
    ($($name:ident($parameters:ident: $bytes:literal) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($parameters: Struct) -> i32 {
            assert_eq!(get::<usize>($parameters, 0), $bytes, stringify!($name));
            let code = outcome(stringify!($name));
            if code == 0 $body
            code
        }
    )*};
}

/// An array of C strings, from the offsets of its address and of its length.
unsafe fn names(parameters: Struct, array: usize, length: usize) -> Vec<&'static str> {
    let pointers: &[*const c_char] =
        std::slice::from_raw_parts(get(parameters, array), get(parameters, length));
    pointers.iter().map(|&name| CStr::from_ptr(name).to_str().unwrap()).collect()
}

/// A metric's value in a sample of this many workgroups.
fn value(name: &str, groups: u32) -> f64 {
    if name == "sm__cycles_elapsed.avg" {
        return SAMPLE_CYCLES;
    }
    let is_named = |base: &CStr| {
        name.strip_prefix(base.to_str().unwrap())
            .is_some_and(|rest| rest.starts_with('.'))
    };
    let (_, each) = METRICS.into_iter().find(|(base, _)| is_named(base)).unwrap();
    each * f64::from(groups)
}

// A host object is the number of runs that its metrics take, and so is its configuration's one byte.
functions! {
    cuptiProfilerInitialize(p: 16) {}
    cuptiDeviceGetChipName(p: 32) {
        assert_eq!(get::<usize>(p, 16), DEVICE);
        set(p, 24, c"XY100".as_ptr());
    }
    cuptiPmSamplingGetCounterAvailability(p: 40) { set(p, 24, 4usize); }
    cuptiProfilerHostInitialize(p: 48) { set(p, 40, Box::into_raw(Box::new(0u8))); }
    cuptiProfilerHostDeinitialize(p: 24) { drop(Box::<u8>::from_raw(get(p, 16))); }
    cuptiProfilerHostGetBaseMetrics(p: 48) {
        let is_wanted = |name: &&CStr| name.to_bytes().ends_with(b"throughput") == (get::<u32>(p, 24) == 2);
        let listed: Vec<_> = METRICS.iter().map(|metric| metric.0).filter(is_wanted).map(CStr::as_ptr).collect();
        set(p, 40, listed.len());
        set(p, 32, listed.leak().as_ptr());
    }
    cuptiProfilerHostConfigAddMetrics(p: 40) {
        let names = names(p, 24, 32);
        let is_too_large = names.iter().any(|name| name.starts_with(TOO_LARGE));
        *get::<*mut u8>(p, 16) = if is_too_large { 4 } else { names.len().div_ceil(METRICS_IN_A_RUN) as u8 };
    }
    cuptiProfilerHostGetConfigImageSize(p: 32) { set(p, 24, 1usize); }
    cuptiProfilerHostGetConfigImage(p: 40) { *get::<*mut u8>(p, 32) = *get::<*const u8>(p, 16); }
    cuptiProfilerHostGetNumOfPasses(p: 40) { set(p, 32, usize::from(*get::<*const u8>(p, 24))); }
    cuptiProfilerHostEvaluateToGpuValues(p: 72) {
        let groups = HARDWARE.lock().unwrap().finished[get::<usize>(p, 40)];
        for (index, name) in names(p, 48, 56).into_iter().enumerate() {
            set(get(p, 64), 8 * index, value(name, groups));
        }
    }

    cuptiPmSamplingEnable(p: 32) {
        assert_eq!(get::<usize>(p, 16), DEVICE);
        assert!(!std::mem::replace(&mut HARDWARE.lock().unwrap().is_enabled, true));
    }
    cuptiPmSamplingDisable(p: 24) { HARDWARE.lock().unwrap().is_enabled = false; }
    cuptiPmSamplingSetConfig(p: 64) { assert_eq!(*get::<*const u8>(p, 32), 1); }
    cuptiPmSamplingStart(p: 24) {
        let mut hardware = HARDWARE.lock().unwrap();
        hardware.samples = vec![std::mem::take(&mut hardware.unsampled)];
    }
    cuptiPmSamplingStop(p: 24) {
        let mut hardware = HARDWARE.lock().unwrap();
        hardware.finished = std::mem::take(&mut hardware.samples);
    }
    cuptiPmSamplingGetCounterDataSize(p: 56) { set(p, 48, 16usize); }
    cuptiPmSamplingCounterDataImageInitialize(p: 40) {}
    cuptiPmSamplingDecodeData(p: 45) {}
    cuptiPmSamplingGetCounterDataInfo(p: 56) { set(p, 48, HARDWARE.lock().unwrap().finished.len()); }
}
