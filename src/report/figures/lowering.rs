//! The plots of a lowering comparison: each build of a kernel against shaderc's.

use super::{Figure, Gallery};
use crate::report::plot::{Caption, rows};
use crate::results::{Build, LoweredKernel, Lowering};

pub fn gallery(record: &Lowering, name: &str) -> Gallery {
    Gallery {
        title: "Each compiler's time against shaderc's".into(),
        lead: "Right of the line, the WGSL build is slower than the GLSL one. Whiskers are 95% intervals, and a \
               hollow mark means that no difference was shown."
            .into(),
        figures: record.kernels.iter().filter_map(|kernel| figure(record, name, kernel)).collect(),
    }
}

fn figure(record: &Lowering, name: &str, kernel: &LoweredKernel) -> Option<Figure> {
    let (device, timed) = (record.device.as_ref()?, kernel.timed_in.as_ref()?);
    let label = |build: &Build| match &build.remedy {
        Some(remedy) => format!("{} + {}", build.compiler, remedy.name),
        None => build.compiler.clone(),
    };
    let builds = kernel.builds.iter().filter_map(|build| Some((label(build), build.to_shaderc.as_ref()?)));
    let builds: Vec<_> = builds.collect();
    let notes = vec![format!("{} in {} {}", timed.arm, timed.suite, timed.case), super::measured_on(device)];
    (!builds.is_empty()).then(|| Figure {
        name: format!("{name} {}", kernel.name),
        description: format!("Plot of each compiler's time: {}", kernel.name),
        svg: rows::ratios(&Caption { title: kernel.name.clone(), notes }, "shaderc", &builds),
        key: Vec::new(),
    })
}
