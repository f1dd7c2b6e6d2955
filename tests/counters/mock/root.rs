//! A GPU with known counters, over lavapipe. This one library is a Vulkan layer, a CUDA driver and a CUPTI, so that the
//! last two see what the first runs. The tests build it with rustc alone.
//!
//! It counts workgroups: every value is a multiple of the workgroups that were dispatched.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `MOCK_DRIVER` | the `VkDriverId` to claim. With NVIDIA's there is no `VK_KHR_performance_query` |
//! | `MOCK_FAIL` | `FUNCTION=CODE` makes that function return that error |
//! | `MOCK_LOG` | a file that gets a line for each dispatch, copy and use of the profiling lock |
#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

mod cupti;
mod layer;
mod query;

use std::io::Write;

/// The address of one of an API's structs.
type Struct = *mut u8;

/// Reads the field at this offset of a struct.
unsafe fn get<T: Copy>(of: Struct, offset: usize) -> T {
    of.add(offset).cast::<T>().read()
}

/// Writes the field at this offset of a struct.
unsafe fn set<T>(of: Struct, offset: usize, value: T) {
    of.add(offset).cast::<T>().write(value);
}

/// The code that a function is to return, which is 0 unless `MOCK_FAIL` names it.
fn outcome(function: &str) -> i32 {
    let failure = std::env::var("MOCK_FAIL").unwrap_or_default();
    match failure.split_once('=') {
        Some((name, code)) if name == function => code.parse().unwrap(),
        _ => 0,
    }
}

fn log(line: &str) {
    if let Ok(path) = std::env::var("MOCK_LOG") {
        let mut file = std::fs::OpenOptions::new().append(true).create(true).open(path).unwrap();
        writeln!(file, "{line}").unwrap();
    }
}
