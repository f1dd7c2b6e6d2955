//! Chooses which attachments of a draw's render pass go into its bench file.

use ash::vk;

use super::super::images::ImageUse;
use super::super::refusal::{DrawObstacle, LiftRefusal};
use super::super::shaders::LiftedStages;
use crate::layer::lifting::{DrawDescription, ImageViewDescription};
use crate::layer::render_state::TargetSettings;
use crate::plan::reflection::locations;
use crate::plan::{Stage, TexelFormat};

/// The attachments that a draw uses, each as the index of its [`ImageUse`].
pub struct DrawTargets {
    /// By location, up to the fragment shader's last output.
    pub colours: Vec<Option<(usize, TargetSettings)>>,
    pub depth: Option<usize>,
    /// Whether the draw tests the stencil of `depth`.
    pub has_stencil: bool,
}

impl DrawTargets {
    /// Adds the attachments that a draw tests or writes to `uses`. A colour attachment that it cannot change is left out.
    pub fn gather(
        stages: &LiftedStages,
        draw: &DrawDescription,
        uses: &mut Vec<ImageUse>,
    ) -> Result<Self, LiftRefusal> {
        let fragment = stages.get(Stage::Fragment);
        let outputs = fragment
            .map(|stage| locations(&stage.shader.module.reflection.outputs))
            .unwrap_or_default();
        let mut add = |name: String, view: &ImageViewDescription, writes| {
            let format = TexelFormat::from_vulkan(view.format)
                .ok_or(DrawObstacle::Format(vk::Format::from_raw(view.format)))?;
            uses.push(ImageUse { name, view: view.clone(), format, writes, stencil: None });
            Ok::<_, DrawObstacle>(uses.len() - 1)
        };

        let mut colours = Vec::new();
        for (location, view) in (0..).zip(&draw.colours) {
            let settings = draw.state.output.targets.get(&location).copied().unwrap_or_default();
            let is_written = outputs.contains_key(&location) && settings.write_mask != 0 && !settings.is_off;
            let Some(view) = view.as_ref().filter(|_| is_written) else { continue };
            let name = if draw.colours.len() == 1 { "target".into() } else { format!("target{location}") };
            colours.resize(location as usize, None);
            colours.push(Some((add(name, view, true)?, settings)));
        }

        let settings = &draw.state.depth;
        let has_stencil = |view: &&ImageViewDescription| {
            TexelFormat::from_vulkan(view.format).is_some_and(|format| format.has_stencil)
        };
        let stencil = draw.stencil.as_ref().filter(has_stencil);
        let has_depth = |view: &&ImageViewDescription| {
            TexelFormat::from_vulkan(view.format).is_some_and(TexelFormat::is_depth)
        };
        let mut depth = None;
        if let Some(view) = draw.depth.as_ref().filter(has_depth)
            && (settings.tests || stencil.is_some())
        {
            let index = add("depth".into(), view, settings.tests && settings.writes)?;
            uses[index].stencil = stencil.cloned();
            depth = Some(index);
        } else if stencil.is_some() {
            return Err(DrawObstacle::Feature("a stencil that has no depth").into());
        }
        if colours.is_empty() && depth.is_none() {
            return Err(DrawObstacle::NoTarget.into());
        }
        // A bench file warns of an output that is not listed, even as discarded.
        let output_count = outputs.keys().last().map_or(0, |&last| last as usize + 1);
        colours.resize(output_count, None);
        Ok(Self { colours, depth, has_stencil: stencil.is_some() })
    }
}
