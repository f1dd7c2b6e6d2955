//! The arm `source` of a lift, which runs the source text that the program's modules hold.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::super::modules::CapturedShader;
use super::pass::arm_text;
use super::shaders::LiftedStages;
use super::source_check::{self, Slot, SourceMatch, SourceObstacle};
use super::source_files::SourceFiles;
use crate::plan::{CompilerChoice, Language, ShaderFile, Stage, TargetEnv};
use crate::shader::EmbeddedSource;
use crate::table::printable;
use crate::worker::{Launcher, ShaderCompiler};
use crate::{Error, saving};

/// The second arm of a lifted bench file.
pub struct SourceArm {
    /// The text for the end of the bench file.
    pub text: String,
    /// The name and text of each source file.
    pub files: Vec<(String, String)>,
    /// Why the arm is commented out, if it is.
    pub notice: Option<String>,
}

/// A stage whose module holds its source.
struct SourceStage<'a> {
    shader: &'a CapturedShader,
    source: EmbeddedSource,
    /// The name of its main file in the lift's folder.
    file: String,
}

/// What the stages of the arm are compiled with. A pass has these keys only once.
struct SharedKeys {
    defines: BTreeMap<String, String>,
    target_env: Option<TargetEnv>,
}

impl SourceArm {
    /// Builds the arm, unless no stage holds its source. `captured` has the keys of the pass that runs the modules.
    pub fn new(lifted: &LiftedStages, captured: &Table, launcher: &Launcher) -> Option<Self> {
        let shaders: Vec<_> = lifted.0.iter().map(|stage| &stage.shader).collect();
        let mut stages = Vec::new();
        for &shader in &shaders {
            let source = EmbeddedSource::read(&shader.module.words);
            stages.extend(source.map(|source| SourceStage { shader, source, file: String::new() }));
        }
        // Of two files with one ending, the fragment shader's gets the plainer name.
        stages.sort_by_key(|stage| stage.kind() == Stage::Vertex);
        let shared = SharedKeys::of(&stages, shaders.len())?;

        let mut files = SourceFiles::default();
        for stage in &mut stages {
            let mut own_defines = stage.source.defines.clone().unwrap_or_default();
            own_defines.retain(|name, _| !shared.defines.contains_key(name));
            stage.file = files.add(&stage.source, stage.kind(), &own_defines);
        }

        let mut pass = with_source_keys(captured, &stages, &shared, shaders.len());
        let obstacle = match check_stages(&shaders, &stages, &shared, &files, launcher) {
            Ok(SourceMatch { slots, obstacle }) => {
                rebind(&mut pass, &slots);
                obstacle
            }
            Err(obstacle) => Some(obstacle),
        };

        let arm = arm_text("source", lifted, &pass);
        let notice = obstacle.map(|obstacle| {
            let notice =
                format!("the arm for its source, {}, is commented out, since {obstacle}", stages[0].file);
            printable(&notice)
        });
        let text = match &notice {
            None => format!("# The source that the program's module holds, to edit.\n{arm}\n"),
            Some(notice) => format!("# Note: {notice}.\n{}\n", commented_out(&arm)),
        };
        Some(Self { text, files: files.texts.into_iter().collect(), notice })
    }
}

impl SourceStage<'_> {
    fn kind(&self) -> Stage {
        self.shader.module.reflection.stage
    }

    /// The entry point's name in the source. GLSL has only one.
    fn entry(&self) -> Option<String> {
        let CapturedShader { parsed, entry, .. } = self.shader;
        match self.source.language {
            Language::Glsl => None,
            // slangc calls every entry point `main`, but keeps the name of its function.
            Language::Slang => Some(parsed.function_name(entry).unwrap_or(&entry.name).into()),
            _ => Some(self.source.source_entry.clone().unwrap_or(entry.name.clone())),
        }
    }
}

