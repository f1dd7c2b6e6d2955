//! WESL, which adds imports and conditions to WGSL, through the `wesl` crate.

mod blocks;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use wesl::syntax::{ModulePath, PathOrigin};
use wesl::{CompileOptions, Diagnostic, ImportError, Mangler, ResolveError, Resolver};

use super::linked_names::WESL_MARK;
use super::undefined_macros::how_to_define;
use super::wgsl::respell;
use super::{Expanded, SourceEditor, read_source, unlinked};
use crate::paths::{like, tidy};
use crate::plan::ShaderFile;
use crate::{Error, Result};

/// The module that holds the definitions that have values.
const CONSTANTS: &str = "constants";
/// A folder with one of these files is a package, and keeps its modules in one of these folders.
const MANIFESTS: [&str; 3] = ["wesl.toml", "Cargo.toml", "package.json"];
const MODULE_FOLDERS: [&str; 4] = ["shaders", "src/shaders", "src", ""];
/// Where other packages lie, from a folder above the shader.
const PACKAGE_FOLDERS: [&str; 3] = ["", "crates", "node_modules"];

pub fn link(source: &ShaderFile, edit: SourceEditor) -> Result<Expanded> {
    let root = tidy(&std::path::absolute(&source.path).map_err(Error::io(&source.path))?);
    // The root module goes by its whole path, so that `super` can climb to any folder.
    let parts = root
        .with_extension("")
        .iter()
        .map(|part| part.to_string_lossy().into_owned())
        .collect();
    let finder = ImportResolver { source, edit, files: RefCell::new([root.clone()].into()), root };
    let mut options = CompileOptions { validate: false, ..CompileOptions::default() };
    options
        .features
        .flags
        .extend(source.defines.keys().map(|name| (name.clone(), is_set(source, name).into())));
    let linked =
        wesl::compile_sourcemap(&ModulePath::new(PathOrigin::Absolute, parts), &finder, &finder, &options);
    let mut linked = linked.map_err(|error| explain(source, error))?;
    // The crate takes a module that is reached by two paths for two. Their items get the same names, so one copy can go.
    let mut seen = HashSet::new();
    linked
        .syntax
        .global_declarations
        .retain(|declaration| seen.insert(declaration.to_string()));
    let imported = finder.files.into_inner().into_iter().skip(1);
    Ok(Expanded::linked(linked.to_string(), [source.path.clone()].into_iter().chain(imported).collect()))
}

fn is_set(source: &ShaderFile, flag: &str) -> bool {
    source.defines.get(flag).is_some_and(|value| value != "false")
}

fn explain(source: &ShaderFile, error: wesl::Error) -> Error {
    let Diagnostic { error, detail } = Diagnostic::from(error);
    let line = detail
        .span
        .zip(detail.source.as_deref())
        .and_then(|(span, text)| text.get(..span.start));
    let line = line
        .map(|before| format!(":{}", before.matches('\n').count() + 1))
        .unwrap_or_default();
    let place = detail.display_name.map(|file| file + &line);
    match *error {
        wesl::Error::ImportError(ImportError::MissingDecl(path, name))
            if package(&path) == Some(CONSTANTS) =>
        {
            unlinked(source, None, &format!("`{name}` has no value"), Some(&how_to_define(&name)))
        }
        wesl::Error::ResolveError(ResolveError::ModuleNotFound(path, why))
        | wesl::Error::ImportError(ImportError::ResolveError(ResolveError::ModuleNotFound(path, why))) => {
            unlinked(source, None, &format!("it imports {path}"), Some(&why))
        }
        other => unlinked(source, place, &other.to_string(), None),
    }
}

struct ImportResolver<'a> {
    source: &'a ShaderFile,
    edit: SourceEditor<'a>,
    root: PathBuf,
    files: RefCell<IndexSet<PathBuf>>,
}

