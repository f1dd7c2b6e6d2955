//! Kernels tested and timed from Rust, on data that is in memory.
//!
//! An [`Experiment`] is plain data, and a bench file is its TOML form: whatever has no method here is one of that file's
//! [`Keys`], as `docs/own-kernels.md` and `docs/data.md` list them. This one sweeps a parameter, and compares the two
//! resulting arms with expected values:
//!
//! ```
//! use vkarms::{Experiment, Kernel};
//!
//! let shader = "
//!     override GROUP = 64u;
//!     @group(0) @binding(0) var<storage, read_write> keys: array<u32>;
//!     @compute @workgroup_size(GROUP)
//!     fn main(@builtin(global_invocation_id) id: vec3u) { keys[id.x] = reverseBits(keys[id.x]); }";
//! let keys: Vec<u32> = (0..4096).collect();
//! let reversed: Vec<u32> = keys.iter().map(|key| key.reverse_bits()).collect();
//!
//! let results = Experiment::new("reverse")
//!     .param("group", [32, 128])
//!     .input("keys", &keys)
//!     .expect("keys", &reversed)
//!     .arm("bits", Kernel::wgsl(shader).bind(["keys"]).constant("GROUP", "group").threads(keys.len()))
//!     .bench()?;
//!
//! results.assert_verified();
//! for run in results.runs() {
//!     println!("{} with {}: {:?} µs", run.name, run.params, run.time.p10_us);
//! }
//! assert_eq!(results.arm("bits:group=32")?.output::<u32>("keys")?, reversed);
//! # Ok::<(), vkarms::Error>(())
//! ```

mod array;
mod building;
mod check;
mod description;
mod kernel;
mod keys;
mod results;
mod running;
mod toml_form;

pub use self::array::{Array, Element};
pub use self::check::{Check, Judgement};
pub use self::description::{Arm, Data, Experiment};
pub use self::kernel::Kernel;
pub use self::keys::Keys;
pub use self::results::{Results, Run};
