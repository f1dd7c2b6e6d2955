//! The keys of a lifted call's pass that its shaders and bindings give.

use toml::{Table, Value};

use super::super::writing::{self, table};
use super::layout::LiftLayout;
use super::shaders::{LiftedStage, LiftedStages};
use crate::plan::Stage;

fn constants(stage: &LiftedStage) -> Value {
    writing::constants(&writing::named_constants(&stage.shader))
}

/// The keys for the shaders, with their constants, bindings and push constants.
///
/// `shader`, `entry`, `constants` and `push` are those of the last stage. A vertex stage before it has keys of its own.
pub fn shader_keys(stages: &LiftedStages, layout: &LiftLayout) -> Table {
    let mut bind = Table::new();
    for (slot, references) in &layout.bind {
        let value =
            if let [only] = &references[..] { only.as_str().into() } else { references.clone().into() };
        bind.insert(slot.clone(), value);
    }

    let last = stages.0.len() - 1;
    let main = &stages.0[last];
    let mut keys = table([
        ("shader", main.file_name().into()),
        ("entry", main.given.entry.as_str().into()),
        ("constants", constants(main)),
        ("bind", bind.into()),
        ("push", layout.push[last].clone().into()),
    ]);
    if main.kind() == Stage::Fragment {
        let vertex = &stages.0[0];
        keys.insert("vertex_shader".into(), vertex.file_name().into());
        keys.insert("vertex_entry".into(), vertex.given.entry.as_str().into());
        keys.insert("vertex_constants".into(), constants(vertex));
        keys.insert("vertex_push".into(), layout.push[0].clone().into());
    }
    keys
}

/// Writes an arm that has one pass with these keys.
pub fn arm_text(name: &str, stages: &LiftedStages, keys: &Table) -> String {
    let mut arm = format!("[[arm]]\nname = \"{name}\"\n");
    if stages.are_robust() {
        arm += "accept = [\"bounds\"] # the program ran with robust buffer access\n";
    }
    format!("{arm}\n[[arm.pass]]\n{}", text(keys))
}

/// Writes a pass's keys, one to a line.
///
/// A vertex stage with no constants or push constants of its own would take the fragment stage's, so that an empty
/// table is written where it keeps them apart.
fn text(keys: &Table) -> String {
    let mut text = writing::lines(keys);
    let is_empty = |key: &str| keys.get(key).and_then(Value::as_table).is_some_and(Table::is_empty);
    for key in ["constants", "push"] {
        if is_empty(&format!("vertex_{key}")) && !is_empty(key) {
            text += &format!("vertex_{key} = {{}}\n");
        }
    }
    text
}
