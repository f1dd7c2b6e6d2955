//! Which job each flag that chooses cases belongs to.

use crate::{bench_file, suites};

pub struct Flag {
    pub name: &'static str,
    pub owner: Owner,
    /// Whether another job refuses it. Scripts may pass the other flags to any job, so those only draw a warning.
    pub is_refused: bool,
}

#[derive(Clone, Copy)]
pub enum Owner {
    Suites,
    Lights,
    Keys,
    Sort,
    Lbvh,
    BenchFiles,
}

impl Owner {
    /// `None` for bench files.
    pub fn suites(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Suites => Some(&["lights", "sort", "lbvh"]),
            Self::Lights => Some(&["lights"]),
            // lbvh has a warning of its own for the sort's flags.
            Self::Keys | Self::Sort => Some(&["sort", "lbvh"]),
            Self::Lbvh => Some(&["lbvh"]),
            Self::BenchFiles => None,
        }
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Suites => "the built-in suites",
            Self::Lights => "the lights suite",
            Self::Keys => "the sort and lbvh suites",
            Self::Sort => "the sort suite",
            Self::Lbvh => "the lbvh suite",
            Self::BenchFiles => "bench files",
        })
    }
}

/// The flags that were given, with those that another job refuses first.
pub fn given(cases: &suites::Options, file: &bench_file::Options) -> impl Iterator<Item = Flag> {
    let (lights, sort) = (&cases.lights, &cases.sort);
    let refused = [
        ("--input", Owner::Suites, cases.input.is_some()),
        ("--resolution", Owner::Lights, !lights.resolution.is_empty()),
        ("--lights", Owner::Lights, !lights.lights.is_empty()),
        ("--decals", Owner::Lights, !lights.decals.is_empty()),
        ("--tile", Owner::Lights, !lights.tile.is_empty()),
        ("--slices", Owner::Lights, !lights.slices.is_empty()),
        ("--kernels", Owner::Lights, !lights.kernels.is_empty()),
        ("--count", Owner::Keys, !sort.count.is_empty()),
        ("--distribution", Owner::Keys, !sort.distribution.is_empty()),
        ("--values", Owner::Sort, sort.values),
        ("--capacity", Owner::Sort, sort.capacity.is_some()),
        ("--morton-bits", Owner::Lbvh, !sort.morton_bits.is_empty()),
        ("--param", Owner::BenchFiles, !file.params.is_empty()),
        ("--save-outputs", Owner::BenchFiles, file.save_outputs.is_some()),
    ];
    let ignored = [
        ("--all", Owner::Suites, cases.all),
        ("--scene", Owner::Lights, !lights.scene.is_empty()),
        ("--visible", Owner::Lights, !lights.visible.is_empty()),
        ("--shade", Owner::Lights, lights.shade),
        ("--light-budget", Owner::Lights, lights.light_budget.is_some()),
        ("--image", Owner::Lights, lights.image.is_some()),
        ("--heat-map", Owner::Lights, lights.heat_map.is_some()),
        ("--frames", Owner::Keys, sort.frames.is_some()),
        ("--first-frame", Owner::Keys, sort.first_frame.is_some()),
        ("--passes", Owner::Sort, sort.passes.is_some()),
        ("--trace", Owner::Sort, sort.trace),
    ];
    let flag = |is_refused| {
        move |(name, owner, is_given): (_, _, bool)| is_given.then_some(Flag { name, owner, is_refused })
    };
    refused.into_iter().filter_map(flag(true)).chain(ignored.into_iter().filter_map(flag(false)))
}
