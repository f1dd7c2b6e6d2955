//! Gets a pipeline's cache from NVIDIA's own driver, which hands out its machine code in no other way.

use std::sync::Arc;

use ash::vk;

use super::context::{Context, Owned};
use super::failed;
use crate::Result;

/// Makes an empty cache to compile one pipeline into. Returns `None` on any driver but NVIDIA's own.
pub fn create_on_nvidia(context: &Arc<Context>) -> Result<Option<Owned<vk::PipelineCache>>> {
    if context.physical.info.driver_id != Some(vk::DriverId::NVIDIA_PROPRIETARY.as_raw()) {
        return Ok(None);
    }
    let info = vk::PipelineCacheCreateInfo::default();
    // SAFETY: the cache starts with no data, and nothing else owns it.
    let cache = unsafe {
        let created = context.device.create_pipeline_cache(&info, None);
        context.own("a pipeline cache", created, ash::Device::destroy_pipeline_cache)
    }?;
    Ok(Some(cache))
}

/// Reads a cache's contents.
pub fn read(context: &Context, cache: &Owned<vk::PipelineCache>) -> Result<Vec<u8>> {
    // SAFETY: `cache` keeps the object alive.
    unsafe { context.device.get_pipeline_cache_data(cache.raw) }.map_err(failed("reading a pipeline cache"))
}
