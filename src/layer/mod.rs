//! The Vulkan layer of `vkarms capture`.
//!
//! `library` runs inside the captured program, where it watches Vulkan calls and adds commands of its own. It
//! leaves every decision that needs a module's reflection to *the command*, which is the `vkarms capture` process
//! that started the program. The two talk by the `protocol`, and `install` enables the layer for the program.

#[cfg(any(layer, capture))]
#[cfg_attr(not(any(layer, test)), allow(dead_code, reason = "only the layer writes events"))]
pub mod events;
#[cfg(all(capture, not(layer)))]
pub mod install;
// vkarms itself compiles `library` only in order to lint and test it.
#[cfg(any(layer, all(capture, test)))]
#[allow(unsafe_code, reason = "Vulkan is a C interface")]
mod library;
#[cfg(any(layer, capture))]
pub mod lifting;
#[cfg(any(layer, capture))]
pub mod protocol;
#[cfg(any(layer, capture))]
pub mod refusal;
#[cfg(any(layer, capture))]
pub mod render_state;
