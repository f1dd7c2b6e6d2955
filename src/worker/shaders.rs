//! Has a worker turn recipes into pipelines, and keeps them.

use std::collections::HashMap;
use std::sync::Arc;

use super::client::{Launcher, Worker};
use super::protocol::Request;
use crate::error::Fault;
use crate::plan::{Module, Pipeline, State, Subgroups};
use crate::shader::{self, Built};
use crate::{Progress, Result};

type Key = (Vec<shader::Request>, Subgroups, State);

pub struct Shaders<'a> {
    worker: Worker<'a>,
    progress: &'a dyn Progress,
    /// Failures too, so that a compiler that hangs is waited for once.
    pipelines: HashMap<Key, Result<Arc<Pipeline>, Fault>>,
}

impl<'a> Shaders<'a> {
    pub fn new(launcher: &Launcher, progress: &'a dyn Progress) -> Self {
        Self { worker: Worker::new(launcher, progress), progress, pipelines: HashMap::new() }
    }

    /// Every entry point of a kernel.
    pub fn build(&mut self, request: &shader::Request) -> Result<Built> {
        if self.worker.launcher.program.is_none() || request.is_committed() {
            return Ok(shader::build(request, self.progress));
        }
        Ok(self.worker.ask(&Request::Build(request.clone()), Vec::new(), &request.kernel.to_string())?.0)
    }

    /// Its only entry point, or the one that it names.
    pub fn module(&mut self, request: &shader::Request) -> Result<Module> {
        self.build(request)?.only(&request.kernel)
    }

    /// The pipeline of one request for each stage.
    pub fn pipeline(
        &mut self,
        requests: Vec<shader::Request>,
        subgroups: Subgroups,
        state: &State,
    ) -> Result<Arc<Pipeline>> {
        let key = (requests, subgroups, state.clone());
        if !self.pipelines.contains_key(&key) {
            let modules = key.0.iter().map(|request| self.module(request)).collect::<Result<_>>();
            let made = modules.and_then(|modules| shader::pipeline(modules, subgroups, state.clone()));
            self.pipelines.insert(key.clone(), made.map(Arc::new).map_err(Fault::from));
        }
        Ok(self.pipelines[&key].clone()?)
    }
}
