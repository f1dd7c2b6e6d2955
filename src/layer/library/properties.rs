//! The features and queues with which the program created its device, as far as they decide what the layer may do.

use std::collections::HashMap;

use ash::vk;

use super::chain;
use super::support::slice;
use crate::layer::events::Undivided;

/// What the layer needs to know from a `VkDeviceCreateInfo`.
pub struct DeviceProperties {
    /// Whether buffer access is robust in a pipeline that has no setting of its own.
    pub is_robust: bool,
    /// Whether an image's depth and stencil can be in different layouts.
    pub has_separate_stencil: bool,
    /// The function with which the host resets queries, or the reason why render passes get no timestamps inside.
    pub reset_queries: Result<vk::PFN_vkResetQueryPool, Undivided>,
    /// The number of queues that were created in each family.
    queues: HashMap<u32, u32>,
}

impl DeviceProperties {
    pub unsafe fn new(info: &vk::DeviceCreateInfo) -> Self {
        let chained = chain::find::<vk::PhysicalDeviceFeatures2>(info.p_next).map(|all| &all.features);
        let core = chained.or(info.p_enabled_features.as_ref());
        let separate_in_core = chain::find::<vk::PhysicalDeviceVulkan12Features>(info.p_next)
            .map(|features| features.separate_depth_stencil_layouts);
        let separate_by_extension =
            chain::find::<vk::PhysicalDeviceSeparateDepthStencilLayoutsFeatures>(info.p_next)
                .map(|features| features.separate_depth_stencil_layouts);

        let mut queues = HashMap::new();
        for family in slice(info.p_queue_create_infos, info.queue_create_info_count) {
            *queues.entry(family.queue_family_index).or_default() += family.queue_count;
        }
        Self {
            is_robust: core.is_some_and(|core| core.robust_buffer_access == vk::TRUE),
            has_separate_stencil: separate_in_core.or(separate_by_extension) == Some(vk::TRUE),
            reset_queries: Err(Undivided::NoHostReset),
            queues,
        }
    }

    /// Whether another queue may read an image while a queue of `family` does. `is_concurrent` is the image's
    /// sharing mode: a concurrent image is open to every family.
    pub fn has_other_readers(&self, family: u32, is_concurrent: bool) -> bool {
        let readers = self.queues.iter().filter(|(other, _)| is_concurrent || **other == family);
        readers.map(|(_, count)| count).sum::<u32>() > 1
    }
}

/// What the queues of one family can do.
#[derive(Clone, Copy)]
pub struct QueueFamily {
    pub index: u32,
    pub runs_shaders: bool,
    pub draws: bool,
    /// The valid bits of a timestamp, or 0 if the family has no timestamps.
    pub timestamp_bits: u32,
}

impl QueueFamily {
    pub fn new(index: u32, properties: &vk::QueueFamilyProperties) -> Self {
        let draws = properties.queue_flags.contains(vk::QueueFlags::GRAPHICS);
        let runs_shaders = draws || properties.queue_flags.contains(vk::QueueFlags::COMPUTE);
        Self { index, runs_shaders, draws, timestamp_bits: properties.timestamp_valid_bits }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_has_other_readers_in_its_own_family_or_if_it_is_concurrent() {
        let family = |index, priorities| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(index)
                .queue_priorities(priorities)
        };
        let families = [family(0, &[1.0]), family(2, &[1.0, 1.0])];
        // SAFETY: both descriptions are valid.
        let [one_queue, three_queues] = [&families[..1], &families].map(|queues| unsafe {
            DeviceProperties::new(&vk::DeviceCreateInfo::default().queue_create_infos(queues))
        });
        assert!(!one_queue.has_other_readers(0, true));
        assert!(!three_queues.has_other_readers(0, false));
        assert!(three_queues.has_other_readers(0, true));
        assert!(three_queues.has_other_readers(2, false));
    }
}
