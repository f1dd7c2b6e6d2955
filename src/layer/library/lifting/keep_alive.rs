//! Keeps alive the buffers that the layer's copies read, in cases where Vulkan does not make the program keep them.
//!
//! A program may destroy a buffer before its dispatch runs, if the shader never follows that buffer's address or
//! never uses that partly bound descriptor. The layer then defers the destruction until no command buffer has the
//! copy.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

/// The raw handle of a buffer or an allocation.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum HeldHandle {
    Buffer(u64),
    Memory(u64),
}

type DeferredDestroy = Box<dyn Fn() + Send + Sync>;

/// Keeps a buffer or an allocation from being destroyed until this value is dropped.
#[derive(Default)]
pub struct KeepAlive {
    /// Set once the program has destroyed the object.
    destroy: OnceLock<DeferredDestroy>,
}

impl KeepAlive {
    /// Defers the program's call that destroys the object.
    pub fn when_dropped(&self, destroy: impl Fn() + Send + Sync + 'static) {
        _ = self.destroy.set(Box::new(destroy));
    }
}

impl Drop for KeepAlive {
    fn drop(&mut self) {
        if let Some(destroy) = self.destroy.get() {
            destroy();
        }
    }
}

/// The [`KeepAlive`] of each object that has had one.
#[derive(Default)]
pub struct HeldObjects(HashMap<HeldHandle, Weak<KeepAlive>>);

impl HeldObjects {
    /// Returns the object's [`KeepAlive`], which all its holders share.
    pub fn hold(&mut self, object: HeldHandle) -> Arc<KeepAlive> {
        let weak = self.0.entry(object).or_default();
        let keep_alive = weak.upgrade().unwrap_or_default();
        *weak = Arc::downgrade(&keep_alive);
        keep_alive
    }

    /// Forgets an object that the program is destroying. Returns its [`KeepAlive`] if a copy may still read it.
    pub fn remove(&mut self, object: HeldHandle) -> Option<Arc<KeepAlive>> {
        self.0.remove(&object)?.upgrade()
    }
}
