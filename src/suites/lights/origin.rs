//! Which scenes the options ask for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scene::{self, Loaded, Scene};
use super::{Resolution, SceneKind, WINDOW, given_or, spelling};
use crate::results::Case;
use crate::{Error, Result};

/// Where a scene comes from.
#[derive(Clone)]
pub enum Origin {
    Generated { kind: SceneKind, count: u32 },
    File { path: PathBuf, loaded: Arc<Loaded> },
}

/// The options that choose scenes, as the user gave them.
pub struct Choice<'a> {
    pub input: Option<&'a Path>,
    pub scenes: &'a [SceneKind],
    pub resolutions: &'a [Resolution],
    pub counts: &'a [u32],
}

impl Choice<'_> {
    /// Every scene at every resolution. The arguments are the defaults for generated scenes.
    pub fn resolve(&self, resolutions: &[Resolution], counts: &[u32]) -> Result<Vec<(Origin, Resolution)>> {
        if let Some(path) = self.input {
            if !self.counts.is_empty() || !self.scenes.is_empty() {
                return Err(Error::Input(format!(
                    "--lights and --scene describe a generated scene; leave them out to use {}",
                    path.display()
                )));
            }
            let loaded = Arc::new(scene::load(path)?);
            let own = [loaded.resolution.unwrap_or(WINDOW)];
            let origin = Origin::File { path: path.into(), loaded };
            return Ok(given_or(self.resolutions, &own).iter().map(|&size| (origin.clone(), size)).collect());
        }
        self.counts.iter().try_for_each(|&count| scene::check_count(count as usize)).map_err(Error::Input)?;
        let mut chosen = Vec::new();
        for &kind in given_or(self.scenes, &[SceneKind::default()]) {
            for &resolution in given_or(self.resolutions, resolutions) {
                let counts = given_or(self.counts, counts).iter();
                chosen.extend(counts.map(|&count| (Origin::Generated { kind, count }, resolution)));
            }
        }
        Ok(chosen)
    }
}

impl Origin {
    pub fn scene(&self, resolution: Resolution, seed: u64) -> Scene {
        match self {
            &Self::Generated { kind, count } => scene::generate(kind, count, resolution, seed),
            Self::File { loaded, .. } => loaded.scene.clone(),
        }
    }

    pub fn case(&self, resolution: Resolution) -> Case {
        let case = Case::default().with("resolution", resolution.to_string());
        match self {
            Self::Generated { kind, count } => case.with("lights", *count).with("scene", spelling(kind)),
            Self::File { path, loaded } => {
                case.with("lights", loaded.scene.visible().count()).with("input", path.display().to_string())
            }
        }
    }

    /// What the user should know about how a file was read.
    pub fn notices(&self) -> &[String] {
        match self {
            Self::Generated { .. } => &[],
            Self::File { loaded, .. } => &loaded.notices,
        }
    }
}
