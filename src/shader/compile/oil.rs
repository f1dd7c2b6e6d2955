//! Bevy's dialect of WGSL, which imports items from named modules, through the `naga_oil` crate.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use indexmap::IndexSet;
use naga_of_oil as naga;
use naga_oil::compose::{
    ComposableModuleDescriptor, Composer, ComposerError, ComposerErrorInner, NagaModuleDescriptor,
    ShaderDefValue, get_preprocessor_data,
};

use super::undefined_macros::how_to_define;
use super::wgsl::{respell, with_causes};
use super::{Expanded, SourceEditor, preprocess, read_source, tokens, unlinked};
use crate::paths::{has_ending, tidy};
use crate::plan::ShaderFile;
use crate::{Error, Result};

const NAMING: &str = "#define_import_path";
/// How far below its own folder a shader's modules are looked for. Folders given with -I are searched to any depth.
const OWN_DEPTH: usize = 3;
const BUILD_FOLDERS: [&str; 2] = ["target", "node_modules"];

/// The file of each module in a folder, by the name that it gives itself.
type OilModules = HashMap<String, PathBuf>;

/// Whether text has directives that the built-in preprocessor does not.
pub fn is_its_dialect(text: &str) -> bool {
    let imports_items = |line: &str| {
        line.starts_with("#import") && ["::", "{", " as "].iter().any(|mark| line.contains(mark))
    };
    let mut code = text.lines().filter_map(|line| line.trim_start().split("//").next());
    code.any(|line| line.starts_with(NAMING) || imports_items(line))
}

pub fn compose(source: &ShaderFile, text: &str, edit: SourceEditor) -> Result<Expanded> {
    let composer = Composer::default().with_capabilities(naga::valid::Capabilities::all());
    let mut linker = Linker { source, edit, composer, files: vec![source.path.clone()], open: Vec::new() };
    let text = respell(text);
    linker.add_imports(&source.path, &text)?;
    let descriptor = NagaModuleDescriptor {
        source: &text,
        file_path: &source.path.to_string_lossy(),
        shader_defs: definitions(source)?,
        ..Default::default()
    };
    let module = linker
        .composer
        .make_naga_module(descriptor)
        .map_err(|error| linker.explain(&error))?;
    Ok(Expanded::linked(write(&module, &source.path)?, linker.files))
}

/// The module as WGSL, which any version of naga can read, and Tint too.
fn write(module: &naga::Module, path: &Path) -> Result<String> {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let failed = |error: &dyn std::error::Error| Error::Input(with_causes(error)).about(path.display());
    if module
        .types
        .iter()
        .any(|(_, ty)| matches!(ty.inner, naga::TypeInner::RayQuery { .. }))
    {
        let why = "it has ray queries, which naga_oil's naga cannot write as WGSL; give it as WESL or SPIR-V";
        return Err(Error::Input(why.into()).about(path.display()));
    }
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(module)
        .map_err(|error| failed(&error))?;
    let text = naga::back::wgsl::write_string(module, &info, naga::back::wgsl::WriterFlags::empty());
    // The writer puts an underscore after some names, such as any that ends in a digit.
    let entries = module.entry_points.iter().map(|entry| &entry.name);
    let overrides = module.overrides.iter().filter_map(|(_, declared)| declared.name.as_ref());
    let names = entries.chain(overrides).chain(numbered_names(module));
    let names = names.map(|name| (format!("{name}_"), name.clone())).collect();
    let load = |_: &str, _: &Path| Err(Error::Input("an import is left".into()));
    Ok(preprocess(path, &text.map_err(|error| failed(&error))?, &names, &load)?.text)
}

/// The variables and members that end in a digit. The others that the writer renames would hide a built-in function.
fn numbered_names(module: &naga::Module) -> Vec<&String> {
    let mut names: Vec<_> = module
        .global_variables
        .iter()
        .filter_map(|(_, one)| one.name.as_ref())
        .collect();
    for (_, ty) in module.types.iter() {
        if let naga::TypeInner::Struct { members, .. } = &ty.inner {
            names.extend(members.iter().filter_map(|member| member.name.as_ref()));
        }
    }
    names.retain(|name| name.ends_with(|last: char| last.is_ascii_digit()));
    names
}

fn definitions(source: &ShaderFile) -> Result<HashMap<String, ShaderDefValue>> {
    let read = |(name, value): (&String, &String)| {
        let value = match value.as_str() {
            "" | "true" => Some(ShaderDefValue::Bool(true)),
            "false" => Some(ShaderDefValue::Bool(false)),
            number => (number.trim_end_matches('u').parse().map(ShaderDefValue::UInt).ok())
                .or(number.parse().map(ShaderDefValue::Int).ok()),
        };
        let wrong = || Error::Input(format!("-D {name}: naga_oil takes only whole numbers, true and false"));
        Ok((name.clone(), value.ok_or_else(|| wrong().about(source.path.display()))?))
    };
    source.defines.iter().map(read).collect()
}

