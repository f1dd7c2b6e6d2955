//! Keeps the text of the files in which hazards were found, so that a page can show each hazard in its source.

use std::collections::HashMap;
use std::sync::Arc;

use crate::files;
use crate::plan::Plan;
use crate::results::{Hazard, Location};

/// Gives each hazard the text of the files in which it has a line. `plan` is the one whose kernels were checked.
pub fn attach(hazards: &mut [Hazard], plan: &Plan) {
    // An arm's hazards are mostly in one file, whose text they then share.
    let mut shared_texts: HashMap<&str, (String, Arc<str>)> = HashMap::new();
    for hazard in hazards {
        let found: Vec<_> = hazard.locations().filter_map(|location| find_file(plan, location)).collect();
        for (name, text) in found {
            let (key, text) = shared_texts.entry(text).or_insert_with(|| (files::digest(text), text.into()));
            hazard.files.insert(name.into(), key.clone());
            hazard.texts.insert(key.clone(), Arc::clone(text));
        }
    }
}

/// The name and the text of a location's file. A file that is preprocessed for each pass has several texts under one
/// name, so the text must also have the line that the location quotes.
fn find_file<'a>(plan: &'a Plan, location: &Location) -> Option<(&'a str, &'a str)> {
    let name = location.file.as_ref()?;
    let quoted = location.source.as_ref()?;

    let modules = plan.pipelines.iter().flat_map(|pipeline| &pipeline.stages);
    let (name, text) = modules
        .filter_map(|module| module.line_table.as_ref()?.sources.get_key_value(name))
        .find(|(_, text)| location.line_in(text).is_some_and(|line| line.starts_with(quoted)))?;
    Some((name, text))
}
