//! Reads the lines of each driver's listing, and reduces each to its *shape*: what is left without the names of
//! registers, the numbers of labels, addresses and encodings.
//!
//! | Dialect | A line | Its shape |
//! |---|---|---|
//! | AMD's assembly | `s_load_b128 s[4:7], s[0:1], 0x10 ; f4004100` | `s_load_b128 s[4], s[2], 0x10` |
//! | ACO's IR | `v1: %15 = v_add_u32 (kill)%12, 4` | `v1: % = v_add_u32 %, 4` |
//! | NVK's NAK | `r1 = ld.global.b32 [r2..4] // delay=2` | `r = ld.global.b32 [r[2]]` |
//! | Turnip's IR3 | `(sy)add.u r1.x, hr0.w, 4` | `(sy)add.u r, hr, 4` |
//! | nvdisasm's | `/*0040*/ @!P0 BRA 0x1b0 ;` | `@!P BRA` |

/// NVIDIA's instructions whose hexadecimal operand is an address in the code.
const NVIDIA_BRANCHES: [&str; 9] =
    ["BRA", "BRX", "BSSY", "CALL", "JMP", "JMX", "LEPC", "RET", "WARPSYNC.COLLECTIVE"];
/// What ACO notes on an operand about its lifetime, which follows from the other instructions.
const ACO_LIFETIME_NOTES: [&str; 3] = ["(kill)", "(latekill)", "(lateKill)"];

/// A line that holds an instruction or a label.
pub struct CodeLine {
    /// Its number in the listing, from 1.
    pub number: usize,
    /// The line without its address, encoding and comment.
    pub text: String,
    pub shape: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Dialect {
    Amd,
    AcoIr,
    Nak,
    Ir3,
    Nvdisasm,
    /// Any other listing, whose lines are compared as they are.
    Unknown,
}

/// Reads a listing of any dialect.
pub fn read_listing(listing: &str) -> Vec<CodeLine> {
    let dialect = Dialect::of(listing);
    let mut lines = Vec::new();
    let mut awaits_offset = false;
    for (index, line) in listing.lines().enumerate() {
        let words: Vec<&str> = dialect.code_in(line.trim()).split_whitespace().collect();
        if words.is_empty() {
            continue;
        }
        let text = words.join(" ");
        let mut shape = dialect.shape_of(&text);

        // AMD's code finds its constant data by adding an offset to its own address.
        awaits_offset |= text.starts_with("s_getpc");
        if awaits_offset && text.starts_with("s_add") {
            shape.truncate(shape.rfind(',').unwrap_or(shape.len()));
            awaits_offset = false;
        }
        lines.push(CodeLine { number: index + 1, text, shape });
    }
    lines
}

impl Dialect {
    fn of(listing: &str) -> Self {
        let has_line = |start: &str| listing.lines().any(|line| line.trim_start().starts_with(start));
        if has_line("ACO shader stage") {
            Self::AcoIr
        } else if has_line("BB0:") || has_line("s_endpgm") {
            Self::Amd
        } else if has_line("/*0000*/") {
            Self::Nvdisasm
        } else if has_line("Native code for") && listing.contains(" cat0,") {
            Self::Ir3
        } else if has_line("} -> [") {
            Self::Nak
        } else {
            Self::Unknown
        }
    }

    /// The part of a line that is code. It is empty for a heading or a comment.
    fn code_in(self, line: &str) -> &str {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        match self {
            Self::Amd => before(line, ";"),
            Self::AcoIr if starts_with_any(&["/*", "After ", "ACO shader stage"]) => "",
            Self::Nak => before(line, "//"),
            Self::Ir3 if starts_with_any(&["Native code for"]) => "",
            Self::Ir3 => before(line, ";"),
            Self::Nvdisasm => match line.strip_prefix("/*").and_then(|rest| rest.split_once("*/")) {
                Some((_address, instruction)) => before(instruction, ";"),
                None if line.ends_with(':') => line,
                None => "",
            },
            Self::AcoIr | Self::Unknown => line,
        }
    }

