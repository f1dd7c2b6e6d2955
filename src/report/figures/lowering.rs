//! The plots of a lowering comparison: each build of a kernel against shaderc's.

use super::{Gallery, Plot};
use crate::report::plot::{Caption, rows, tell_apart};
use crate::report::tables::lowering::build_name;
use crate::results::{LoweredKernel, Lowering};

pub fn gallery(record: &Lowering, name: &str) -> Gallery {
    Gallery {
        title: "Each compiler's time against shaderc's".into(),
        lead: "Right of the line, the WGSL build is slower than the GLSL one. Whiskers are 95% intervals."
            .into(),
        figures: record
            .kernels
            .iter()
            .filter_map(|kernel| figure(record, name, kernel))
            .collect(),
    }
}

fn figure(record: &Lowering, name: &str, kernel: &LoweredKernel) -> Option<Plot> {
    let device = record.device.as_ref()?;
    let timed = kernel.timed_in.as_ref()?;
    let builds = kernel
        .builds
        .iter()
        .filter_map(|build| Some((build_name(build), build.to_shaderc.as_ref()?)));
    let (names, ratios): (Vec<_>, Vec<_>) = builds.unzip();
    let (labels, key) = tell_apart(names, rows::LABEL);
    let builds: Vec<_> = labels.into_iter().zip(ratios).collect();
    let notes = vec![format!("{} in {} {}", timed.arm, timed.suite, timed.case), super::measured_on(device)];
    (!builds.is_empty()).then(|| Plot {
        name: format!("{name} {}", kernel.name),
        description: format!("Plot of each compiler's time: {}", kernel.name),
        svg: rows::ratios(&Caption { title: kernel.name.clone(), notes }, "shaderc's", &builds),
        key,
    })
}
