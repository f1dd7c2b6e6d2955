//! Writes a WGSL expression for the number of trips that a loop will make, for the remedy `count-down`.
//!
//! | Condition | Step | Also needs |
//! |---|---|---|
//! | `i < n` | `i++` | |
//! | `i < n` or `i <= n` | `i++` or `i += STRIDE` | no early exit, and a stride that is a constant power of two |
//! | `i < n` or `i <= n` | `i *= 2` | no early exit, and a start at a literal power of two |
//! | `i > 0` | `i /= 2` or `i >>= 1` | |
//! | `i != 0` | `i &= i - 1` | |
//!
//! The limits are there because an index that steps past the end of its type wraps around, and the loop then goes on.
//! With these steps, an index that has wrapped never passes the bound, so such a loop can end only by an early exit. In
//! a loop that has none, the count is therefore right for every input with which the loop ends.

use super::for_loop::ForLoop;
use super::locals::Signedness;

/// The built-ins that the expressions use. The author's code must not shadow any of them.
pub const BUILT_INS_USED: [&str; 5] = ["u32", "max", "select", "countLeadingZeros", "countOneBits"];

/// How many trips a loop makes, as WGSL.
pub struct TripCount {
    /// An expression of type `u32`.
    pub expression: String,
    /// A `const_assert` that fails under any definitions that would make the expression wrong.
    pub assertion: Option<String>,
}

impl TripCount {
    fn without_assertion(expression: String) -> Self {
        Self { expression, assertion: None }
    }
}

/// How a loop's condition compares the index with the bound.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BoundTest {
    Less,
    LessOrEqual,
    Greater,
    NotEqual,
}

/// Counts a loop's trips, if the loop has one of the known forms. `first` names a variable that holds the index's first
/// value.
pub fn count_trips(for_loop: &ForLoop, first: &str) -> Option<TripCount> {
    let index = for_loop.index;
    let (test, bound) = split_condition(for_loop)?;
    let step = for_loop.words(&for_loop.step).strip_prefix(&[index])?;
    let is_bound_zero = matches!(bound, ["0" | "0u" | "0i"]);

    let writer = TripCountWriter { for_loop, first };
    match test {
        BoundTest::Less | BoundTest::LessOrEqual => {
            let bound = writer.operand(bound, for_loop.condition.end);
            writer.count_upwards(step, &bound, test == BoundTest::LessOrEqual)
        }
        BoundTest::Greater => {
            let halves = matches!(step, ["/", "=", "2" | "2u" | "2i"] | [">", ">", "=", "1" | "1u"]);
            (halves && is_bound_zero).then(|| writer.count_halvings())
        }
        BoundTest::NotEqual => {
            let clears_lowest_bit =
                matches!(step, ["&", "=", name, "-", "1" | "1u" | "1i"] if *name == index);
            (clears_lowest_bit && is_bound_zero).then(|| writer.count_set_bits())
        }
    }
}

/// Splits a condition `INDEX OPERATOR BOUND` into its operator and the words of its bound. Returns `None` for any other
/// condition, such as `i < n && ok`, or one whose bound uses the index.
fn split_condition<'a>(for_loop: &ForLoop<'a>) -> Option<(BoundTest, &'a [&'a str])> {
    let index = for_loop.index;
    let (test, bound) = match for_loop.words(&for_loop.condition).strip_prefix(&[index])? {
        ["<", "=", bound @ ..] => (BoundTest::LessOrEqual, bound),
        ["!", "=", bound @ ..] => (BoundTest::NotEqual, bound),
        [">", "=", ..] => return None,
        ["<", bound @ ..] => (BoundTest::Less, bound),
        [">", bound @ ..] => (BoundTest::Greater, bound),
        _ => return None,
    };

    // After a bracket, `&` takes an address, as in `arrayLength(&data)`. Anywhere else it may join a second condition.
    let has_and = bound.windows(2).any(|pair| pair[0] != "(" && pair[1] == "&");
    let has_other_operator = bound.iter().any(|word| ["|", "<", "="].contains(word));
    if has_and || has_other_operator || bound.contains(&index) {
        return None;
    }
    Some((test, bound))
}

