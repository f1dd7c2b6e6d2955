//! Has a worker turn recipes into pipelines, and keeps them.

use std::collections::HashMap;
use std::sync::Arc;

use super::client::{Launcher, Worker};
use super::protocol::Request;
use crate::error::Fault;
use crate::plan::{Module, Pipeline, Subgroups};
use crate::shader::{self, Built};
use crate::{Progress, Result};

pub struct Shaders<'a> {
    worker: Worker<'a>,
    progress: &'a dyn Progress,
    /// Failures too, so that a compiler that hangs is waited for once.
    pipelines: HashMap<(shader::Request, Subgroups), Result<Arc<Pipeline>, Fault>>,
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

    pub fn pipeline(&mut self, request: shader::Request, subgroups: Subgroups) -> Result<Arc<Pipeline>> {
        let key = (request, subgroups);
        if !self.pipelines.contains_key(&key) {
            let made = self.module(&key.0).and_then(|module| shader::pipeline(vec![module], subgroups));
            self.pipelines.insert(key.clone(), made.map(Arc::new).map_err(Fault::from));
        }
        Ok(self.pipelines[&key].clone()?)
    }
}
