//! Parses the text by which a pass names a resource: `values`, `values[256:512]`, `pyramid[level - 1] +
//! smooth`.

/// A resource's name, with the part of it that is meant and its sampler. The bounds are not yet evaluated.
#[derive(Debug, PartialEq)]
pub struct ResourceRef<'a> {
    pub name: &'a str,
    /// For a buffer, one slice of elements. For an image, a slice of mip levels and then one of layers.
    pub slices: Vec<SliceExpression<'a>>,
    /// The name after the `+`.
    pub sampler: Option<&'a str>,
}

/// One comma-separated part of the text in square brackets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SliceExpression<'a> {
    /// An index.
    One(&'a str),
    /// `start:end`, which leaves out the end. Either bound may be empty.
    Between(&'a str, &'a str),
}

impl<'a> ResourceRef<'a> {
    /// Parsing never fails: text that is not a slice stays in the name, which the caller then reports as unknown.
    /// A declared name is never split, even if it contains `+` or brackets.
    pub fn parse(text: &'a str, is_declared: impl Fn(&str) -> bool) -> Self {
        let (resource, sampler) = match split_outside_brackets(text, '+')[..] {
            [resource, sampler] if !is_declared(text) => (resource, Some(sampler)),
            _ => (text, None),
        };

        let sliced = resource.trim().strip_suffix(']').and_then(|rest| rest.split_once('['));
        let Some((name, inside)) = sliced.filter(|_| !is_declared(resource)) else {
            return Self { name: resource, slices: Vec::new(), sampler };
        };
        let parse_slice = |text| match split_outside_brackets(text, ':')[..] {
            [start, end] => SliceExpression::Between(start, end),
            _ => SliceExpression::One(text),
        };
        let slices = split_outside_brackets(inside, ',').into_iter().map(parse_slice).collect();
        Self { name: name.trim(), slices, sampler }
    }

    /// The text of every index and bound. Some may be empty.
    pub fn bounds(&self) -> impl Iterator<Item = &'a str> {
        self.slices.iter().flat_map(|slice| match *slice {
            SliceExpression::One(index) => [index, ""],
            SliceExpression::Between(start, end) => [start, end],
        })
    }
}

/// Splits text at each separator that is not within brackets or parentheses, and trims the parts.
fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (offset, character) in text.char_indices() {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ if character == separator && depth == 0 => {
                parts.push(text[start..offset].trim());
                start = offset + separator.len_utf8();
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn brackets_shield_their_signs() {
        let ResourceRef { name, slices, sampler } =
            ResourceRef::parse("sky [max(0, i + 1), 2:] + smooth", |_| false);
        assert_eq!((name, sampler), ("sky", Some("smooth")));
        assert_eq!(slices, [SliceExpression::One("max(0, i + 1)"), SliceExpression::Between("2", "")]);
        assert_eq!(ResourceRef::parse("a[0]", |name| name == "a[0]").name, "a[0]");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_letter_is_lost(text in "[aé\\[\\]():,+ ]{0,14}") {
            let reference = ResourceRef::parse(&text, |_| false);
            let mut parts = reference.name.to_owned();
            parts.extend(reference.bounds());
            parts += reference.sampler.unwrap_or_default();
            let letters = |text: &str| text.chars().filter(|c| c.is_alphabetic()).collect::<String>();
            prop_assert_eq!(letters(&parts), letters(&text));
        }
    }
}
