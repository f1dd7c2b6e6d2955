//! Links Bevy's dialect of WGSL, which imports items from named modules, through the `naga_oil` crate.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use indexmap::IndexSet;
// naga_oil depends on another version of naga than the one that compiles the linked text.
use naga_of_oil as naga;
use naga_of_oil::valid::{Capabilities, ValidationFlags, Validator};
use naga_oil::compose::{
    ComposableModuleDescriptor, Composer, ComposerError, ComposerErrorInner, NagaModuleDescriptor,
    ShaderDefValue, get_preprocessor_data,
};

use super::wgsl::{respell_push_constants, with_causes};
use super::{
    ENGINE_DEFINES_REMEDY, Expanded, SourceEditor, link_error, missing_value_error, preprocess, read_source,
    tokens,
};
use crate::paths::{has_ending, tidy};
use crate::plan::ShaderFile;
use crate::{Error, Result};

/// The directive with which a module gives itself a name.
const MODULE_NAME_DIRECTIVE: &str = "#define_import_path";
/// How far below its own folder a shader's modules are looked for. Folders given with -I are searched to any depth.
const OWN_FOLDER_DEPTH: usize = 3;
/// The folders that are never searched for modules.
const BUILD_FOLDERS: [&str; 2] = ["target", "node_modules"];

/// The file of each module in a folder, by the name that the module gives itself.
type OilModules = HashMap<String, PathBuf>;
/// The modules of each folder that has been searched, by the folder and the depth of the search.
type OilModuleCache = HashMap<(PathBuf, usize), Arc<OilModules>>;

/// Whether text has directives that only naga_oil knows, and the built-in preprocessor does not.
pub fn is_oil_dialect(text: &str) -> bool {
    let imports_items = |line: &str| {
        line.starts_with("#import") && ["::", "{", " as "].iter().any(|mark| line.contains(mark))
    };
    let mut code_lines = text.lines().filter_map(|line| line.trim_start().split("//").next());
    code_lines.any(|line| line.starts_with(MODULE_NAME_DIRECTIVE) || imports_items(line))
}

/// Links `text`, which is the content of `file`, with the modules that it imports.
pub fn compose(file: &ShaderFile, text: &str, edit: SourceEditor) -> Result<Expanded> {
    let mut linker = Linker {
        root: file,
        edit,
        composer: Composer::default().with_capabilities(Capabilities::all()),
        files: vec![file.path.clone()],
        importing: Vec::new(),
    };
    let text = respell_push_constants(text);
    linker.add_imports(&file.path, &text)?;

    let descriptor = NagaModuleDescriptor {
        source: &text,
        file_path: &file.path.to_string_lossy(),
        shader_defs: shader_defs(file)?,
        ..NagaModuleDescriptor::default()
    };
    let module = linker
        .composer
        .make_naga_module(descriptor)
        .map_err(|error| linker.explain(&error))?;
    Ok(Expanded::linked(write_wgsl(&module, &file.path)?, linker.files))
}

/// Writes a linked module as WGSL, which any version of naga can read, and Tint too.
fn write_wgsl(module: &naga::Module, path: &Path) -> Result<String> {
    if module
        .types
        .iter()
        .any(|(_, ty)| matches!(ty.inner, naga::TypeInner::RayQuery { .. }))
    {
        let why = "it has ray queries, which naga_oil's naga cannot write as WGSL; give it as WESL or SPIR-V";
        return Err(Error::Input(why.into()).about(path.display()));
    }

    let failed = |error: &dyn std::error::Error| Error::Input(with_causes(error)).about(path.display());
    let mut validator = Validator::new(ValidationFlags::all(), Capabilities::all());
    let info = validator.validate(module).map_err(|error| failed(&error))?;
    let text = naga::back::wgsl::write_string(module, &info, naga::back::wgsl::WriterFlags::empty())
        .map_err(|error| failed(&error))?;

    // The writer puts an underscore after some names, such as any that ends in a digit. Users refer to entry points,
    // overrides, variables and members by name, so the preprocessor takes it off those again.
    let entries = module.entry_points.iter().map(|entry| &entry.name);
    let overrides = module.overrides.iter().filter_map(|(_, declared)| declared.name.as_ref());
    let names = entries.chain(overrides).chain(names_ending_in_a_digit(module));
    let renames: BTreeMap<String, String> = names.map(|name| (format!("{name}_"), name.clone())).collect();
    let refuse_imports = |_: &str, _: &Path| Err(Error::Input("an import is left".into()));
    Ok(preprocess(path, &text, &renames, &refuse_imports)?.text)
}