/// The package of a module. The crate spells one that is reached through another as `other/package`.
fn package(path: &ModulePath) -> Option<&str> {
    if let PathOrigin::Package(chain) = &path.origin { chain.rsplit('/').next() } else { None }
}

impl ImportResolver<'_> {
    /// A file's path in the form in which the shader's was given.
    fn shown(&self, file: &Path) -> PathBuf {
        if file == self.root { self.source.path.clone() } else { like(&self.source.path, file) }
    }

    /// Where a package's modules may lie, likeliest first.
    fn folders(&self, package: Option<&str>) -> Vec<PathBuf> {
        let inside = |folder: PathBuf| MODULE_FOLDERS.map(|name| folder.join(name));
        let above = self.root.ancestors().skip(1);
        let given = self
            .source
            .includes
            .iter()
            .filter_map(|folder| std::path::absolute(folder).ok())
            .map(|it| tidy(&it));
        let Some(name) = package else {
            let own = above
                .clone()
                .find(|folder| MANIFESTS.iter().any(|name| folder.join(name).is_file()));
            let roots = own
                .map(Path::to_path_buf)
                .into_iter()
                .flat_map(inside)
                .filter(|folder| self.root.starts_with(folder));
            return roots.chain(given).chain(above.map(Into::into)).collect();
        };
        let names = [name.to_owned(), name.replace('_', "-")];
        let homes = given
            .flat_map(|folder| [folder.clone(), folder.with_file_name("")])
            .chain(above.map(Into::into));
        let homes = homes.flat_map(|folder| PACKAGE_FOLDERS.map(|name| folder.join(name)));
        let packages = homes.flat_map(|home| names.clone().map(|name| home.join(name)));
        packages.filter(|folder| folder.is_dir()).flat_map(inside).collect()
    }

    fn file(&self, path: &ModulePath) -> Option<PathBuf> {
        let stem = if path.components.is_empty() {
            ["package"].iter().collect()
        } else {
            path.components.iter().collect::<PathBuf>()
        };
        // The shader's own ending may be in capitals.
        let endings =
            IndexSet::from([self.root.extension().unwrap_or_default(), "wesl".as_ref(), "wgsl".as_ref()]);
        let stems = self.folders(package(path)).into_iter().map(|folder| folder.join(&stem));
        let mut files =
            stems.flat_map(|stem| endings.iter().map(move |ending| stem.with_added_extension(ending)));
        files.find(|file| file.is_file())
    }
}

impl Resolver for ImportResolver<'_> {
    fn resolve_source<'a>(&'a self, path: &ModulePath) -> Result<Cow<'a, str>, ResolveError> {
        let missing = |why: String| ResolveError::ModuleNotFound(path.clone(), why);
        match self.file(path) {
            Some(file) => {
                self.files.borrow_mut().insert(file.clone());
                let text = read_source(&file).map_err(|error| missing(error.to_string()))?;
                let text = respell(&(self.edit)(&self.shown(&file), text));
                Ok(blocks::settle(&text, &|flag| is_set(self.source, flag)).into())
            }
            None if package(path) == Some(CONSTANTS) => {
                let valued = self.source.defines.iter().filter(|(_, value)| !value.is_empty());
                Ok(valued.map(|(name, value)| format!("const {name} = {value};\n")).collect())
            }
            None => Err(missing("no such file is here, so add its package's folder with -I".into())),
        }
    }

    fn display_name(&self, path: &ModulePath) -> Option<String> {
        Some(self.shown(&self.file(path)?).display().to_string())
    }
}

impl Mangler for ImportResolver<'_> {
    /// By the file, whichever path led to it.
    fn mangle(&self, path: &ModulePath, item: &str) -> String {
        match self.file(path) {
            Some(file) => format!("{item}{WESL_MARK}{}", self.files.borrow_mut().insert_full(file).0),
            None => format!("{CONSTANTS}_{item}"),
        }
    }
}
