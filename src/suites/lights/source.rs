//! Turns the options into a list of scenes and tilings, for the suite's cases and for `vkarms tightness`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scene::{self, Scene, SceneFile};
use super::tiling::{DEFAULT_SLICES, DEFAULT_TILE, Tiling};
use super::{Resolution, SceneKind, WINDOW, given_or, value_name};
use crate::results::Case;
use crate::{Error, Result};

/// Where a scene comes from.
#[derive(Clone)]
pub enum SceneSource {
    Generated { kind: SceneKind, lights: u32, decals: u32 },
    File { path: PathBuf, file: Arc<SceneFile> },
}

/// The options that choose scenes and tilings, as the user gave them. An empty list stands for the default.
pub struct SceneOptions<'a> {
    pub input: Option<&'a Path>,
    pub scenes: &'a [SceneKind],
    pub resolutions: &'a [Resolution],
    pub tiles: &'a [u32],
    pub slices: &'a [u32],
    pub lights: &'a [u32],
    pub decals: &'a [u32],
}

impl SceneOptions<'_> {
    /// Every scene that the options ask for, with every tiling. The arguments are the defaults for generated scenes.
    pub fn resolve(
        &self,
        default_resolutions: &[Resolution],
        default_lights: &[u32],
    ) -> Result<Vec<(SceneSource, Tiling)>> {
        if let Some(path) = self.input {
            return self.resolve_file(path);
        }

        let mut counts = Vec::new();
        for &lights in given_or(self.lights, default_lights) {
            for &decals in given_or(self.decals, &[0]) {
                scene::check_count(lights as usize, decals as usize)
                    .map_err(|error| Error::Input(error.to_string()))?;
                counts.push((lights, decals));
            }
        }
        let tilings = self.tilings(default_resolutions, DEFAULT_TILE, DEFAULT_SLICES)?;

        let mut scenes = Vec::new();
        for &kind in given_or(self.scenes, &[SceneKind::default()]) {
            for &tiling in &tilings {
                for &(lights, decals) in &counts {
                    scenes.push((SceneSource::Generated { kind, lights, decals }, tiling));
                }
            }
        }
        Ok(scenes)
    }

    /// The scene in a file, with every tiling. The file may give defaults for the tiling, which the flags override.
    fn resolve_file(&self, path: &Path) -> Result<Vec<(SceneSource, Tiling)>> {
        if !self.lights.is_empty() || !self.decals.is_empty() || !self.scenes.is_empty() {
            return Err(Error::Input(format!(
                "--lights, --decals and --scene describe a generated scene; leave them out to use {}",
                path.display()
            )));
        }
        let file = Arc::new(scene::load(path)?);
        let resolution = file.resolution.unwrap_or(WINDOW);
        let source = SceneSource::File { path: path.into(), file };
        let tilings = self.tilings(&[resolution], source.default_tile(), source.default_slices())?;
        Ok(tilings.into_iter().map(|tiling| (source.clone(), tiling)).collect())
    }

    /// Every combination of a resolution, a tile size and a number of slices.
    fn tilings(
        &self,
        default_resolutions: &[Resolution],
        default_tile: u32,
        default_slices: u32,
    ) -> Result<Vec<Tiling>> {
        let mut tilings = Vec::new();
        for &resolution in given_or(self.resolutions, default_resolutions) {
            for &tile in given_or(self.tiles, &[default_tile]) {
                for &slices in given_or(self.slices, &[default_slices]) {
                    let tiling = Tiling::new(resolution, tile, slices)
                        .map_err(|error| Error::Input(error.to_string()))?;
                    tilings.push(tiling);
                }
            }
        }
        Ok(tilings)
    }
}

impl SceneSource {
    /// Generates the scene, or copies the file's. Only a generated scene depends on the resolution and the seed.
    pub fn scene(&self, resolution: Resolution, seed: u64) -> Scene {
        match self {
            &Self::Generated { kind, lights, decals } => {
                scene::generate(kind, lights, decals, resolution, seed)
            }
            Self::File { file, .. } => file.scene.clone(),
        }
    }

    /// The tile size that this scene has unless `--tile` is given.
    fn default_tile(&self) -> u32 {
        match self {
            Self::Generated { .. } => DEFAULT_TILE,
            Self::File { file, .. } => file.tile.unwrap_or(DEFAULT_TILE),
        }
    }

    /// The number of slices that this scene has unless `--slices` is given.
    fn default_slices(&self) -> u32 {
        match self {
            Self::Generated { .. } => DEFAULT_SLICES,
            Self::File { file, .. } => file.slices.unwrap_or(DEFAULT_SLICES),
        }
    }

    /// The axes that name this scene and tiling in results. Of a file's lights and decals, only the visible count.
    pub fn case(&self, tiling: Tiling) -> Case {
        let case_with_counts = |lights: usize, decals: usize| {
            let case = tiling.case().with("lights", lights);
            if decals > 0 { case.with("decals", decals) } else { case }
        };
        match self {
            &Self::Generated { kind, lights, decals } => {
                case_with_counts(lights as usize, decals as usize).with("scene", value_name(&kind))
            }
            Self::File { path, file } => {
                let lights = file.scene.visible_lights().count();
                let decals = file.scene.visible_decals().count();
                case_with_counts(lights, decals).with("input", path.display().to_string())
            }
        }
    }

    /// The flags that choose just this scene and tiling, without their dashes and each with its value.
    pub fn flags(&self, tiling: Tiling) -> Vec<(&'static str, String)> {
        let mut flags = Vec::new();
        match self {
            Self::Generated { kind, lights, decals } => {
                flags.push(("lights", lights.to_string()));
                flags.push(("scene", value_name(kind)));
                if *decals > 0 {
                    flags.push(("decals", decals.to_string()));
                }
            }
            Self::File { path, .. } => flags.push(("input", path.display().to_string())),
        }

        flags.push(("resolution", tiling.resolution.to_string()));
        if tiling.tile != self.default_tile() {
            flags.push(("tile", tiling.tile.to_string()));
        }
        if tiling.slices != self.default_slices() {
            flags.push(("slices", tiling.slices.to_string()));
        }
        flags
    }

    /// What the user should know about how a file was read.
    pub fn notices(&self) -> &[String] {
        match self {
            Self::Generated { .. } => &[],
            Self::File { file, .. } => &file.notices,
        }
    }
}
