//! The parameters of the CUPTI functions that vkarms calls, laid out as in CUPTI's headers `cupti_pmsampling.h`,
//! `cupti_profiler_host.h`, `cupti_profiler_target.h` and `cupti_target.h`.
//!
//! Each function takes one struct, which starts with its own size and a null pointer, and holds inputs and outputs.

use std::ffi::{c_char, c_void};

/// The fields of a function's struct that follow its [`Header`].
pub trait CallParameters {
    const FUNCTION: &str;
    /// Where the last field ends. CUPTI tells a struct's version from this, so it leaves out any padding at the end.
    const BYTES: usize;
}

/// A function's whole struct.
#[repr(C)]
pub struct Header<T> {
    pub bytes: usize,
    pub private: *mut c_void,
    pub parameters: T,
}

/// Declares the fields of each function's struct.
macro_rules! parameters {
    ($($name:ident = $function:literal { $($field:ident: $kind:ty),* })*) => {$(
        #[repr(C)]
        #[derive(Default)]
        pub struct $name {
            $(pub $field: $kind),*
        }

        impl CallParameters for $name {
            const FUNCTION: &str = $function;
            const BYTES: usize = {
                let ends = [0, $(std::mem::offset_of!($name, $field) + size_of::<$kind>()),*];
                ends[ends.len() - 1]
            };
        }
    )*};
}

/// An object that CUPTI owns.
pub type Handle = *mut c_void;
/// An array of C strings.
pub type Names = *const *const c_char;

parameters! {
    Initialize = "cuptiProfilerInitialize" {}
    GetChipName = "cuptiDeviceGetChipName" { device: usize, chip: *const c_char }

    HostInitialize = "cuptiProfilerHostInitialize" {
        profiler: u32, chip: *const c_char, availability: *const u8, host: Handle
    }
    HostDeinitialize = "cuptiProfilerHostDeinitialize" { host: Handle }
    GetBaseMetrics = "cuptiProfilerHostGetBaseMetrics" { host: Handle, kind: u32, names: Names, count: usize }
    AddMetrics = "cuptiProfilerHostConfigAddMetrics" { host: Handle, names: Names, count: usize }
    GetConfigSize = "cuptiProfilerHostGetConfigImageSize" { host: Handle, bytes: usize }
    GetConfig = "cuptiProfilerHostGetConfigImage" { host: Handle, bytes: usize, config: *mut u8 }
    GetPasses = "cuptiProfilerHostGetNumOfPasses" { bytes: usize, config: *mut u8, passes: usize }
    Evaluate = "cuptiProfilerHostEvaluateToGpuValues" {
        host: Handle, data: *const u8, bytes: usize, sample: usize, names: Names, count: usize, values: *mut f64
    }

    GetAvailability = "cuptiPmSamplingGetCounterAvailability" { device: usize, bytes: usize, availability: *mut u8 }
    Enable = "cuptiPmSamplingEnable" { device: usize, sampler: Handle }
    Disable = "cuptiPmSamplingDisable" { sampler: Handle }
    SetConfig = "cuptiPmSamplingSetConfig" {
        sampler: Handle, bytes: usize, config: *const u8, buffer_bytes: usize, interval: u64, trigger: u32, append: u32
    }
    Start = "cuptiPmSamplingStart" { sampler: Handle }
    Stop = "cuptiPmSamplingStop" { sampler: Handle }
    GetDataSize = "cuptiPmSamplingGetCounterDataSize" {
        sampler: Handle, names: Names, count: usize, most_samples: u32, bytes: usize
    }
    InitializeData = "cuptiPmSamplingCounterDataImageInitialize" { sampler: Handle, bytes: usize, data: *mut u8 }
    Decode = "cuptiPmSamplingDecodeData" {
        sampler: Handle, data: *mut u8, bytes: usize, stop_reason: u32, overflow: u8
    }
    GetDataInfo = "cuptiPmSamplingGetCounterDataInfo" {
        data: *const u8, bytes: usize, total: usize, populated: usize, completed: usize
    }
}
