//! A library user's closure that says whether an output is right.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::array::{self, Element};
use crate::data::OutputOracle;

/// What a check may return: `bool`, a `Result` whose error says what is wrong, or `()` from a closure that asserts.
pub trait Judgement {
    /// What is wrong, if anything.
    fn problem(self) -> Option<String>;
}

impl Judgement for bool {
    fn problem(self) -> Option<String> {
        if self { None } else { Some("the closure returned false".into()) }
    }
}

impl<E: std::fmt::Display> Judgement for Result<(), E> {
    fn problem(self) -> Option<String> {
        self.err().map(|error| error.to_string())
    }
}

impl Judgement for () {
    fn problem(self) -> Option<String> {
        None
    }
}

/// A closure that is given one output of a run, and says whether it is right. A panic counts as wrong.
///
/// It is called for each checked run whose output is new. It is also shown an output of zeros: if it accepts that, it
/// would pass an arm that computes nothing, so the arms are [`Unchecked`](crate::results::Verdict::Unchecked).
#[derive(Clone)]
pub struct Check(pub(super) OutputOracle);

/// An output that a closure found wrong, with the closure's own words.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
struct OutputRejected {
    problem: String,
}

impl Check {
    /// Wraps a closure, which is given the output as [`Array::to_vec`](super::Array::to_vec) reads it.
    pub fn new<T: Element, J: Judgement>(check: impl Fn(&[T]) -> J + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |element, bytes| {
            let output: Vec<T> = array::decode(element, bytes)?;
            // A panic must not unwind through the harness, which has work on the device.
            let problem = match catch_unwind(AssertUnwindSafe(|| check(&output).problem())) {
                Ok(None) => return Ok(()),
                Ok(Some(problem)) => problem,
                Err(payload) => panic_message(&*payload).into(),
            };
            Err(OutputRejected { problem }.into())
        }))
    }
}

/// The text of a panic, whose payload is a `String` or a `&str` if it came from `panic!` or `assert!`.
fn panic_message(payload: &(dyn Any + Send)) -> &str {
    if let Some(message) = payload.downcast_ref::<String>() {
        return message;
    }
    payload.downcast_ref::<&str>().copied().unwrap_or("the closure panicked")
}

impl std::fmt::Debug for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Check")
    }
}
