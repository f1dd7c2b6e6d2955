//! Helpers for every part of the layer: a guard that keeps panics from the program, and readers of raw pointers.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Set after a panic. The layer's records may then be wrong, so from then on it only passes calls on.
static BROKEN: AtomicBool = AtomicBool::new(false);

/// Runs the layer's own part of a call, and catches any panic in it. After a panic, it runs nothing and returns
/// `None`.
///
/// The call to the next layer must never be inside `work`, since the program needs that call even then.
pub fn guard<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    guard_with(&BROKEN, work)
}

fn guard_with<T>(broken: &AtomicBool, work: impl FnOnce() -> Option<T>) -> Option<T> {
    if broken.load(Ordering::Relaxed) {
        return None;
    }
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        broken.store(true, Ordering::Relaxed);
        None
    })
}

/// Locks a mutex, even if a panic has poisoned it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a slice from a pointer and a count. Vulkan lets the pointer be anything when the count is 0.
pub unsafe fn slice<'a, T>(pointer: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        Ok(count @ 1..) if !pointer.is_null() => std::slice::from_raw_parts(pointer, count),
        _ => &[],
    }
}

/// Copies a C string, unless the pointer is null.
pub unsafe fn text(pointer: *const c_char) -> Option<String> {
    if pointer.is_null() {
        return None;
    }
    Some(CStr::from_ptr(pointer).to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_stays_inside_and_ends_the_layers_work() {
        let broken = AtomicBool::new(false);
        assert_eq!(guard_with(&broken, || Some(1)), Some(1));
        assert_eq!(guard_with::<u8>(&broken, || panic!("a fault")), None);
        assert_eq!(guard_with(&broken, || Some(1)), None);
    }
}
