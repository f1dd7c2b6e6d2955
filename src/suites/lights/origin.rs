//! Which scenes and grids the options ask for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scene::{self, Scene, SceneFile};
use super::tiling::{DEFAULT_SLICES, DEFAULT_TILE, Tiling};
use super::{Resolution, SceneKind, WINDOW, given_or, spelling};
use crate::results::Case;
use crate::{Error, Result};

/// Where a scene comes from.
#[derive(Clone)]
pub enum SceneSource {
    Generated { kind: SceneKind, lights: u32, decals: u32 },
    File { path: PathBuf, loaded: Arc<SceneFile> },
}

/// The options that choose scenes and grids, as the user gave them.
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
    /// Every scene on every grid. The arguments are the defaults for generated scenes.
    pub fn resolve(&self, resolutions: &[Resolution], lights: &[u32]) -> Result<Vec<(SceneSource, Tiling)>> {
        if let Some(path) = self.input {
            return self.resolve_file(path);
        }
        let mut counts = Vec::new();
        for &lights in given_or(self.lights, lights) {
            for &decals in given_or(self.decals, &[0]) {
                scene::check_count(lights as usize, decals as usize).map_err(Error::Input)?;
                counts.push((lights, decals));
            }
        }
        let mut chosen = Vec::new();
        let tilings = self.tilings(resolutions, None, None)?;
        for &kind in given_or(self.scenes, &[SceneKind::default()]) {
            for &tiling in &tilings {
                let origins =
                    counts
                        .iter()
                        .map(|&(lights, decals)| SceneSource::Generated { kind, lights, decals });
                chosen.extend(origins.map(|origin| (origin, tiling)));
            }
        }
        Ok(chosen)
    }

    fn resolve_file(&self, path: &Path) -> Result<Vec<(SceneSource, Tiling)>> {
        if !self.lights.is_empty() || !self.decals.is_empty() || !self.scenes.is_empty() {
            return Err(Error::Input(format!(
                "--lights, --decals and --scene describe a generated scene; leave them out to use {}",
                path.display()
            )));
        }
        let loaded = Arc::new(scene::load(path)?);
        let tilings = self.tilings(&[loaded.resolution.unwrap_or(WINDOW)], loaded.tile, loaded.slices)?;
        let origin = SceneSource::File { path: path.into(), loaded };
        Ok(tilings.into_iter().map(|tiling| (origin.clone(), tiling)).collect())
    }

    /// The arguments stand in for the options that were not given.
    fn tilings(
        &self,
        resolutions: &[Resolution],
        tile: Option<u32>,
        slices: Option<u32>,
    ) -> Result<Vec<Tiling>> {
        let mut tilings = Vec::new();
        for &resolution in given_or(self.resolutions, resolutions) {
            for &tile in given_or(self.tiles, &[tile.unwrap_or(DEFAULT_TILE)]) {
                for &slices in given_or(self.slices, &[slices.unwrap_or(DEFAULT_SLICES)]) {
                    tilings.push(Tiling::new(resolution, tile, slices).map_err(Error::Input)?);
                }
            }
        }
        Ok(tilings)
    }
}

impl SceneSource {
    pub fn scene(&self, resolution: Resolution, seed: u64) -> Scene {
        match self {
            &Self::Generated { kind, lights, decals } => {
                scene::generate(kind, lights, decals, resolution, seed)
            }
            Self::File { loaded, .. } => loaded.scene.clone(),
        }
    }

    pub fn case(&self, tiling: Tiling) -> Case {
        let counted = |lights: usize, decals: usize| {
            let case = tiling.case().with("lights", lights);
            if decals > 0 { case.with("decals", decals) } else { case }
        };
        match self {
            &Self::Generated { kind, lights, decals } => {
                counted(lights as usize, decals as usize).with("scene", spelling(&kind))
            }
            Self::File { path, loaded } => {
                counted(loaded.scene.visible().count(), loaded.scene.visible_decals().count())
                    .with("input", path.display().to_string())
            }
        }
    }

    /// The flags that choose this scene and this grid, with their values.
    pub fn flags(&self, tiling: Tiling) -> Vec<(&'static str, String)> {
        let (mut flags, own_tile, own_slices) = match self {
            Self::Generated { kind, lights, decals } => {
                let mut flags = vec![("lights", lights.to_string()), ("scene", spelling(kind))];
                flags.extend((*decals > 0).then(|| ("decals", decals.to_string())));
                (flags, None, None)
            }
            Self::File { path, loaded } => {
                (vec![("input", path.display().to_string())], loaded.tile, loaded.slices)
            }
        };
        let Tiling { resolution, tile, slices } = tiling;
        flags.push(("resolution", resolution.to_string()));
        flags.extend((tile != own_tile.unwrap_or(DEFAULT_TILE)).then(|| ("tile", tile.to_string())));
        flags
            .extend((slices != own_slices.unwrap_or(DEFAULT_SLICES)).then(|| ("slices", slices.to_string())));
        flags
    }

    /// What the user should know about how a file was read.
    pub fn notices(&self) -> &[String] {
        match self {
            Self::Generated { .. } => &[],
            Self::File { loaded, .. } => &loaded.notices,
        }
    }
}
