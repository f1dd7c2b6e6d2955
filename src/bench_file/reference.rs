//! How a pass names a resource: `values`, `values[256:512]`, `pyramid[level - 1] + smooth`.

/// Its bounds are still expressions.
#[derive(Debug, PartialEq)]
pub struct ResourceRef<'a> {
    pub name: &'a str,
    /// A buffer's elements; or an image's levels, and then its layers.
    pub slices: Vec<SliceExpression<'a>>,
    pub sampler: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SliceExpression<'a> {
    One(&'a str),
    /// Without its end. Either bound may be empty.
    Between(&'a str, &'a str),
}

impl<'a> ResourceRef<'a> {
    /// Whatever is no slice is left in the name, which then is unknown. A declared name is never taken apart.
    pub fn parse(text: &'a str, is_declared: impl Fn(&str) -> bool) -> Self {
        let (part, sampler) = match split(text, '+')[..] {
            [part, sampler] if !is_declared(text) => (part, Some(sampler)),
            _ => (text, None),
        };
        let sliced = part.trim().strip_suffix(']').and_then(|open| open.split_once('['));
        let Some((name, inside)) = sliced.filter(|_| !is_declared(part)) else {
            return Self { name: part, slices: Vec::new(), sampler };
        };
        let slice = |text| match split(text, ':')[..] {
            [start, end] => SliceExpression::Between(start, end),
            _ => SliceExpression::One(text),
        };
        Self { name: name.trim(), slices: split(inside, ',').into_iter().map(slice).collect(), sampler }
    }

    pub fn bounds(&self) -> impl Iterator<Item = &'a str> {
        self.slices.iter().flat_map(|slice| match *slice {
            SliceExpression::One(index) => [index, ""],
            SliceExpression::Between(start, end) => [start, end],
        })
    }
}

/// The trimmed parts between the separators that no bracket encloses.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let separates = |c: char| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        c == separator && depth == 0
    };
    text.split(separates).map(str::trim).collect()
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
            let parts = String::from_iter([reference.name].into_iter().chain(reference.bounds()).chain(reference.sampler));
            let letters = |text: &str| String::from_iter(text.chars().filter(|c| c.is_alphabetic()));
            prop_assert_eq!(letters(&parts), letters(&text));
        }
    }
}