    /// The letters with which its numbered registers and labels start.
    fn numbered_names(self) -> &'static [&'static str] {
        match self {
            Self::Amd => &["v", "s", "ttmp", "BB"],
            Self::AcoIr => &["%", "BB"],
            Self::Nak => &["r", "ur", "p", "up", "b", "L"],
            Self::Ir3 => &["r", "hr", "c", "hc", "p", "up", "a", "l", "in", "out"],
            Self::Nvdisasm => &["R", "UR", "P", "UP", "B", "L_x_"],
            Self::Unknown => &[],
        }
    }

    fn shape_of(self, text: &str) -> String {
        match self {
            // A block's first and last lines have only its number and those of its neighbours.
            Self::Nak if text.starts_with("block") || text.starts_with('}') => before(text, " ").into(),
            Self::AcoIr => {
                let bare = ACO_LIFETIME_NOTES
                    .iter()
                    .fold(text.to_owned(), |text, note| text.replace(note, ""));
                self.without_numbers(&bare)
            }
            Self::Nvdisasm => {
                let shape = self.without_numbers(&text.replace(".reuse", ""));
                let opcode = shape.split(' ').find(|word| !word.starts_with('@')).unwrap_or_default();
                if !NVIDIA_BRANCHES.iter().any(|branch| opcode.starts_with(branch)) {
                    return shape;
                }
                let is_address = |word: &&str| word.trim_start_matches('-').starts_with("0x");
                shape.split(' ').filter(|word| !is_address(word)).collect::<Vec<_>>().join(" ")
            }
            _ => self.without_numbers(text),
        }
    }

    /// Takes the number off each register and label. A range of registers keeps its width.
    fn without_numbers(self, text: &str) -> String {
        let is_in_word = |character: char| character.is_ascii_alphanumeric() || "_%".contains(character);
        let mut shape = String::new();
        let mut rest = text;
        while let Some(start) = rest.find(is_in_word) {
            shape += &rest[..start];
            let (word, after) = split_where(&rest[start..], is_in_word);
            let name = word.trim_end_matches(|character: char| character.is_ascii_digit());
            // The `b32` of `ld.b32` is a type, and not a register.
            let is_modifier = shape.ends_with('.') && name != "L_x_";
            if is_modifier || !self.numbered_names().contains(&name) {
                shape += word;
                rest = after;
                continue;
            }

            shape += name;
            let (width, after) = self.split_register_suffix(&word[name.len()..], after);
            if let Some(width) = width {
                shape += &format!("[{width}]");
            }
            rest = after;
        }
        shape + rest
    }

    /// Reads what belongs to a register after its `number`. Returns the width, if it is a range, and the text after it.
    fn split_register_suffix<'a>(self, number: &str, after: &'a str) -> (Option<u64>, &'a str) {
        let without = |suffixes: &[&str]| suffixes.iter().find_map(|suffix| after.strip_prefix(suffix));
        let range = match self {
            // `v[4:7]`, or a half such as `v4.h`.
            Self::Amd => amd_range(after).or(without(&[".l", ".h"]).map(|rest| (None, rest))),
            // `%5:v[0-2]` is a value in fixed registers.
            Self::AcoIr => without(&[":v[", ":s["]).and_then(|rest| Some((None, rest.split_once(']')?.1))),
            // `r2..4` ends before `r4`.
            Self::Nak => after.strip_prefix("..").map(|rest| {
                let (end, rest) = split_where(rest, |character| character.is_ascii_digit());
                (distance(number, end), rest)
            }),
            Self::Ir3 => without(&[".x", ".y", ".z", ".w"]).map(|rest| (None, rest)),
            Self::Nvdisasm | Self::Unknown => None,
        };
        range.unwrap_or((None, after))
    }
}

/// Reads the `[4:7]` of `v[4:7]`.
fn amd_range(text: &str) -> Option<(Option<u64>, &str)> {
    let (range, rest) = text.strip_prefix('[')?.split_once(']')?;
    let (first, last) = range.split_once(':')?;
    Some((distance(first, last)?.checked_add(1), rest))
}

fn distance(first: &str, last: &str) -> Option<u64> {
    last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)
}

/// The text before the first `marker`, or all of it.
fn before<'a>(text: &'a str, marker: &str) -> &'a str {
    text.split_once(marker).map_or(text, |(start, _)| start)
}

/// Splits text after the characters at its start that `belongs` accepts.
fn split_where(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|character| !belongs(character)).unwrap_or(text.len()))
}