impl SharedKeys {
    /// What the `stages` with source have in common, in a pass of `stage_count` stages. `None` if there is no such stage.
    fn of(stages: &[SourceStage], stage_count: usize) -> Option<Self> {
        let mut defines = stages.first()?.source.defines.clone().unwrap_or_default();
        for stage in stages {
            defines.retain(|name, value| {
                stage.source.defines.as_ref().and_then(|own| own.get(name)) == Some(value)
            });
        }

        // A pass refuses `target_env` if one of its stages is SPIR-V or WGSL.
        let takes_target =
            |stage: &&SourceStage| matches!(stage.source.language, Language::Glsl | Language::Hlsl);
        let all_take_it = stages.iter().filter(takes_target).count() == stage_count;
        let targets = stages.iter().filter_map(|stage| source_check::target_env(stage.shader));
        let target_env = targets.max_by_key(|target_env| target_env.minor).filter(|_| all_take_it);
        Some(Self { defines, target_env })
    }
}

/// The captured pass, with source files in place of modules.
fn with_source_keys(
    captured: &Table,
    stages: &[SourceStage],
    shared: &SharedKeys,
    stage_count: usize,
) -> Table {
    let mut pass = captured.clone();
    for stage in stages {
        let is_second_stage = stage.kind() == Stage::Vertex && stage_count > 1;
        let [file_key, entry_key] =
            if is_second_stage { ["vertex_shader", "vertex_entry"] } else { ["shader", "entry"] };
        pass.insert(file_key.into(), stage.file.as_str().into());
        match stage.entry() {
            Some(entry) => _ = pass.insert(entry_key.into(), entry.into()),
            None => pass.retain(|key, _| key != entry_key),
        }
        // WGSL has another default for `y_up` than SPIR-V has.
        if stage.kind() == Stage::Vertex && stage.source.language == Language::Wgsl {
            pass.entry("y_up").or_insert(false.into());
        }
    }

    let defines = shared
        .defines
        .iter()
        .map(|(name, value)| (name.clone(), Value::from(value.as_str())));
    pass.insert("defines".into(), defines.collect::<Table>().into());
    pass.extend(
        shared
            .target_env
            .map(|target_env| ("target_env".into(), target_env.to_string().into())),
    );
    pass
}

/// Compiles and checks each stage's source. The result has the slots of all the stages.
fn check_stages(
    shaders: &[&CapturedShader],
    stages: &[SourceStage],
    shared: &SharedKeys,
    files: &SourceFiles,
    launcher: &Launcher,
) -> Result<SourceMatch, SourceObstacle> {
    let unwritten = |error: Error| SourceObstacle::DoesNotCompile(error.to_string());
    let folder = tempfile::tempdir()
        .map_err(Error::io(&std::env::temp_dir()))
        .map_err(unwritten)?;
    for (name, text) in &files.texts {
        saving::create(&folder.path().join(name), text).map_err(unwritten)?;
    }

    let mut compiler = ShaderCompiler::new(launcher, &());
    let mut all = SourceMatch::default();
    for &shader in shaders {
        let own_slots = if let Some(stage) = stages.iter().find(|stage| std::ptr::eq(stage.shader, shader)) {
            let file = ShaderFile {
                path: folder.path().join(&stage.file),
                stage: Some(stage.kind()),
                prefers_stage: true,
                entry: stage.entry(),
                defines: shared.defines.clone(),
                compiler_choice: CompilerChoice {
                    target_env: shared.target_env,
                    ..CompilerChoice::default()
                },
                ..ShaderFile::default()
            };
            let own = source_check::check(&mut compiler, shader, &stage.source, file)?;
            all.obstacle = all.obstacle.or(own.obstacle);
            own.slots
        } else {
            let used = shader.module.reflection.used_descriptors().into_iter();
            used.map(|descriptor| (descriptor.set_and_binding(), descriptor.set_and_binding()))
                .collect()
        };
        for (new, old) in own_slots {
            if *all.slots.entry(new).or_insert(old) != old {
                return Err(SourceObstacle::ClashingBinding(new));
            }
        }
    }
    Ok(all)
}

/// Moves each entry of the pass's `bind` to the slot that the source has for it.
fn rebind(pass: &mut Table, slots: &BTreeMap<Slot, Slot>) {
    let Some(Value::Table(bind)) = pass.get_mut("bind") else { return };
    let key = |[set, binding]: &Slot| format!("{set}.{binding}");
    *bind = slots
        .iter()
        .filter_map(|(new, old)| Some((key(new), bind.get(&key(old))?.clone())))
        .collect();
}

fn commented_out(text: &str) -> String {
    text.lines()
        .map(|line| if line.is_empty() { "#\n".into() } else { format!("# {line}\n") })
        .collect()
}
