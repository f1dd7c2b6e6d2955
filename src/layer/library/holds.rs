//! Keeps alive the buffers that the layer's copies read, where the program does not have to.
//!
//! A program may destroy a buffer before its dispatch runs, if the shader never follows that address or never uses
//! that partly bound descriptor. The layer then destroys it later, when no command buffer has the copy.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum HeldHandle {
    Buffer(u64),
    Memory(u64),
}

type DeferredDestroy = Box<dyn Fn() + Send + Sync>;

/// Its object lives for as long as it does.
#[derive(Default)]
pub struct KeepAlive {
    /// Set once the program has destroyed the object.
    destroy: OnceLock<DeferredDestroy>,
}

impl KeepAlive {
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

#[derive(Default)]
pub struct HeldObjects(HashMap<HeldHandle, Weak<KeepAlive>>);

impl HeldObjects {
    pub fn hold(&mut self, object: HeldHandle) -> Arc<KeepAlive> {
        let known = self.0.entry(object).or_default();
        let hold = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&hold);
        hold
    }

    /// Forgets an object that the program is destroying. Returns its hold, if a copy may still read it.
    pub fn remove(&mut self, object: HeldHandle) -> Option<Arc<KeepAlive>> {
        self.0.remove(&object)?.upgrade()
    }
}
