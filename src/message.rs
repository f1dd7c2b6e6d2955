//! The framing of the messages that vkarms exchanges with its child processes and with the capture layer.
//!
//! A message is one line, `MARKER LENGTH JSON`, followed by `LENGTH` raw bytes. The marker tells a message from
//! whatever a driver prints to the same pipe.

use std::io::BufRead;

pub struct Message {
    pub json: Vec<u8>,
    pub bytes: Vec<u8>,
    /// The other lines that came through the pipe since the previous message.
    pub log: String,
}

impl Message {
    /// The line that comes before `length` raw bytes.
    pub fn head(marker: &str, json: &str, length: usize) -> String {
        format!("{marker} {length} {json}\n")
    }

    /// Every whole message, until the input ends.
    pub fn all(mut input: impl BufRead, marker: &str) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || Self::read(&mut input, marker))
    }

    fn read(input: &mut impl BufRead, marker: &str) -> Option<Self> {
        let mut log = Vec::new();
        loop {
            let start = log.len();
            if input.read_until(b'\n', &mut log).ok()? == 0 {
                return None;
            }
            let Some(rest) = log[start..].strip_prefix(marker.as_bytes()) else { continue };
            let mut parts = rest.trim_ascii().splitn(2, |&byte| byte == b' ');
            let length_text = str::from_utf8(parts.next()?).ok()?;
            let length: usize = length_text.parse().ok()?;
            let mut bytes = vec![0; length];
            input.read_exact(&mut bytes).ok()?;
            return Some(Self {
                json: parts.next()?.into(),
                bytes,
                log: String::from_utf8_lossy(&log[..start]).into(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_told_from_the_log_and_a_cut_one_is_dropped() {
        let messages: Vec<_> = Message::all(&b"info\n@ 3 [7]\n@\n\xff\n@ 2 [8]\n1"[..], "@").collect();
        let [first] = &messages[..] else { panic!("{} messages", messages.len()) };
        assert_eq!((&*first.log, first.parse().ok(), &*first.bytes), ("info\n", Some([7]), &b"@\n\xff"[..]));
    }
}