/// The names of the variables and members that end in a digit. Any other name that the writer changes has to stay
/// changed, since it would hide a built-in function.
fn names_ending_in_a_digit(module: &naga::Module) -> Vec<&String> {
    let variables = module.global_variables.iter();
    let mut names: Vec<_> = variables.filter_map(|(_, variable)| variable.name.as_ref()).collect();
    for (_, ty) in module.types.iter() {
        if let naga::TypeInner::Struct { members, .. } = &ty.inner {
            names.extend(members.iter().filter_map(|member| member.name.as_ref()));
        }
    }
    names.retain(|name| name.ends_with(|last: char| last.is_ascii_digit()));
    names
}

/// A file's definitions, as the typed values that naga_oil takes.
fn shader_defs(file: &ShaderFile) -> Result<HashMap<String, ShaderDefValue>> {
    let mut defs = HashMap::new();
    for (name, text) in &file.defines {
        let Some(value) = parse_shader_def(text) else {
            let why = format!("-D {name}: naga_oil takes only whole numbers, true and false");
            return Err(Error::Input(why).about(file.path.display()));
        };
        defs.insert(name.clone(), value);
    }
    Ok(defs)
}

fn parse_shader_def(text: &str) -> Option<ShaderDefValue> {
    match text {
        "" | "true" => Some(ShaderDefValue::Bool(true)),
        "false" => Some(ShaderDefValue::Bool(false)),
        number => match number.trim_end_matches('u').parse() {
            Ok(unsigned) => Some(ShaderDefValue::UInt(unsigned)),
            Err(_) => number.parse().ok().map(ShaderDefValue::Int),
        },
    }
}

/// Finds the modules that a shader imports, and gives them to naga_oil's composer.
struct Linker<'a> {
    root: &'a ShaderFile,
    edit: SourceEditor<'a>,
    composer: Composer,
    /// The root's path, and then each module's.
    files: Vec<PathBuf>,
    /// The names of the modules whose own imports are being added, outermost first.
    importing: Vec<String>,
}

