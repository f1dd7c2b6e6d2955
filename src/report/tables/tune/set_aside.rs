//! The candidates of a search that were wrong, failed or were skipped: the first few of each kind, and a table of all.

use super::{all_attempts, case_label};
use crate::report::tables::at_case;
use crate::report::{grouped, hazards};
use crate::results::{Attempt, Case, Fate, Tune};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight};
use crate::words::counted;

/// How many different messages of one fate are shown in full.
const MAX_MESSAGES: usize = 3;

pub fn tables(record: &Tune) -> Vec<Table> {
    let mut rows = all_attempts(record);
    rows.retain(|(_, attempt)| attempt.message.is_some());
    if rows.is_empty() {
        return Vec::new();
    }

    let mut examples = Table { title: "Set aside".into(), ..Table::default() };
    let mut example_count = 0;
    for (fate, verb) in [(Fate::Wrong, "is wrong"), (Fate::Failed, "failed"), (Fate::Skipped, "was skipped")]
    {
        let with_fate = rows.iter().copied().filter(|(_, attempt)| attempt.fate == fate);
        let by_message = grouped(with_fate, |&(_, attempt)| attempt.message.as_deref().unwrap_or_default());
        for (message, group) in by_message.iter().take(MAX_MESSAGES) {
            let (case, attempt) = group[0];
            let place = at_case(case_label(record, case));
            let others = match group.len() - 1 {
                0 => String::new(),
                count => format!(", like {}", counted(count, "other")),
            };
            let text = format!("{} {verb}{place}{others}: {message}", attempt.arm);

            if fate == Fate::Skipped {
                examples.notes.extend(text.lines().map(Into::into));
            } else {
                let failure =
                    hazards::failed_arm(&attempt.arm, text, &attempt.hazards, attempt.reproduce.clone());
                examples.failures.push(failure);
            }
            example_count += 1;
        }
    }

    if example_count < rows.len() { vec![examples, full_table(record, &rows)] } else { vec![examples] }
}

fn full_table(record: &Tune, rows: &[(&Case, &Attempt)]) -> Table {
    let mut table = Table::over("Every candidate that was set aside", rows);
    table.column(ColumnRole::Name, "candidate", |(_, attempt)| &attempt.arm);
    table.column(ColumnRole::Answer, "fate", |(_, attempt)| {
        Cell::from(attempt.fate.to_string()).toned(Tone::Wrong, attempt.fate == Fate::Wrong)
    });
    table.column(ColumnRole::Key, "case", |(case, _)| case_label(record, case));
    table.column(ColumnRole::Answer, "why", |(_, attempt)| attempt.message.clone().unwrap_or_default());
    Table { weight: Weight::Reference, ..table.finish() }
}
