//! A user's own kernels for the job, run as an arm. `docs/engines.md` describes their folder.

mod copy;

use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use self::copy::COMMAND;
use super::arms::{self, FramePlanner};
use super::oracle::{CullingTest, ListOrder, Promise};
use crate::plan::Access;
use crate::toml_file::pass_list::{PassList, SuiteInputs};
use crate::{Error, Result, files};

const LIST_NAME: &str = "kernels.toml";
const FILE_LIMIT: u64 = files::MIB;

pub struct Port {
    pub name: String,
    /// As the user gave it.
    pub folder: PathBuf,
    list: PassList<PortOutput>,
}

/// What the kernels promise.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PortOutput {
    format: PortFormat,
    test: TestName,
    any_order: bool,
    decals: bool,
}

/// A [`CullingTest`] by the name that the manual gives it, or none.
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

#[derive(Default, PartialEq, Deserialize)]
enum PortFormat {
    #[default]
    #[serde(alias = "a")]
    A,
    #[serde(alias = "b")]
    B,
}

/// The arm of each folder goes by the folder's own name, with `-own` added while that is taken.
pub fn names(folders: &[PathBuf]) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for folder in folders {
        let whole = folder.canonicalize().unwrap_or_else(|_| folder.clone());
        // These two separate the arms of a list and the parts of a name.
        let mut name = whole
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .trim()
            .replace([',', ':'], "-");
        let taken = || arms::declared().map(|arm| arm.name).chain(names.iter().map(String::as_str));
        while taken().any(|other| other.to_lowercase() == name.to_lowercase()) {
            name += "-own";
        }
        names.push(name);
    }
    names
}

pub fn read_all(folders: &[PathBuf]) -> Result<Vec<Port>> {
    let read =
        |(folder, name): (&PathBuf, _)| Ok(Port { name, folder: folder.clone(), list: read_list(folder)? });
    folders.iter().zip(names(folders)).map(read).collect()
}

/// A folder with no list of its own is taken for a copy of the project's kernels.
fn read_list(folder: &Path) -> Result<PassList<PortOutput>> {
    let path = folder.join(LIST_NAME);
    if path.exists() {
        return PassList::parse(&path, files::read_text(&path, FILE_LIMIT)?);
    }
    let found = [folder.into(), folder.join("lights")]
        .into_iter()
        .find_map(|folder| Some((folder.join(LIST_NAME), copy::list_for_files_in(&folder)?)));
    let (path, text) = found.ok_or_else(|| {
        Error::Input(format!(
            "{}: not a folder with a {LIST_NAME} or the mask kernels; `vkarms kernels FOLDER` writes one to start from",
            folder.display()
        ))
    })?;
    PassList::parse(&path, text)
}

impl Port {
    pub fn promise(&self) -> Promise {
        let PortOutput { format, test, any_order, .. } = self.list.output();
        let order = if *any_order { ListOrder::Any } else { ListOrder::Ascending };
        match (format, test) {
            (PortFormat::B, _) => Promise::Tiles,
            (PortFormat::A, TestName::PlanesAndCone) => Promise::Lists(CullingTest::PlanesAndCone, order),
            (PortFormat::A, TestName::ConePlane) => Promise::Lists(CullingTest::ConePlane, order),
            (PortFormat::A, TestName::Cone) => Promise::Lists(CullingTest::Cone, order),
            (PortFormat::A, TestName::Boxes) => Promise::Lists(CullingTest::Boxes, order),
            (PortFormat::A, TestName::Any) => Promise::AnyLists(order),
        }
    }

    pub fn assigns_decals(&self) -> bool {
        let output = self.list.output();
        output.decals && output.format == PortFormat::A
    }

    /// Adds its dispatches to a frame.
    pub fn build(&self, frame: &mut FramePlanner) -> Result<()> {
        let output = self.list.output();
        let decals = frame.decals();
        let visible = frame.visible_mask();
        let inputs = [
            ("grid", frame.grid_block()),
            ("points", frame.points),
            ("spots", frame.spots),
            ("decals", decals),
            ("visible", visible),
        ];
        let outputs = match output.format {
            PortFormat::A => frame.lists().named(),
            PortFormat::B => frame.tiles().named(),
        };
        let inputs = inputs.into_iter().map(|(name, id)| (name, (id, Access::Read)));
        let buffers = inputs
            .chain(outputs.into_iter().map(|(name, id)| (name, (id, Access::Write))))
            .collect();

        let [columns, rows, slices] = frame.grid.size.to_array();
        let [points, spots, decals] = frame.counts();
        if decals > 0 && !self.assigns_decals() {
            return Err(Error::Unsupported(format!(
                "it does not assign decals; if it does, in Format A, set `decals = true` under [output] in {LIST_NAME}"
            )));
        }
        let params = [
            ("columns", columns),
            ("rows", rows),
            ("slices", slices),
            ("points", points),
            ("spots", spots),
            ("lights", points + spots),
            ("decals", decals),
        ];
        let defines = if decals > 0 { &["DECALS"][..] } else { &[] };
        self.list
            .add_to(&mut frame.plan, SuiteInputs { params: &params, buffers, defines })?;
        frame.clear_marks(visible);
        Ok(())
    }
}
