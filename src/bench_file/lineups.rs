//! Every case of a bench file, with all its chosen arms built.

use std::collections::HashSet;

use super::case::ArmBuilder;
use super::file::{BenchFile, ReferenceChoice};
use super::sweep::ArmVariant;
use super::workload::FileCase;
use crate::plan::{ArmId, CaseArms, Limits};
use crate::saving::{Inputs, OutputFolder};
use crate::shader::Compile;
use crate::{Error, Result};

impl BenchFile {
    /// Checks the chosen ones among `all` its arms, and the reference, in every case, against their shaders and the device.
    pub fn lineups(
        &self,
        all: &[ArmVariant],
        chosen: &[ArmId],
        seed: Option<u64>,
        limits: &Limits,
        shaders: &mut dyn Compile,
    ) -> Result<Vec<CaseArms<FileCase>>> {
        let references = self.references_among(all)?;
        let wanted: HashSet<&String> = chosen.iter().chain(&references).map(|id| &id.arm).collect();
        let needed: Vec<&ArmVariant> = all.iter().filter(|tuned| wanted.contains(&tuned.id.arm)).collect();
        let inputs = self
            .save_outputs
            .as_ref()
            .map(|_| Inputs::new(self.inputs()))
            .unwrap_or_default();

        let mut reader = self.reader(limits, seed);
        reader.notices.extend(self.notices_of_arms(all));
        let mut builder = ArmBuilder::new(self, shaders);
        let mut lineups = Vec::new();
        for case in &self.sweep.cases {
            let Some(mut workload) = self.case_without_arms(case, seed, &mut reader)? else { continue };
            builder.add_arms(&mut workload, case, &needed, &mut reader)?;
            workload.check_saving(&inputs)?;
            let allowed_here = |ids: &[ArmId]| -> Vec<ArmId> {
                ids.iter().filter(|id| workload.arms.contains_key(&id.arm)).cloned().collect()
            };
            let arms = allowed_here(chosen);
            let references_here = allowed_here(&references);
            if arms.is_empty() {
                continue;
            }
            if let Some(ruled_out) = references.first()
                && references_here.is_empty()
                && self.needs_reference()
            {
                return Err(Error::Input(format!(
                    "{}: `where` rules out the reference `{}` at {}; name another with `reference = \"ARM\"`",
                    self.file.path.display(),
                    ruled_out.arm,
                    workload.case
                )));
            }
            lineups.push(CaseArms { workload: Box::new(workload), arms, references: references_here });
        }
        builder.check_that_each_arm_fits()?;
        if let Some(folder) = &self.save_outputs {
            OutputFolder::open(folder)?.check_writable()?;
        }
        if lineups.is_empty() { Err(self.nothing_left()) } else { Ok(lineups) }
    }

    /// The combinations that may be the reference, in order.
    fn references_among(&self, all: &[ArmVariant]) -> Result<Vec<ArmId>> {
        let Some(ReferenceChoice { arm, combination }) = self.reference(|_| false)? else {
            return Ok(Vec::new());
        };
        let may_serve =
            |tuned: &&ArmVariant| tuned.arm == arm && combination.iter().all(|named| named == *tuned);
        let references: Vec<ArmId> = all.iter().filter(may_serve).map(|tuned| tuned.id.clone()).collect();
        match &self.file.schema.reference {
            Some(named) if references.is_empty() => Err(self
                .file
                .error(named, format!("`where` rules out the reference `{named}`; name another"))),
            _ => Ok(references),
        }
    }

    fn notices_of_arms(&self, all: &[ArmVariant]) -> Vec<String> {
        let path = self.file.path.display();
        let mut notices = Vec::new();
        if self.needs_reference() && all.len() == 1 {
            notices.push(format!(
                "{path}: a lone arm's outputs are only checked against its own other runs; add an arm or `expect`"
            ));
        }
        for (index, arm) in self.file.schema.arm.iter().enumerate() {
            if all.iter().all(|tuned| tuned.arm != index) {
                notices.push(format!("{path}: `where` rules out every combination of arm `{}`", arm.name));
            }
        }
        notices
    }
}
