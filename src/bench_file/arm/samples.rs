//! How a draw treats samples: the keys `resolve`, `alpha_to_coverage`, `sample_mask` and `sample_shading`.

use super::PassAssembler;
use crate::Result;
use crate::plan::draw::{Attachment, Multisampling};
use crate::plan::reflection::{Reflection, Varying};
use crate::plan::{ResourceView, Stage};
use crate::toml_file::file::SpannedValue;

impl PassAssembler<'_, '_, '_> {
    /// The state of a draw into these attachments, which must all have as many samples.
    pub fn multisampling<'t>(
        &mut self,
        attachments: impl Iterator<Item = &'t Attachment>,
    ) -> Result<Multisampling> {
        let scope = self.scope;
        let pass = self.pass;
        let mut counts: Vec<u32> = attachments
            .map(|attachment| self.store.image(&attachment.view).samples)
            .collect();
        counts.dedup();
        let samples = match counts[..] {
            [] => 1,
            [samples] => samples,
            _ => {
                let place = pass.target.as_ref().unwrap_or(&pass.shader);
                return Err(
                    scope.error(place, "a draw's targets and depth need as many `samples`; make them agree")
                );
            }
        };

        let alpha_to_coverage = pass.alpha_to_coverage.unwrap_or(false);
        if alpha_to_coverage && !self.reflection(Stage::Fragment).is_some_and(writes_first_alpha) {
            let problem =
                "`alpha_to_coverage` needs a fragment shader that writes alpha at location 0; remove it";
            return Err(scope.error(&pass.shader, problem));
        }

        let mask = pass
            .sample_mask
            .as_ref()
            .map_or(Ok(u32::MAX), |value| scope.u32_at_least(value, 0))?;
        let mut shading = None;
        if let Some(value) = &pass.sample_shading {
            let share = self.finite_float(value)?;
            if !(0.0..=1.0).contains(&share.0) {
                return Err(scope.error(value, "give the share of samples that are shaded, from 0 to 1"));
            }
            shading = Some(share);
        }
        Ok(Multisampling { samples, mask, alpha_to_coverage, shading })
    }

    /// The view that `name` gives in `resolve`, for the target that is called `target_name`.
    pub fn resolve_view(
        &mut self,
        name: &SpannedValue,
        target_name: &SpannedValue,
        target: &ResourceView,
    ) -> Result<ResourceView> {
        let source = *self.store.image(target);
        let (view, format) = self.attachment_view(name)?;
        let problem = if source.samples == 1 {
            format!("{target_name} has one sample, so there is nothing to resolve; give it `samples`")
        } else if self.store.image(&view).samples > 1 || format != source.format {
            format!(
                "{target_name} cannot be resolved to {name}; give that one sample, and the format {}",
                source.format
            )
        } else {
            return Ok(view);
        };
        Err(self.scope.error(name, problem))
    }
}

fn writes_first_alpha(fragment: &Reflection) -> bool {
    let has_alpha = |output: &Varying| output.component + output.count > 3 && !output.second_source;
    fragment.outputs.iter().any(|output| output.location == 0 && has_alpha(output))
}
