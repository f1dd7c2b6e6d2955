//! Finds, installs and starts the script that drives Dawn, and talks to it.

mod install;
mod process;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::install::{DAWN_VERSION, Embedded};
pub use self::process::Message;
use self::process::Process;
use crate::{Error, Progress, Result};

/// Dawn's switches, by its names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toggles {
    pub enable: Vec<String>,
    pub disable: Vec<String>,
}

impl Toggles {
    /// Each as `+name` or `-name`.
    pub fn signed(&self) -> Vec<String> {
        let (on, off) = (self.enable.iter(), self.disable.iter());
        on.map(|name| format!("+{name}")).chain(off.map(|name| format!("-{name}"))).collect()
    }
}

/// A device that the runner has opened.
#[derive(Clone, Debug, Deserialize)]
pub struct Opened {
    /// The runner's number for it.
    pub device: usize,
    /// The Vulkan device's name, in lower case with hyphens between its words.
    pub id: String,
    /// The driver.
    pub description: String,
    pub features: Vec<String>,
    pub limits: BTreeMap<String, u64>,
}

/// A request that WebGPU turned down. The runner can take others.
#[derive(Clone, Debug, Deserialize)]
pub struct Refusal {
    pub kind: RefusalKind,
    pub message: String,
    /// The line of a WGSL error, from 1.
    pub line: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RefusalKind {
    Toggle,
    Adapter,
    Feature,
    Shader,
    Validation,
    Memory,
    Lost,
    Runner,
}

impl Refusal {
    pub fn into_error(self, doing: &str) -> Error {
        // Dawn follows the cause with a line for each call that led to it.
        let message = self.message.split("\n - While").next().unwrap_or_default().trim();
        match self.kind {
            RefusalKind::Toggle => Error::Input(format!(
                "Dawn {DAWN_VERSION} has no toggle `{message}`, and would ignore it; \
                 the names are in Dawn's src/dawn/native/Toggles.cpp"
            )),
            RefusalKind::Adapter => Error::Environment(
                "Dawn found no adapter; it needs a Vulkan driver that it accepts, and refuses old ones such as lavapipe 22"
                    .into(),
            ),
            RefusalKind::Feature => {
                Error::Unsupported(format!("Dawn's adapter lacks a WebGPU feature for {doing}: {message}"))
            }
            RefusalKind::Memory => Error::Unsupported(format!("Dawn ran out of memory while {doing}; use a smaller case")),
            RefusalKind::Shader | RefusalKind::Validation => Error::Input(format!("Dawn refused {doing}: {message}")),
            RefusalKind::Lost => Error::Environment(format!("Dawn lost the device while {doing}: {message}")),
            RefusalKind::Runner => Error::Environment(format!("the Dawn runner failed while {doing}: {message}")),
        }
    }
}

/// A running copy of `tools/webgpu/runner`.
pub struct Runner(Process);

impl Runner {
    pub fn start(progress: &dyn Progress) -> Result<Self> {
        Process::start(progress).map(Self)
    }

    /// Whether it has died or been stopped.
    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    /// Opens the adapter that has this Vulkan device's name, or failing that Dawn's own choice.
    /// The device logs the SPIR-V of its pipelines, with the names that the WGSL gave.
    pub fn open(&mut self, adapter: Option<&str>, toggles: &Toggles) -> Result<Opened> {
        let logging = ["dump_shaders", "disable_symbol_renaming"].map(String::from);
        let enable = [&toggles.enable[..], &logging].concat();
        let request =
            json!({ "op": "open", "adapter": adapter, "enable": enable, "disable": toggles.disable });
        parse(self.call(request, &[], "opening a device")?.fields)
    }

    /// Makes a request. `doing` names it in errors, as in "loading a plan".
    pub fn call(&mut self, request: Value, data: &[Arc<[u8]>], doing: &str) -> Result<Message> {
        self.attempt(request, data, doing)?.map_err(|refusal| refusal.into_error(doing))
    }

    /// The same, for a caller that words refusals itself.
    pub fn attempt(
        &mut self,
        request: Value,
        data: &[Arc<[u8]>],
        doing: &str,
    ) -> Result<Result<Message, Refusal>> {
        let mut message = self.0.exchange(request, data, doing)?;
        Ok(match message.fields.get_mut("failure") {
            Some(failure) => Err(parse(failure.take())?),
            None => Ok(message),
        })
    }
}

/// Reads part of a reply.
pub fn parse<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Error::Environment(format!("cannot read the Dawn runner's reply: {error}")))
}
