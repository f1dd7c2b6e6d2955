//! The instances and devices that the program has, found from any handle that belongs to one.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk::Handle;

use super::abi::LayerInstance;
use super::device::LayerDevice;

/// By the loader's table, to which every handle that belongs to one of them points.
pub struct DispatchMap<T>(RwLock<BTreeMap<usize, Arc<T>>>);

pub static INSTANCES: DispatchMap<LayerInstance> = DispatchMap(RwLock::new(BTreeMap::new()));
pub static DEVICES: DispatchMap<LayerDevice> = DispatchMap(RwLock::new(BTreeMap::new()));

impl<T> DispatchMap<T> {
    unsafe fn key(handle: impl Handle) -> Option<usize> {
        (handle.as_raw() as *const usize).as_ref().copied()
    }

    unsafe fn get(&self, handle: impl Handle) -> Option<Arc<T>> {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&Self::key(handle)?)
            .cloned()
    }

    /// Returns the one that it had.
    pub unsafe fn set(&self, handle: impl Handle, value: Option<T>) -> Option<Arc<T>> {
        let key = Self::key(handle)?;
        let mut all = self.0.write().unwrap_or_else(PoisonError::into_inner);
        match value {
            Some(value) => all.insert(key, value.into()),
            None => all.remove(&key),
        }
    }
}

/// That of an instance or a physical device.
pub unsafe fn instance(handle: impl Handle) -> Option<Arc<LayerInstance>> {
    INSTANCES.get(handle)
}

/// That of a device, a queue or a command buffer.
pub unsafe fn device(handle: impl Handle) -> Option<Arc<LayerDevice>> {
    DEVICES.get(handle)
}
