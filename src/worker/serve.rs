//! The worker's own side: it reads requests from standard input, and writes replies to standard output.

use std::collections::HashMap;
use std::io::Write;
use std::sync::mpsc;

use serde::Serialize;

use super::environment::WorkerEnvironment;
use super::protocol::{MARKER, VERSION, WorkerReply, WorkerRequest};
use crate::message::Message;
use crate::plan::{Executor, Init, Plan, RecordedPipeline, Words};
use crate::process;
use crate::{Error, Progress, Result, files, shader};

/// The stack of the thread that answers requests. Compilers recurse once for each level of an expression.
const STACK_BYTES: u64 = 64 * files::MIB;

/// Answers requests until standard input ends. `version` is the version of the crate that asks. `has_entered` says that
/// this process has taken over from one that got [`WorkerRequest::Enter`], and owes the answer to it.
pub fn serve(version: &str, has_entered: bool) -> Result<()> {
    if version != VERSION && version != env!("CARGO_PKG_VERSION") {
        return Err(Error::Environment(format!(
            "the worker is vkarms {VERSION}, not {version}; install version {version} of the vkarms program"
        )));
    }
    if has_entered {
        send_answer(());
    }

    // The first request is read here, so that nothing else is reading if the worker hands its input to another process.
    let Some(first) = Message::all(std::io::stdin().lock(), MARKER).next() else { return Ok(()) };
    let (sender, requests) = mpsc::channel();
    if let Ok(WorkerRequest::Enter(environment)) = first.parse() {
        match enter(&environment) {
            Ok(()) => send_answer(()),
            Err(error) => send(&WorkerReply::<()>::Failed(error.into()), &[]),
        }
    } else {
        _ = sender.send(first);
    }

    // The input is read on a thread of its own, so that its end is seen even while a request is under way.
    std::thread::spawn(move || {
        for message in Message::all(std::io::stdin().lock(), MARKER) {
            _ = sender.send(message);
        }
        // The command is gone, and a kernel that never ends must not outlive it.
        process::kill_group(std::process::id());
        std::process::exit(0);
    });

    let spawned = std::thread::Builder::new().stack_size(STACK_BYTES as usize).spawn(move || {
        let mut server = Server::default();
        for message in requests {
            if let Err(error) = server.answer(message) {
                server.send_error(error);
            }
        }
    });
    let has_finished = spawned.is_ok_and(|thread| thread.join().is_ok());
    if !has_finished {
        return Err(Error::Environment(
            "the worker cannot go on, because its thread failed to start or panicked".into(),
        ));
    }
    Ok(())
}

/// Replaces this process by a worker that has the environment. Returns only if there is no need, or if that fails.
fn enter(environment: &WorkerEnvironment) -> Result<()> {
    if environment.is_current() {
        return Ok(());
    }
    let cannot_restart = |error| Error::Environment(format!("the worker cannot start itself again: {error}"));
    let program = std::env::current_exe().map_err(cannot_restart)?;
    let mut command = environment.command(&program)?;
    command.args(["worker", VERSION, "--entered"]);

    #[cfg(unix)]
    return Err(cannot_restart(std::os::unix::process::CommandExt::exec(&mut command)));
    #[cfg(not(unix))]
    std::process::exit(command.status().map_err(cannot_restart)?.code().unwrap_or(1));
}

/// What a worker keeps from one request to the next.
#[derive(Default)]
struct Server {
    /// What was last read under each key of [`WorkerRequest::Read`].
    last_read: HashMap<String, Words>,
    /// The executor, once one has been opened.
    executor: Option<Box<dyn Executor>>,
    /// The cache of the shader compilers.
    memo: shader::Memo,
}

impl Server {
    fn executor(&mut self) -> Result<&mut Box<dyn Executor>> {
        self.executor
            .as_mut()
            .ok_or_else(|| Error::Environment("the worker has no device open".into()))
    }

