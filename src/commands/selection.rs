//! Says what a command is to run: a suite or a bench file, its cases, its arms and their compilers, and the device.
//!
//! A [`Selection`] checks those names, opens the device, and makes the cases. It can also spell itself as a command
//! line.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::flags::{self, RequestedJobs};
use crate::bench_file::{self, BenchFile, FileCase};
use crate::files::quote;
use crate::measure::{ArmBuild, DeviceSession, Harness};
use crate::paths::has_ending;
use crate::plan::{ArmId, CaseArms, Device, Workload};
use crate::results::{Cache, Conditions};
use crate::shader::Toolchain;
use crate::suites::{self, ArmSet, Suite};
use crate::vulkan::DeviceOptions;
use crate::worker::{Launcher, ShaderCompiler};
use crate::{Error, Progress, Result, WorkerPlace};

/// The flags whose values are names that users choose, and so may start with `-`.
const FLAGS_WITH_USER_NAMES: [&str; 6] = ["--arms", "--param", "-p", "--input", "--kernels", "--device"];

/// What to run, and where. The default is the main arms of every suite, sized to the best device.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// A built-in suite, or the path of a bench file. Default: every suite.
    pub suite: Option<String>,
    /// The arms to run. The first is the baseline, unless a bench file has a reference arm. Default: the main ones.
    pub arms: Vec<String>,
    /// Run each arm once for each compiler: shaderc, tint, naga. Default: shaderc, and naga for your WGSL.
    pub compilers: Vec<Toolchain>,
    /// The cases of the built-in suites.
    pub cases: suites::Options,
    /// The cases of a bench file.
    pub file: bench_file::Options,
    /// Which device to use, and how to open it.
    pub device: DeviceOptions,
    /// The places at which each arm runs, as `--on` gives them. Each has a worker, which without [`Self::worker`] is the
    /// `vkarms` on the PATH. Default: one, with this process's environment.
    pub places: Vec<WorkerPlace>,
    /// Look for races in every workgroup, and not only in a sample.
    pub sanitize: bool,
    /// Give up on an arm if one compile or one run of it takes this many seconds. Default: 120.
    pub timeout: Option<f64>,
    /// The `vkarms` program in which to compile and run shaders, which must have this crate's version. With `None` they
    /// run in this process. Then a shader can crash the process, and a run that never ends blocks all the rest.
    pub worker: Option<PathBuf>,
}

impl Selection {
    /// The launcher of this selection's worker processes.
    pub(crate) fn launcher(&self) -> Result<Launcher> {
        Launcher::new(self.worker.clone(), self.timeout)
    }

