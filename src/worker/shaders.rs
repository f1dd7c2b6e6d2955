//! Has workers turn recipes into pipelines, and keeps those that are in use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use indexmap::{IndexMap, IndexSet};

use super::client::{Launcher, Worker};
use super::protocol::WorkerRequest;
use crate::error::ErrorRecord;
use crate::plan::{Module, PipelineSpec, PipelineState, SubgroupRequest};
use crate::recent::RecentCache;
use crate::shader::{self, Compile, CompileResult, Memo};
use crate::{Error, Progress, Result};

/// One worker takes up to this many requests that differ only in their constants, and compiles once for all of them.
/// Each still has to be reflected, so more are shared out.
const MOST_ALIKE: usize = 32;

/// What to make a pipeline from: a request for each stage, and the rest.
pub type PipelineOrder = (Vec<shader::CompileRequest>, SubgroupRequest, PipelineState);

pub struct ShaderCompiler<'a> {
    /// There is always one, and more once there has been work for more.
    compilers: Vec<CompileWorker<'a>>,
    /// Failures too, so that a compiler that hangs is waited for once.
    pipelines: RecentCache<PipelineOrder, Result<Arc<PipelineSpec>, ErrorRecord>>,
}

/// What compiles on one core.
struct CompileWorker<'a> {
    worker: Worker<'a>,
    progress: &'a dyn Progress,
    /// For what is compiled in this process.
    memo: Memo,
}

impl<'a> CompileWorker<'a> {
    fn new(launcher: &Launcher, progress: &'a dyn Progress) -> Self {
        Self { worker: Worker::new(launcher, progress), progress, memo: Memo::default() }
    }

    fn build(&mut self, request: &shader::CompileRequest) -> Result<CompileResult> {
        if self.worker.launcher.program.is_none() || request.is_committed() {
            return Ok(shader::build(request, &mut self.memo, self.progress));
        }
        Ok(self
            .worker
            .ask(&WorkerRequest::Build(request.clone()), Vec::new(), &request.kernel.to_string())?
            .0)
    }

    fn module(&mut self, request: &shader::CompileRequest) -> Result<Module> {
        if self.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        self.build(request)?.only(&request.kernel)
    }
}

impl<'a> ShaderCompiler<'a> {
    pub fn new(launcher: &Launcher, progress: &'a dyn Progress) -> Self {
        Self { compilers: vec![CompileWorker::new(launcher, progress)], pipelines: RecentCache::default() }
    }

    /// Every entry point of a kernel.
    pub fn build(&mut self, request: &shader::CompileRequest) -> Result<CompileResult> {
        self.compilers[0].build(request)
    }

    /// Makes these pipelines, so that [`Self::pipeline`] finds them ready, and lets go of users' that are no longer asked for.
    pub fn prepare(&mut self, orders: impl IntoIterator<Item = PipelineOrder>) {
        self.pipelines
            .age(|(requests, ..), _| requests.iter().all(|request| request.kernel.is_built_in()));
        let missing =
            IndexSet::<_>::from_iter(orders.into_iter().filter(|order| self.pipelines.get(order).is_none()));
        let modules = self.modules(missing.iter().flat_map(|(requests, ..)| requests.clone()).collect());
        for order in missing {
            let stages = order.0.iter().map(|request| Ok(modules[request].clone()?)).collect();
            _ = self.link(order, stages);
        }
    }

    pub fn pipeline(&mut self, order: PipelineOrder) -> Result<Arc<PipelineSpec>> {
        if let Some(known) = self.pipelines.get(&order) {
            return Ok(known.clone()?);
        }
        let stages = order.0.iter().map(|request| self.module(request)).collect();
        self.link(order, stages)
    }

    fn link(&mut self, order: PipelineOrder, stages: Result<Vec<Module>>) -> Result<Arc<PipelineSpec>> {
        let made = stages.and_then(|stages| shader::pipeline(stages, order.1, order.2.clone()));
        let made = made.map(Arc::new).map_err(ErrorRecord::from);
        if !matches!(made, Err(ErrorRecord::Interrupted)) {
            self.pipelines.insert(order, made.clone());
        }
        Ok(made?)
    }
}

impl Compile for ShaderCompiler<'_> {
    fn module(&mut self, request: &shader::CompileRequest) -> Result<Module> {
        self.compilers[0].module(request)
    }

    fn modules(
        &mut self,
        mut requests: IndexSet<shader::CompileRequest>,
    ) -> HashMap<shader::CompileRequest, Result<Module, ErrorRecord>> {
        let mut modules = HashMap::new();
        // Tint may have to be fetched, and one download serves all.
        let first = requests
            .iter()
            .position(|request| request.toolchain.compiler == shader::Compiler::Tint);
        if let Some(request) = first.and_then(|place| requests.shift_remove_index(place)) {
            modules.insert(request.clone(), self.module(&request).map_err(ErrorRecord::from));
        }
        let mut alike: IndexMap<_, Vec<_>> = IndexMap::new();
        for request in requests {
            alike.entry(request.compilation()).or_default().push(request);
        }
        let jobs: Vec<_> = alike.values().flat_map(|requests| requests.chunks(MOST_ALIKE)).collect();
        let count = jobs.len().clamp(1, rayon::current_num_threads());
        while self.compilers.len() < count {
            let CompileWorker { worker, progress, .. } = &self.compilers[0];
            self.compilers.push(CompileWorker::new(&worker.launcher, *progress));
        }
        let jobs = Mutex::new(jobs.into_iter());
        let work = |compiler: &mut CompileWorker| {
            let taken = std::iter::from_fn(|| jobs.lock().expect("no holder panics").next()).flatten();
            taken
                .map(|request| (request.clone(), compiler.module(request).map_err(ErrorRecord::from)))
                .collect::<Vec<_>>()
        };
        let (first, others) = self.compilers[..count].split_first_mut().expect("there is always one");
        std::thread::scope(|scope| {
            let threads: Vec<_> = others.iter_mut().map(|compiler| scope.spawn(|| work(compiler))).collect();
            modules.extend(work(first));
            for thread in threads {
                modules.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            modules
        })
    }
}
