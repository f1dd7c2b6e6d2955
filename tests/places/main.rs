//! `--on`, and lists for `--device` and `--wave`: the same arms and shaders at several places in one run.

mod arms;
#[path = "../common/mod.rs"]
mod common;
mod remote;
mod shaders;

use std::process::Command;

use common::Folder;
use serde_json::Value;

/// A folder with the bench file of `tests/inputs/places`.
fn project() -> Folder {
    Folder::with(&[
        ("bench.toml", include_str!("../inputs/places/bench.toml")),
        ("sum.comp", include_str!("../inputs/places/sum.comp")),
    ])
}

/// The program with these arguments, and an `--on` for each place.
fn run_on(folder: &Folder, arguments: &str, places: &[&str]) -> Command {
    let mut command = folder.vkarms(arguments);
    for place in places {
        command.args(["--on", place]);
    }
    command
}

/// For each element of a list, these of its fields with spaces between them.
fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let row = |element: &Value| {
        let words: Vec<&str> = fields.iter().map(|&field| element[field].as_str().unwrap_or("-")).collect();
        words.join(" ")
    };
    list.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}