    /// Carries out one request, and sends its answer.
    fn answer(&mut self, message: Message) -> Result<()> {
        match message.parse()? {
            WorkerRequest::Enter(_) => {
                return Err(Error::Environment("the worker has started already".into()));
            }
            WorkerRequest::Build(request) => send_answer(shader::build(&request, &mut self.memo, &Notices)),
            WorkerRequest::Open { setup, timeout } => {
                let (executor, opened) = setup.open(timeout, &Notices)?;
                self.executor = Some(executor);
                send_answer(opened);
            }
            WorkerRequest::Inspect { pipeline, representations } => {
                send_answer(self.executor()?.inspect(&pipeline, representations)?);
            }
            WorkerRequest::Replay(mut pipeline, options) => {
                attach_code(&mut pipeline, message);
                send_answer(self.executor()?.replay(&pipeline, options)?);
            }
            WorkerRequest::Age => {
                self.executor()?.evict_unused_pipelines();
                send_answer(());
            }
            WorkerRequest::Prepare(pipelines) => {
                let may_start = || {
                    send(&WorkerReply::<()>::Step, &[]);
                    true
                };
                self.executor()?.prepare(&pipelines, &may_start);
                send_answer(());
            }
            WorkerRequest::Load { id, mut plan, content_lengths } => {
                attach_contents(&mut plan, content_lengths, message);
                send_answer(self.executor()?.load(id, &plan)?);
            }
            WorkerRequest::Unload(plan) => {
                self.executor()?.unload(plan);
                send_answer(());
            }
            WorkerRequest::Relocate(plans) => {
                self.executor()?.relocate(&plans)?;
                send_answer(());
            }
            WorkerRequest::Execute(plan, start) => {
                self.executor()?.execute(plan, start)?;
                send_answer(());
            }
            WorkerRequest::Write(plan, resource) => {
                self.executor()?.write(plan, resource, message.bytes.into())?;
                send_answer(());
            }
            WorkerRequest::Read { plan, resource, words, cache_key } => {
                let words = self.executor()?.read(plan, resource, words)?;
                self.send_words(&words, cache_key);
            }
            WorkerRequest::Time(samples) => send_answer(self.executor()?.time(&samples)?),
            WorkerRequest::ReadCounters(sample) => send_answer(self.executor()?.read_counters(&sample)?),
            WorkerRequest::Close => {
                if let Some(executor) = self.executor.take() {
                    executor.close()?;
                }
                send_answer(());
            }
        }
        Ok(())
    }

    /// Answers a read. The words are left out if they are those that were last read under this key.
    fn send_words(&mut self, words: &Words, cache_key: Option<String>) {
        let mut is_unchanged = false;
        if let Some(key) = cache_key {
            let previous = self.last_read.insert(key, words.clone());
            is_unchanged = previous.as_ref() == Some(words);
        }
        let bytes: &[u8] = if is_unchanged { &[] } else { bytemuck::cast_slice(words) };
        send(&WorkerReply::Done(is_unchanged), bytes);
    }

    /// Reports a request that failed, and says whether the worker can take another.
    fn send_error(&self, error: Error) {
        let is_broken = self.executor.as_ref().is_some_and(|executor| !executor.is_usable());
        let reply: WorkerReply<()> =
            if is_broken { WorkerReply::Broken(error.into()) } else { WorkerReply::Failed(error.into()) };
        send(&reply, &[]);
    }
}

/// Gives a plan's resources their contents, which lie one after another in the raw bytes of its message.
fn attach_contents(plan: &mut Plan, content_lengths: Vec<usize>, mut message: Message) {
    for (resource, length) in plan.resources.iter_mut().zip(content_lengths).rev() {
        if let Init::Data(contents) = &mut resource.init {
            *contents = message.bytes.split_off(message.bytes.len() - length).into();
        }
    }
}

/// Gives a recorded pipeline's modules their code, which lies one after another in the raw bytes of its message.
fn attach_code(pipeline: &mut RecordedPipeline, mut message: Message) {
    for module in pipeline.modules.iter_mut().rev() {
        module.code = message.bytes.split_off(message.bytes.len() - module.length).into();
    }
}

fn send_answer(answer: impl Serialize) {
    send(&WorkerReply::Done(answer), &[]);
}

/// Writes a reply and its raw bytes. A failure to write is ignored: it means that the command is gone, which
/// the end of the input shows too.
fn send(reply: &WorkerReply<impl Serialize>, bytes: &[u8]) {
    let json = serde_json::to_string(reply).expect("replies hold only what came as JSON");
    // A driver may have left a line unfinished.
    let head = format!("\n{}", Message::head(MARKER, &json, bytes.len()));
    let mut output = std::io::stdout().lock();
    _ = output
        .write_all(head.as_bytes())
        .and_then(|()| output.write_all(bytes))
        .and_then(|()| output.flush());
}

/// Passes notices on to the command, which shows them to the user.
struct Notices;

impl Progress for Notices {
    fn notice(&self, message: &str) {
        send(&WorkerReply::<()>::Notice(message.into()), &[]);
    }
}
