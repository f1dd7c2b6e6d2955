//! `stats`, `devices`, `calibrate` and `diff`, on current Mesa's shims, RADV's null device and lavapipe.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
#[cfg(unix)]
mod compilers;
mod dialects;
mod diff;
mod explain;
#[cfg(target_os = "linux")]
mod install;
mod newer;
#[cfg(unix)]
mod reuse;
mod rows;
mod sources;
mod stages;
mod targets;

use std::path::Path;

use serde_json::Value;

use self::common::{Expect, Folder, OldMesa};

/// The records of a command that succeeds, first on Debian 12's Mesa and then on the current one.
fn on_old_and_current_mesa(arguments: &str) -> [Value; 2] {
    [common::vkarms(arguments).on_old_mesa().exits(0).json(), common::vkarms(arguments).exits(0).json()]
}

/// The record of a `stats` that succeeds.
fn stats(arguments: &str) -> Value {
    common::vkarms(&format!("stats --json {arguments}")).exits(0).json()
}

fn sample(name: &str) -> String {
    std::fs::read_to_string(common::input("shaders").join(name)).unwrap()
}

/// A committed module: one thread adds 1 to a word.
fn tiny_spirv() -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("spirv/shaderc/harness/touch.spv")).unwrap()
}

fn list<'a>(record: &'a Value, name: &str) -> &'a [Value] {
    record[name].as_array().unwrap()
}

/// One field of every item in a list.
fn column(record: &Value, name: &str, field: &str) -> Value {
    list(record, name).iter().map(|item| item[field].clone()).collect()
}

/// The only item of a list whose fields hold these texts.
#[track_caller]
fn only<'a>(record: &'a Value, name: &str, wanted: &[(&str, &str)]) -> &'a Value {
    let holds = |item: &&Value| {
        wanted
            .iter()
            .all(|(field, text)| item[field].as_str().is_some_and(|has| has.contains(text)))
    };
    let found: Vec<_> = list(record, name).iter().filter(holds).collect();
    assert_eq!(found.len(), 1, "{wanted:?} in {:#}", record[name]);
    found[0]
}
