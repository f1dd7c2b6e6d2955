//! The layer's `VK_KHR_performance_query`, with counters that are named as RADV's are.

use std::sync::Mutex;

use crate::layer::{in_chain, pass_on};
use crate::{Struct, get, log, outcome, set};

const POOL_CONTENTS: u32 = 1_000_116_002;
/// The handle of the one pool of performance queries.
const POOL: u64 = 0xC0_FFEE;
const COUNTERS_IN_A_RUN: u32 = 3;

/// The values of `VkPerformanceCounterStorageKHR`.
const UINT32: u32 = 2;
const UINT64: u32 = 3;
const FLOAT32: u32 = 4;
const FLOAT64: u32 = 5;

/// Each counter's name, type, and value for one workgroup.
const COUNTERS: [(&str, u32, f64); 8] = [
    ("GPU active cycles", FLOAT64, 1000.0),
    ("Waves", UINT32, 2.0),
    ("Instructions", UINT64, 50.0),
    ("VALU Busy", FLOAT32, 20.0),
    ("SALU Busy", FLOAT64, 5.0),
    ("VRAM read size", FLOAT64, 256.0),
    ("VRAM write size", FLOAT64, 384.0),
    ("L2 cache hit ratio", FLOAT64, f64::NAN),
];

struct Query {
    counters: Vec<u32>,
    is_active: bool,
    groups: u32,
}

static QUERY: Mutex<Query> = Mutex::new(Query { counters: Vec::new(), is_active: false, groups: 0 });

pub fn count(groups: u32) {
    let mut query = QUERY.lock().unwrap();
    if query.is_active {
        query.groups += groups;
    }
}

/// The function of this name, or null.
pub fn function(name: &str) -> *const () {
    match name {
        "vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR" => list as _,
        "vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR" => runs as _,
        "vkAcquireProfilingLockKHR" => lock as _,
        "vkReleaseProfilingLockKHR" => unlock as _,
        "vkCreateQueryPool" => create as _,
        "vkDestroyQueryPool" => destroy as _,
        "vkCmdResetQueryPool" => reset as _,
        "vkCmdBeginQuery" => begin as _,
        "vkCmdEndQuery" => end as _,
        "vkGetQueryPoolResults" => results as _,
        _ => std::ptr::null(),
    }
}

/// Every counter has the strictest scope, that of a whole command buffer, which is 0.
unsafe extern "system" fn list(
    _: usize,
    _: u32,
    count: *mut u32,
    counters: Struct,
    descriptions: Struct,
) -> i32 {
    const COUNTER_BYTES: usize = 48;
    const DESCRIPTION_BYTES: usize = 792;
    *count = COUNTERS.len() as u32;
    for (index, (name, storage, _)) in COUNTERS.into_iter().enumerate() {
        if !counters.is_null() {
            set(counters, index * COUNTER_BYTES + 24, storage);
        }
        if !descriptions.is_null() {
            descriptions
                .add(index * DESCRIPTION_BYTES + 20)
                .copy_from(name.as_ptr(), name.len());
        }
    }
    0
}

unsafe extern "system" fn runs(_: usize, contents: Struct, runs: *mut u32) {
    *runs = get::<u32>(contents, 20).div_ceil(COUNTERS_IN_A_RUN);
}

extern "system" fn lock(_: usize, _: usize) -> i32 {
    log("lock");
    outcome("vkAcquireProfilingLockKHR")
}

extern "system" fn unlock(_: usize) {
    log("unlock");
}

unsafe extern "system" fn create(device: usize, info: Struct, allocator: usize, pool: *mut u64) -> i32 {
    let Some(contents) = in_chain(info, POOL_CONTENTS).next() else {
        return pass_on!(c"vkCreateQueryPool"(device, info, allocator, pool) -> i32);
    };
    let count: u32 = get(contents, 20);
    assert!(count <= COUNTERS_IN_A_RUN);
    QUERY.lock().unwrap().counters = std::slice::from_raw_parts(get(contents, 24), count as usize).to_vec();
    *pool = POOL;
    0
}

unsafe extern "system" fn destroy(device: usize, pool: u64, allocator: usize) {
    if pool != POOL {
        pass_on!(c"vkDestroyQueryPool"(device, pool, allocator) -> ());
    }
}

unsafe extern "system" fn reset(commands: usize, pool: u64, first: u32, count: u32) {
    if pool == POOL {
        QUERY.lock().unwrap().groups = 0;
    } else {
        pass_on!(c"vkCmdResetQueryPool"(commands, pool, first, count) -> ());
    }
}

extern "system" fn begin(_: usize, pool: u64, _: u32, _: u32) {
    assert_eq!(pool, POOL);
    QUERY.lock().unwrap().is_active = true;
}

extern "system" fn end(_: usize, _: u64, _: u32) {
    QUERY.lock().unwrap().is_active = false;
}

unsafe extern "system" fn results(
    device: usize,
    pool: u64,
    first: u32,
    count: u32,
    bytes: usize,
    data: Struct,
    stride: u64,
    flags: u32,
) -> i32 {
    if pool != POOL {
        return pass_on!(c"vkGetQueryPoolResults"(device, pool, first, count, bytes, data, stride, flags) -> i32);
    }
    let query = QUERY.lock().unwrap();
    assert_eq!(bytes, 8 * query.counters.len());
    for (place, &counter) in query.counters.iter().enumerate() {
        let (_, storage, each) = COUNTERS[counter as usize];
        let value = each * f64::from(query.groups);
        match storage {
            UINT32 => set(data, 8 * place, value as u32),
            UINT64 => set(data, 8 * place, value as u64),
            FLOAT32 => set(data, 8 * place, value as f32),
            _ => set(data, 8 * place, value),
        }
    }
    outcome("vkGetQueryPoolResults")
}
