//! One scene at one resolution, as the harness sees it.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;

use super::arms::{self, Declaration, Frame};
use super::layout::CAP;
use super::oracle::Oracle;
use super::oracle::image::Shading;
use super::origin::Origin;
use super::{Options, Resolution, Visible, picture, present, spelling};
use crate::plan::{Draft, Mismatch, Outputs, Planning, Presented, Reference, Workload};
use crate::results::{Case, Metrics};
use crate::{Error, Result};

/// As many lights as a full cell of Format A holds.
const DEFAULT_BUDGET: u32 = 2 * CAP as u32;

pub struct LightsCase {
    origin: Origin,
    resolution: Resolution,
    seed: u64,
    visible: Visible,
    /// The budget of Format B's shading loop, if the case shades.
    budget: Option<u32>,
    /// Pictures that are still to be saved.
    image: Cell<Option<PathBuf>>,
    heat_map: Cell<Option<PathBuf>>,
    oracle: OnceCell<Oracle>,
    shading: OnceCell<Shading>,
}

impl LightsCase {
    pub fn new(
        origin: Origin,
        resolution: Resolution,
        seed: u64,
        visible: Visible,
        options: &Options,
    ) -> Self {
        Self {
            origin,
            resolution,
            seed,
            visible,
            budget: options.shade.then(|| options.light_budget.unwrap_or(DEFAULT_BUDGET)),
            image: options.image.clone().filter(|_| options.shade).into(),
            heat_map: options.heat_map.clone().into(),
            oracle: OnceCell::new(),
            shading: OnceCell::new(),
        }
    }

    fn oracle(&self) -> &Oracle {
        self.oracle
            .get_or_init(|| Oracle::new(self.origin.scene(self.resolution, self.seed), self.resolution))
    }

    fn shading(&self) -> &Shading {
        self.shading.get_or_init(|| Shading::new(self.oracle()))
    }

    fn verdict(&self, arm: &Declaration, outputs: &Outputs) -> Result<Metrics, Mismatch> {
        let oracle = self.oracle();
        let mut metrics = oracle.check(arm.promise, outputs)?;
        if let Some(budget) = self.budget {
            metrics.extend(self.shading().check(
                oracle,
                &oracle.decode(arm.promise, outputs)?,
                outputs,
                budget,
            )?);
        }
        Ok(metrics)
    }
}

fn declaration(name: &str) -> Result<&'static Declaration> {
    let found = arms::declared().find(|arm| arm.name.eq_ignore_ascii_case(name));
    found.ok_or_else(|| {
        Error::Input(format!("the lights suite has no arm `{name}`; see `vkarms arms lights`"))
    })
}

impl Workload for LightsCase {
    fn suite(&self) -> &str {
        super::SUITE.name
    }

    fn case(&self) -> Case {
        let case = self.origin.case(self.resolution);
        let case = case.with("visible", spelling(&self.visible)).with("seed", self.seed);
        match self.budget {
            Some(budget) => case.with("shade", true).with("light_budget", budget),
            None => case,
        }
    }

    fn plan(&self, arm: &str, planning: &Planning) -> Result<Draft> {
        let Oracle { grid, scene, .. } = self.oracle();
        let mut frame = Frame::new(grid, scene, self.visible, self.seed, planning);
        (declaration(arm)?.build)(&mut frame)?;
        if let Some(budget) = self.budget {
            // Refuse an image that cannot fit before spending time and memory on its reference.
            let mut image = Draft::default();
            image.output::<[u16; 4]>("image", self.resolution.pixels().element_product().into());
            image.validate(&planning.limits)?;
            frame.shade(self.shading().depths.clone(), budget);
        }
        Ok(frame.plan)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        self.verdict(declaration(arm).map_err(Mismatch::of)?, outputs)
    }

    fn save(&self, arm: &str, outputs: &Outputs, right: bool) -> Result<()> {
        let grid = &self.oracle().grid;
        if right && let Some(path) = self.image.take() {
            picture::save_image(&path, grid, outputs)?;
        }
        if right
            && let Some(path) = self.heat_map.take()
            && let Ok(decoded) = self.oracle().decode(declaration(arm)?.promise, outputs)
        {
            picture::save_heat_map(&path, grid, &picture::lights_per_tile(grid, &decoded))?;
        }
        Ok(())
    }

    /// The oracle leaves an arm no freedom but allocation, the order that it does not promise, and
    /// pairs within the margin. So two outputs mean the same exactly when it accepts both.
    fn compare(&self, arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        [left, right].into_iter().try_for_each(|outputs| self.check(arm, outputs, None).map(drop))
    }

    fn arguments(&self) -> Vec<String> {
        let mut flags = match &self.origin {
            Origin::Generated { kind, count } => {
                vec![("lights", count.to_string()), ("scene", spelling(kind))]
            }
            Origin::File { path, .. } => vec![("input", path.display().to_string())],
        };
        flags.push(("resolution", self.resolution.to_string()));
        flags.extend([("visible", spelling(&self.visible)), ("seed", self.seed.to_string())]);
        flags.extend(self.budget.map(|budget| ("light-budget", budget.to_string())));
        let flags = flags.into_iter().flat_map(|(flag, value)| [format!("--{flag}"), value]);
        [self.suite().to_owned()]
            .into_iter()
            .chain(flags)
            .chain(self.budget.map(|_| "--shade".into()))
            .collect()
    }

    fn present(&self, arm: &str, outputs: &Outputs) -> Result<Presented> {
        let decoded = self.oracle().decode(declaration(arm)?.promise, outputs);
        let decoded = decoded
            .map_err(|mismatch| Error::Environment(format!("{arm}'s output cannot be read: {mismatch}")))?;
        Ok(present::cells(self.oracle(), &decoded))
    }

    fn notices(&self) -> Vec<String> {
        self.origin.notices().to_vec()
    }
}
