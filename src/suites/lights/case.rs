//! One scene on one grid, as the harness sees it.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::rc::Rc;

use super::arms::{self, Declaration, FramePlanner};
use super::constants::CAP;
use super::oracle::image::Shading;
use super::oracle::{LightsOracle, Promise};
use super::origin::SceneSource;
use super::port::Port;
use super::tiling::Tiling;
use super::{Options, Visible, picture, present, spelling};
use crate::plan::{DecodedOutput, Draft, Mismatch, Outputs, PlanContext, Reference, Workload};
use crate::results::{Case, Metrics};
use crate::{Error, Result};

/// As many lights as a full cell of Format A holds.
const DEFAULT_BUDGET: u32 = 2 * CAP as u32;

pub struct LightsCase {
    origin: SceneSource,
    tiling: Tiling,
    ports: Rc<[Port]>,
    seed: u64,
    visible: Visible,
    /// The budget of Format B's shading loop, if the case shades.
    budget: Option<u32>,
    /// Pictures that are still to be saved.
    image: Cell<Option<PathBuf>>,
    heat_map: Cell<Option<PathBuf>>,
    oracle: OnceCell<LightsOracle>,
    shading: OnceCell<Shading>,
}

impl LightsCase {
    pub fn new(
        origin: SceneSource,
        tiling: Tiling,
        ports: Rc<[Port]>,
        seed: u64,
        visible: Visible,
        options: &Options,
    ) -> Self {
        Self {
            origin,
            tiling,
            ports,
            seed,
            visible,
            budget: options.shade.then(|| options.light_budget.unwrap_or(DEFAULT_BUDGET)),
            image: options.image.clone().filter(|_| options.shade).into(),
            heat_map: options.heat_map.clone().into(),
            oracle: OnceCell::new(),
            shading: OnceCell::new(),
        }
    }

    fn oracle(&self) -> &LightsOracle {
        self.oracle.get_or_init(|| {
            LightsOracle::new(self.origin.scene(self.tiling.resolution, self.seed), self.tiling)
        })
    }

    fn shading(&self) -> &Shading {
        self.shading.get_or_init(|| Shading::new(self.oracle()))
    }

    fn port(&self, arm: &str) -> Option<&Port> {
        self.ports.iter().find(|port| port.name == arm)
    }

    fn promise(&self, arm: &str) -> Result<Promise> {
        self.port(arm)
            .map_or_else(|| Ok(declaration(arm)?.promise), |port| Ok(port.promise()))
    }

    fn verdict(&self, promise: Promise, outputs: &Outputs) -> Result<Metrics, Mismatch> {
        let oracle = self.oracle();
        let mut metrics = oracle.check(promise, outputs)?;
        if let Some(budget) = self.budget {
            metrics.extend(self.shading().check(
                oracle,
                &oracle.decode(promise, outputs)?,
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
        let case = self.origin.case(self.tiling);
        let case = case.with("visible", spelling(&self.visible)).with("seed", self.seed);
        match self.budget {
            Some(budget) => case.with("shade", true).with("light_budget", budget),
            None => case,
        }
    }

    fn plan(&self, arm: &str, planning: &PlanContext) -> Result<Draft> {
        let LightsOracle { grid, scene, .. } = self.oracle();
        let mut frame = FramePlanner::new(grid, scene, self.visible, self.seed, planning);
        match self.port(arm) {
            Some(port) => port.build(&mut frame)?,
            None => declaration(arm)?.add_to(&mut frame)?,
        }
        if let Some(budget) = self.budget {
            // Refuse an image that cannot fit before spending time and memory on its reference.
            let mut image = Draft::default();
            image.output::<[u16; 4]>("image", self.tiling.resolution.pixels().element_product().into());
            image.validate(&planning.limits)?;
            frame.shade(self.shading().depths.clone(), budget);
        }
        Ok(frame.plan)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        self.verdict(self.promise(arm).map_err(Mismatch::of)?, outputs)
    }

    fn save(&self, arm: &str, outputs: &Outputs, right: bool) -> Result<()> {
        let grid = &self.oracle().grid;
        if right && let Some(path) = self.image.take() {
            picture::save_image(&path, grid, outputs)?;
        }
        if right
            && let Some(path) = self.heat_map.take()
            && let Ok(decoded) = self.oracle().decode(self.promise(arm)?, outputs)
        {
            picture::save_heat_map(&path, grid, &picture::lights_per_tile(grid, &decoded))?;
        }
        Ok(())
    }

    /// The oracle leaves an arm no freedom but allocation, the order that it does not promise, and
    /// pairs within the margin. So two outputs mean the same exactly when it accepts both.
    fn compare(&self, arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        [left, right]
            .into_iter()
            .try_for_each(|outputs| self.check(arm, outputs, None).map(drop))
    }

    fn arguments(&self) -> Vec<String> {
        let mut flags = self.origin.flags(self.tiling);
        flags.extend(self.ports.iter().map(|port| ("kernels", port.folder.display().to_string())));
        flags.extend([("visible", spelling(&self.visible)), ("seed", self.seed.to_string())]);
        flags.extend(self.budget.map(|budget| ("light-budget", budget.to_string())));
        let flags = flags.into_iter().flat_map(|(flag, value)| [format!("--{flag}"), value]);
        [self.suite().to_owned()]
            .into_iter()
            .chain(flags)
            .chain(self.budget.map(|_| "--shade".into()))
            .collect()
    }

    fn present(&self, arm: &str, outputs: &Outputs) -> Result<DecodedOutput> {
        let decoded = self.oracle().decode(self.promise(arm)?, outputs);
        let decoded = decoded
            .map_err(|mismatch| Error::Environment(format!("{arm}'s output cannot be read: {mismatch}")))?;
        Ok(present::cells(self.oracle(), &decoded))
    }

    fn notices(&self) -> Vec<String> {
        self.origin.notices().to_vec()
    }
}
