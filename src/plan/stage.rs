//! The stages of a pipeline.

use serde::{Deserialize, Serialize};

/// The shader stages that can be compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[non_exhaustive]
pub enum Stage {
    /// A compute shader.
    Compute,
    /// A vertex shader.
    Vertex,
    /// A fragment or pixel shader.
    Fragment,
    /// A geometry shader.
    Geometry,
    /// A tessellation control or hull shader.
    TessellationControl,
    /// A tessellation evaluation or domain shader.
    TessellationEvaluation,
    /// A task or amplification shader.
    Task,
    /// A mesh shader.
    Mesh,
    /// A ray generation shader.
    RayGeneration,
    /// An intersection shader.
    Intersection,
    /// An any-hit shader.
    AnyHit,
    /// A closest-hit shader.
    ClosestHit,
    /// A miss shader.
    Miss,
    /// A callable shader.
    Callable,
}

/// The kind of pipeline that a stage belongs to. Only stages of one family can share a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageFamily {
    Compute,
    Graphics,
    RayTracing,
}

impl Stage {
    pub(crate) const ALL: [Self; 14] = [
        Self::Compute,
        Self::Vertex,
        Self::Fragment,
        Self::Geometry,
        Self::TessellationControl,
        Self::TessellationEvaluation,
        Self::Task,
        Self::Mesh,
        Self::RayGeneration,
        Self::Intersection,
        Self::AnyHit,
        Self::ClosestHit,
        Self::Miss,
        Self::Callable,
    ];

    /// The graphics stages, in the order in which data passes through them. A pipeline starts either at a vertex
    /// shader, or at a task or mesh shader.
    pub(crate) const GRAPHICS: [Self; 7] = [
        Self::Vertex,
        Self::TessellationControl,
        Self::TessellationEvaluation,
        Self::Geometry,
        Self::Task,
        Self::Mesh,
        Self::Fragment,
    ];

    pub(crate) fn family(self) -> StageFamily {
        match self {
            Self::Compute => StageFamily::Compute,
            _ if Self::GRAPHICS.contains(&self) => StageFamily::Graphics,
            _ => StageFamily::RayTracing,
        }
    }

    pub(crate) fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Task | Self::Mesh)
    }

    /// The stage's name in JSON, and for `--stage`.
    pub(crate) fn name(self) -> &'static str {
        self.spellings()[0]
    }

    /// The other names that files and flags may use.
    pub(crate) fn aliases(self) -> &'static [&'static str] {
        &self.spellings()[1..]
    }

    /// The stage's name, and then its aliases.
    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::Compute => &["compute", "comp"],
            Self::Vertex => &["vertex", "vert"],
            Self::Fragment => &["fragment", "frag", "pixel"],
            Self::Geometry => &["geometry", "geom"],
            Self::TessellationControl => &["tessellation_control", "tesc", "hull"],
            Self::TessellationEvaluation => &["tessellation_evaluation", "tese", "domain"],
            Self::Task => &["task", "amplification"],
            Self::Mesh => &["mesh"],
            Self::RayGeneration => &["ray_generation", "rgen"],
            Self::Intersection => &["intersection", "rint"],
            Self::AnyHit => &["any_hit", "rahit"],
            Self::ClosestHit => &["closest_hit", "rchit"],
            Self::Miss => &["miss", "rmiss"],
            Self::Callable => &["callable", "rcall"],
        }
    }

    /// The stage's name in a sentence, such as `any hit`.
    pub(crate) fn prose_name(self) -> String {
        self.name().replace('_', " ")
    }
}

/// The error for a name that no [`Stage`] has.
#[derive(Debug, thiserror::Error)]
#[error("unknown stage `{name:.60}`; use {}", Stage::ALL.map(Stage::name).join(", "))]
pub struct UnknownStage {
    name: String,
}

impl TryFrom<String> for Stage {
    type Error = UnknownStage;

    fn try_from(name: String) -> Result<Self, UnknownStage> {
        let found = Self::ALL.into_iter().find(|stage| stage.spellings().contains(&name.as_str()));
        found.ok_or(UnknownStage { name })
    }
}
