//! Which module of `src/` uses which. A name is followed through every re-export to the module that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::Visit;

/// Such as `["measure", "trial"]`. The crate's root is empty.
pub type ModulePath = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// What each name that it imports stands for, as written.
    imports: BTreeMap<String, Vec<String>>,
    /// The modules that it imports everything from, as written.
    globs: Vec<Vec<String>>,
    /// The names of its own items.
    items: BTreeSet<String>,
    /// Every path in its code and its imports, as written. Tests are left out.
    pub paths: Vec<Vec<String>>,
}

pub struct Crate {
    pub modules: BTreeMap<ModulePath, Module>,
}

impl Crate {
    /// From each file's path under `src/`, and its text.
    pub fn parse(files: &BTreeMap<String, String>) -> Self {
        let mut modules = BTreeMap::new();
        for (file, text) in files {
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{file}: {error}")));
            modules.insert(module_path(file), module);
        }
        Self { modules }
    }

    /// The other modules that define what this one uses.
    pub fn used_by(&self, user: &ModulePath) -> BTreeSet<ModulePath> {
        let owners = self.modules[user].paths.iter().filter_map(|path| self.owner(user, path));
        owners.filter(|owner| owner != user).collect()
    }

    /// The module that defines what a path names in `user`. A local name or another crate's has none.
    fn owner(&self, user: &ModulePath, path: &[String]) -> Option<ModulePath> {
        let mut here = user.clone();
        for (index, name) in path.iter().enumerate() {
            let child = [&here[..], std::slice::from_ref(name)].concat();
            let module = self.modules.get(&here)?;
            match name.as_str() {
                "crate" => here.clear(),
                "super" => _ = here.pop(),
                "self" => {}
                _ if self.modules.contains_key(&child) => here = child,
                _ => {
                    // `use regex::regex` would lead back to itself.
                    if let Some(import) = module.imports.get(name).filter(|import| import[0] != *name) {
                        return self.owner(&here, &[import, &path[index + 1..]].concat());
                    }
                    // A glob of another crate or of an enum leads nowhere, and must not be sought through itself.
                    let own = module.globs.iter().filter(|glob| self.starts_at_a_module(&here, glob));
                    let mut globbed = own.filter_map(|glob| self.owner(&here, glob));
                    let found = globbed.find(|other| self.modules[other].items.contains(name));
                    return found.or((index > 0).then_some(here));
                }
            }
        }
        Some(here)
    }

    fn starts_at_a_module(&self, user: &ModulePath, path: &[String]) -> bool {
        let child = [&user[..], &path[..1]].concat();
        ["crate", "super", "self"].contains(&path[0].as_str()) || self.modules.contains_key(&child)
    }
}

fn module_path(file: &str) -> ModulePath {
    let stem = file.trim_end_matches(".rs").trim_end_matches("/mod");
    if stem == "lib" { Vec::new() } else { stem.split('/').map(String::from).collect() }
}

/// The text of each Rust file of the library by its path under `src/`, without the tests.
pub fn source_files() -> BTreeMap<String, String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&source) {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&source).unwrap().to_str().unwrap().replace('\\', "/");
        let is_test = name.contains("/tests/") || name.ends_with("/tests.rs");
        let is_other_crate = ["main.rs", "layer/root.rs"].contains(&name.as_str());
        if name.ends_with(".rs") && !is_test && !is_other_crate {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            files.insert(name, code.to_owned());
        }
    }
    files
}

impl Module {
    fn add_import(&mut self, mut path: Vec<String>, tree: &syn::UseTree) {
        let (original, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_import(path, &step.tree);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_import(path.clone(), item));
            }
            syn::UseTree::Glob(_) => {
                self.paths.push(path.clone());
                return self.globs.push(path);
            }
            syn::UseTree::Name(name) => (&name.ident, None),
            syn::UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if original != "self" {
            path.push(original.to_string());
        }
        self.paths.push(path.clone());
        self.imports.insert(alias.unwrap_or(path[path.len() - 1].clone()), path);
    }

    /// Finds the paths among the arguments of a macro or an attribute, which have no grammar.
    fn add_paths_among(&mut self, tokens: TokenStream) {
        let mut path: Vec<String> = Vec::new();
        let mut colons = 0;
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(name) => {
                    if colons != 2 {
                        self.add_path(std::mem::take(&mut path));
                    }
                    path.push(name.to_string());
                    colons = 0;
                }
                other => {
                    self.add_path(std::mem::take(&mut path));
                    colons = 0;
                    if let TokenTree::Group(group) = other {
                        self.add_paths_among(group.stream());
                    }
                }
            }
        }
        self.add_path(path);
    }

    /// A name alone is a local one, or has been imported.
    fn add_path(&mut self, path: Vec<String>) {
        if path.len() > 1 {
            self.paths.push(path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_import(Vec::new(), &item.tree);
    }

    fn visit_item(&mut self, item: &syn::Item) {
        let name = match item {
            syn::Item::Struct(item) => Some(&item.ident),
            syn::Item::Enum(item) => Some(&item.ident),
            syn::Item::Trait(item) => Some(&item.ident),
            syn::Item::Type(item) => Some(&item.ident),
            syn::Item::Const(item) => Some(&item.ident),
            syn::Item::Fn(item) => Some(&item.sig.ident),
            _ => None,
        };
        self.items.extend(name.map(ToString::to_string));
        syn::visit::visit_item(self, item);
    }

    /// `pub(in crate::a)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_among(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.add_paths_among(list.tokens.clone());
    }
}
