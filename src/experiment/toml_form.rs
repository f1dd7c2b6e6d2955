//! Converts between an experiment and a bench file. An experiment runs as a generated bench file, so one
//! reader checks both and gives the same errors.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml::Value;

use super::array::Array;
use super::description::{Arm, Data, Experiment};
use super::kernel::Kernel;
use super::keys::Keys;
use crate::bench_file::{self, BenchFile};
use crate::paths::file_name;
use crate::toml_file::file::{Attachments, resolve_beside};
use crate::{Error, Language, Result};

impl Experiment {
    /// Reads a bench file, to run as it is or with data and checks from Rust. Its data files and shaders are read when
    /// it runs.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut keys = bench_file::read_keys(path)?;
        let buffers = take_data(&mut keys, "buffers");
        let images = take_data(&mut keys, "images");
        let mut arms = Vec::new();
        for mut keys in take_tables(&mut keys, "arm") {
            let name = match keys.remove("name") {
                Some(Value::String(name)) => name,
                _ => String::new(),
            };
            let passes = take_tables(&mut keys, "pass")
                .map(|keys| Kernel { keys, source: None })
                .collect();
            arms.push(Arm { name, passes, keys });
        }
        Ok(Self { path: path.into(), buffers, images, arms, keys, is_loaded: true, ..Self::default() })
    }

    /// Writes the experiment as TOML, with its arrays, shaders and closures attached, and parses that.
    pub(super) fn to_bench_file(&self) -> Result<BenchFile> {
        let attached = Attachments { allows_compiler_paths: !self.is_loaded, ..Attachments::default() };
        let mut writer = TomlWriter { path: &self.path, attached };
        let mut keys = self.keys.clone();
        let mut buffers = Keys::new();
        for (name, buffer) in &self.buffers {
            buffers.insert(name.clone(), writer.attach_data(name, buffer, buffer_keys(buffer)).into());
        }
        let mut images = Keys::new();
        for (name, image) in &self.images {
            images.insert(name.clone(), writer.attach_data(name, image, image.keys.clone()).into());
        }
        keys.insert("buffers".into(), buffers.into());
        keys.insert("images".into(), images.into());

        // In TOML, the top-level keys must come before the first table.
        let mut text = key_lines(keys.iter().filter(|(_, value)| !value.is_table()));
        for (name, value) in &keys {
            if let Value::Table(table) = value {
                text += &format!("[{}]\n{}", Value::from(name.as_str()), key_lines(table));
            }
        }
        for arm in &self.arms {
            text += &writer.arm_text(arm)?;
        }
        BenchFile::generated(&self.path, text, writer.attached)
    }
}

/// Writes each key on a line of its own, which an error can quote. A table's own `Display` would move the
/// values that are tables to the end, but the order of parameters must stay, since it is their order in a
/// variant's name.
fn key_lines<'a>(keys: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    keys.into_iter()
        .map(|(key, value)| format!("{} = {value}\n", Value::from(key.as_str())))
        .collect()
}

/// A buffer's keys. If they give neither a `type` nor a `format`, the buffer takes the type of its data.
fn buffer_keys(buffer: &Data) -> Keys {
    let mut keys = buffer.keys.clone();
    if let Some(Array(values)) = buffer.contents.as_ref().or(buffer.expected.as_ref())
        && !keys.contains_key("format")
    {
        keys.entry("type").or_insert(values.element.to_string().into());
    }
    keys
}

/// Removes `[buffers]` or `[images]` from the keys, and returns its entries.
fn take_data(keys: &mut Keys, table: &str) -> IndexMap<String, Data> {
    let entries = keys.remove(table).and_then(into_table).unwrap_or_default();
    let data = |keys: Value| Data { keys: into_table(keys).unwrap_or_default(), ..Data::default() };
    entries.into_iter().map(|(name, keys)| (name, data(keys))).collect()
}

