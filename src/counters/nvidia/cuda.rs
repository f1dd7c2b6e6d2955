//! NVIDIA's CUDA driver, which numbers the devices for CUPTI.

use std::ffi::c_int;
use std::mem::ManuallyDrop;

use libloading::Library;

use crate::{Error, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// A device as CUDA knows it.
pub struct CudaDevice {
    pub index: usize,
    /// The newest major version of CUDA that the driver runs.
    pub driver_major: u32,
}

/// Starts the CUDA driver, and finds the device that has this Vulkan `deviceUUID`. No context is created.
pub fn find_device(uuid: [u8; 16]) -> Result<CudaDevice> {
    let lacking = |error: libloading::Error| {
        Error::Unsupported(format!(
            "counters need NVIDIA's CUDA driver ({error}); install the part of the driver that has {LIBRARY}"
        ))
    };
    // SAFETY: the library is NVIDIA's driver. It starts threads, so it is never unloaded.
    let library = ManuallyDrop::new(unsafe { Library::new(LIBRARY) }.map_err(lacking)?);

    // SAFETY: the types are those of `cuda.h`, and each pointer is to a local variable of the right size.
    unsafe {
        type WritesNumber = unsafe extern "system" fn(*mut c_int) -> c_int;
        type DescribesDevice<T> = unsafe extern "system" fn(*mut T, c_int) -> c_int;
        let init = library
            .get::<unsafe extern "system" fn(u32) -> c_int>(b"cuInit")
            .map_err(lacking)?;
        let get_version = library.get::<WritesNumber>(b"cuDriverGetVersion").map_err(lacking)?;
        let get_count = library.get::<WritesNumber>(b"cuDeviceGetCount").map_err(lacking)?;
        let get_device = library.get::<DescribesDevice<c_int>>(b"cuDeviceGet").map_err(lacking)?;
        let get_uuid = library.get::<DescribesDevice<[u8; 16]>>(b"cuDeviceGetUuid").map_err(lacking)?;

        let mut version = 0;
        let mut count = 0;
        check(init(0))?;
        check(get_version(&mut version))?;
        check(get_count(&mut count))?;
        for index in 0..count {
            let mut device = 0;
            let mut found = [0; 16];
            check(get_device(&mut device, index))?;
            check(get_uuid(&mut found, device))?;
            if found == uuid {
                return Ok(CudaDevice { index: index as usize, driver_major: version as u32 / 1000 });
            }
        }
    }
    Err(hidden())
}

fn hidden() -> Error {
    Error::Unsupported(
        "counters need CUDA, which does not list this device; unset CUDA_VISIBLE_DEVICES".into(),
    )
}

/// Turns a `CUresult` into an error.
fn check(code: c_int) -> Result<()> {
    const NO_DEVICE: c_int = 100;
    match code {
        0 => Ok(()),
        NO_DEVICE => Err(hidden()),
        _ => Err(Error::Unsupported(format!(
            "counters need CUDA, whose driver failed with error {code}; see that a CUDA program runs here"
        ))),
    }
}
