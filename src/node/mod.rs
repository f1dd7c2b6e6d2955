//! Starts the *runner*, the Node.js script in `tools/webgpu/runner` that drives Dawn, and sends it requests.
//!
//! Both the WebGPU executor and compiling with Tint go through the runner.

mod install;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::install::{DAWN_VERSION, RunnerFiles};
use crate::message::Message;
use crate::process::{NO_DATA, Process, ProcessFailure};
use crate::{Error, Progress, Result};

/// How long the runner may take over one request, unless `VKARMS_DAWN_TIMEOUT` is set.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// The toggles to turn on and off in Dawn, by Dawn's own names for them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Toggles {
    pub enable: Vec<String>,
    pub disable: Vec<String>,
}

impl Toggles {
    /// Lists each toggle as `+name` or `-name`.
    pub fn signed(&self) -> Vec<String> {
        let on = self.enable.iter().map(|name| format!("+{name}"));
        let off = self.disable.iter().map(|name| format!("-{name}"));
        on.chain(off).collect()
    }
}

/// A device that the runner has opened.
#[derive(Clone, Debug, Deserialize)]
pub struct DawnDevice {
    /// The runner's number for it.
    pub device: usize,
    /// The Vulkan device's name, in lower case with hyphens between its words.
    pub id: String,
    /// The description of its driver.
    pub description: String,
    pub features: Vec<String>,
    pub limits: BTreeMap<String, u64>,
    /// The toggles that it was opened with.
    #[serde(skip)]
    pub toggles: Toggles,
}

/// A request that the runner or WebGPU turned down. Unless the device was lost, the runner can take further
/// requests.
#[derive(Clone, Debug, Deserialize)]
pub struct DawnRefusal {
    pub kind: RefusalKind,
    pub message: String,
    /// The line of a WGSL error, from 1.
    pub line: Option<usize>,
}

/// The kinds of failure that the runner tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RefusalKind {
    /// A toggle's name is unknown.
    Toggle,
    /// There is no adapter.
    Adapter,
    /// The adapter lacks a WebGPU feature.
    Feature,
    /// The WGSL did not compile.
    Shader,
    /// WebGPU raised a validation error.
    Validation,
    /// WebGPU ran out of memory.
    Memory,
    /// The device was lost.
    Lost,
    /// The runner's own code failed.
    Runner,
}

impl DawnRefusal {
    /// Words the refusal for the user. `doing` names the request, as in "loading a plan".
    pub fn into_error(self, doing: &str) -> Error {
        // Dawn follows the cause with a line for each call that led to it.
        let message = self.message.split("\n - While").next().unwrap_or_default().trim();
        match self.kind {
            RefusalKind::Toggle => Error::Input(format!(
                "Dawn {DAWN_VERSION} has no toggle `{message}`, and would ignore it; \
                 the names are in Dawn's src/dawn/native/Toggles.cpp"
            )),
            RefusalKind::Adapter => Error::Environment(
                "Dawn found no adapter; it needs a Vulkan driver that it accepts, \
                 and refuses old ones such as lavapipe 22"
                    .into(),
            ),
            RefusalKind::Feature => {
                Error::Unsupported(format!("Dawn's adapter lacks a WebGPU feature for {doing}: {message}"))
            }
            RefusalKind::Memory => {
                Error::Unsupported(format!("Dawn ran out of memory while {doing}; use a smaller case"))
            }
            RefusalKind::Shader | RefusalKind::Validation => {
                Error::Input(format!("Dawn refused {doing}: {message}"))
            }
            RefusalKind::Lost => Error::Crashed(format!("Dawn lost the device while {doing}: {message}")),
            RefusalKind::Runner => {
                Error::Environment(format!("the Dawn runner failed while {doing}: {message}"))
            }
        }
    }
}

/// The runner's process, or what became of it.
enum RunnerState {
    Running(Process),
    /// It died, was stopped or lost its device. Every later request fails with the message of that error.
    Ended {
        message: String,
    },
}

/// A running copy of `tools/webgpu/runner`.
pub struct NodeRunner {
    state: RunnerState,
    timeout: Duration,
    /// The unpacked scripts, until node has loaded them.
    scripts: Option<tempfile::TempDir>,
}

