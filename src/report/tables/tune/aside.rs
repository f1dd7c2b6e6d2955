//! The candidates that did not count: the first few of each kind, and a table of them all.

use super::case_label;
use crate::report::tables::at_case;
use crate::report::{grouped, hazards};
use crate::results::{Attempt, Case, Fate, Tune};
use crate::table::{Cell, ColumnRole, FailedArm, Table, Tone, Weight};
use crate::words::counted;

/// How many different messages of one fate are spelt out.
const SHOWN: usize = 3;

pub fn tables(record: &Tune) -> Vec<Table> {
    let all = record
        .search
        .cases
        .iter()
        .flat_map(|search| search.trials.iter().map(|one| (&search.case, one)));
    let rows: Vec<(&Case, &Attempt)> = all.filter(|(_, attempt)| attempt.message.is_some()).collect();
    if rows.is_empty() {
        return Vec::new();
    }
    let mut first = Table { title: "Set aside".into(), ..Table::default() };
    let mut shown = 0;
    for (fate, verb) in [(Fate::Wrong, "is wrong"), (Fate::Failed, "failed"), (Fate::Skipped, "was skipped")]
    {
        let alike =
            grouped(rows.iter().filter(|(_, one)| one.fate == fate), |(_, one)| one.message.as_deref());
        for (message, group) in alike.iter().take(SHOWN) {
            let (case, attempt) = group[0];
            let more = if group.len() > 1 {
                format!(", like {}", counted(group.len() - 1, "other"))
            } else {
                String::new()
            };
            let text = format!(
                "{} {verb}{}{more}: {}",
                attempt.arm,
                at_case(case_label(record, case)),
                message.unwrap_or_default()
            );
            match fate {
                Fate::Skipped => first.notes.extend(text.lines().map(Into::into)),
                _ => first.failures.push(FailedArm {
                    text,
                    diagnostics: hazards::errors(&attempt.hazards),
                    command: attempt.reproduce.clone(),
                }),
            }
            shown += 1;
        }
    }
    let mut whole = Table::over("Every candidate that was set aside", &rows);
    whole.column(ColumnRole::Name, "candidate", |(_, attempt)| &attempt.arm);
    whole.column(ColumnRole::Answer, "fate", |(_, one)| {
        Cell::from(one.fate.to_string()).toned(Tone::Wrong, one.fate == Fate::Wrong)
    });
    whole.column(ColumnRole::Key, "case", |(case, _)| case_label(record, case));
    whole.column(ColumnRole::Answer, "why", |(_, attempt)| attempt.message.clone().unwrap_or_default());
    let whole = Table { weight: Weight::Reference, ..whole.finish() };
    [first].into_iter().chain((shown < rows.len()).then_some(whole)).collect()
}
