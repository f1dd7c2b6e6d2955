//! Reads the values of `--lift`.

use std::collections::BTreeSet;

use crate::{Error, Result};

/// The name that stands for every pipeline.
const ALL: &str = "all";

/// Which call of a pipeline to lift.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WhichCall {
    /// The call that vkarms judges to be the costliest.
    Costliest,
    /// The call with this number, from 1.
    Numbered(u64),
}

/// The name of a pipeline or [`ALL`], and the call, of each value of `--lift`.
pub struct WantedCalls(Vec<(String, WhichCall)>);

impl WantedCalls {
    pub fn parse(values: &[String]) -> Result<Self> {
        values.iter().map(|text| parse_one(text)).collect::<Result<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The names that were given, apart from [`ALL`].
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str()).filter(|&name| name != ALL)
    }

    /// Whether a call was asked for by the name of its pipeline.
    pub fn has(&self, name: &str, which: WhichCall) -> bool {
        self.0
            .iter()
            .any(|(wanted_name, wanted)| wanted_name == name && *wanted == which)
    }

    /// The wanted calls of the pipeline that has this name. A bare name takes the place of a bare [`ALL`].
    pub fn of(&self, name: &str) -> BTreeSet<WhichCall> {
        let matching = self.0.iter().filter(|(wanted, _)| wanted == name || wanted == ALL);
        let mut calls: BTreeSet<_> = matching.map(|&(_, which)| which).collect();
        let first = WhichCall::Numbered(1);
        if calls.contains(&WhichCall::Costliest) && !self.has(name, first) {
            calls.remove(&first);
        }
        calls
    }
}

/// Parses `NAME` or `NAME#CALL`.
fn parse_one(text: &str) -> Result<(String, WhichCall)> {
    let numbered = text
        .rsplit_once('#')
        .filter(|(_, call)| call.trim().chars().all(|c| c.is_ascii_digit()));
    let name = numbered.map_or(text, |(name, _)| name).trim();
    let which = match numbered {
        Some((_, call)) => call.trim().parse().ok().filter(|&call| call > 0).map(WhichCall::Numbered),
        None if name == ALL => Some(WhichCall::Numbered(1)),
        None => Some(WhichCall::Costliest),
    };
    match which {
        Some(which) if !name.is_empty() => Ok((name.into(), which)),
        _ => Err(Error::Input(format!(
            "--lift `{text}`: write it as NAME, NAME#CALL with calls counted from 1, or {ALL}"
        ))),
    }
}