impl NodeRunner {
    /// Starts the runner, after fetching Dawn if that is needed.
    pub fn start(progress: &dyn Progress) -> Result<Self> {
        let timeout = timeout()?;
        let node = install::node()?;
        let package = install::package(progress)?;
        let scripts = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        install::unpack(scripts.path(), |name| name.starts_with("runner/") || name == "package.json")?;

        // The runner marks its replies with a word. Dawn's log quotes users' WGSL, so the word has to be random.
        let marker = format!("reply{}", scripts.path().file_name().unwrap_or_default().display());
        let mut command = Command::new(&node);
        command
            .arg(scripts.path().join(Path::new("runner").join("main.js")))
            .arg(package)
            .arg(&marker);
        let process = Process::start(command, &marker).map_err(Error::io(&node))?;
        Ok(Self { state: RunnerState::Running(process), timeout, scripts: Some(scripts) })
    }

    /// Whether the runner has died, been stopped or lost its device.
    pub fn has_ended(&self) -> bool {
        matches!(self.state, RunnerState::Ended { .. })
    }

    /// Opens the adapter that has this Vulkan device's name, or failing that Dawn's own choice.
    /// The device logs the SPIR-V of its pipelines, with the names that the WGSL gave.
    pub fn open(&mut self, adapter: Option<&str>, toggles: &Toggles) -> Result<DawnDevice> {
        let logging = ["dump_shaders", "disable_symbol_renaming"].map(String::from);
        let enable = [&toggles.enable[..], &logging].concat();
        let request =
            json!({ "op": "open", "adapter": adapter, "enable": enable, "disable": toggles.disable });
        let device: DawnDevice = self.call(request, NO_DATA, "opening a device")?.parse()?;
        Ok(DawnDevice { toggles: toggles.clone(), ..device })
    }

    /// Sends a request, followed by `data`, and waits for the reply. `doing` names it in errors, as in "loading a
    /// plan".
    pub fn call(
        &mut self,
        request: Value,
        data: Vec<impl AsRef<[u8]> + Send + 'static>,
        doing: &str,
    ) -> Result<Message> {
        self.attempt(request, data, doing)?.map_err(|refusal| refusal.into_error(doing))
    }

    /// Like [`Self::call`], but returns a refusal as it is, for a caller that words refusals itself.
    pub fn attempt(
        &mut self,
        request: Value,
        data: Vec<impl AsRef<[u8]> + Send + 'static>,
        doing: &str,
    ) -> Result<Result<Message, DawnRefusal>> {
        #[derive(Deserialize)]
        struct RunnerReply {
            failure: Option<DawnRefusal>,
        }

        let process = match &mut self.state {
            RunnerState::Running(process) => process,
            RunnerState::Ended { message } => return Err(Error::Environment(message.clone())),
        };
        process.send(&request.to_string(), data);
        let reply = process.receive(self.timeout, &());
        self.scripts = None;

        // Only a failure that ends the runner gets past this `match`.
        let error = match reply {
            Ok(message) => match message.parse::<RunnerReply>()?.failure {
                Some(refusal) if refusal.kind == RefusalKind::Lost => refusal.into_error(doing),
                Some(refusal) => return Ok(Err(refusal)),
                None => return Ok(Ok(message)),
            },
            Err(ProcessFailure::Crashed(how)) => {
                Error::Crashed(format!("the Dawn runner died while {doing} ({how})"))
            }
            Err(ProcessFailure::TimedOut | ProcessFailure::Cancelled) => Error::TimedOut(format!(
                "the Dawn runner gave no answer for {} s while {doing}, and was stopped; \
                 if it needs longer, set VKARMS_DAWN_TIMEOUT to more seconds",
                self.timeout.as_secs_f64()
            )),
        };
        self.state = RunnerState::Ended { message: error.to_string() };
        Err(error)
    }
}

/// How long the runner may take over one request.
fn timeout() -> Result<Duration> {
    let Some(text) = std::env::var("VKARMS_DAWN_TIMEOUT").ok().filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let seconds = text.trim().parse().ok().filter(|seconds| *seconds > 0.0);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| {
            Error::Input(format!(
                "VKARMS_DAWN_TIMEOUT is `{text}`; set it to a number of seconds, such as 300"
            ))
        })
}
