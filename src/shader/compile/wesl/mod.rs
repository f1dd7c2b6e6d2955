//! Links WESL, which adds imports and conditions to WGSL, through the `wesl` crate.

mod blocks;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use wesl::syntax::{ModulePath, PathOrigin};
use wesl::{CompileOptions, Diagnostic, ImportError, Mangler, ResolveError, Resolver};

use super::linked_names::WESL_SEPARATOR;
use super::wgsl::respell_push_constants;
use super::{ENGINE_DEFINES_REMEDY, Expanded, SourceEditor, link_error, missing_value_error, read_source};
use crate::paths::{like, tidy};
use crate::plan::ShaderFile;
use crate::{Error, Result};

/// The made-up package that holds each definition with a value, as `constants::NAME`.
const CONSTANTS_PACKAGE: &str = "constants";
/// The files that make their folder a package.
const MANIFESTS: [&str; 3] = ["wesl.toml", "Cargo.toml", "package.json"];
/// Where a package may keep its modules, relative to its folder.
const MODULE_FOLDERS: [&str; 4] = ["shaders", "src/shaders", "src", ""];
/// Where other packages may lie, relative to a folder above the shader.
const PACKAGE_FOLDERS: [&str; 3] = ["", "crates", "node_modules"];

/// Links a WESL file with the modules that it imports.
pub fn link(file: &ShaderFile, edit: SourceEditor) -> Result<Expanded> {
    let root = tidy(&std::path::absolute(&file.path).map_err(Error::io(&file.path))?);
    // The root module goes by its whole path, so that `super` can climb to any folder.
    let components = root
        .with_extension("")
        .iter()
        .map(|part| part.to_string_lossy().into_owned())
        .collect();
    let root_module = ModulePath::new(PathOrigin::Absolute, components);

    let mut options = CompileOptions { validate: false, ..CompileOptions::default() };
    for name in file.defines.keys() {
        options.features.flags.insert(name.clone(), is_flag_set(file, name).into());
    }
    let files = RefCell::new(IndexSet::from([root.clone()]));
    let resolver = ImportResolver { shader: file, edit, root, files };
    let mut linked = wesl::compile_sourcemap(&root_module, &resolver, &resolver, &options)
        .map_err(|error| explain(file, error))?;

    // The crate links a module twice if two paths lead to it. Both copies of an item get the same name, so one can go.
    let mut seen = HashSet::new();
    linked
        .syntax
        .global_declarations
        .retain(|declaration| seen.insert(declaration.to_string()));

    let mut files = vec![file.path.clone()];
    files.extend(resolver.files.into_inner().into_iter().skip(1));
    Ok(Expanded::linked(linked.to_string(), files))
}

/// Whether `@if(flag)` holds.
fn is_flag_set(file: &ShaderFile, flag: &str) -> bool {
    file.defines.get(flag).is_some_and(|value| value != "false")
}

/// Turns one of the crate's errors into a message of one line.
fn explain(file: &ShaderFile, error: wesl::Error) -> Error {
    let Diagnostic { error, detail } = Diagnostic::from(error);
    let mut place = detail.display_name;
    if let Some(place) = &mut place
        && let Some(span) = detail.span
        && let Some(text_before) = detail.source.as_deref().and_then(|text| text.get(..span.start))
    {
        let line = text_before.matches('\n').count() + 1;
        *place += &format!(":{line}");
    }

    match *error {
        wesl::Error::ImportError(ImportError::MissingDecl(path, name))
            if package_name(&path) == Some(CONSTANTS_PACKAGE) =>
        {
            missing_value_error(file, &name)
        }
        wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, why))
        | wesl::Error::ImportError(ImportError::ResolveError(ResolveError::ModuleNotFound(path, why))) => {
            link_error(file, None, &format!("it imports {path}"), &why)
        }
        other => link_error(file, place, &other.to_string(), ENGINE_DEFINES_REMEDY),
    }
}

/// The package of a module, or `None` for the shader's own. The crate spells a package that is reached through another
/// as `other/package`.
fn package_name(path: &ModulePath) -> Option<&str> {
    if let PathOrigin::Package(chain) = &path.origin { chain.rsplit('/').next() } else { None }
}

/// Each folder in which the package at `package` may keep its modules.
fn module_folders(package: &Path) -> [PathBuf; 4] {
    MODULE_FOLDERS.map(|name| package.join(name))
}

/// Finds and reads the modules that the crate asks for, and names their items.
struct ImportResolver<'a> {
    shader: &'a ShaderFile,
    edit: SourceEditor<'a>,
    /// The shader's absolute path.
    root: PathBuf,
    /// The files met so far, the root first. A file's index is part of its items' linked names.
    files: RefCell<IndexSet<PathBuf>>,
}

