//! One pass of an experiment's arm, and its builder methods.

use std::path::Path;

use serde::Serialize;

use super::keys::{self, Keys};
use crate::Language;

/// A shader, with what it is bound to and how many threads run it: one `[[arm.pass]]` of a bench file.
///
/// Wherever a method takes a value, that may be a number or an expression of parameters, such as `"n / 4"`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kernel {
    /// The pass's keys.
    pub keys: Keys,
    /// The shader's text, in place of a file in the key `shader`. It is WGSL or GLSL.
    pub source: Option<(Language, String)>,
}

impl Kernel {
    /// A WGSL shader.
    pub fn wgsl(source: impl Into<String>) -> Self {
        Self { keys: Keys::new(), source: Some((Language::Wgsl, source.into())) }
    }

    /// A GLSL shader, which needs the crate's feature `glsl`, or a [`compiler`](Self::compiler) such as `glslc`.
    pub fn glsl(source: impl Into<String>) -> Self {
        Self { keys: Keys::new(), source: Some((Language::Glsl, source.into())) }
    }

    /// A shader file in any language, or SPIR-V. A relative path starts at the working folder, which under `cargo test`
    /// is the package's. In an experiment that was loaded, it starts at that file's folder.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self::default().set("shader", path.as_ref().to_string_lossy())
    }

    /// Binds buffers, images and uniforms to bindings 0, 1, 2 and so on of set 0. To bind by the shader's names
    /// instead, [`set`](Self::set) `bind` to a map.
    pub fn bind(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        self.set("bind", names)
    }

    /// Sets the threads on up to three axes, as in `1000` or `[640, 360]`. They are rounded up to whole
    /// workgroups.
    pub fn threads(self, count: impl Serialize) -> Self {
        self.set("threads", count)
    }

    /// Sets the workgroups on up to three axes, in place of threads.
    pub fn groups(self, count: impl Serialize) -> Self {
        self.set("groups", count)
    }

    /// Sets one member of the push constants.
    pub fn push(mut self, member: &str, value: impl Serialize) -> Self {
        keys::set_within(&mut self.keys, "push", member, value);
        self
    }

    /// Defines a name for the preprocessor.
    pub fn define(mut self, name: &str, value: impl Serialize) -> Self {
        keys::set_within(&mut self.keys, "defines", name, value);
        self
    }

    /// Sets a specialization constant, or a WGSL override.
    pub fn constant(mut self, name: &str, value: impl Serialize) -> Self {
        keys::set_within(&mut self.keys, "constants", name, value);
        self
    }

    /// Names the compiler: `shaderc`, or a program on the `PATH` such as `glslc-2023`, or a program's path. The
    /// program's file name must start with `glslc`, `glslang`, `dxc` or `slangc`.
    pub fn compiler(self, program: impl AsRef<Path>) -> Self {
        self.set("compiler", program.as_ref().to_string_lossy())
    }

    /// Sets the version of Vulkan to compile for, from `vulkan1.0` to `vulkan1.4`.
    pub fn target_env(self, name: &str) -> Self {
        self.set("target_env", name)
    }

    /// Says whether the compiler optimises, which it does by default.
    pub fn optimise(mut self, optimise: impl Serialize) -> Self {
        // A loaded pass may have the key's other spelling.
        self.keys.remove("optimize");
        self.set("optimise", optimise)
    }

    /// Sets any key of a pass, such as `entry` or `repeat`.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        keys::set(&mut self.keys, key, value);
        self
    }
}

/// Lets one kernel stand wherever a list of passes is expected.
impl IntoIterator for Kernel {
    type Item = Self;
    type IntoIter = std::iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self)
    }
}
