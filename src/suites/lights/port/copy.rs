//! The command `vkarms kernels`, which writes a copy of an arm's kernels for a user to edit and run as a port.

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args};

use super::PASS_LIST_NAME;
use crate::plan::Language;
use crate::suites::{SuiteAction, SuiteCommand, parse_arguments};
use crate::{Error, Result, paths, saving, shader};

pub const COMMAND: SuiteCommand = SuiteCommand {
    name: "kernels",
    about: "Write a copy of the light-assignment kernels, to edit and check with --kernels",
    add_arguments: KernelsArgs::augment_args,
    action: SuiteAction::Print(run),
};

#[derive(clap::Args)]
struct KernelsArgs {
    /// Where to write them; nothing there is overwritten
    folder: PathBuf,
    /// The arm to copy
    #[arg(long, default_value = "M1", ignore_case = true)]
    arm: CopyableArm,
    /// Their language: glsl or wgsl
    #[arg(long, default_value = "glsl", ignore_case = true, hide_possible_values = true)]
    language: Language,
}

fn run(matches: &ArgMatches) -> Result<String> {
    let KernelsArgs { folder, arm, language } = parse_arguments(matches);
    let written = write_copy(arm, language, &folder)?;
    let names: Vec<String> = written.iter().map(|path| path.display().to_string()).collect();
    let verify_command = format!("vkarms verify lights --kernels {}", paths::as_quoted_argument(&folder));
    Ok(format!("Wrote {}. Edit them, and check them with:\n\n    {verify_command}\n", names.join(", ")))
}

/// An arm that can be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum CopyableArm {
    #[value(name = "M1")]
    M1,
    #[value(name = "Z3")]
    Z3,
}

/// Each language that the kernels are written in, with the ending of its files.
const ENDINGS: [(Language, &str); 2] = [(Language::Glsl, "comp"), (Language::Wgsl, "wgsl")];

impl CopyableArm {
    /// The file names of the arm's kernels, without their endings.
    fn kernels(self) -> &'static [&'static str] {
        match self {
            Self::M1 => &["mask_lines", "mask_cells"],
            Self::Z3 => &["mask_bounds", "mask_rank", "mask_tiles"],
        }
    }

    /// The text of the arm's `kernels.toml`, for kernel files with this ending. A test checks that it lists the
    /// arm's own dispatches.
    fn pass_list(self, ending: &str) -> String {
        let text = match self {
            Self::M1 => include_str!("M1.toml"),
            Self::Z3 => include_str!("Z3.toml"),
        };
        text.replace(".comp\"", &format!(".{ending}\""))
    }
}

/// The text of the `kernels.toml` of the first arm whose kernels are all in `folder`, in either language.
pub fn pass_list_for_kernels_in(folder: &Path) -> Option<String> {
    for arm in [CopyableArm::M1, CopyableArm::Z3] {
        for (_, ending) in ENDINGS {
            let is_present = |kernel: &&str| folder.join(kernel).with_extension(ending).is_file();
            if arm.kernels().iter().all(is_present) {
                return Some(arm.pass_list(ending));
            }
        }
    }
    None
}

/// Writes each kernel as one file with its includes joined, and their `kernels.toml`. It returns the files'
/// paths. If any of those files exists, nothing is written.
pub fn write_copy(arm: CopyableArm, language: Language, folder: &Path) -> Result<Vec<PathBuf>> {
    let Some((_, ending)) = ENDINGS.into_iter().find(|&(known, _)| known == language) else {
        return Err(Error::Input("the kernels are written in GLSL and WGSL; choose one of those".into()));
    };
    let mut written = vec![(folder.join(PASS_LIST_NAME), arm.pass_list(ending))];
    for kernel in arm.kernels() {
        let name = format!("{kernel}.{ending}");
        written.push((folder.join(&name), shader::join_includes(&format!("lights/{name}"))?));
    }
    saving::create_all(&written, "vkarms kernels my-port")?;
    Ok(written.into_iter().map(|(path, _)| path).collect())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::plan::{Access, Draft, Pass, PlanContext};
    use crate::suites::lights::arms::{self, FramePlanner};
    use crate::suites::lights::grid::Grid;
    use crate::suites::lights::tiling::Tiling;
    use crate::suites::lights::{SceneKind, Visible, port, scene};

    /// Each pass's kernel and size, with the size of each buffer that it writes or that an earlier pass wrote.
    fn outline(plan: &Draft) -> Vec<String> {
        let outline_pass = |pass: &Pass| {
            let kernel = plan.pipeline(pass).to_string();
            let kernel = Path::new(&kernel).file_stem().unwrap().to_string_lossy();
            let written = pass
                .bindings
                .iter()
                .filter(|bound| bound.access == Access::Write || plan.writes(bound.view.resource));
            let sizes: BTreeSet<String> = written
                .map(|bound| format!("{:?} {}", bound.slot, bound.view.length()))
                .collect();
            format!("{kernel} {:?} {sizes:?}", pass.kind)
        };
        plan.timed.iter().map(outline_pass).collect()
    }

    #[test]
    fn a_copy_dispatches_what_its_original_does() {
        let cases = [
            ("1x1", 64, 2, 1026, 0),
            ("1920x1080", 32, 24, 2049, 0),
            ("3840x2160", 16, 61, 1700, 0),
            ("640x360", 32, 24, 9, 300),
        ];
        for (original, name) in [(CopyableArm::M1, "M1"), (CopyableArm::Z3, "Z3")] {
            let folder = tempfile::tempdir().unwrap();
            write_copy(original, Language::Glsl, folder.path()).unwrap();
            let port = port::read_all(&[folder.path().into()]).unwrap().remove(0);
            let arm = arms::declared().find(|arm| arm.name == name).unwrap();
            assert_eq!(port.promise(), arm.promise);
            for ((resolution, tile, slices, lights, decals), visible) in
                cases.into_iter().zip([Visible::Bits, Visible::List].repeat(2))
            {
                let tiling = Tiling::new(resolution.parse().unwrap(), tile, slices).unwrap();
                let scene = scene::generate(SceneKind::Proposal, lights, decals, tiling.resolution, 1);
                let grid = Grid::new(scene.camera(), tiling);
                let context = PlanContext::default();
                let planned = |build: &dyn Fn(&mut FramePlanner) -> Result<()>| {
                    let mut frame = FramePlanner::new(&grid, &scene, visible, 1, &context);
                    build(&mut frame).ok().map(|()| outline(&frame.plan))
                };
                let original_outline = planned(&|frame| arm.add_to(frame));
                assert_eq!(original_outline.is_some(), name == "M1" || decals == 0);
                assert_eq!(planned(&|frame| port.add_to(frame)), original_outline, "{name} at {resolution}");
            }
        }
    }
}
