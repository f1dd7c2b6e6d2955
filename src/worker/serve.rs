//! The worker's own side.

use std::collections::HashMap;
use std::io::Write;
use std::sync::mpsc;

use serde::Serialize;

use super::protocol::{MARKER, WorkerReply, WorkerRequest};
use crate::message::Message;
use crate::plan::{Executor, Init, Words};
use crate::process;
use crate::{Error, Progress, Result, files, shader};

/// Compilers recurse once for each level of an expression.
const STACK_BYTES: u64 = 64 * files::MIB;

/// Answers requests on standard input. `version` is that of the crate that asks.
pub fn serve(version: &str) -> Result<()> {
    let own = env!("CARGO_PKG_VERSION");
    if version != own {
        return Err(Error::Environment(format!("the worker is vkarms {own}, not {version}")));
    }
    let (received, requests) = mpsc::channel();
    std::thread::spawn(move || {
        Message::all(std::io::stdin().lock(), MARKER).for_each(|message| _ = received.send(message));
        // The command is gone, and a kernel that never ends must not outlive it.
        process::kill_group(std::process::id());
        std::process::exit(0);
    });
    let serving = std::thread::Builder::new().stack_size(STACK_BYTES as usize).spawn(move || {
        let mut server = Server::default();
        for message in requests {
            match server.answer(message) {
                Ok(()) => {}
                Err(error) if server.executor.as_ref().is_some_and(|executor| !executor.is_usable()) => {
                    send(&WorkerReply::<()>::Broken(error.into()), &[]);
                }
                Err(error) => send(&WorkerReply::<()>::Failed(error.into()), &[]),
            }
        }
    });
    let served = serving.ok().and_then(|thread| thread.join().ok());
    served.ok_or_else(|| Error::Environment("the worker cannot go on".into()))
}

#[derive(Default)]
struct Server {
    last_read: HashMap<String, Words>,
    executor: Option<Box<dyn Executor>>,
    memo: shader::Memo,
}

impl Server {
    fn executor(&mut self) -> Result<&mut Box<dyn Executor>> {
        self.executor
            .as_mut()
            .ok_or_else(|| Error::Environment("the worker has no device open".into()))
    }

    fn answer(&mut self, mut message: Message) -> Result<()> {
        match message.parse()? {
            WorkerRequest::Build(request) => done(shader::build(&request, &mut self.memo, &Notices)),
            WorkerRequest::Open(setup, timeout) => {
                let (executor, opened) = setup.open(timeout, &Notices)?;
                self.executor = Some(executor);
                done(opened)
            }
            WorkerRequest::Inspect(pipeline, representations) => {
                done(self.executor()?.inspect(&pipeline, representations)?)
            }
            WorkerRequest::Age => self.executor().map(|executor| executor.age()).and_then(done),
            WorkerRequest::Prepare(pipelines) => {
                let announce = || {
                    send(&WorkerReply::<()>::Step, &[]);
                    true
                };
                self.executor()
                    .map(|executor| executor.prepare(&pipelines, &announce))
                    .and_then(done)
            }
            WorkerRequest::Load(id, mut plan, lengths) => {
                for (resource, length) in plan.resources.iter_mut().zip(lengths).rev() {
                    if let Init::Data(contents) = &mut resource.init {
                        *contents = message.bytes.split_off(message.bytes.len() - length).into();
                    }
                }
                drop(message);
                done(self.executor()?.load(id, &plan)?)
            }
            WorkerRequest::Unload(plan) => {
                self.executor().map(|executor| executor.unload(plan)).and_then(done)
            }
            WorkerRequest::Relocate(plans) => self.executor()?.relocate(&plans).and_then(done),
            WorkerRequest::Execute(plan, start) => self.executor()?.execute(plan, start).and_then(done),
            WorkerRequest::Write(plan, resource) => {
                self.executor()?.write(plan, resource, message.bytes.into()).and_then(done)
            }
            WorkerRequest::Read(plan, resource, words, name) => {
                let words = self.executor()?.read(plan, resource, words)?;
                let same = name
                    .and_then(|name| self.last_read.insert(name, words.clone()))
                    .is_some_and(|last| last == words);
                send(&WorkerReply::Done(same), if same { &[] } else { bytemuck::cast_slice(&words) });
                Ok(())
            }
            WorkerRequest::Time(samples) => done(self.executor()?.time(&samples)?),
            WorkerRequest::Close => self.executor.take().map_or(Ok(()), Executor::close).and_then(done),
        }
    }
}

fn done(answer: impl Serialize) -> Result<()> {
    send(&WorkerReply::Done(answer), &[]);
    Ok(())
}

/// A failure to write means that the command is gone, which the end of the input shows too.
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

struct Notices;

impl Progress for Notices {
    fn notice(&self, message: &str) {
        send(&WorkerReply::<()>::Notice(message.into()), &[]);
    }
}
