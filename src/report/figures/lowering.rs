//! The plots of `lowering`: for each kernel, the time of each build against shaderc's.

use super::{Gallery, Plot};
use crate::report::plot::{Caption, fit_labels, rows};
use crate::report::tables::lowering::rows::build_name;
use crate::results::{LoweredKernel, Lowering};

pub fn gallery(record: &Lowering, name: &str) -> Gallery {
    Gallery {
        title: "Each compiler's time against shaderc's".into(),
        lead: "Right of the line, the WGSL build is slower than the GLSL one. Whiskers are 95% intervals."
            .into(),
        figures: record
            .kernels
            .iter()
            .filter_map(|kernel| kernel_plot(record, name, kernel))
            .collect(),
    }
}

/// Returns `None` if none of the kernel's builds was timed against shaderc's.
fn kernel_plot(record: &Lowering, name: &str, kernel: &LoweredKernel) -> Option<Plot> {
    let device = record.device.as_ref()?;
    let run = kernel.timed_in.as_ref()?;
    let compared = kernel
        .builds
        .iter()
        .filter_map(|build| Some((build_name(build), build.to_shaderc.as_ref()?)));
    let (names, ratios): (Vec<_>, Vec<_>) = compared.unzip();
    if ratios.is_empty() {
        return None;
    }

    let (labels, key) = fit_labels(&names, rows::MAX_LABEL_LENGTH);
    let builds: Vec<_> = labels.into_iter().zip(ratios).collect();
    let notes = vec![format!("{} in {} {}", run.arm, run.suite, run.case), super::measured_on(device)];
    let caption = Caption { title: kernel.name.clone(), notes };
    Some(Plot {
        name: format!("{name} {}", kernel.name),
        description: format!("Plot of each compiler's time: {}", kernel.name),
        svg: rows::draw_ratios(&caption, "shaderc's", &builds),
        key,
    })
}
