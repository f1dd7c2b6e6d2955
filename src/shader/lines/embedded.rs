//! The source text that a module holds, with what the module says about how that text was compiled.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use spirv::{Op, SourceLanguage};

use super::debug_info::DebugInfo;
use crate::plan::Language;
use crate::shader::{compile, reflect};

/// Instructions of `NonSemantic.Shader.DebugInfo`.
const DEBUG_COMPILATION_UNIT: u32 = 1;
const DEBUG_ENTRY_POINT: u32 = 107;
/// What dxc writes before its command line, in an `OpModuleProcessed`.
const DXC_COMMAND: &str = "dxc-cl-option:";

/// The source of a module that was compiled with debug information.
#[derive(Debug)]
pub struct EmbeddedSource {
    pub language: Language,
    /// The key in `texts` of the file that was given to the compiler.
    pub main_file: String,
    /// The text of that file and of each file that it includes, by the path that the compiler saw. The paths come from
    /// the module, and may name anything.
    pub texts: BTreeMap<String, String>,
    /// The preprocessor definitions, or `None` if the module does not tell them. shaderc and glslc never record any.
    pub defines: Option<BTreeMap<String, String>>,
    /// The entry point's name in the source, if the compiler was told to rename it.
    pub source_entry: Option<String>,
    /// Whether the compiler was told to negate the y of each position.
    pub inverts_y: bool,
}

/// What a module's instructions say about one run of a compiler.
#[derive(Default)]
struct CompilerRun {
    /// The id of the main file's name, and the number of its language.
    main: Option<(u32, u32)>,
    /// glslang's steps, such as `define-macro TILE=16`.
    steps: Vec<String>,
    /// The compiler's arguments, joined by spaces.
    command: Option<String>,
}

impl EmbeddedSource {
    /// Returns `None` unless the module holds the text of its main file, in a language that vkarms reads.
    pub fn read(words: &[u32]) -> Option<Self> {
        let instructions = reflect::instructions(words).ok()?;
        let info = DebugInfo::new(&instructions);
        let run = CompilerRun::read(&instructions, &info);
        let (file_id, language) = run.main?;
        let main_file = info.file_name(file_id).filter(|file| info.texts.contains_key(file))?;
        let language = match SourceLanguage::from_u32(language)? {
            SourceLanguage::GLSL | SourceLanguage::ESSL => Language::Glsl,
            SourceLanguage::HLSL => Language::Hlsl,
            SourceLanguage::Slang => Language::Slang,
            SourceLanguage::WGSL => Language::Wgsl,
            SourceLanguage::Unknown => {
                compile::language_of_path(Path::new(&main_file)).filter(|named| *named != Language::Spirv)?
            }
            _ => return None,
        };

        let mut source = Self {
            language,
            main_file,
            texts: info.texts,
            defines: None,
            source_entry: None,
            inverts_y: false,
        };
        for step in info.commented_steps.iter().chain(&run.steps) {
            source.apply_step(step);
        }
        // glslang's steps keep a value that has spaces whole, which its command line does not.
        if let Some(command) = &run.command
            && source.defines.is_none()
        {
            source.apply_command(command);
        }
        Some(source)
    }

    /// Takes in one of glslang's steps.
    fn apply_step(&mut self, step: &str) {
        match step.split_once(' ').unwrap_or((step, "")) {
            ("define-macro", definition) => self.define(definition),
            ("undef-macro", name) => _ = self.defines.get_or_insert_default().remove(name),
            ("source-entrypoint", name) => self.source_entry = Some(name.into()),
            ("invert-y", _) => self.inverts_y = true,
            _ => {}
        }
    }

