//! Builds every case of a bench file with all the chosen variants, for the commands that run a whole sweep.

use std::collections::HashSet;
use std::rc::Rc;

use super::case::ArmBuilder;
use super::file::BenchFile;
use super::sweep::ArmVariant;
use super::workload::FileCase;
use crate::plan::{ArmId, CaseArms, Limits};
use crate::saving::{Inputs, OutputFolder};
use crate::shader::Compile;
use crate::{Error, Result};

impl BenchFile {
    /// Builds each case with the `chosen` variants and the reference, checked against their shaders and the
    /// device's limits. `all` is every variant of the file.
    pub fn build_cases(
        &self,
        all: &[ArmVariant],
        chosen: &[ArmId],
        seed: Option<u64>,
        limits: &Limits,
        shaders: &mut dyn Compile,
    ) -> Result<Vec<CaseArms<FileCase>>> {
        let references = self.references_among(all)?;
        let wanted: HashSet<&String> = chosen.iter().chain(&references).map(|id| &id.arm).collect();
        let needed: Vec<&ArmVariant> =
            all.iter().filter(|variant| wanted.contains(&variant.id.arm)).collect();
        // The inputs matter only so that no saved output overwrites one.
        let inputs =
            if self.save_outputs.is_some() { Inputs::new(self.input_paths()) } else { Inputs::default() };
        let inputs = Rc::new(inputs);

        let mut reader = self.data_reader(limits, seed);
        reader.notices.extend(self.arm_notices(all));
        let mut builder = ArmBuilder::new(self, shaders);
        let mut lineups = Vec::new();
        for case in &self.sweep.cases {
            let Some(mut workload) = self.case_without_arms(case, seed, &mut reader)? else { continue };
            builder.add_variants(&mut workload, case, &needed, &mut reader)?;
            workload.input_files = Rc::clone(&inputs);
            workload.check_saving()?;

            let allowed_in_case = |ids: &[ArmId]| -> Vec<ArmId> {
                ids.iter().filter(|id| workload.arms.contains_key(&id.arm)).cloned().collect()
            };
            let arms = allowed_in_case(chosen);
            let case_references = allowed_in_case(&references);
            if arms.is_empty() {
                continue;
            }
            if let Some(ruled_out) = references.first()
                && case_references.is_empty()
                && self.needs_reference()
            {
                return Err(Error::Input(format!(
                    "{}: `where` rules out the reference `{}` at {}; name another with `reference = \"ARM\"`",
                    self.file.path.display(),
                    ruled_out.arm,
                    workload.case
                )));
            }
            lineups.push(CaseArms { workload: Box::new(workload), arms, references: case_references });
        }

        builder.check_that_each_arm_fits()?;
        if let Some(folder) = &self.save_outputs {
            OutputFolder::open(folder)?.check_writable()?;
        }
        if lineups.is_empty() { Err(self.all_ruled_out_error()) } else { Ok(lineups) }
    }

    /// The variants that may serve as the reference, in order of preference.
    fn references_among(&self, all: &[ArmVariant]) -> Result<Vec<ArmId>> {
        let Some(choice) = self.choose_reference(|_| false)? else { return Ok(Vec::new()) };
        let may_serve = |variant: &&ArmVariant| match &choice.variant {
            Some(named) => *variant == named,
            None => variant.arm == choice.arm,
        };
        let references: Vec<ArmId> = all.iter().filter(may_serve).map(|variant| variant.id.clone()).collect();

        if let Some(name) = &self.file.schema.reference
            && references.is_empty()
        {
            let problem = format!("`where` rules out the reference `{name}`; name another");
            return Err(self.file.error(name, problem));
        }
        Ok(references)
    }

    /// Notices for a lone arm that nothing can check, and for each arm that `where` rules out entirely.
    fn arm_notices(&self, all: &[ArmVariant]) -> Vec<String> {
        let path = self.file.path.display();
        let mut notices = Vec::new();
        if self.needs_reference() && all.len() == 1 {
            notices.push(format!(
                "{path}: a lone arm's outputs are only checked against its own other runs; add an arm or `expect`"
            ));
        }
        for (index, arm) in self.file.schema.arm.iter().enumerate() {
            if all.iter().all(|variant| variant.arm != index) {
                notices.push(format!("{path}: `where` rules out every combination of arm `{}`", arm.name));
            }
        }
        notices
    }
}
