//! `vkarms kernels`: a copy of an arm's kernels, for a user to edit.

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args};

use super::LIST_NAME;
use crate::plan::Language;
use crate::suites::{SuiteAction, SuiteCommand, parsed};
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
    let KernelsArgs { folder, arm, language } = parsed(matches);
    let written = write_copy(arm, language, &folder)?;
    let names: Vec<String> = written.iter().map(|path| path.display().to_string()).collect();
    let check = format!("vkarms verify lights --kernels {}", paths::as_quoted_argument(&folder));
    Ok(format!("Wrote {}. Edit them, and check them with:\n\n    {check}\n", names.join(", ")))
}

/// An arm that can be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum CopyableArm {
    #[value(name = "M1")]
    M1,
    #[value(name = "Z3")]
    Z3,
}

const ENDINGS: [(Language, &str); 2] = [(Language::Glsl, "comp"), (Language::Wgsl, "wgsl")];

impl CopyableArm {
    fn kernels(self) -> &'static [&'static str] {
        match self {
            Self::M1 => &["mask_lines", "mask_cells"],
            Self::Z3 => &["mask_bounds", "mask_rank", "mask_tiles"],
        }
    }

    /// Its dispatches, for files with this ending. A test holds them to the arm's own.
    fn list(self, ending: &str) -> String {
        let text = match self {
            Self::M1 => include_str!("M1.toml"),
            Self::Z3 => include_str!("Z3.toml"),
        };
        text.replace(".comp\"", &format!(".{ending}\""))
    }
}

/// The list of the first arm whose kernels are all in a folder.
pub fn list_for_files_in(folder: &Path) -> Option<String> {
    let mut choices = [CopyableArm::M1, CopyableArm::Z3]
        .into_iter()
        .flat_map(|arm| ENDINGS.map(|(_, ending)| (arm, ending)));
    let is_there = |&(arm, ending): &(CopyableArm, &str)| {
        arm.kernels()
            .iter()
            .all(|kernel| folder.join(kernel).with_extension(ending).is_file())
    };
    choices.find(is_there).map(|(arm, ending)| arm.list(ending))
}

/// Writes each kernel as one file, and their list. If any of those files exists, nothing is written.
pub fn write_copy(arm: CopyableArm, language: Language, folder: &Path) -> Result<Vec<PathBuf>> {
    let Some((_, ending)) = ENDINGS.into_iter().find(|&(known, _)| known == language) else {
        return Err(Error::Input("the kernels are written in GLSL and WGSL; choose one of those".into()));
    };
    let mut written = vec![(folder.join(LIST_NAME), arm.list(ending))];
    for kernel in arm.kernels() {
        let name = format!("{kernel}.{ending}");
        written.push((folder.join(&name), shader::joined(&format!("lights/{name}"))?));
    }
    saving::create_all(&written, "vkarms kernels my-port")?;
    Ok(written.into_iter().map(|(path, _)| path).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Access, Draft, Pass, PlanContext};
    use crate::suites::lights::arms::{self, FramePlanner};
    use crate::suites::lights::grid::Grid;
    use crate::suites::lights::tiling::Tiling;
    use crate::suites::lights::{SceneKind, Visible, port, scene};

    /// Each pass's kernel and size, with the size of each buffer that it writes or that an earlier pass wrote.
    fn outline(plan: &Draft) -> Vec<String> {
        let outline = |pass: &Pass| {
            let kernel = plan.pipeline(pass).to_string();
            let kernel = Path::new(&kernel).file_stem().unwrap().to_string_lossy();
            let written = pass
                .bindings
                .iter()
                .filter(|bound| bound.access == Access::Write || plan.writes(bound.view.resource));
            let sizes = std::collections::BTreeSet::from_iter(
                written.map(|bound| format!("{:?} {}", bound.slot, bound.view.length())),
            );
            format!("{kernel} {:?} {sizes:?}", pass.kind)
        };
        plan.timed.iter().map(outline).collect()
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
                let planning = PlanContext::default();
                let planned = |build: &dyn Fn(&mut FramePlanner) -> Result<()>| {
                    let mut frame = FramePlanner::new(&grid, &scene, visible, 1, &planning);
                    build(&mut frame).ok().map(|()| outline(&frame.plan))
                };
                let own = planned(&|frame| arm.add_to(frame));
                assert_eq!(own.is_some(), name == "M1" || decals == 0);
                assert_eq!(planned(&|frame| port.build(frame)), own, "{name} at {resolution}");
            }
        }
    }
}
