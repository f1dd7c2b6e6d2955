//! Each part of the library imports only from those that `lib.rs` lists before it.

use std::path::Path;

#[test]
fn no_part_imports_from_a_later_one() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    let declared = root
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    let parts = Vec::from_iter(declared);
    assert!(parts.len() > 10);
    for entry in walkdir::WalkDir::new(&source).into_iter().flatten() {
        let path = entry.path().strip_prefix(&source).unwrap().with_extension("");
        let Some(place) = parts.iter().position(|part| path.starts_with(part)) else { continue };
        let Ok(text) = std::fs::read_to_string(entry.path()) else { continue };
        let code = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join(" ");
        for import in code.split("crate::").skip(1) {
            // Either one name, or a list of them in braces.
            let names = match import.strip_prefix('{') {
                Some(list) => list.split('}').next(),
                None => import.split(|c: char| !c.is_alphanumeric() && c != '_').next(),
            };
            for name in names.unwrap().split(',').map(str::trim) {
                assert!(
                    !parts[place + 1..].contains(&name),
                    "{} imports from `{name}`",
                    entry.path().display()
                );
            }
        }
    }
}