struct Linker<'a> {
    source: &'a ShaderFile,
    edit: SourceEditor<'a>,
    composer: Composer,
    files: Vec<PathBuf>,
    /// The modules whose own imports are being added.
    open: Vec<String>,
}

impl Linker<'_> {
    /// The composer must have each module before any that imports it.
    fn add_imports(&mut self, from: &Path, text: &str) -> Result<()> {
        for name in get_preprocessor_data(text).1.into_iter().map(|definition| definition.import) {
            let wrong = |why: &str| Error::Input(format!("{}: it imports {name}, {why}", from.display()));
            if self.composer.contains_module(&name) {
                continue;
            } else if self.open.contains(&name) {
                return Err(wrong("which imports it in turn"));
            }
            let path = self
                .find(&name)
                .ok_or_else(|| wrong("which no file here defines; add its folder with -I"))?;
            let text = respell(&(self.edit)(&path, read_source(&path)?));
            self.open.push(name);
            self.add_imports(&path, &text)?;
            let descriptor = ComposableModuleDescriptor {
                source: &text,
                file_path: &path.to_string_lossy(),
                as_name: self.open.pop(),
                ..Default::default()
            };
            self.composer
                .add_composable_module(descriptor)
                .map(drop)
                .map_err(|error| self.explain(&error))?;
            self.files.push(path);
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let ShaderFile { path, includes, .. } = self.source;
        let folder = Path::new(".").join(path.parent()?);
        // A name in quotes is a path from the folder of assets, which holds the shader too.
        if let Some(asset) = name.strip_prefix('"') {
            let folder = std::path::absolute(&folder).ok()?;
            let folders = folder.ancestors().chain(includes.iter().map(PathBuf::as_path));
            return folders
                .map(|folder| folder.join(asset.trim_end_matches('"')))
                .find(|path| path.is_file());
        }
        let folders = [(&folder, OWN_DEPTH)]
            .into_iter()
            .chain(includes.iter().map(|folder| (folder, usize::MAX)));
        folders
            .map(|(folder, depth)| modules(folder, depth))
            .find_map(|modules| modules.get(name).cloned())
    }

    /// A value is asked for as `#NAME` or `#{NAME}`, which the crate leaves standing if there is none.
    /// The parser may then stop at another token, or on another line, so the whole text is searched.
    fn left_standing<'t>(&self, preprocessed: &'t str) -> Option<&'t str> {
        let asked = |words: &[&'t str]| match *words {
            ["#", "{", name] => Some(name),
            // In lower case, it is a directive that the crate does not know.
            ["#", name, _] if name.starts_with(char::is_uppercase) => Some(name),
            _ => None,
        };
        tokens(preprocessed)
            .windows(3)
            .filter_map(asked)
            .find(|name| !self.source.defines.contains_key(*name))
    }

    fn explain(&self, error: &ComposerError) -> Error {
        // Only the crate can turn its spans into lines, which it does in a drawing of the source.
        let drawn = anstream::adapter::strip_str(&error.emit_to_string(&self.composer)).to_string();
        let place = drawn
            .lines()
            .find_map(|line| Some(line.split_once("┌─ ")?.1.rsplit_once(':')?.0.to_owned()));
        let text = error.source.source(&self.composer);
        let unset = match &error.inner {
            ComposerErrorInner::UnknownShaderDef { shader_def_name, .. } => Some(shader_def_name.as_str()),
            ComposerErrorInner::WgslParseError(_) => self.left_standing(&text),
            _ => None,
        };
        // The drawing also has the names as they were written.
        let notes = drawn
            .lines()
            .filter_map(|line| line.strip_prefix("error: ").or(line.trim_start().strip_prefix("= ")));
        let why = IndexSet::<_>::from_iter(notes).into_iter().collect::<Vec<_>>().join(": ");
        match unset {
            Some(name) => {
                unlinked(self.source, None, &format!("`{name}` has no value"), Some(&how_to_define(name)))
            }
            None => unlinked(self.source, place, &why, None),
        }
    }
}

/// A worker searches each folder once.
fn modules(folder: &Path, depth: usize) -> Arc<OilModules> {
    type Searched = HashMap<(PathBuf, usize), Arc<OilModules>>;
    static SEARCHED: LazyLock<Mutex<Searched>> = LazyLock::new(Mutex::default);
    let search = || {
        let is_source = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !name.starts_with('.') && !BUILD_FOLDERS.contains(&&*name)
        };
        let walk = walkdir::WalkDir::new(folder)
            .max_depth(depth)
            .follow_links(true)
            .sort_by_file_name();
        let paths = walk
            .into_iter()
            .filter_entry(is_source)
            .flatten()
            .map(|entry| tidy(entry.path()));
        let named = |path: PathBuf| {
            let text = read_source(&path).ok()?;
            let name = text
                .lines()
                .find_map(|line| line.trim_start().strip_prefix(NAMING)?.split_whitespace().next())?;
            Some((name.to_owned(), path))
        };
        Arc::new(paths.filter(|path| has_ending(path, "wgsl")).filter_map(named).collect())
    };
    SEARCHED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry((folder.into(), depth))
        .or_insert_with(search)
        .clone()
}