impl Linker<'_> {
    /// Adds the modules that `text` imports, depth first: the composer must have each module before any that imports it.
    fn add_imports(&mut self, importer: &Path, text: &str) -> Result<()> {
        let (_, imports, _) = get_preprocessor_data(text);
        for name in imports.into_iter().map(|definition| definition.import) {
            if self.composer.contains_module(&name) {
                continue;
            }
            let refuse =
                |why: &str| Error::Input(format!("{}: it imports {name}, {why}", importer.display()));
            if self.importing.contains(&name) {
                return Err(refuse("which imports it in turn; move what they share into a third module"));
            }
            let Some(path) = self.find_module(&name) else {
                return Err(refuse("which no file here defines; add its folder with -I"));
            };

            let edited = (self.edit)(&path, read_source(&path)?);
            let module_text = respell_push_constants(&edited);
            self.importing.push(name);
            self.add_imports(&path, &module_text)?;
            let name = self.importing.pop();

            let descriptor = ComposableModuleDescriptor {
                source: &module_text,
                file_path: &path.to_string_lossy(),
                as_name: name,
                ..ComposableModuleDescriptor::default()
            };
            if let Err(error) = self.composer.add_composable_module(descriptor) {
                return Err(self.explain(&error));
            }
            self.files.push(path);
        }
        Ok(())
    }

    /// The file of the module with this name.
    fn find_module(&self, name: &str) -> Option<PathBuf> {
        let ShaderFile { path, includes, .. } = self.root;
        let own_folder = Path::new(".").join(path.parent()?);

        // A name in quotes is a path from Bevy's folder of assets, which holds the shader too.
        if let Some(quoted) = name.strip_prefix('"') {
            let asset = quoted.trim_end_matches('"');
            let own_folder = std::path::absolute(&own_folder).ok()?;
            let folders = own_folder.ancestors().chain(includes.iter().map(PathBuf::as_path));
            return folders.map(|folder| folder.join(asset)).find(|path| path.is_file());
        }

        let look_in = |folder: &Path, depth| modules_in(folder, depth).get(name).cloned();
        look_in(&own_folder, OWN_FOLDER_DEPTH)
            .or_else(|| includes.iter().find_map(|folder| look_in(folder, usize::MAX)))
    }

    /// The first `#NAME` or `#{NAME}` that has no definition. naga_oil leaves such a name in the preprocessed text.
    /// The parser may then stop at another token, or on another line, so the whole text is searched.
    fn undefined_substitution<'t>(&self, preprocessed: &'t str) -> Option<&'t str> {
        let substituted_name = |window: &[&'t str]| match *window {
            ["#", "{", name] => Some(name),
            // In lower case, the name would be a directive that naga_oil does not know.
            ["#", name, _] if name.starts_with(char::is_uppercase) => Some(name),
            _ => None,
        };
        tokens(preprocessed)
            .windows(3)
            .filter_map(substituted_name)
            .find(|name| !self.root.defines.contains_key(*name))
    }

    /// Turns one of naga_oil's errors into a message of one line.
    fn explain(&self, error: &ComposerError) -> Error {
        // Only naga_oil can turn its spans into lines, and it does so only in a rendered diagnostic.
        let coloured = error.emit_to_string(&self.composer);
        let diagnostic = anstream::adapter::strip_str(&coloured).to_string();

        let preprocessed = error.source.source(&self.composer);
        let undefined = match &error.inner {
            ComposerErrorInner::UnknownShaderDef { shader_def_name, .. } => Some(shader_def_name.as_str()),
            ComposerErrorInner::WgslParseError(_) => self.undefined_substitution(&preprocessed),
            _ => None,
        };
        if let Some(name) = undefined {
            return missing_value_error(self.root, name);
        }

        // The diagnostic's messages also have the names as they were written, without the linker's suffixes.
        let distinct_messages: IndexSet<&str> = diagnostic
            .lines()
            .filter_map(|line| line.strip_prefix("error: ").or(line.trim_start().strip_prefix("= ")))
            .collect();
        let messages: Vec<&str> = distinct_messages.into_iter().collect();
        let place = diagnostic.lines().find_map(file_and_line);
        link_error(self.root, place, &messages.join(": "), ENGINE_DEFINES_REMEDY)
    }
}

/// The `a.wgsl:3` in a diagnostic's line such as `┌─ a.wgsl:3:14`.
fn file_and_line(diagnostic_line: &str) -> Option<String> {
    let (_, location) = diagnostic_line.split_once("┌─ ")?;
    let (file_and_line, _column) = location.rsplit_once(':')?;
    Some(file_and_line.to_owned())
}

/// The modules in a folder, down to `depth` levels. A process searches each folder once.
fn modules_in(folder: &Path, depth: usize) -> Arc<OilModules> {
    static CACHE: LazyLock<Mutex<OilModuleCache>> = LazyLock::new(Mutex::default);
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let modules = cache
        .entry((folder.into(), depth))
        .or_insert_with(|| search_for_modules(folder, depth).into());
    Arc::clone(modules)
}

fn search_for_modules(folder: &Path, depth: usize) -> OilModules {
    let is_searched = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_skipped = name.starts_with('.') || BUILD_FOLDERS.contains(&&*name);
        entry.depth() == 0 || !is_skipped
    };
    let walk = walkdir::WalkDir::new(folder)
        .max_depth(depth)
        .follow_links(true)
        .sort_by_file_name();

    let mut modules = OilModules::new();
    for entry in walk.into_iter().filter_entry(is_searched).flatten() {
        let path = tidy(entry.path());
        if has_ending(&path, "wgsl")
            && let Ok(text) = read_source(&path)
            && let Some(name) = text.lines().find_map(declared_module_name)
        {
            modules.insert(name.to_owned(), path);
        }
    }
    modules
}

/// The name that a line gives its module, if the line is a `#define_import_path`.
fn declared_module_name(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix(MODULE_NAME_DIRECTIVE)?.split_whitespace().next()
}