    /// Checks the selection, opens its device, and makes its cases.
    pub(crate) fn open<'a>(
        &self,
        cache: Cache,
        progress: &'a dyn Progress,
    ) -> Result<(Harness<'a>, Vec<CaseArms>)> {
        self.check_names()?;
        let has_bench_file = self.bench_file().is_some();
        let suites = if has_bench_file { Vec::new() } else { suites::select(self.suite.as_deref())? };
        flags::check(&self.cases, &self.file, &RequestedJobs { suites: &suites, has_bench_file })?;

        let mut harness = self.open_device(cache, progress)?;
        let cases = self.make_cases(&mut harness)?;
        Ok((harness, cases))
    }

    /// Opens the selected device at each place, and returns a harness that runs on them. It is an error only if none opens.
    pub(crate) fn open_device<'a>(&self, cache: Cache, progress: &'a dyn Progress) -> Result<Harness<'a>> {
        let launcher = self.launcher()?;
        let open = |place: &WorkerPlace| -> Result<DeviceSession<'a>> {
            let options = place.device_options(&self.device);
            let mut session = DeviceSession::vulkan(&options, &place.launcher(&launcher), progress)?;
            session.place = place.clone();
            session.cache = cache;
            session.enable_hazard_checks(self.sanitize, &options);
            Ok(session)
        };

        let mut sessions = Vec::new();
        let mut failures = Vec::new();
        for given in WorkerPlace::of_run(&self.places)? {
            for place in given.split_by_wave(|place| Some(open(place).ok()?.device().clone())) {
                match open(&place) {
                    Ok(session) => sessions.push(session),
                    Err(Error::Interrupted) => return Err(Error::Interrupted),
                    Err(error) => failures.push((place, error)),
                }
            }
        }

        let mut sessions = sessions.into_iter();
        let Some(first) = sessions.next() else { return Err(none_opened(failures)) };
        let mut harness = Harness::new(first, ShaderCompiler::new(&launcher, progress));
        for session in sessions {
            harness.add_place(session);
        }
        for (place, error) in failures {
            harness.add_lost_place(place, error);
        }
        Ok(harness)
    }

    /// The conditions of a run, as far as they are known before anything is measured.
    pub(crate) fn conditions(&self, cache: Cache) -> Conditions {
        Conditions {
            robust_buffer_access: !self.device.no_robust,
            cache,
            subgroup_size: self.device.wave,
            sanitized: self.sanitize,
            ..Conditions::default()
        }
    }

    /// Refuses unknown built-in suites and arms. This needs no device, so a typing mistake is reported before one is
    /// opened. A bench file's arms are checked once the file has been read.
    pub(crate) fn check_names(&self) -> Result<()> {
        if self.bench_file().is_some() {
            return Ok(());
        }
        let suites = suites::select(self.suite.as_deref())
            .map_err(|error| Error::Input(format!("{error}, and a bench file's name ends in .toml")))?;
        let known: Vec<ArmId> = suites.iter().flat_map(|suite| self.known_arms(suite)).collect();
        self.refuse_unknown_arms(&known)
    }

    /// Whether the selection names no job, place, arm, compiler or case.
    pub(crate) fn names_nothing(&self) -> bool {
        self.suite.is_none()
            && self.places.is_empty()
            && self.arms.is_empty()
            && self.compilers.is_empty()
            && !flags::any_is_given(&self.cases, &self.file)
    }

    /// Makes every selected case, each with the arms to run in it. All input is checked on the way.
    pub(crate) fn make_cases(&self, harness: &mut Harness) -> Result<Vec<CaseArms>> {
        self.check_names()?;
        if let Some(path) = self.bench_file() {
            let file = BenchFile::read(path, &self.file)?;
            let cases = self.make_file_cases(&file, harness)?;
            return Ok(cases.into_iter().map(CaseArms::into_dyn).collect());
        }
        if self.suite.is_none() && self.cases.input.is_some() {
            let example = format!("vkarms bench {} --input FILE", suites::names()[0]);
            return Err(Error::Input(format!("--input needs a suite, as in `{example}`")));
        }

        let mut cases = Vec::new();
        for suite in suites::select(self.suite.as_deref())? {
            let arms = self.chosen_arms(suite);
            if arms.is_empty() {
                continue;
            }
            for workload in (suite.workloads)(&self.cases, weakest_device(harness))? {
                cases.push(CaseArms { workload, arms: arms.clone(), references: Vec::new() });
            }
        }
        Ok(cases)
    }

    /// Makes the cases of a bench file that has already been read, each with the selected arms.
    pub(crate) fn make_file_cases(
        &self,
        file: &BenchFile,
        harness: &mut Harness,
    ) -> Result<Vec<CaseArms<FileCase>>> {
        let variants = file.variants()?;
        let known: Vec<ArmId> = variants.iter().map(|variant| variant.id.clone()).collect();
        self.refuse_unknown_arms(&known)?;

        let chosen = if self.arms.is_empty() { known } else { self.named_arms(&known) };
        let limits = weakest_device(harness).limits.clone();
        file.build_cases(&variants, &chosen, self.cases.seed, &limits, &mut harness.shaders)
    }

    /// A suite's built-in arms, and then the arms that the user has added to it with its flags.
    pub(crate) fn known_arms(&self, suite: &Suite) -> Vec<ArmId> {
        let mut known: Vec<ArmId> = (suite.arms)().iter().map(|arm| ArmId::plain(arm.name)).collect();
        known.extend((suite.own_arms)(&self.cases).iter().map(|name| ArmId::plain(name)));
        known
    }

    /// The arms of a suite that are to run. All the arms that the user added are among them, unless some of those are
    /// picked by name.
    fn chosen_arms(&self, suite: &Suite) -> Vec<ArmId> {
        let mut arms: Vec<ArmId> = if self.arms.is_empty() {
            let is_wanted = |set| set == ArmSet::Default || (self.cases.all && set == ArmSet::All);
            (suite.arms)()
                .iter()
                .filter(|arm| is_wanted(arm.set))
                .map(|arm| ArmId::plain(arm.name))
                .collect()
        } else {
            self.named_arms(&self.known_arms(suite))
        };

        let users_arms = (suite.own_arms)(&self.cases);
        if !arms.iter().any(|id| users_arms.contains(&id.arm)) {
            arms.extend(users_arms.iter().map(|name| ArmId::plain(name)));
        }
        arms
    }

    /// The selected compilers, or the default one. The list is never empty.
    pub(crate) fn toolchains(&self) -> Vec<Toolchain> {
        if self.compilers.is_empty() { vec![Toolchain::default()] } else { self.compilers.clone() }
    }

    /// A command line that runs one arm again, in one case alone. Returns `None` if the case's data exists only in
    /// memory.
    pub(crate) fn reproduce_command(
        &self,
        command: &str,
        workload: &dyn Workload,
        build: &ArmBuild,
    ) -> Option<String> {
        let mut arguments = workload.arguments();
        if arguments.is_empty() {
            return None;
        }
        arguments.extend(["--arms".into(), build.id.arm.clone()]);
        Some(self.command_line(command, arguments, &build.toolchain))
    }

    /// The command line `vkarms COMMAND ARGUMENTS`, followed by the flags for `toolchain` and for this selection's
    /// device.
    pub(crate) fn command_line(
        &self,
        command: &str,
        mut arguments: Vec<String>,
        toolchain: &Toolchain,
    ) -> String {
        // A bench file needs all its compilers, since the reference may come from another compiler than the wrong arm.
        let toolchains = if self.bench_file().is_some() { self.toolchains() } else { vec![*toolchain] };
        if toolchains != [Toolchain::default()] {
            let names: Vec<String> = toolchains.iter().map(ToString::to_string).collect();
            arguments.extend(["--compiler".into(), names.join(",")]);
        }

        arguments.extend(WorkerPlace::flags(&self.places, &self.device));
        if let Some(queue) = self.device.queue {
            arguments.extend(["--queue".into(), queue.name().into()]);
        }
        if self.device.no_robust {
            arguments.push("--no-robust".into());
        }
        if self.sanitize {
            arguments.push("--sanitize".into());
        }
        join_for_shell(command, &arguments)
    }

    /// The files that the selection reads: any `--input`, and the files that a bench file names.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let mut inputs = Vec::new();
        if let Some(input) = &self.cases.input {
            inputs.push(input.clone());
        }
        if let Some(path) = self.bench_file() {
            inputs.extend(bench_file::inputs(path, &self.file.params));
        }
        inputs
    }

    /// The path of the bench file, if [`Self::suite`] names one and not a built-in suite.
    pub(crate) fn bench_file(&self) -> Option<&Path> {
        let path = Path::new(self.suite.as_ref()?);
        has_ending(path, "toml").then_some(path)
    }

    /// The `known` arms that [`Self::arms`] names, in the order of the names. One name may match several arms.
    fn named_arms(&self, known: &[ArmId]) -> Vec<ArmId> {
        let mut named = Vec::new();
        for name in &self.arms {
            named.extend(known.iter().filter(|id| id.answers_to(name)).cloned());
        }
        named
    }

    fn refuse_unknown_arms(&self, known: &[ArmId]) -> Result<()> {
        let is_known = |name: &str| known.iter().any(|id| id.answers_to(name));
        let Some(unknown) = self.arms.iter().find(|name| !is_known(name)) else { return Ok(()) };

        let distinct_names: IndexSet<&str> = known.iter().map(|id| id.arm.as_str()).collect();
        let names: Vec<&str> = distinct_names.into_iter().collect();
        Err(Error::Input(format!("unknown arm `{unknown}`; the arms are {}", names.join(", "))))
    }
}

