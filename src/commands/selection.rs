//! What to run: the suite or bench file, its cases, its arms and their compilers.

use std::path::{Path, PathBuf};

use super::flags::{self, Flag};
use crate::bench_file::{self, BenchFile};
use crate::files::quote;
use crate::measure::{Lineup, Rig, arms_called};
use crate::paths::has_ending;
use crate::plan::{Device, Workload};
use crate::results::{Cache, Conditions};
use crate::shader::Toolchain;
use crate::suites::{self, ArmSet, Suite};
use crate::vulkan::DeviceOptions;
use crate::worker::{Launcher, Shaders};
use crate::{Error, Progress, Result};

/// The flags of a printed command whose values users choose.
const FLAGS_WITH_NAMES: [&str; 6] = ["--arms", "--param", "-p", "--input", "--kernels", "--device"];

/// What to run, and where. The default is the main arms of every suite, sized to the best device.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Selection {
    /// A suite (lights, sort, lbvh) or a bench file [default: every suite]
    #[arg(value_name = "SUITE|FILE.toml")]
    pub suite: Option<String>,
    /// The arms to run. The first is the baseline, unless a bench file has a reference arm [default: the main ones]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub arms: Vec<String>,
    /// Run each arm once for each compiler: shaderc, tint, naga [default: shaderc, and naga for your WGSL]
    #[arg(long = "compiler", value_delimiter = ',', value_name = "NAMES")]
    pub compilers: Vec<Toolchain>,
    /// The cases of the built-in suites.
    #[command(flatten)]
    pub cases: suites::Options,
    /// The cases of a bench file.
    #[command(flatten)]
    pub file: bench_file::Options,
    /// The device.
    #[command(flatten)]
    pub device: DeviceOptions,
    /// Check each arm once more under the validation layer, for accesses out of bounds
    #[arg(long, help_heading = "Device")]
    pub sanitize: bool,
    /// Give up on an arm if one compile or one run of it takes this long [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Device")]
    pub timeout: Option<f64>,
    /// The `vkarms` program, of this crate's version, to compile and run shaders in. With `None` this process
    /// does, and then a shader can crash it, and a run that never ends stops the rest.
    #[arg(skip)]
    pub worker: Option<PathBuf>,
}

impl Selection {
    pub(crate) fn launcher(&self) -> Result<Launcher> {
        Launcher::new(self.worker.clone(), self.timeout)
    }