/// Writes the expressions for one loop.
struct TripCountWriter<'a> {
    for_loop: &'a ForLoop<'a>,
    /// The name of a variable that holds the index's first value.
    first: &'a str,
}

impl TripCountWriter<'_> {
    /// The trips of a loop that runs while its index is below `bound`, or equal to it too if `is_inclusive`. `step` is
    /// the words of the step that follow the index.
    fn count_upwards(&self, step: &[&str], bound: &str, is_inclusive: bool) -> Option<TripCount> {
        let Self { for_loop, first } = *self;
        // This index stops at the bound, so it cannot wrap.
        if for_loop.increments() && !is_inclusive {
            let distance = self.to_unsigned(format!("max({bound}, {first}) - {first}"));
            return Some(TripCount::without_assertion(distance));
        }
        if for_loop.may_leave_early() {
            return None;
        }

        match step {
            _ if for_loop.increments() => {
                Some(TripCount::without_assertion(self.count_strides("1", bound, is_inclusive)))
            }
            ["+", "=", stride @ ..] if for_loop.is_power_of_two(stride) => {
                let stride = self.operand(stride, for_loop.step.end);
                // A stride with a name may have another value under other definitions.
                let is_literal = stride.starts_with(char::is_numeric);
                let assertion = (!is_literal)
                    .then(|| format!("const_assert countOneBits({stride}) == 1 && {stride} > 0;"));
                Some(TripCount { expression: self.count_strides(&stride, bound, is_inclusive), assertion })
            }
            ["*", "=", "2" | "2u" | "2i"] if for_loop.starts_at_a_power_of_two() => {
                let last =
                    if is_inclusive { format!("max({bound}, 0)") } else { format!("(max({bound}, 1) - 1)") };
                Some(TripCount::without_assertion(self.bit_length(format!("{last} / {first}"))))
            }
            _ => None,
        }
    }

    /// The trips of `i += stride` up to `bound`: none if the condition fails at once, and otherwise one more than the
    /// strides that fit between the first value and the last allowed value.
    fn count_strides(&self, stride: &str, bound: &str, is_inclusive: bool) -> String {
        let first = self.first;
        let operator = if is_inclusive { "<=" } else { "<" };
        let distance =
            if is_inclusive { format!("{bound} - {first}") } else { format!("{bound} - {first} - 1") };
        let distance = match self.for_loop.index_type {
            Signedness::Unsigned => format!("({distance})"),
            Signedness::Signed => format!("u32({distance})"),
        };
        let stride = self.to_unsigned(stride.into());
        format!("select(0, {distance} / {stride} + 1, {first} {operator} {bound})")
    }

    /// The trips of `i > 0; i /= 2`, which is one for each binary digit of the first value.
    fn count_halvings(&self) -> TripCount {
        let first = self.first;
        let positive = match self.for_loop.index_type {
            Signedness::Unsigned => first.into(),
            Signedness::Signed => format!("max({first}, 0)"),
        };
        TripCount::without_assertion(self.bit_length(positive))
    }

    /// The trips of `i != 0; i &= i - 1`, which is one for each set bit of the first value.
    fn count_set_bits(&self) -> TripCount {
        TripCount::without_assertion(self.to_unsigned(format!("countOneBits({})", self.first)))
    }

    /// The number of binary digits of a value that has the index's type.
    fn bit_length(&self, value: String) -> String {
        format!("32 - countLeadingZeros({})", self.to_unsigned(value))
    }

    /// Converts a value of the index's type to `u32`. The distance between two signed numbers may wrap, and is right
    /// again when it is read as unsigned.
    fn to_unsigned(&self, value: String) -> String {
        match self.for_loop.index_type {
            Signedness::Unsigned => value,
            Signedness::Signed => format!("u32({value})"),
        }
    }

    /// The source of the `words` that end before the token `end`, in brackets unless it is safe as an operand without
    /// them.
    fn operand(&self, words: &[&str], end: usize) -> String {
        match words {
            [name] | [name, ".", _] if !self.for_loop.may_be_definition(name) => words.concat(),
            _ => format!("({})", self.for_loop.tokens.source(end - words.len()..end)),
        }
    }
}