/// The error of a run in which no place opened, with each place's cause.
fn none_opened(mut failures: Vec<(WorkerPlace, Error)>) -> Error {
    if let [(place, _)] = &failures[..]
        && place.label().is_none()
    {
        let (_, error) = failures.remove(0);
        return error;
    }
    let causes: Vec<String> = failures
        .iter()
        .map(|(place, error)| format!("{}: {error}", place.name))
        .collect();
    Error::Environment(causes.join("\n"))
}

/// The device that the default cases are sized to: a CPU driver if any place has one, and otherwise the first.
fn weakest_device<'h>(harness: &'h Harness) -> &'h Device {
    let mut devices = harness.sessions().map(DeviceSession::device);
    devices.find(|device| device.is_cpu()).unwrap_or(harness.device())
}

/// Joins a command and its arguments into a line that a shell passes on unchanged.
fn join_for_shell(command: &str, arguments: &[String]) -> String {
    let mut line = format!("vkarms {command}");
    let mut previous = "";
    for argument in arguments {
        // A name such as `-x` would be read as a flag if it stood alone, so it is written as `--arms=-x`.
        let is_joined_to_flag = argument.starts_with('-') && FLAGS_WITH_USER_NAMES.contains(&previous);
        line.push(if is_joined_to_flag { '=' } else { ' ' });
        line += &quote(argument);
        previous = if is_joined_to_flag { "" } else { argument };
    }
    line
}
