//! Ends the lifting of a capture, and says what became of each wanted call.

use std::collections::HashMap;

use super::super::counters::count;
use super::super::observations::Observations;
use super::super::rows::PipelineRow;
use super::Lifter;
use super::file::FinishedCall;
use super::wanted::WhichCall;
use crate::layer::protocol::Counter;
use crate::results::{CallShape, Capture, Lifted, Problem};
use crate::words::listed;

impl Lifter {
    /// Lifts the costliest calls, and lists every wanted call in the record, with the reason for each that was not
    /// lifted.
    ///
    /// A call that was not lifted is an error if it was asked for by name, or if writing its files failed.
    pub fn finish(mut self, record: &mut Capture, observed: &Observations, counters: &[u64]) {
        let names = record.pipelines.iter().map(|pipeline| pipeline.row.name.clone());
        let positions: HashMap<String, usize> = names.zip(0..).collect();
        for row in observed.rows.pipelines() {
            let PipelineRow { number, name, .. } = row;
            for which in self.wanted.of(name) {
                let (call, flag) = match which {
                    WhichCall::Costliest => {
                        let shapes =
                            positions.get(name).map(|&position| &record.pipelines[position].shapes[..]);
                        self.lift_costliest(observed, &row, shapes.unwrap_or_default());
                        (1, name.to_owned())
                    }
                    WhichCall::Numbered(call) => (call, format!("{name}#{call}")),
                };
                let is_named = self.wanted.has(name, which);
                let submitted = count(counters, number, Counter::Calls);
                if !is_named && submitted == 0 {
                    continue;
                }

                let lifted = self.done.remove(&(number, which)).unwrap_or_else(|| {
                    let reason = self.why_no_data_arrived(counters, number, call);
                    Lifted { name: name.into(), call, reason: Some(reason), ..Lifted::default() }
                });
                if let Some(reason) = &lifted.reason
                    && (is_named || self.unwritten.contains(&(number, which)))
                {
                    record
                        .errors
                        .push(Problem::new(format!("--lift {flag}: not lifted, since {reason}")));
                }
                record.lifted.push(lifted);
            }
        }

        // List the lifts in the order of the table of pipelines.
        record.lifted.sort_by_key(|lifted| positions.get(&lifted.name));
        self.report_unknown_names(record);
    }

    /// Writes the held call of a row that has the costliest of these shapes, if the row has any held calls.
    fn lift_costliest(
        &mut self,
        observed: &Observations,
        row: &PipelineRow,
        shapes: &[CallShape],
    ) -> Option<()> {
        let (held, notice) = self.held.choose(row.number, row.name, shapes)?;
        let copied = self.unless_refused(row.number, held.copied())?;
        let call = FinishedCall {
            name: row.name,
            number: held.number,
            description: &held.description,
            copied: &copied,
        };
        self.lift(observed, call, WhichCall::Costliest);
        self.done.get_mut(&(row.number, WhichCall::Costliest))?.notices.extend(notice);
        Some(())
    }

    /// Explains why the layer sent no data for a wanted call. The text completes "not lifted, since …".
    fn why_no_data_arrived(&self, counters: &[u64], row: u32, call: u64) -> String {
        let submitted = count(counters, row, Counter::Calls);
        if submitted == 0 {
            "it never ran".into()
        } else if submitted < call {
            format!("its last call was number {submitted}")
        } else if let Some(refusal) = self.refusals.get(&row) {
            refusal.to_string()
        } else if count(counters, row, Counter::Timed) < call {
            "the program ended before it was seen to finish".into()
        } else {
            "it was recorded before anything showed that it would be that call; try an earlier one".into()
        }
    }

    /// Adds an error for each value of `--lift` that names no pipeline.
    fn report_unknown_names(&self, record: &mut Capture) {
        let names = listed(record.whole_pipelines().map(|pipeline| &pipeline.row.name));
        let hint = if names.is_empty() {
            "the program has none".into()
        } else {
            format!("the program's are {names}")
        };
        for name in self.wanted.names() {
            if record.lifted.iter().all(|lifted| lifted.name != name) {
                record
                    .envelope
                    .errors
                    .push(Problem::new(format!("--lift {name}: no pipeline has that name; {hint}")));
            }
        }
    }
}
