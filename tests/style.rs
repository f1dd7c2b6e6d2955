//! The rules of plain code that clippy has no lint for. Each rule is also shown code that breaks it.

use std::collections::BTreeMap;

use syn::spanned::Spanned;
use syn::visit::{self, Visit};

/// Names that several modules may define, since they mean the same in each.
const SHARED_TYPE_NAMES: [&str; 2] = [
    // What a user can set for the command or suite whose module it is in, such as `tune::Options`.
    "Options",
    // One way to do a job: `experiment::Arm` describes one, and `suites::Arm` lists a built-in one.
    "Arm",
];

/// Collects what breaks a rule, and where each type is defined.
#[derive(Default)]
struct StyleChecker {
    file: String,
    complaints: Vec<String>,
    type_places: BTreeMap<String, Vec<String>>,
}

impl StyleChecker {
    fn place(&self, code: &impl Spanned) -> String {
        format!("{}:{}", self.file, code.span().start().line)
    }

    fn complain(&mut self, code: &impl Spanned, advice: &str) {
        let place = self.place(code);
        self.complaints.push(format!("{place}: {advice}"));
    }
}

/// The names in a path, such as `["Vec", "from_iter"]`.
fn names(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

/// Whether an expression only lists several values, or is a call of `default()`.
fn is_list_of_values(expression: &syn::Expr) -> bool {
    match expression {
        syn::Expr::Tuple(_) | syn::Expr::Array(_) => true,
        syn::Expr::Call(call) => match &*call.func {
            syn::Expr::Path(function) => names(&function.path).ends_with(&["default".into()]),
            _ => false,
        },
        _ => false,
    }
}

fn takes_apart(pattern: &syn::Pat) -> bool {
    match pattern {
        syn::Pat::Tuple(_) | syn::Pat::Slice(_) => true,
        syn::Pat::Type(typed) => takes_apart(&typed.pat),
        _ => false,
    }
}

/// Whether a part of a path is `Result<_, String>`.
fn has_string_error(segment: &syn::PathSegment) -> bool {
    let syn::PathArguments::AngleBracketed(arguments) = &segment.arguments else {
        return false;
    };
    let Some(syn::GenericArgument::Type(syn::Type::Path(error))) = arguments.args.get(1) else {
        return false;
    };
    segment.ident == "Result" && error.path.is_ident("String")
}

impl Visit<'_> for StyleChecker {
    fn visit_local(&mut self, local: &syn::Local) {
        // A `let … else` tests its values together, which makes them related.
        if let Some(value) = &local.init
            && value.diverge.is_none()
            && takes_apart(&local.pat)
            && is_list_of_values(&value.expr)
        {
            self.complain(local, "give each value a `let` of its own");
        }
        visit::visit_local(self, local);
    }

    fn visit_expr_path(&mut self, expression: &syn::ExprPath) {
        if names(&expression.path).ends_with(&["from_iter".into()]) {
            self.complain(expression, "use `collect` in place of `from_iter`");
        }
        visit::visit_expr_path(self, expression);
    }

    fn visit_path_segment(&mut self, segment: &syn::PathSegment) {
        if has_string_error(segment) {
            self.complain(segment, "give the error a type that holds its data, in place of `String`");
        }
        visit::visit_path_segment(self, segment);
    }

    fn visit_item(&mut self, item: &syn::Item) {
        let type_name = match item {
            syn::Item::Struct(item) => Some(&item.ident),
            syn::Item::Enum(item) => Some(&item.ident),
            syn::Item::Trait(item) => Some(&item.ident),
            syn::Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        if let Some(name) = type_name {
            let place = self.place(name);
            self.type_places.entry(name.to_string()).or_default().push(place);
        }
        visit::visit_item(self, item);
    }

    /// Most macros take expressions or statements, and those are held to the same rules.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let list = syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated;
        if let Ok(expressions) = call.parse_body_with(list) {
            for expression in &expressions {
                self.visit_expr(expression);
            }
        } else if let Ok(statements) = call.parse_body_with(syn::Block::parse_within) {
            for statement in &statements {
                self.visit_stmt(statement);
            }
        }
    }
}

/// What breaks the rules in these files, which are given by name and text.
fn complaints(files: &[(String, String)]) -> Vec<String> {
    let mut checker = StyleChecker::default();
    for (name, text) in files {
        checker.file.clone_from(name);
        checker.visit_file(&syn::parse_file(text).unwrap_or_else(|error| panic!("{name}: {error}")));
    }
    for (name, places) in &checker.type_places {
        if places.len() > 1 && !SHARED_TYPE_NAMES.contains(&name.as_str()) {
            checker
                .complaints
                .push(format!("{}: `{name}` names several types", places.join(", ")));
        }
    }
    checker.complaints
}

#[test]
fn the_source_is_plain() {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new("src").sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            files.push((path.display().to_string(), std::fs::read_to_string(&path).unwrap()));
        }
    }
    assert!(files.len() > 100, "only {} files were found", files.len());
    let complaints = complaints(&files);
    assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
}

#[test]
fn each_rule_rejects_code_that_breaks_it() {
    let broken = [
        ("fn f() { let (a, b) = (1, 2); }", "a `let` of its own"),
        ("fn f() { let [a, b]: [u8; 2] = [1, 2]; }", "a `let` of its own"),
        ("fn f() { let (a, b) = Default::default(); }", "a `let` of its own"),
        ("fn f() { g(Vec::from_iter(0..3)); }", "use `collect`"),
        ("fn f() { assert!(rows.map(Vec::from_iter).all(g)); }", "use `collect`"),
        ("fn f() -> Result<u32, String> { Ok(1) }", "a type that holds its data"),
        ("struct Row; mod inner { enum Row {} }", "`Row` names several types"),
    ];
    for (code, advice) in broken {
        let found = complaints(&[("a.rs".into(), code.into())]);
        assert!(found.len() == 1 && found[0].starts_with("a.rs:1") && found[0].contains(advice), "{found:?}");
    }

    let plain = "fn f() -> Result<String, Error> {
        let (low, high) = bounds();
        let (Some(a), Some(b)) = (low, high) else { panic!() };
    }";
    assert_eq!(complaints(&[("a.rs".into(), plain.into())]), [""; 0]);
}
