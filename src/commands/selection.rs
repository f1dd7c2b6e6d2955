//! What to run: the suite or bench file, its cases, its arms and their compilers.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::flags::{self, RequestedJobs};
use crate::bench_file::{self, BenchFile, FileCase};
use crate::files::quote;
use crate::measure::{ArmBuild, DeviceSession, Harness};
use crate::paths::has_ending;
use crate::plan::{ArmId, CaseArms, Workload};
use crate::results::{Cache, Conditions};
use crate::shader::Toolchain;
use crate::suites::{self, ArmSet, Suite};
use crate::vulkan::DeviceOptions;
use crate::worker::{Launcher, ShaderCompiler};
use crate::{Error, Progress, Result};

/// The flags of a printed command whose values users choose.
const FLAGS_WITH_NAMES: [&str; 6] = ["--arms", "--param", "-p", "--input", "--kernels", "--device"];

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
    /// The device.
    pub device: DeviceOptions,
    /// Look for races in every workgroup, and not only in a sample.
    pub sanitize: bool,
    /// Give up on an arm if one compile or one run of it takes this long. Default: 120.
    pub timeout: Option<f64>,
    /// The `vkarms` program, of this crate's version, to compile and run shaders in. With `None` this process
    /// does, and then a shader can crash it, and a run that never ends stops the rest.
    pub worker: Option<PathBuf>,
}

