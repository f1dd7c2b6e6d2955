//! The lights suite's [`Workload`]: one scene on one grid. It plans each arm, checks its output and saves any
//! pictures.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::rc::Rc;

use super::arms::{self, Declaration, FramePlanner};
use super::constants::CAP;
use super::oracle::image::Shading;
use super::oracle::{LightsOracle, Promise};
use super::port::Port;
use super::source::SceneSource;
use super::tiling::Tiling;
use super::{Options, Visible, picture, present, value_name};
use crate::plan::{DecodedOutput, Draft, Mismatch, Outputs, PlanContext, Reference, Workload};
use crate::results::{Case, Metrics};
use crate::{Error, Result};

/// The default of `--light-budget`: as many lights as a full cell of Format A holds.
const DEFAULT_BUDGET: u32 = 2 * CAP as u32;

/// One case of the suite.
pub struct LightsCase {
    source: SceneSource,
    tiling: Tiling,
    /// The user's own kernels, each of which runs as an arm.
    ports: Rc<[Port]>,
    seed: u64,
    visible: Visible,
    /// The most lights that shading takes from Format B for a pixel, or `None` if the case does not shade.
    shading_budget: Option<u32>,
    /// Where to save the shaded image. The first right arm takes the path, so the picture is saved once.
    image: Cell<Option<PathBuf>>,
    /// Where to save the heat map, which is taken in the same way.
    heat_map: Cell<Option<PathBuf>>,
    oracle: OnceCell<LightsOracle>,
    shading: OnceCell<Shading>,
}

impl LightsCase {
    pub fn new(
        source: SceneSource,
        tiling: Tiling,
        ports: Rc<[Port]>,
        seed: u64,
        visible: Visible,
        options: &Options,
    ) -> Self {
        Self {
            source,
            tiling,
            ports,
            seed,
            visible,
            shading_budget: options.shade.then(|| options.light_budget.unwrap_or(DEFAULT_BUDGET)),
            image: options.image.clone().filter(|_| options.shade).into(),
            heat_map: options.heat_map.clone().into(),
            oracle: OnceCell::new(),
            shading: OnceCell::new(),
        }
    }

    /// The oracle, which holds the scene and the grid. They are made on first use.
    fn oracle(&self) -> &LightsOracle {
        self.oracle.get_or_init(|| {
            let scene = self.source.scene(self.tiling.resolution, self.seed);
            LightsOracle::new(scene, self.tiling)
        })
    }

    /// The G-buffer and the expected image, which are computed on first use.
    fn shading(&self) -> &Shading {
        self.shading.get_or_init(|| Shading::new(self.oracle()))
    }

    /// The port with this name, or `None` for a built-in arm.
    fn port(&self, arm: &str) -> Option<&Port> {
        self.ports.iter().find(|port| port.name == arm)
    }

    fn promise(&self, arm: &str) -> Result<Promise> {
        match self.port(arm) {
            Some(port) => Ok(port.promise()),
            None => Ok(find_declaration(arm)?.promise),
        }
    }
}

/// Finds the built-in arm with this name, in any letter case.
fn find_declaration(name: &str) -> Result<&'static Declaration> {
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
        let case = self.source.case(self.tiling);
        let case = case.with("visible", value_name(&self.visible)).with("seed", self.seed);
        match self.shading_budget {
            Some(budget) => case.with("shade", true).with("light_budget", budget),
            None => case,
        }
    }

    fn plan(&self, arm: &str, context: &PlanContext) -> Result<Draft> {
        let LightsOracle { grid, scene, .. } = self.oracle();
        let mut frame = FramePlanner::new(grid, scene, self.visible, self.seed, context);
        match self.port(arm) {
            Some(port) => port.add_to(&mut frame)?,
            None => find_declaration(arm)?.add_to(&mut frame)?,
        }
        if let Some(budget) = self.shading_budget {
            // Refuse an image that cannot fit before spending time and memory on computing the expected one.
            let mut image_alone = Draft::default();
            image_alone.output::<[u16; 4]>("image", self.tiling.resolution.pixels().element_product().into());
            image_alone.validate(&context.limits)?;
            frame.add_shading(self.shading().depths.clone(), budget);
        }
        Ok(frame.plan)
    }

    fn check(&self, arm: &str, outputs: &Outputs, _: Option<&Reference>) -> Result<Metrics, Mismatch> {
        let promise = self.promise(arm).map_err(Mismatch::of)?;
        let oracle = self.oracle();
        let mut metrics = oracle.check(promise, outputs)?;
        if let Some(budget) = self.shading_budget {
            let decoded = oracle.decode(promise, outputs)?;
            metrics.extend(self.shading().check(oracle, &decoded, outputs, budget)?);
        }
        Ok(metrics)
    }

    fn save(&self, arm: &str, _rerun: Option<&str>, outputs: &Outputs, is_right: bool) -> Result<()> {
        let grid = &self.oracle().grid;
        if is_right && let Some(path) = self.image.take() {
            picture::save_image(&path, grid, outputs)?;
        }
        if is_right
            && let Some(path) = self.heat_map.take()
            && let Ok(decoded) = self.oracle().decode(self.promise(arm)?, outputs)
        {
            picture::save_heat_map(&path, grid, &picture::lights_per_tile(grid, &decoded))?;
        }
        Ok(())
    }

    /// The oracle leaves an arm free only in where it allocates, in any order that it does not promise, and in
    /// pairs within the rounding margin. So two outputs mean the same exactly when the oracle accepts both.
    fn compare(&self, arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        self.check(arm, left, None)?;
        self.check(arm, right, None)?;
        Ok(())
    }

    fn arguments(&self) -> Vec<String> {
        let mut flags = self.source.flags(self.tiling);
        for port in self.ports.iter() {
            flags.push(("kernels", port.folder.display().to_string()));
        }
        flags.push(("visible", value_name(&self.visible)));
        flags.push(("seed", self.seed.to_string()));
        if let Some(budget) = self.shading_budget {
            flags.push(("light-budget", budget.to_string()));
        }

        let mut arguments = vec![self.suite().to_owned()];
        for (flag, value) in flags {
            arguments.extend([format!("--{flag}"), value]);
        }
        if self.shading_budget.is_some() {
            arguments.push("--shade".into());
        }
        arguments
    }

    fn decode_output(&self, arm: &str, outputs: &Outputs) -> Result<DecodedOutput> {
        let decoded = self.oracle().decode(self.promise(arm)?, outputs);
        let decoded = decoded
            .map_err(|mismatch| Error::Environment(format!("{arm}'s output cannot be read: {mismatch}")))?;
        Ok(present::list_cells(self.oracle(), &decoded))
    }

    fn notices(&self) -> Vec<String> {
        self.source.notices().to_vec()
    }
}