    /// Takes in the command line of glslang, slangc or dxc.
    fn apply_command(&mut self, command: &str) {
        self.defines.get_or_insert_default();
        let mut arguments = shlex::Shlex::new(command);
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                // To glslang, a lone `-D` means that the source is HLSL.
                "-D" if command.contains("-spirv") || self.language == Language::Slang => {
                    self.define(&arguments.next().unwrap_or_default());
                }
                "-E" => self.source_entry = arguments.next(),
                "-fvk-invert-y" => self.inverts_y = true,
                _ => self.define(argument.strip_prefix("-D").unwrap_or_default()),
            }
        }
    }

    /// Adds a definition that is written as `NAME` or `NAME=VALUE`. One with no name is passed over.
    fn define(&mut self, definition: &str) {
        let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
        if !name.is_empty() {
            self.defines.get_or_insert_default().insert(name.into(), value.into());
        }
    }
}

impl CompilerRun {
    fn read(instructions: &[&[u32]], info: &DebugInfo) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut run = Self::default();
        // The file and language of each `DebugCompilationUnit`. Slang has a unit for each module that it imports.
        let mut units = HashMap::new();
        for &instruction in instructions {
            match (reflect::opcode(instruction), instruction) {
                (Some(Op::Source), &[_, language, _, file, _, ..]) => {
                    run.main.get_or_insert((file, language));
                }
                (Some(Op::ModuleProcessed), [_, step @ ..]) => {
                    let step = text(reflect::literal_string(step));
                    match step.strip_prefix(DXC_COMMAND) {
                        Some(command) => run.command = Some(command.into()),
                        None => run.steps.push(step),
                    }
                }
                (Some(Op::ExtInst), [_, _, id, set, rest @ ..]) if info.debug_set == Some(*set) => {
                    match *rest {
                        [DEBUG_COMPILATION_UNIT, _, _, file, language] => {
                            let unit = (file, info.constants.get(&language).copied().unwrap_or_default());
                            units.insert(*id, unit);
                            run.main.get_or_insert(unit);
                        }
                        [DEBUG_ENTRY_POINT, _, unit, _, arguments, ..] => {
                            run.main = units.get(&unit).copied().or(run.main);
                            run.command =
                                Some(text(info.string(arguments))).filter(|command| !command.is_empty());
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        run
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rspirv::binary::Assemble;
    use rspirv::dr::Builder;

    use super::*;

    /// A module in the form that dxc gives, whose text is continued.
    fn with_dxc_command(command: &str) -> Vec<u32> {
        let mut builder = Builder::new();
        let file = builder.string("src/../blur.hlsl");
        builder.source(SourceLanguage::HLSL, 660, Some(file), Some("void Blur"));
        builder.source_continued("() {}");
        builder.module_processed(format!("{DXC_COMMAND} {command}"));
        builder.module().assemble()
    }

    #[test]
    fn a_command_line_gives_the_defines_and_the_entry_point() {
        let words = with_dxc_command("blur.hlsl -E Blur -T cs_6_6 -spirv -D TILE=16 -DFAST -fvk-invert-y");
        let source = EmbeddedSource::read(&words).unwrap();
        assert_eq!(source.texts[&source.main_file], "void Blur() {}");
        assert_eq!(source.source_entry.as_deref(), Some("Blur"));
        assert!(source.inverts_y && source.language == Language::Hlsl);
        let defines = [("FAST", "1"), ("TILE", "16")].map(|(name, value)| (name.into(), value.into()));
        assert_eq!(source.defines, Some(defines.into()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_module_gives_nothing_or_the_text_of_its_main_file(
            command in "[-DE=a\"' ]{0,20}",
            changes in prop::collection::vec((any::<prop::sample::Index>(), 0..12u32), 0..3),
        ) {
            let mut words = with_dxc_command(&command);
            for (index, word) in changes {
                *index.get_mut(&mut words) = word;
            }
            if let Some(source) = EmbeddedSource::read(&words) {
                prop_assert!(!source.texts[&source.main_file].is_empty());
                prop_assert!(!source.defines.unwrap_or_default().contains_key(""));
            }
        }
    }
}
