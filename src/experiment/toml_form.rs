//! An experiment from a bench file, and as one. So one reader checks both, and gives the same errors.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml::Value;

use super::array::Array;
use super::description::{Arm, Data, Experiment};
use super::kernel::Kernel;
use super::keys::Keys;
use crate::bench_file::{self, BenchFile};
use crate::paths::file_name;
use crate::toml_file::file::{Attachments, beside};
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
            let name = keys
                .remove("name")
                .and_then(|name| name.as_str().map(String::from))
                .unwrap_or_default();
            let passes = take_tables(&mut keys, "pass")
                .map(|keys| Kernel { keys, source: None })
                .collect();
            arms.push(Arm { name, passes, keys });
        }
        Ok(Self { path: path.into(), buffers, images, arms, keys, ..Self::default() })
    }

    pub(super) fn to_bench_file(&self) -> Result<BenchFile> {
        let mut writer = TomlWriter { path: &self.path, attached: Attachments::default() };
        let mut keys = self.keys.clone();
        for (table, entries, is_image) in [("buffers", &self.buffers, false), ("images", &self.images, true)]
        {
            let written = entries
                .iter()
                .map(|(name, data)| (name.clone(), writer.data(name, data, is_image).into()));
            keys.insert(table.into(), written.collect::<Keys>().into());
        }
        let mut text = lines(keys.iter().filter(|(_, value)| !value.is_table()));
        for (name, table) in keys.iter().filter_map(|(name, value)| Some((name, value.as_table()?))) {
            text += &format!("[{}]\n{}", Value::from(name.as_str()), lines(table));
        }
        for arm in &self.arms {
            text += &writer.arm(arm)?;
        }
        BenchFile::generated(&self.path, text, writer.attached)
    }
}

/// A line for each key, which an error can quote. A table's own `Display` would move the values that are tables to the
/// end, and the order of parameters is that of an arm's name.
fn lines<'a>(keys: impl IntoIterator<Item = (&'a String, &'a Value)>) -> String {
    keys.into_iter()
        .map(|(key, value)| format!("{} = {value}\n", Value::from(key.as_str())))
        .collect()
}

fn take_data(keys: &mut Keys, table: &str) -> IndexMap<String, Data> {
    let entries = keys.remove(table).and_then(into_table).unwrap_or_default();
    let data = |keys: Value| Data { keys: into_table(keys).unwrap_or_default(), ..Data::default() };
    entries.into_iter().map(|(name, keys)| (name, data(keys))).collect()
}

fn take_tables(keys: &mut Keys, list: &str) -> impl Iterator<Item = Keys> + use<> {
    let items = if let Some(Value::Array(items)) = keys.remove(list) { items } else { Vec::new() };
    items.into_iter().filter_map(into_table)
}

fn into_table(value: Value) -> Option<Keys> {
    if let Value::Table(keys) = value { Some(keys) } else { None }
}

/// Writes each part, and gives what is in memory the name of a file that stands for it.
struct TomlWriter<'a> {
    path: &'a Path,
    attached: Attachments,
}

impl TomlWriter<'_> {
    fn data(&mut self, name: &str, data: &Data, is_image: bool) -> Keys {
        let mut keys = data.keys.clone();
        let first_array = data.contents.as_ref().or(data.expected.as_ref());
        if let Some(Array(values)) = first_array.filter(|_| !is_image && !keys.contains_key("format")) {
            keys.entry("type").or_insert(values.element.to_string().into());
        }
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

    fn arm(&mut self, arm: &Arm) -> Result<String> {
        let mut text = format!("[[arm]]\nname = {}\n{}", Value::from(arm.name.as_str()), lines(&arm.keys));
        if arm.passes.is_empty() {
            text += "pass = []\n";
        }
        for kernel in &arm.passes {
            let mut keys = kernel.keys.clone();
            if let Some((language, source)) = &kernel.source {
                keys.remove("file");
                keys.insert("shader".into(), self.attach_shader(&arm.name, *language, source)?);
            }
            text += &format!("[[arm.pass]]\n{}", lines(&keys));
        }
        Ok(text)
    }

    fn attach_array(&mut self, stem: &str, Array(values): &Array) -> Value {
        let (name, path) = self.free_name(stem, "npy");
        self.attached.arrays.insert(path, values.clone());
        name.into()
    }

    fn attach_shader(&mut self, arm: &str, language: Language, text: &str) -> Result<Value> {
        let ending = match language {
            Language::Wgsl => "wgsl",
            Language::Glsl => "glsl",
            _ => {
                let problem =
                    format!("arm `{arm}`: a shader in memory is WGSL or GLSL; give any other as a file");
                return Err(Error::Input(problem).about(self.path.display()));
            }
        };
        // One text is compiled once, however many passes have it.
        if let Some((path, _)) = self.attached.shaders.iter().find(|(_, known)| *known == text) {
            return Ok(path.file_name().unwrap_or_default().to_string_lossy().into_owned().into());
        }
        let (name, path) = self.free_name(&format!("{arm}.inline"), ending);
        self.attached.shaders.insert(path, text.into());
        Ok(name.into())
    }

    /// A file's name that no attachment has, and its path.
    fn free_name(&self, stem: &str, ending: &str) -> (String, PathBuf) {
        let stem = file_name(stem);
        let mut name = format!("{stem}.{ending}");
        let mut number = 1;
        loop {
            let path = beside(self.path, &name);
            if !self.attached.arrays.contains_key(&path) && !self.attached.shaders.contains_key(&path) {
                return (name, path);
            }
            number += 1;
            name = format!("{stem}.{number}.{ending}");
        }
    }
}
