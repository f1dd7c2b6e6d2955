//! One scene at one resolution, as the harness sees it.

use std::cell::OnceCell;
use std::path::PathBuf;

use super::arms::{self, Declaration, Frame};
use super::layout::CAP;
use super::oracle::Oracle;
use super::oracle::image::Shading;
use super::origin::Origin;
use super::{Options, Resolution, Visible, picture, present, spelling};
use crate::executor::Outputs;
use crate::plan::Plan;
use crate::results::{Case, Metrics};
use crate::suites::{Mismatch, Planning, Presented, Workload};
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
    image: Option<PathBuf>,
    heat_map: Option<PathBuf>,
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
            image: options.image.clone().filter(|_| options.shade),
            heat_map: options.heat_map.clone(),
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
        let mut metrics = oracle.check(arm.output, outputs)?;
        if let Some(budget) = self.budget {
            metrics.extend(self.shading().check(
                oracle,
                &oracle.decode(arm.output, outputs)?,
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

    fn plan(&self, arm: &str, planning: &Planning) -> Result<Plan> {
        let Oracle { grid, scene, .. } = self.oracle();
        let mut frame = Frame::new(grid, scene, self.visible, self.seed, planning);
        (declaration(arm)?.build)(&mut frame)?;
        if let Some(budget) = self.budget {
            // Refuse an image that cannot fit before spending time and memory on its reference.
            let mut image = Plan::default();
            image.output::<[u16; 4]>("image", self.resolution.pixels().element_product().into());
            image.validate(&planning.limits)?;
            frame.shade(self.shading().depths.clone(), budget);
        }
        Ok(frame.plan)
    }

    fn check(&mut self, arm: &str, outputs: &Outputs) -> Result<Result<Metrics, Mismatch>> {
        let arm = declaration(arm)?;
        let verdict = self.verdict(arm, outputs);
        if verdict.is_ok() {
            if let Some(path) = self.image.take() {
                picture::save_image(&path, &self.oracle().grid, outputs)?;
            }
            if let Some(path) = self.heat_map.take()
                && let Ok(decoded) = self.oracle().decode(arm.output, outputs)
            {
                let grid = &self.oracle().grid;
                picture::save_heat_map(&path, grid, &picture::lights_per_tile(grid, &decoded))?;
            }
        }
        Ok(verdict)
    }

    /// The oracle leaves an arm no freedom but allocation, the order that it does not promise, and
    /// pairs within the margin. So two outputs mean the same exactly when it accepts both.
    fn compare(&self, arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        let arm = declaration(arm).map_err(|error| Mismatch(error.to_string()))?;
        [left, right].into_iter().try_for_each(|outputs| self.verdict(arm, outputs).map(drop))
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
        let decoded = self.oracle().decode(declaration(arm)?.output, outputs);
        let decoded = decoded
            .map_err(|mismatch| Error::Environment(format!("{arm}'s output cannot be read: {mismatch}")))?;
        Ok(present::cells(self.oracle(), &decoded))
    }

    fn notices(&self) -> Vec<String> {
        self.origin.notices().to_vec()
    }
}
