//! Puts a device's events back into the order in which the program submitted them.
//!
//! The layer logs a command buffer when it has finished, and a present at once. Queues also overtake each other.

use std::collections::BTreeMap;

use crate::layer::events::DeviceEvent;

/// The most events that wait for an earlier submission. With more, that submission is taken to be late.
const HELD_LIMIT: usize = 1 << 16;

#[derive(Default)]
pub struct SubmissionOrder {
    /// The number of the first submission that has not been passed on.
    next: u64,
    /// The events of the submissions that came before their turn.
    held: BTreeMap<u64, Vec<DeviceEvent>>,
    held_events: usize,
    /// The number of the submission whose events are arriving, if it is being held.
    holding: Option<u64>,
}

impl SubmissionOrder {
    /// Takes the log's next event, and calls `pass_on` with each event whose turn has come.
    pub fn push(&mut self, event: DeviceEvent, pass_on: &mut impl FnMut(DeviceEvent)) {
        if let DeviceEvent::Submission { number, .. } = event {
            self.release(HELD_LIMIT, pass_on);
            self.holding = (number > self.next).then_some(number);
            if number == self.next {
                self.next += 1;
            }
        }
        match self.holding {
            Some(number) => {
                self.held.entry(number).or_default().push(event);
                self.held_events += 1;
            }
            None => pass_on(event),
        }
    }

    /// Passes on all that is held, at the end of the log.
    pub fn finish(&mut self, pass_on: &mut impl FnMut(DeviceEvent)) {
        self.release(0, pass_on);
    }

    /// Passes on the held submissions whose turn has come, and further ones until at most `limit` events are held.
    /// A lost submission stands in for those that it stops waiting for.
    fn release(&mut self, limit: usize, pass_on: &mut impl FnMut(DeviceEvent)) {
        while let Some(first) = self.held.first_entry()
            && (*first.key() == self.next || self.held_events > limit)
        {
            let (number, events) = first.remove_entry();
            if number != self.next {
                pass_on(DeviceEvent::Submission { number: self.next, queue: 0, is_lost: true });
            }
            self.next = number.saturating_add(1);
            self.held_events -= events.len();
            for event in events {
                pass_on(event);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn events(numbers: impl IntoIterator<Item = u64>) -> Vec<DeviceEvent> {
        let events_of = |number| {
            [
                DeviceEvent::Submission { number, queue: 0, is_lost: false },
                DeviceEvent::Present { surface: number },
            ]
        };
        numbers.into_iter().flat_map(events_of).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_order_of_finishing_gives_the_order_of_submission(
            numbers in Just((0..30).collect::<Vec<u64>>()).prop_shuffle()
        ) {
            let mut order = SubmissionOrder::default();
            let mut passed = Vec::new();
            for event in events(numbers) {
                order.push(event, &mut |event| passed.push(event));
            }
            order.finish(&mut |event| passed.push(event));
            prop_assert_eq!(passed, events(0..30));
        }
    }

    #[test]
    fn a_submission_that_never_finishes_is_lost_and_holds_up_a_bounded_number() {
        let mut order = SubmissionOrder::default();
        let mut first = None;
        for event in events(1..100_000) {
            order.push(event, &mut |event| _ = first.get_or_insert(event));
            assert!(order.held_events <= HELD_LIMIT + 2);
        }
        assert_eq!(first, Some(DeviceEvent::Submission { number: 0, queue: 0, is_lost: true }));
    }
}
