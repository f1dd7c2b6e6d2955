//! Compiles pipelines' shaders in workers, on every core, and caches the pipelines that are in use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use indexmap::{IndexMap, IndexSet};

use super::Launcher;
use super::client::Worker;
use super::protocol::WorkerRequest;
use crate::error::ErrorRecord;
use crate::plan::{Module, PipelineSpec, PipelineState, SubgroupRequest};
use crate::recent::RecentCache;
use crate::shader::{self, Compile, CompileResult, Memo};
use crate::{Error, Progress, Result};

/// One worker takes up to this many requests that differ only in their constants, and runs the compiler once
/// for all of them. Each still has to be reflected, so any more go to other workers.
const MAX_BATCH: usize = 32;

/// Everything that a pipeline is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PipelineOrder {
    /// The request that compiles each stage.
    pub stages: Vec<shader::CompileRequest>,
    pub subgroups: SubgroupRequest,
    pub state: PipelineState,
}

/// Turns requests into modules and pipelines.
pub struct ShaderCompiler<'a> {
    /// There is always one worker, and up to one for each core once there has been work for more.
    workers: Vec<CompileWorker<'a>>,
    /// The pipelines that have been asked for lately. Failures are kept too, so that a compiler that hangs is
    /// waited for only once.
    pipelines: RecentCache<PipelineOrder, Result<Arc<PipelineSpec>, ErrorRecord>>,
}

/// Compiles on one core. It does so in a worker, unless there is no worker program or the request only reads
/// a committed module.
struct CompileWorker<'a> {
    worker: Worker<'a>,
    progress: &'a dyn Progress,
    /// The cache for what is compiled in this process.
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
        let subject = request.kernel.to_string();
        let (result, _) = self.worker.ask(&WorkerRequest::Build(request.clone()), Vec::new(), &subject)?;
        Ok(result)
    }

    /// Compiles a kernel that must give exactly one module.
    fn module(&mut self, request: &shader::CompileRequest) -> Result<Module> {
        if self.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        self.build(request)?.into_only_module(&request.kernel)
    }
}

impl<'a> ShaderCompiler<'a> {
    pub fn new(launcher: &Launcher, progress: &'a dyn Progress) -> Self {
        Self { workers: vec![CompileWorker::new(launcher, progress)], pipelines: RecentCache::default() }
    }

    /// Compiles every entry point of a kernel.
    pub fn build(&mut self, request: &shader::CompileRequest) -> Result<CompileResult> {
        self.workers[0].build(request)
    }

    /// Makes these pipelines on every core, so that [`Self::pipeline`] finds them ready.
    ///
    /// Each call, of which the harness makes one for each case, starts a new period of the cache. A pipeline
    /// that nothing asked for in the whole of the last period is dropped, unless it is built in.
    pub fn prepare(&mut self, orders: impl IntoIterator<Item = PipelineOrder>) {
        self.pipelines
            .age(|order, _| order.stages.iter().all(|request| request.kernel.is_built_in()));
        let missing: IndexSet<PipelineOrder> =
            orders.into_iter().filter(|order| self.pipelines.get(order).is_none()).collect();
        let modules = self.modules(missing.iter().flat_map(|order| order.stages.clone()).collect());
        for order in missing {
            let stages = order.stages.iter().map(|request| Ok(modules[request].clone()?)).collect();
            // A failure is cached, and reported when its pipeline is asked for.
            _ = self.link(order, stages);
        }
    }

    /// Returns a pipeline from the cache, or compiles it.
    pub fn pipeline(&mut self, order: PipelineOrder) -> Result<Arc<PipelineSpec>> {
        if let Some(known) = self.pipelines.get(&order) {
            return Ok(known.clone()?);
        }
        let stages = order.stages.iter().map(|request| self.module(request)).collect();
        self.link(order, stages)
    }

    /// Makes a pipeline of compiled stages, and caches the result unless the run was interrupted.
    fn link(&mut self, order: PipelineOrder, stages: Result<Vec<Module>>) -> Result<Arc<PipelineSpec>> {
        let result = stages.and_then(|stages| shader::pipeline(stages, order.subgroups, order.state.clone()));
        let result = result.map(Arc::new).map_err(ErrorRecord::from);
        if !matches!(result, Err(ErrorRecord::Interrupted)) {
            self.pipelines.insert(order, result.clone());
        }
        Ok(result?)
    }

    /// The first `count` workers, of which those that are missing are added.
    fn first_workers(&mut self, count: usize) -> &mut [CompileWorker<'a>] {
        while self.workers.len() < count {
            let CompileWorker { worker, progress, .. } = &self.workers[0];
            self.workers.push(CompileWorker::new(&worker.launcher, *progress));
        }
        &mut self.workers[..count]
    }
}

impl Compile for ShaderCompiler<'_> {
    fn module(&mut self, request: &shader::CompileRequest) -> Result<Module> {
        self.workers[0].module(request)
    }

    fn modules(
        &mut self,
        mut requests: IndexSet<shader::CompileRequest>,
    ) -> HashMap<shader::CompileRequest, Result<Module, ErrorRecord>> {
        let mut modules = HashMap::new();
        // Tint may have to be fetched, and one download serves all.
        let first_for_tint = requests
            .iter()
            .position(|request| request.toolchain.compiler == shader::Compiler::Tint);
        if let Some(index) = first_for_tint
            && let Some(request) = requests.shift_remove_index(index)
        {
            let module = self.module(&request).map_err(ErrorRecord::from);
            modules.insert(request, module);
        }

        let mut by_compilation: IndexMap<_, Vec<_>> = IndexMap::new();
        for request in requests {
            by_compilation.entry(request.compiler_input()).or_default().push(request);
        }
        let batches: Vec<_> = by_compilation
            .values()
            .flat_map(|requests| requests.chunks(MAX_BATCH))
            .collect();
        let worker_count = batches.len().clamp(1, rayon::current_num_threads());

        // Each worker takes batches from the queue until none is left.
        let queue = Mutex::new(batches.into_iter());
        let next_batch = || queue.lock().expect("no holder panics").next();
        let work = |worker: &mut CompileWorker| {
            let mut compiled = Vec::new();
            while let Some(batch) = next_batch() {
                for request in batch {
                    compiled.push((request.clone(), worker.module(request).map_err(ErrorRecord::from)));
                }
            }
            compiled
        };
        let (first, others) =
            self.first_workers(worker_count).split_first_mut().expect("there is always one");
        std::thread::scope(|scope| {
            let threads: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| work(worker))).collect();
            modules.extend(work(first));
            for thread in threads {
                modules.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            modules
        })
    }
}
