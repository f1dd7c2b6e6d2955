//! Runs an experiment as `bench` and `verify` run a bench file.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::array::Array;
use super::description::Experiment;
use super::results::Results;
use crate::bench::{BenchRequest, Selection, Timing};
use crate::bench_file::OutputLayout;
use crate::plan::{CaseArms, Outputs};
use crate::{Progress, Result};

impl Experiment {
    /// Checks each arm's outputs. **The shaders run in this process**, unless [`Self::worker`] is set.
    ///
    /// A wrong output is a result and no error, so follow this with [`Results::assert_verified`]. An error is a mistake
    /// in the experiment, such as a shader that does not compile, or a machine with no Vulkan device.
    pub fn verify(&self) -> Result<Results> {
        self.run(None, &())
    }

    /// As [`Self::verify`], and then times the arms that are right against each other.
    pub fn bench(&self) -> Result<Results> {
        self.run(Some(&self.timing), &())
    }

    /// Either of those, with a `progress` that is told what is under way and can stop it.
    pub fn run(&self, timing: Option<&Timing>, progress: &dyn Progress) -> Result<Results> {
        let file = self.to_bench_file()?;
        let selection = self.selection();
        // By the case's text.
        let mut layouts = HashMap::new();
        let request = BenchRequest { selection: &selection, timing, keeps_outputs: true, progress };
        let (record, kept) = request.run(|cache| {
            let mut harness = selection.open_device(cache, progress)?;
            let lineups = selection.lineups_of(&file, &mut harness)?;
            for CaseArms { workload, .. } in &lineups {
                layouts.insert(workload.case.to_string(), workload.output_layouts());
            }
            Ok((harness, lineups.into_iter().map(CaseArms::into_dyn).collect()))
        })?;
        let mut outputs = Vec::new();
        for (result, kept) in record.results.iter().zip(kept) {
            outputs.push(arrays(&layouts[&result.case.to_string()], &kept.outputs.unwrap_or_default()));
        }
        Ok(Results { record, outputs })
    }

    fn selection(&self) -> Selection {
        let mut selection = Selection {
            compilers: self.compilers.clone(),
            device: self.device.clone(),
            sanitize: self.sanitize,
            timeout: self.timeout,
            worker: self.worker.clone(),
            ..Selection::default()
        };
        selection.cases.seed = self.seed;
        selection
    }
}

fn arrays(layouts: &[OutputLayout], outputs: &Outputs) -> IndexMap<String, Array> {
    let array = |layout: &OutputLayout| Some((layout.name.clone(), Array(layout.values(outputs)?)));
    layouts.iter().filter_map(array).collect()
}
