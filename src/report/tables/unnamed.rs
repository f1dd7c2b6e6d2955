//! The note that says how to get names, for a capture whose pipelines are only numbered.

use std::collections::HashMap;

use crate::results::{Capture, Captured};
use crate::shader::tint;

/// A note on how to name the pipelines, if most of those that ran have only an entry point and a number.
pub fn note(record: &Capture) -> Option<String> {
    let mut sharers: HashMap<&str, usize> = HashMap::new();
    for entry in record.whole_pipelines().filter_map(entry_in_name) {
        *sharers.entry(entry).or_default() += 1;
    }

    // An entry point that only one pipeline has is a good name.
    let is_numbered = |pipeline: &Captured| entry_in_name(pipeline).is_some_and(|entry| sharers[entry] > 1);
    let ran: Vec<_> = record.whole_pipelines().filter(|pipeline| pipeline.cost.calls > 0).collect();
    let numbered: Vec<_> = ran.iter().filter(|pipeline| is_numbered(pipeline)).collect();
    if 2 * numbered.len() <= ran.len() {
        return None;
    }

    let remedy = if numbered.iter().any(|pipeline| pipeline.row.entry == tint::ENTRY) {
        "Label your shader modules, and enable Dawn's toggles use_user_defined_labels_in_backend and \
         disable_symbol_renaming."
    } else if numbered.iter().all(|pipeline| pipeline.row.stage == "compute") {
        "Give them debug names (llama.cpp does with GGML_VK_DEBUG_MARKERS=1), or add --names DIR with the program's \
         .spv files."
    } else {
        "Give them debug names, or add --names DIR with the program's .spv files."
    };
    Some(format!("Most pipelines have no name. {remedy}"))
}

/// The entry point that a pipeline is named after, such as `main` for `main-7`. Under Dawn, a pipeline can be called
/// `main` although Tint has renamed its entry point.
fn entry_in_name(pipeline: &Captured) -> Option<&str> {
    let name = pipeline.row.name.as_str();
    let base = match name.rsplit_once('-') {
        Some((base, number)) if number.parse::<u64>().is_ok() => base,
        _ => name,
    };
    (base == pipeline.row.entry || base == "main").then_some(base)
}
