//! *Ports*: a user's own kernels for the job, which `--kernels FOLDER` runs as an arm. `docs/engines.md`
//! describes the folder and its `kernels.toml`.

mod copy;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

pub use self::copy::COMMAND;
use super::arms::{self, FramePlanner};
use super::oracle::{CullingTest, ListOrder, Promise};
use super::scene::LightKind;
use crate::plan::Access;
use crate::toml_file::pass_list::{PassList, SuiteInputs};
use crate::{Error, Result, files};

/// The file in a port's folder that lists its dispatches.
const PASS_LIST_NAME: &str = "kernels.toml";
/// The most bytes in that file.
const FILE_LIMIT: u64 = files::MIB;

/// The kernels in one folder, with the list of their dispatches.
pub struct Port {
    /// The name of the port's arm.
    pub name: String,
    /// The folder, as the user gave it.
    pub folder: PathBuf,
    passes: PassList<PortOutput>,
}

/// The `[output]` table of a `kernels.toml`, which says what the oracle should hold the kernels to.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as `{ format = \"A\", decals = true }`")]
struct PortOutput {
    format: PortFormat,
    test: TestName,
    /// Whether a cell of Format A may list its ids in any order.
    any_order: bool,
    /// Whether the kernels assign decals.
    decals: bool,
}

/// A [`CullingTest`] by the name that the manual gives it. `Any` stands for a test of the user's own.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum TestName {
    #[default]
    PlanesAndCone,
    ConePlane,
    Cone,
    Boxes,
    Any,
}

/// The format that the kernels write.
#[derive(Default, PartialEq, Deserialize)]
enum PortFormat {
    #[default]
    #[serde(alias = "a")]
    A,
    #[serde(alias = "b")]
    B,
}

/// Names the arm of each folder after the folder, with `-own` added for as long as another arm has that name.
pub fn arm_names(folders: &[PathBuf]) -> Vec<String> {
    let mut taken: Vec<String> = arms::declared().map(|arm| arm.name.to_lowercase()).collect();
    let mut names = Vec::new();
    for folder in folders {
        // A path such as `.` has a name only once it is resolved.
        let resolved = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        let folder_name = resolved.file_name().unwrap_or_default().to_string_lossy();
        // A comma separates the arms in a list, and a colon separates an arm's name from its parameters.
        let mut name = folder_name.trim().replace([',', ':'], "-");
        while taken.contains(&name.to_lowercase()) {
            name += "-own";
        }
        taken.push(name.to_lowercase());
        names.push(name);
    }
    names
}

/// Reads the port in each folder.
pub fn read_all(folders: &[PathBuf]) -> Result<Vec<Port>> {
    let mut ports = Vec::new();
    for (folder, name) in folders.iter().zip(arm_names(folders)) {
        ports.push(Port { name, folder: folder.clone(), passes: read_pass_list(folder)? });
    }
    Ok(ports)
}

/// Reads a folder's `kernels.toml`. A folder without one runs as a built-in arm does, if it or its subfolder `lights`
/// holds that arm's kernels.
fn read_pass_list(folder: &Path) -> Result<PassList<PortOutput>> {
    let path = folder.join(PASS_LIST_NAME);
    if path.exists() {
        return PassList::parse(&path, files::read_text(&path, FILE_LIMIT)?);
    }
    for candidate in [folder.to_path_buf(), folder.join("lights")] {
        if let Some(text) = copy::pass_list_for_kernels_in(&candidate) {
            return PassList::parse(&candidate.join(PASS_LIST_NAME), text);
        }
    }
    Err(Error::Input(format!(
        "{}: not a folder with a {PASS_LIST_NAME} or the mask kernels; `vkarms kernels FOLDER` writes one to start from",
        folder.display()
    )))
}

impl Port {
    /// What the oracle holds the port's output to.
    pub fn promise(&self) -> Promise {
        let output = self.passes.output();
        if output.format == PortFormat::B {
            return Promise::Tiles;
        }
        let order = if output.any_order { ListOrder::Any } else { ListOrder::Ascending };
        match output.test {
            TestName::PlanesAndCone => Promise::Lists(CullingTest::PlanesAndCone, order),
            TestName::ConePlane => Promise::Lists(CullingTest::ConePlane, order),
            TestName::Cone => Promise::Lists(CullingTest::Cone, order),
            TestName::Boxes => Promise::Lists(CullingTest::Boxes, order),
            TestName::Any => Promise::AnyLists(order),
        }
    }

    /// Whether the port assigns decals, which only Format A can hold.
    pub fn assigns_decals(&self) -> bool {
        let output = self.passes.output();
        output.decals && output.format == PortFormat::A
    }

    /// Adds the port's dispatches to a frame, with the buffers and parameters that its `kernels.toml` can name.
    pub fn add_to(&self, frame: &mut FramePlanner) -> Result<()> {
        if frame.has_decals() && !self.assigns_decals() {
            return Err(Error::Unsupported(format!(
                "it does not assign decals; if it does, in Format A, set `decals = true` under [output] in {PASS_LIST_NAME}"
            )));
        }

        let decal_table = frame.add_decal_table();
        let visible = frame.add_visible_mask();
        let mut buffers = IndexMap::from([
            ("grid", (frame.add_grid_block(), Access::Read)),
            ("points", (frame.points, Access::Read)),
            ("spots", (frame.spots, Access::Read)),
            ("decals", (decal_table, Access::Read)),
            ("visible", (visible, Access::Read)),
        ]);
        let outputs = match self.passes.output().format {
            PortFormat::A => frame.add_list_outputs().named(),
            PortFormat::B => frame.add_tile_outputs().named(),
        };
        for (name, buffer) in outputs {
            buffers.insert(name, (buffer, Access::Write));
        }

        let size = frame.grid.size;
        let params = [
            ("columns", size.x),
            ("rows", size.y),
            ("slices", size.z),
            ("points", frame.count(LightKind::Point)),
            ("spots", frame.count(LightKind::Spot)),
            ("lights", frame.light_count()),
            ("decals", frame.count(LightKind::Decal)),
        ];
        let defines: &[&str] = if frame.has_decals() { &["DECALS"] } else { &[] };
        self.passes
            .add_to(&mut frame.plan, SuiteInputs { params: &params, buffers, defines })?;
        frame.clear_visible_mask(visible);
        Ok(())
    }
}