impl Selection {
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
        let lineups = self.lineups(&mut harness)?;
        Ok((harness, lineups))
    }

    pub(crate) fn open_device<'a>(&self, cache: Cache, progress: &'a dyn Progress) -> Result<Harness<'a>> {
        let launcher = self.launcher()?;
        let mut rig = DeviceSession::vulkan(&self.device, &launcher, progress)?;
        rig.cache = cache;
        rig.check_hazards(self.sanitize, &self.device);
        Ok(Harness::new(rig, ShaderCompiler::new(&launcher, progress)))
    }

    pub(crate) fn conditions(&self, cache: Cache) -> Conditions {
        let robust_buffer_access = !self.device.no_robust;
        let subgroup_size = self.device.wave;
        Conditions {
            robust_buffer_access,
            cache,
            subgroup_size,
            sanitized: self.sanitize,
            ..Conditions::default()
        }
    }

    /// Refuses unknown suites and arms. It needs no device, so a typing error is reported first.
    pub(crate) fn check_names(&self) -> Result<()> {
        if self.bench_file().is_some() {
            return Ok(());
        }
        let suites = suites::select(self.suite.as_deref())
            .map_err(|error| Error::Input(format!("{error}, and a bench file's name ends in .toml")))?;
        let known: Vec<ArmId> = suites.iter().flat_map(|suite| self.known_arms(suite)).collect();
        self.refuse_unknown(&known)
    }

    /// Whether it names no job, arm, compiler or case.
    pub(crate) fn leaves_all_open(&self) -> bool {
        let named = self.suite.is_some() || !self.arms.is_empty() || !self.compilers.is_empty();
        !named && !flags::any_is_given(&self.cases, &self.file)
    }

    /// Every case, with all input checked.
    pub(crate) fn lineups(&self, harness: &mut Harness) -> Result<Vec<CaseArms>> {
        self.check_names()?;
        if let Some(path) = self.bench_file() {
            let file = BenchFile::read(path, &self.file)?;
            return Ok(self.lineups_of(&file, harness)?.into_iter().map(CaseArms::into_dyn).collect());
        }
        if self.suite.is_none() && self.cases.input.is_some() {
            let example = format!("vkarms bench {} --input FILE", suites::names()[0]);
            return Err(Error::Input(format!("--input needs a suite, as in `{example}`")));
        }
        let mut lineups = Vec::new();
        for suite in suites::select(self.suite.as_deref())? {
            let arms = self.arms_of(suite);
            if arms.is_empty() {
                continue;
            }
            for workload in (suite.workloads)(&self.cases, harness.device())? {
                lineups.push(CaseArms { workload, arms: arms.clone(), references: Vec::new() });
            }
        }
        Ok(lineups)
    }

    /// The same for a bench file that has been read.
    pub(crate) fn lineups_of(
        &self,
        file: &BenchFile,
        harness: &mut Harness,
    ) -> Result<Vec<CaseArms<FileCase>>> {
        let all = file.arms()?;
        let known: Vec<ArmId> = all.iter().map(|tuned| tuned.id.clone()).collect();
        self.refuse_unknown(&known)?;
        let chosen = if self.arms.is_empty() { known } else { self.named_among(&known) };
        let limits = harness.device().limits.clone();
        file.lineups(&all, &chosen, self.cases.seed, &limits, &mut harness.shaders)
    }

    /// A suite's arms, and then those that the user adds to it.
    pub(crate) fn known_arms(&self, suite: &Suite) -> Vec<ArmId> {
        let mut known: Vec<ArmId> = (suite.arms)().iter().map(|arm| ArmId::plain(arm.name)).collect();
        known.extend((suite.own_arms)(&self.cases).iter().map(|name| ArmId::plain(name)));
        known
    }

    /// The chosen arms of a suite. The user's own all run, unless some of them are named.
    fn arms_of(&self, suite: &Suite) -> Vec<ArmId> {
        let mut arms: Vec<ArmId> = if self.arms.is_empty() {
            let wanted = |set| set == ArmSet::Default || (self.cases.all && set == ArmSet::All);
            (suite.arms)()
                .iter()
                .filter(|arm| wanted(arm.set))
                .map(|arm| ArmId::plain(arm.name))
                .collect()
        } else {
            self.named_among(&self.known_arms(suite))
        };
        let own = (suite.own_arms)(&self.cases);
        if !arms.iter().any(|id| own.contains(&id.arm)) {
            arms.extend(own.iter().map(|name| ArmId::plain(name)));
        }
        arms
    }

    pub(crate) fn toolchains(&self) -> Vec<Toolchain> {
        if self.compilers.is_empty() { vec![Toolchain::default()] } else { self.compilers.clone() }
    }

    /// The `command` that runs an arm again in this case alone, if its data is not only in memory.
    pub(crate) fn reproduce(
        &self,
        command: &str,
        workload: &dyn Workload,
        entrant: &ArmBuild,
    ) -> Option<String> {
        let mut arguments = Some(workload.arguments()).filter(|arguments| !arguments.is_empty())?;
        arguments.extend(["--arms".into(), entrant.id.arm.clone()]);
        Some(self.command(command, arguments, &entrant.toolchain))
    }

    /// A command with these arguments, and then this selection's compilers and device.
    pub(crate) fn command(&self, command: &str, mut words: Vec<String>, toolchain: &Toolchain) -> String {
        let DeviceOptions { device, wave, no_robust, queue, .. } = &self.device;
        // A bench file's reference output may come from another compiler than the wrong one.
        let toolchains = if self.bench_file().is_some() { self.toolchains() } else { vec![*toolchain] };
        let names: Vec<_> = toolchains.iter().map(ToString::to_string).collect();
        let flags = [
            ("--compiler", (toolchains != [Toolchain::default()]).then(|| names.join(","))),
            ("--device", device.clone()),
            ("--wave", wave.map(|size| size.to_string())),
            ("--queue", queue.map(|queue| queue.name().into())),
        ];
        words.extend(
            flags
                .into_iter()
                .filter_map(|(flag, value)| Some([flag.into(), value?]))
                .flatten(),
        );
        words.extend(no_robust.then(|| "--no-robust".into()));
        words.extend(self.sanitize.then(|| "--sanitize".into()));
        let mut line = format!("vkarms {command}");
        let mut previous = "";
        for word in &words {
            // Alone, a name such as `-x` would be read as a flag.
            let is_joined = word.starts_with('-') && FLAGS_WITH_NAMES.contains(&previous);
            line.push(if is_joined { '=' } else { ' ' });
            line += &quote(word);
            previous = if is_joined { "" } else { word };
        }
        line
    }

    /// The files that it names, and those that its bench file names.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs: Vec<PathBuf> = self.cases.input.iter().cloned().collect();
        if let Some(path) = self.bench_file() {
            inputs.extend(bench_file::inputs(path, &self.file.params));
        }
        inputs
    }

    pub(crate) fn bench_file(&self) -> Option<&Path> {
        let path = Path::new(self.suite.as_ref()?);
        has_ending(path, "toml").then_some(path)
    }

    /// The chosen arms that are in `known`.
    fn named_among(&self, known: &[ArmId]) -> Vec<ArmId> {
        let called = |typed| known.iter().filter(move |id| id.answers_to(typed));
        self.arms.iter().map(String::as_str).flat_map(called).cloned().collect()
    }

    fn refuse_unknown(&self, known: &[ArmId]) -> Result<()> {
        let Some(unknown) = self.arms.iter().find(|typed| !known.iter().any(|id| id.answers_to(typed)))
        else {
            return Ok(());
        };
        let names: IndexSet<&str> = known.iter().map(|id| id.arm.as_str()).collect();
        let names = names.into_iter().collect::<Vec<_>>().join(", ");
        Err(Error::Input(format!("unknown arm `{unknown}`; the arms are {names}")))
    }
}
