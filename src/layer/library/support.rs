//! What every part of the layer uses: the line that no panic crosses, and readers of the program's pointers.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Set by a panic. What the layer knows may then be wrong, so it only passes calls on.
static BROKEN: AtomicBool = AtomicBool::new(false);

/// Does the layer's own part of a call. The program's part is never inside it.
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

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Vulkan lets the pointer be anything when the count is 0.
pub unsafe fn slice<'a, T>(pointer: *const T, count: impl TryInto<usize>) -> &'a [T] {
    match count.try_into() {
        Ok(count @ 1..) if !pointer.is_null() => std::slice::from_raw_parts(pointer, count),
        _ => &[],
    }
}

pub unsafe fn text(pointer: *const c_char) -> Option<String> {
    (!pointer.is_null()).then(|| CStr::from_ptr(pointer).to_string_lossy().into_owned())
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
