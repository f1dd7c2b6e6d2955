//! What `capture` records.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{Envelope, Frames, Pipeline, Stats, Target, Timeline};

/// Programs that run the program or script that their arguments name. A version after the name is ignored.
const LAUNCHERS: [&str; 19] = [
    "bash", "bun", "deno", "dotnet", "env", "java", "julia", "lua", "mono", "nice", "node", "npx", "python",
    "ruby", "sh", "taskset", "timeout", "wine", "xvfb-run",
];

/// One run of a program under `capture`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Capture {
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The program and its arguments.
    pub program: Vec<String>,
    /// Its exit code, unless a signal ended it or it was left running.
    pub exit_code: Option<i32>,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// The devices on which it created pipelines.
    pub targets: Vec<Target>,
    /// Whether the program opened all those devices with robust buffer access.
    pub robust_buffer_access: bool,
    /// Its frames, if it has any.
    pub frames: Option<Frames>,
    /// One row for each stage of each pipeline, costliest first.
    pub pipelines: Vec<Captured>,
    /// The render passes whose time belongs to no pipeline, costliest first. Such a pass has no draws, or has several
    /// pipelines and could be timed only as a whole.
    pub passes: Vec<RenderPass>,
    /// The render passes whose time is divided among several pipelines, costliest first. Those pipelines' costs include
    /// their parts.
    pub split_passes: Vec<RenderPass>,
    /// What ran when, if that was asked for. It is not saved with the record: `report::write_trace` saves it.
    #[serde(skip)]
    pub timeline: Option<Timeline>,
    /// The list of variants that `--save` wrote.
    pub variants: Option<String>,
    /// Each call that `--lift` asked for.
    pub lifted: Vec<Lifted>,
}

super::reads_as!(Capture, envelope: Envelope);

/// One stage of a program's pipeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Captured {
    /// Its row of `stats`. The `name` is the pipeline's.
    #[serde(flatten)]
    pub row: Pipeline,
    /// The cost of the whole pipeline, which is repeated in each of its stages.
    #[serde(flatten)]
    pub cost: Cost,
    /// A compute pipeline's timed calls by their workgroup counts, costliest first.
    pub shapes: Vec<CallShape>,
}

/// The calls of a compute pipeline that have the same workgroup counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallShape {
    /// The workgroup counts, or `None` for indirect dispatches.
    pub groups: Option<[u32; 3]>,
    /// Whether the pipeline had too many shapes to keep apart, and this one stands for several. They all have between
    /// half and twice as many workgroups as `groups`, which is the shape of `first_call`.
    pub merged: bool,
    /// The number of its first call among all the pipeline's calls, from 1.
    pub first_call: u64,
    /// How often it ran, and for how long. Its `share` is of the pipeline's time.
    #[serde(flatten)]
    pub cost: Cost,
}

/// How often something ran, and for how long.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cost {
    /// The dispatches, draws or passes that were submitted.
    pub calls: u64,
    /// The calls that `total_us` covers. A draw is not among them if its time is in one of [`Capture::passes`].
    pub timed_calls: u64,
    /// Their time on the GPU, each with the device to itself.
    pub total_us: Option<f64>,
    /// What `total_us` would be if each call took the median time of the calls of its shape.
    pub steady_us: Option<f64>,
    /// Its time in a frame: its median over the frames in which it ran, times the part of all frames that those are.
    /// It is 0 for work that ran only at the start.
    pub frame_us: Option<f64>,
    /// The number of timed frames in which it ran.
    pub frames: Option<u64>,
    /// Its part of the program's GPU time, from 0 to 1: by `frame_us` if most of the time is in frames, and else by
    /// `steady_us`.
    pub share: Option<f64>,
}

impl Cost {
    /// Orders by share, then by total time, and then by the number of calls.
    pub(crate) fn costliest_first(a: &Self, b: &Self) -> Ordering {
        let by =
            |figure: fn(&Self) -> Option<f64>| figure(b).unwrap_or(0.0).total_cmp(&figure(a).unwrap_or(0.0));
        by(|cost| cost.share).then(by(|cost| cost.total_us)).then(b.calls.cmp(&a.calls))
    }

    /// The time of one call, by the medians. A record from before there were medians gives the mean.
    pub(crate) fn each_us(&self) -> Option<f64> {
        let time = self.steady_us.or(self.total_us)?;
        (self.timed_calls > 0).then(|| time / self.timed_calls as f64)
    }
}

