//! The Vulkan layer of `vkarms capture`.
//!
//! `library` runs inside the captured program. It watches calls and records commands, and leaves every decision
//! that needs a module's reflection to the command, which it asks by the `protocol`.

#[cfg(all(capture, not(layer)))]
pub mod install;
// The program itself only lints and tests it.
#[cfg(any(layer, all(capture, test)))]
#[allow(unsafe_code, reason = "Vulkan is a C interface")]
mod library;
#[cfg(any(layer, capture))]
pub mod protocol;