/// Removes a list of tables, such as `[[arm]]`, from the keys, and returns the tables.
fn take_tables(keys: &mut Keys, list: &str) -> impl Iterator<Item = Keys> + use<> {
    let items = if let Some(Value::Array(items)) = keys.remove(list) { items } else { Vec::new() };
    items.into_iter().filter_map(into_table)
}

fn into_table(value: Value) -> Option<Keys> {
    if let Value::Table(keys) = value { Some(keys) } else { None }
}

/// Writes the parts of an experiment as TOML. Data in memory is attached under a made-up file name, which the
/// TOML then refers to.
struct TomlWriter<'a> {
    path: &'a Path,
    attached: Attachments,
}

impl TomlWriter<'_> {
    /// Attaches the arrays and the closure of a buffer or image, and returns its `keys` changed to refer to them.
    fn attach_data(&mut self, name: &str, data: &Data, mut keys: Keys) -> Keys {
        if let Some(contents) = &data.contents {
            // An input of a loaded experiment may have had generated contents.
            for generated in ["fill", "range", "seed"] {
                keys.remove(generated);
            }
            keys.insert("file".into(), self.attach_array(&format!("{name}.input"), contents));
        }
        if let Some(expected) = &data.expected {
            keys.insert("expect".into(), self.attach_array(&format!("{name}.expected"), expected));
        }
        if let Some(check) = &data.check {
            self.attached.oracles.insert(name.into(), check.0.clone());
        }
        if data.expected.is_some() || data.check.is_some() {
            keys.insert("output".into(), true.into());
        }
        keys
    }

    fn arm_text(&mut self, arm: &Arm) -> Result<String> {
        let mut text =
            format!("[[arm]]\nname = {}\n{}", Value::from(arm.name.as_str()), key_lines(&arm.keys));
        if arm.passes.is_empty() {
            text += "pass = []\n";
        }
        for kernel in &arm.passes {
            let mut keys = kernel.keys.clone();
            if let Some((language, source)) = &kernel.source {
                // `file` is another name for `shader`.
                keys.remove("file");
                keys.insert("shader".into(), self.attach_shader(&arm.name, *language, source)?);
            }
            text += &format!("[[arm.pass]]\n{}", key_lines(&keys));
        }
        Ok(text)
    }

    fn attach_array(&mut self, stem: &str, Array(values): &Array) -> Value {
        let (name, path) = self.unused_file_name(stem, "npy");
        self.attached.arrays.insert(path, values.clone());
        name.into()
    }

    fn attach_shader(&mut self, arm: &str, language: Language, text: &str) -> Result<Value> {
        let extension = match language {
            Language::Wgsl => "wgsl",
            Language::Glsl => "glsl",
            _ => {
                let problem =
                    format!("arm `{arm}`: a shader in memory is WGSL or GLSL; give any other as a file");
                return Err(Error::Input(problem).about(self.path.display()));
            }
        };
        // Passes with the same source share one file, so that it is compiled once.
        if let Some((path, _)) = self.attached.shaders.iter().find(|(_, known)| *known == text) {
            return Ok(path.file_name().unwrap_or_default().to_string_lossy().into_owned().into());
        }
        let (name, path) = self.unused_file_name(&format!("{arm}.inline"), extension);
        self.attached.shaders.insert(path, text.into());
        Ok(name.into())
    }

    /// A file name that no attachment has yet, and the path that it resolves to.
    fn unused_file_name(&self, stem: &str, extension: &str) -> (String, PathBuf) {
        let stem = file_name(stem);
        let mut name = format!("{stem}.{extension}");
        let mut number = 1;
        loop {
            let path = resolve_beside(self.path, &name);
            if !self.attached.arrays.contains_key(&path) && !self.attached.shaders.contains_key(&path) {
                return (name, path);
            }
            number += 1;
            name = format!("{stem}.{number}.{extension}");
        }
    }
}