impl ImportResolver<'_> {
    /// A file's path for messages: relative or absolute, as the shader's was given.
    fn display_path(&self, file: &Path) -> PathBuf {
        if file == self.root { self.shader.path.clone() } else { like(&self.shader.path, file) }
    }

    /// The shader's folder and those above it, nearest first.
    fn enclosing_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.root.ancestors().skip(1).map(Path::to_path_buf)
    }

    /// The folders given with -I, made absolute.
    fn include_folders(&self) -> impl Iterator<Item = PathBuf> {
        let absolute = self
            .shader
            .includes
            .iter()
            .filter_map(|folder| std::path::absolute(folder).ok());
        absolute.map(|folder| tidy(&folder))
    }

    /// Where the modules of the shader's own package may lie, likeliest first.
    fn own_package_folders(&self) -> Vec<PathBuf> {
        let is_package = |folder: &PathBuf| MANIFESTS.iter().any(|name| folder.join(name).is_file());
        let mut folders = Vec::new();
        if let Some(package) = self.enclosing_folders().find(is_package) {
            folders.extend(
                module_folders(&package)
                    .into_iter()
                    .filter(|folder| self.root.starts_with(folder)),
            );
        }
        folders.extend(self.include_folders());
        folders.extend(self.enclosing_folders());
        folders
    }

    /// Where the modules of another package may lie, likeliest first.
    fn other_package_folders(&self, package: &str) -> Vec<PathBuf> {
        // A folder given with -I may hold the package, or be the package itself.
        let mut bases = Vec::new();
        for folder in self.include_folders() {
            let parent = folder.with_file_name("");
            bases.extend([folder, parent]);
        }
        bases.extend(self.enclosing_folders());

        let spellings = [package.to_owned(), package.replace('_', "-")];
        let mut folders = Vec::new();
        for base in bases {
            for packages_folder in PACKAGE_FOLDERS {
                for spelling in &spellings {
                    let candidate = base.join(packages_folder).join(spelling);
                    if candidate.is_dir() {
                        folders.extend(module_folders(&candidate));
                    }
                }
            }
        }
        folders
    }

    /// The file that holds a module.
    fn find_file(&self, path: &ModulePath) -> Option<PathBuf> {
        let stem: PathBuf =
            if path.components.is_empty() { "package".into() } else { path.components.iter().collect() };
        let folders = match package_name(path) {
            Some(package) => self.other_package_folders(package),
            None => self.own_package_folders(),
        };
        // The shader's own extension may be in capitals.
        let own_extension = self.root.extension().unwrap_or_default();
        let extensions = IndexSet::from([own_extension, "wesl".as_ref(), "wgsl".as_ref()]);

        for folder in folders {
            for extension in &extensions {
                let file = folder.join(&stem).with_added_extension(extension);
                if file.is_file() {
                    return Some(file);
                }
            }
        }
        None
    }
}

impl Resolver for ImportResolver<'_> {
    fn resolve_source<'a>(&'a self, path: &ModulePath) -> Result<Cow<'a, str>, ResolveError> {
        let not_found = |why: String| ResolveError::ModuleNotFound(path.clone(), why);
        match self.find_file(path) {
            Some(file) => {
                self.files.borrow_mut().insert(file.clone());
                let text = read_source(&file).map_err(|error| not_found(error.to_string()))?;
                let edited = (self.edit)(&self.display_path(&file), text);
                let respelt = respell_push_constants(&edited);
                Ok(blocks::resolve_conditions(&respelt, &|flag| is_flag_set(self.shader, flag)).into())
            }
            None if package_name(path) == Some(CONSTANTS_PACKAGE) => {
                let with_values = self.shader.defines.iter().filter(|(_, value)| !value.is_empty());
                Ok(with_values.map(|(name, value)| format!("const {name} = {value};\n")).collect())
            }
            None => Err(not_found("no such file is here, so add its package's folder with -I".into())),
        }
    }

    fn display_name(&self, path: &ModulePath) -> Option<String> {
        let file = self.find_file(path)?;
        Some(self.display_path(&file).display().to_string())
    }
}

impl Mangler for ImportResolver<'_> {
    /// Names an item after its file, so that the name is the same whichever module path led there.
    fn mangle(&self, path: &ModulePath, item: &str) -> String {
        let Some(file) = self.find_file(path) else { return format!("{CONSTANTS_PACKAGE}_{item}") };
        let (file_number, _) = self.files.borrow_mut().insert_full(file);
        format!("{item}{WESL_SEPARATOR}{file_number}")
    }
}
