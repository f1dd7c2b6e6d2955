//! What is particular to HLSL: finding entry points, register spaces, and `dxc`.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use super::{Spirv, Text, names};
use crate::plan::Stage;
use crate::{Error, Result};

/// What is added to the numbers of `t`, `s` and `u` registers when they would share bindings.
pub const SHIFTS: [(&str, u32); 3] = [("t", 128), ("s", 256), ("u", 384)];

/// Whether one number is used in two register classes, as `t0` and `u0`, which Vulkan has no room for.
pub fn registers_collide(text: &str) -> bool {
    let tokens = names::tokens(text);
    let mut classes = HashMap::new();
    let mut collides = |window: &[&str]| {
        let ["register", "(", register, next, space] = window else { return None };
        let (class, number) = register.split_at_checked(1)?;
        let space = if *next == "," { space } else { "space0" };
        Some(classes.insert(format!("{number} {space}"), class.to_owned())? != class)
    };
    !text.contains("vk::binding") && tokens.windows(5).any(|window| collides(window) == Some(true))
}

/// The functions that an attribute or a usual name marks as entry points, with their stages.
pub fn entry_points(text: &str) -> Vec<(String, Option<Stage>)> {
    let tokens = names::tokens(text);
    let mut entries = indexmap::IndexMap::new();
    let (mut depth, mut marked) = (0usize, None);
    for (index, token) in tokens.iter().enumerate() {
        match (*token, &tokens[index + 1..]) {
            ("{" | "(" | "[", _) => depth += 1,
            ("}" | ")" | "]", _) => depth = depth.saturating_sub(1),
            ("numthreads", ["(", ..]) => marked = Some(Stage::Compute),
            ("shader", ["(", "\"", stage, ..]) => marked = names::stage_called(stage),
            (name, ["(", ..]) if depth == 0 => {
                let lower = name.to_ascii_lowercase();
                let affix = lower.strip_prefix("main").or(lower.strip_suffix("main"));
                let named = names::stage_called(affix.unwrap_or(&lower).trim_matches('_'));
                // A helper may well be called `compute`.
                let stage = marked.take().or(named.filter(|&stage| stage != Stage::Compute));
                if stage.is_some() || name == "main" {
                    entries.insert(name.to_owned(), stage);
                }
            }
            _ => {}
        }
    }
    entries.into_iter().collect()
}

/// dxc keeps names even when it optimises.
pub fn dxc(program: &Path, unit: &Text) -> Result<Spirv> {
    let profile = match unit.stage {
        Stage::Compute => "cs",
        Stage::Vertex => "vs",
        Stage::Fragment => "ps",
    };
    let mut flags = format!("-spirv -fspv-target-env=vulkan1.1 -T {profile}_6_6 -O3");
    if unit.text.contains("16_t") {
        flags += " -enable-16bit-types";
    }
    if registers_collide(unit.text) {
        flags.extend(SHIFTS.map(|(class, shift)| format!(" -fvk-{class}-shift {shift} all")));
    }
    let source = unit.source;
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let binary = folder.path().join("out.spv");
    let mut command = Command::new(program);
    command.args(flags.split(' ')).args(["-E", unit.entry, "-Fo"]).arg(&binary);
    command.args(source.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    for folder in &source.includes {
        command.arg("-I").arg(folder);
    }
    // The leading `./` keeps a name from being read as a flag.
    let output = command.arg(Path::new(".").join(&source.path)).output().map_err(Error::io(program))?;
    if !output.status.success() {
        return Err(super::complaint(&source.path, &String::from_utf8_lossy(&output.stderr)));
    }
    Ok(Spirv { compiler: "dxc", options: format!("dxc {flags}"), ..super::binary(&binary)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_entry_points_by_attribute_and_by_name() {
        let text = "float compute(float x) { return main(x); } // void CSOld()
            [numthreads(8, 8, 1)] [RootSignature(R)] void Blur(uint3 id : SV_DispatchThreadID) {}
            float4 VSMain() : SV_Position {} [shader(\"pixel\")] float4 Shade() : SV_Target {}";
        let wanted = [("Blur", Stage::Compute), ("VSMain", Stage::Vertex), ("Shade", Stage::Fragment)];
        assert_eq!(entry_points(text), wanted.map(|(name, stage)| (name.to_owned(), Some(stage))));
    }

    #[test]
    fn registers_collide_only_within_a_space() {
        assert!(registers_collide("A a : register(t0); B b : register(u0); void main() {}"));
        assert!(!registers_collide("A a : register(t0); B b : register(u0, space1); void main() {}"));
    }
}
