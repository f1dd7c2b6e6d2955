//! The stages of a pipeline.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// The shader stages that can be compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// A compute shader.
    #[value(alias = "comp")]
    #[serde(alias = "comp")]
    Compute,
    /// A vertex shader.
    #[value(alias = "vert")]
    #[serde(alias = "vert")]
    Vertex,
    /// A fragment or pixel shader.
    #[value(alias = "frag", alias = "pixel")]
    #[serde(alias = "frag", alias = "pixel")]
    Fragment,
    /// A geometry shader.
    #[value(alias = "geom")]
    #[serde(alias = "geom")]
    Geometry,
    /// A tessellation control or hull shader.
    #[value(alias = "tesc", alias = "hull")]
    #[serde(alias = "tesc", alias = "hull")]
    TessellationControl,
    /// A tessellation evaluation or domain shader.
    #[value(alias = "tese", alias = "domain")]
    #[serde(alias = "tese", alias = "domain")]
    TessellationEvaluation,
    /// A task or amplification shader.
    #[value(alias = "amplification")]
    #[serde(alias = "amplification")]
    Task,
    /// A mesh shader.
    Mesh,
    /// A ray generation shader.
    #[value(alias = "rgen")]
    #[serde(alias = "rgen")]
    RayGeneration,
    /// An intersection shader.
    #[value(alias = "rint")]
    #[serde(alias = "rint")]
    Intersection,
    /// An any-hit shader.
    #[value(alias = "rahit")]
    #[serde(alias = "rahit")]
    AnyHit,
    /// A closest-hit shader.
    #[value(alias = "rchit")]
    #[serde(alias = "rchit")]
    ClosestHit,
    /// A miss shader.
    #[value(alias = "rmiss")]
    #[serde(alias = "rmiss")]
    Miss,
    /// A callable shader.
    #[value(alias = "rcall")]
    #[serde(alias = "rcall")]
    Callable,
}

/// The stages of a family can share a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Compute,
    Graphics,
    RayTracing,
}

impl Stage {
    /// The order in which data passes through a graphics pipeline, which starts at a vertex shader or at a task or mesh one.
    pub(crate) const GRAPHICS: [Self; 7] = [
        Self::Vertex,
        Self::TessellationControl,
        Self::TessellationEvaluation,
        Self::Geometry,
        Self::Task,
        Self::Mesh,
        Self::Fragment,
    ];

    pub(crate) fn family(self) -> Family {
        match self {
            Self::Compute => Family::Compute,
            _ if Self::GRAPHICS.contains(&self) => Family::Graphics,
            _ => Family::RayTracing,
        }
    }

    pub(crate) fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Task | Self::Mesh)
    }

    /// As in JSON, and as `--stage` takes it.
    pub(crate) fn name(self) -> String {
        self.to_possible_value().expect("no stage is hidden").get_name().into()
    }

    /// As in a sentence.
    pub(crate) fn words(self) -> String {
        self.name().replace('_', " ")
    }
}
