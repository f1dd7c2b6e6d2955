//! The instances and devices that the program has, found from any handle that belongs to one.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk::Handle;

use super::abi::LayerInstance;
use super::device::LayerDevice;

/// A map whose key is the address of the loader's dispatch table.
///
/// Every dispatchable handle starts with a pointer to that table. A device shares its table with its queues and
/// command buffers, and an instance with its physical devices, so any of those handles finds the same entry.
pub struct DispatchMap<T>(RwLock<BTreeMap<usize, Arc<T>>>);

pub static INSTANCES: DispatchMap<LayerInstance> = DispatchMap(RwLock::new(BTreeMap::new()));
pub static DEVICES: DispatchMap<LayerDevice> = DispatchMap(RwLock::new(BTreeMap::new()));

impl<T> DispatchMap<T> {
    unsafe fn key(handle: impl Handle) -> Option<usize> {
        (handle.as_raw() as *const usize).as_ref().copied()
    }

    unsafe fn get(&self, handle: impl Handle) -> Option<Arc<T>> {
        let entries = self.0.read().unwrap_or_else(PoisonError::into_inner);
        entries.get(&Self::key(handle)?).cloned()
    }

    pub unsafe fn insert(&self, handle: impl Handle, value: T) {
        if let Some(key) = Self::key(handle) {
            let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
            entries.insert(key, value.into());
        }
    }

    pub unsafe fn remove(&self, handle: impl Handle) -> Option<Arc<T>> {
        let key = Self::key(handle)?;
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        entries.remove(&key)
    }
}

/// Finds the instance of a `VkInstance` or a `VkPhysicalDevice`.
pub unsafe fn instance(handle: impl Handle) -> Option<Arc<LayerInstance>> {
    INSTANCES.get(handle)
}

/// Finds the device of a `VkDevice`, a `VkQueue` or a `VkCommandBuffer`.
pub unsafe fn device(handle: impl Handle) -> Option<Arc<LayerDevice>> {
    DEVICES.get(handle)
}