    /// Checks the selection, opens its device, and makes its cases.
    pub(crate) fn open<'a>(&self, progress: &'a dyn Progress) -> Result<(Rig<'a>, Shaders<'a>, Vec<Lineup>)> {
        self.check_names()?;
        self.check_flags(progress)?;
        let (rig, mut shaders) = self.open_device(progress)?;
        let lineups = self.lineups(rig.device(), &mut shaders)?;
        Ok((rig, shaders, lineups))
    }

    pub(crate) fn open_device<'a>(&self, progress: &'a dyn Progress) -> Result<(Rig<'a>, Shaders<'a>)> {
        let launcher = self.launcher()?;
        let mut rig = Rig::vulkan(&self.device, &launcher, progress)?;
        if self.sanitize {
            let options = DeviceOptions { sanitize: true, validate: false, ..self.device.clone() };
            rig.sanitizer = Some(Rig::vulkan(&options, &launcher, progress)?.executor);
        }
        Ok((rig, Shaders::new(&launcher, progress)))
    }

    pub(crate) fn conditions(&self, cache: Cache) -> Conditions {
        let (robust_buffer_access, subgroup_size) = (!self.device.no_robust, self.device.wave);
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
        let arms = suites::arms(self.suite.as_deref())
            .map_err(|error| Error::Input(format!("{error}, and a bench file's name ends in .toml")))?;
        let own = self.cases.lights.own_arms();
        self.refuse_unknown(&Vec::from_iter(
            arms.iter().map(|arm| arm.name).chain(own.iter().map(String::as_str)),
        ))
    }

    /// Whether it names no job, arm, compiler or case.
    pub(crate) fn leaves_all_open(&self) -> bool {
        let named = self.suite.is_some() || !self.arms.is_empty() || !self.compilers.is_empty();
        !named && flags::given(&self.cases, &self.file).next().is_none()
    }

    /// Refuses or warns of each flag that is for a job other than the chosen one, and so would do nothing.
    fn check_flags(&self, progress: &dyn Progress) -> Result<()> {
        let is_file = self.bench_file().is_some();
        let runs = |name: &&str| self.suite.as_ref().is_none_or(|suite| suite.eq_ignore_ascii_case(name));
        for Flag { name, owner, is_refused } in flags::given(&self.cases, &self.file) {
            if owner.suites().map_or(is_file, |suites| suites.iter().any(runs)) {
                continue;
            }
            if is_refused {
                let remedy = if is_file {
                    "set a bench file's sizes with --param NAME=VALUES"
                } else {
                    "leave it out"
                };
                return Err(Error::Input(format!("{name} is only for {owner}; {remedy}")));
            }
            progress.notice(&format!("warning: {name} is only for {owner}, so it does nothing here"));
        }
        Ok(())
    }

    /// Every case, with all input checked.
    pub(crate) fn lineups(&self, device: &Device, shaders: &mut Shaders) -> Result<Vec<Lineup>> {
        self.check_names()?;
        if let Some(path) = self.bench_file() {
            let file = BenchFile::read(path, &self.file)?;
            let all = file.arms()?;
            let known = Vec::from_iter(all.iter().map(|tuned| tuned.name.as_str()));
            self.refuse_unknown(&known)?;
            let arms = if self.arms.is_empty() {
                known.iter().map(ToString::to_string).collect()
            } else {
                self.named_among(&known)
            };
            return file.lineups(&all, &arms, self.cases.seed, &device.limits, shaders);
        }
        if self.suite.is_none() && self.cases.input.is_some() {
            return Err(Error::Input(
                "--input needs a suite, as in `vkarms bench lights --input FILE`".into(),
            ));
        }
        let mut all = Vec::new();
        for suite in suites::select(self.suite.as_deref())? {
            let arms = self.arms_of(suite);
            if !arms.is_empty() {
                let lineup = |workload| Lineup { workload, arms: arms.clone(), references: Vec::new() };
                all.extend((suite.workloads)(&self.cases, device)?.into_iter().map(lineup));
            }
        }
        Ok(all)
    }

    /// The arms that the user adds to a suite.
    pub(crate) fn own_arms_of(&self, suite: &Suite) -> Vec<String> {
        if suite.name == suites::lights::SUITE.name { self.cases.lights.own_arms() } else { Vec::new() }
    }

    /// The chosen arms of a suite. The user's own all run, unless some of them are named.
    fn arms_of(&self, suite: &Suite) -> Vec<String> {
        let known = (suite.arms)();
        let own = self.own_arms_of(suite);
        let mut arms = if self.arms.is_empty() {
            let wanted = |set| set == ArmSet::Default || (self.cases.all && set == ArmSet::All);
            known.iter().filter(|arm| wanted(arm.set)).map(|arm| arm.name.into()).collect()
        } else {
            self.named_among(&Vec::from_iter(
                known.iter().map(|arm| arm.name).chain(own.iter().map(String::as_str)),
            ))
        };
        if !own.iter().any(|name| arms.contains(name)) {
            arms.extend(own);
        }
        arms
    }

    pub(crate) fn toolchains(&self) -> Vec<Toolchain> {
        if self.compilers.is_empty() { vec![Toolchain::default()] } else { self.compilers.clone() }
    }

    /// A command that checks this arm again, in this case alone.
    pub(crate) fn reproduce(&self, workload: &dyn Workload, arm: &str, toolchain: &Toolchain) -> String {
        let arguments = [workload.arguments(), vec!["--arms".into(), arm.into()]].concat();
        self.command("verify", arguments, toolchain)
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
        words.extend(flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten());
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

    /// The chosen arms that are in `known`, spelt as there.
    fn named_among(&self, known: &[&str]) -> Vec<String> {
        self.arms.iter().flat_map(|name| arms_called(known, name)).collect()
    }

    fn refuse_unknown(&self, known: &[&str]) -> Result<()> {
        let Some(unknown) = self.arms.iter().find(|name| arms_called(known, name).is_empty()) else {
            return Ok(());
        };
        let known = Vec::from_iter(indexmap::IndexSet::<&str>::from_iter(known.iter().copied())).join(", ");
        Err(Error::Input(format!("unknown arm `{unknown}`; the arms are {known}")))
    }
}
