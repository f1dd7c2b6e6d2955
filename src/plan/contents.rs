//! The bytes that a resource starts with.

use std::sync::{Arc, LazyLock};

/// A function that makes the bytes.
type ContentsMaker = Box<dyn FnOnce() -> Vec<u8> + Send>;

/// A resource's initial bytes. Clones share them, and they may be made only when they are first read, so that a plan is
/// cheap to make and to copy.
#[derive(Clone, Debug)]
pub struct Contents(Arc<LazyLock<Vec<u8>, ContentsMaker>>);

impl Contents {
    /// Contents that `make` produces when they are first read.
    pub fn lazy(make: impl FnOnce() -> Vec<u8> + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(make))))
    }
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self::lazy(|| bytes)
    }
}

impl Default for Contents {
    fn default() -> Self {
        Self::lazy(Vec::new)
    }
}

impl std::ops::Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        self
    }
}
