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

    /// Checks the arms as [`Self::verify`] does, and then times those that are right against each other.
    pub fn bench(&self) -> Result<Results> {
        self.run(Some(&self.timing), &())
    }

    /// Runs as [`Self::bench`] does if `timing` is given, and otherwise as [`Self::verify`] does. `progress`
    /// is told what is under way, and can stop the run.
    pub fn run(&self, timing: Option<&Timing>, progress: &dyn Progress) -> Result<Results> {
        let file = self.to_bench_file()?;
        let selection = self.selection();

        // The layouts of the outputs of each case, by the case's text. They are noted while the cases still exist.
        let mut layouts = HashMap::new();
        let request = BenchRequest { selection: &selection, timing, keeps_outputs: true, progress };
        let (record, extras) = request.run(|cache| {
            let mut harness = selection.open_device(cache, progress)?;
            let lineups = selection.make_file_cases(&file, &mut harness)?;
            for CaseArms { workload, .. } in &lineups {
                layouts.insert(workload.case.to_string(), workload.output_layouts());
            }
            Ok((harness, lineups.into_iter().map(CaseArms::into_dyn).collect()))
        })?;

        let mut outputs = Vec::new();
        for (result, extras) in record.results.iter().zip(extras) {
            let case_layouts = &layouts[&result.case.to_string()];
            outputs.push(to_arrays(case_layouts, &extras.outputs.unwrap_or_default()));
        }
        Ok(Results { record, outputs })
    }

    /// The experiment's settings, in the form that the commands take.
    fn selection(&self) -> Selection {
        let mut selection = Selection {
            compilers: self.compilers.clone(),
            device: self.device.clone(),
            places: self.places.clone(),
            sanitize: self.sanitize,
            timeout: self.timeout,
            worker: self.worker.clone(),
            ..Selection::default()
        };
        selection.cases.seed = self.seed;
        selection
    }
}

/// The outputs of one run as typed arrays. An output that was not read back in full is left out.
fn to_arrays(layouts: &[OutputLayout], outputs: &Outputs) -> IndexMap<String, Array> {
    let mut arrays = IndexMap::new();
    for layout in layouts {
        if let Some(values) = layout.values(outputs) {
            arrays.insert(layout.name.clone(), Array(values));
        }
    }
    arrays
}