/// A render pass that drew with several pipelines, or with none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RenderPass {
    /// Its debug name or label, or else one made from its first pipeline's.
    pub name: String,
    /// The pipelines that it drew with.
    pub pipelines: Vec<String>,
    /// How often it ran, and for how long.
    #[serde(flatten)]
    pub cost: Cost,
    /// Why it could be timed only as a whole, if it has draws.
    pub undivided: Option<String>,
    /// Each pipeline's part of it, costliest first, if it was divided.
    pub parts: Vec<PassPart>,
}

/// One pipeline's draws in a render pass that has several pipelines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PassPart {
    /// The pipeline's name.
    pub pipeline: String,
    /// Its draws and their time. The `share` is of the pass's time.
    #[serde(flatten)]
    pub cost: Cost,
}

/// A dispatch or a draw that `--lift` was asked to extract as a bench file, with the file or the reason why there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Lifted {
    /// Its pipeline.
    pub name: String,
    /// Which of the pipeline's calls it was, from 1.
    pub call: u64,
    /// The bench file.
    pub path: Option<String>,
    /// A command that times it as the program ran it.
    pub command: Option<String>,
    /// Why it could not be lifted.
    pub reason: Option<String>,
    /// Why its bench file may not verify, or may let a wrong arm pass.
    pub notices: Vec<String>,
}

impl Capture {
    /// The program's file, without its folder.
    pub(crate) fn program_name(&self) -> &str {
        self.program
            .first()
            .and_then(|path| path.rsplit('/').next())
            .unwrap_or_default()
    }

    /// The program's file, and what it runs if it is an interpreter or a wrapper, as in `node scene.js`.
    pub(crate) fn program_title(&self) -> String {
        let is_a_name = |word: &&String| {
            !word.starts_with('-') && !word.contains(['=', '\n', ';']) && word.contains(char::is_alphabetic)
        };
        let mut files = vec![self.program_name()];
        for word in self.program.iter().skip(1).filter(is_a_name) {
            let last = files[files.len() - 1].trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            if !LAUNCHERS.contains(&last) {
                break;
            }
            files.extend(word.rsplit('/').next());
        }
        files.join(" ")
    }

    /// The program's frames, if the shares are those of a frame.
    pub(crate) fn leading_frames(&self) -> Option<&Frames> {
        self.frames.as_ref().filter(|frames| frames.sets_shares)
    }

    /// Whether the program exited with a code other than 0, or was ended by a signal.
    pub(crate) fn program_failed(&self) -> bool {
        self.signal.is_some() || self.exit_code.is_some_and(|code| code != 0)
    }

    /// The first row of each pipeline.
    pub(crate) fn whole_pipelines(&self) -> impl Iterator<Item = &Captured> {
        self.pipelines
            .chunk_by(|a, b| a.row.name == b.row.name)
            .map(|stages| &stages[0])
    }

    /// The sum of one figure over all pipelines, and over the render passes whose time belongs to no pipeline.
    pub(crate) fn sum_of(&self, figure: impl Fn(&Cost) -> Option<f64>) -> f64 {
        let pipeline_costs = self.whole_pipelines().map(|pipeline| &pipeline.cost);
        let costs = pipeline_costs.chain(self.passes.iter().map(|pass| &pass.cost));
        costs.filter_map(figure).sum()
    }

    /// The GPU time of all pipelines and render passes, in microseconds.
    pub(crate) fn total_us(&self) -> f64 {
        self.sum_of(|cost| cost.total_us)
    }

    /// The pipelines' statistics, as a record of `stats`.
    pub(crate) fn stats(&self) -> Stats {
        Stats {
            targets: self.targets.clone(),
            robust_buffer_access: self.robust_buffer_access,
            pipelines: self.pipelines.iter().map(|stage| stage.row.clone()).collect(),
            ..Stats::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_names_the_script_and_no_other_argument() {
        for (command, title) in [
            ("/usr/bin/node --no-warnings demos/scene.js 100 fast", "node scene.js"),
            ("xvfb-run -a env KEY=secret python3.12 ./a.py", "xvfb-run env python3.12 a.py"),
            ("./game --key secret", "game"),
        ] {
            let program = command.split(' ').map(String::from).collect();
            assert_eq!(Capture { program, ..Capture::default() }.program_title(), title);
        }
    }
}
