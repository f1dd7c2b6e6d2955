//! Judges one output: that the arm wrote it, and that it matches what it should.

use super::array::{Array, Check, Fill};
use super::matching;
use crate::plan::{Mismatch, Shape};

/// Poison is a legal integer or colour, so this rare a share of such elements is put down to chance.
/// They are still compared between arms.
const CHANCE: usize = 1 << 16;

/// The most elements of a record that a message shows.
const SHOWN: usize = 8;

/// Rejects an output that the arm did not write, since two such arms would agree.
pub fn written(array: &Array, bytes: &[u8]) -> Result<(), Mismatch> {
    let Array { name, element, count, .. } = array;
    if matches!(array.fill, Fill::Poison) {
        let mut untouched = (0..*count).filter(|&index| element.is_poison(bytes, index));
        if let Some(first) = untouched.next() {
            let total = 1 + untouched.count();
            if element.is_float() || total > count / CHANCE || element.is_poison(bytes, count - 1) {
                return Err(Mismatch(format!(
                    "{} was never written ({total} of {count} elements were not); if that is meant, give `{name}` a fill",
                    place(array, first)
                )));
            }
        }
    } else if *array.contents == *bytes {
        return Err(Mismatch(format!(
            "`{name}` was never written: it still holds its fill; if that is the right answer, give it `expect`"
        )));
    }
    if (0..*count).all(|index| element.get(bytes, index).is_nan()) {
        return Err(Mismatch(format!(
            "`{name}` is all NaN, as when a kernel reads a buffer that has no fill"
        )));
    }
    Ok(())
}

/// How many elements are NaN or infinite.
pub fn not_finite(array: &Array, bytes: &[u8]) -> usize {
    (0..array.count).filter(|&index| !array.element.get(bytes, index).is_finite()).count()
}

/// Compares an output with the one that `source` gave, and returns the greatest difference.
pub fn compare(
    array: &Array,
    check: &Check,
    bytes: &[u8],
    wanted: &[u8],
    source: &str,
) -> Result<f64, Mismatch> {
    if bytes == wanted {
        return Ok(0.0);
    }
    let element = array.element;
    let orders = check.unordered.map(|record| [bytes, wanted].map(|bytes| sorted(array, bytes, record)));
    let (mut greatest, mut first, mut differing) = (0.0, None, 0);
    for rank in 0..array.count {
        let [here, there] = orders.as_ref().map_or([rank; 2], |[ours, theirs]| [ours[rank], theirs[rank]]);
        let (got, want) = (element.get(bytes, here), element.get(wanted, there));
        let untouched = element.is_poison(bytes, here) && !element.is_poison(wanted, there);
        if let Some(difference) = check.difference(got, want).filter(|_| !(got.is_nan() && untouched)) {
            greatest = difference.max(greatest);
        } else {
            first.get_or_insert((here, there));
            differing += 1;
        }
    }
    let Some((here, there)) = first else { return Ok(greatest) };
    // Records that nearly tie may sort differently on the two sides, so they are paired by their closeness.
    if let Some(record) =
        check.unordered.filter(|&record| record > 1 && check.absolute + check.relative > 0.0)
    {
        let [ours, theirs] = [bytes, wanted]
            .map(|bytes| Vec::from_iter((0..array.count).map(|index| element.get(bytes, index))));
        let unwritten =
            (0..array.count).find(|&index| ours[index].is_nan() && element.is_poison(bytes, index));
        return unwritten.map_or_else(|| matching::pair(&ours, &theirs, record, check), Err).map_err(
            |index| {
                let start = index - index % record;
                let values =
                    ours[start..start + record].iter().take(SHOWN).map(|&value| element.spell(value));
                let values = Vec::from_iter(values.chain((record > SHOWN).then(|| "…".into()))).join(", ");
                Mismatch(format!(
                    "the record at {} is [{values}], but {source} has none left within the tolerance of it",
                    place(array, start)
                ))
            },
        );
    }
    let spell = |bytes, index| match element.is_poison(bytes, index) {
        true => "unwritten".into(),
        false => element.spell(element.get(bytes, index)),
    };
    let (got, want) = (spell(bytes, here), spell(wanted, there));
    let order = if orders.is_some() { " at that rank once both are sorted" } else { "" };
    let beyond = if check.absolute + check.relative > 0.0 { " by more than the tolerance" } else { "" };
    Err(Mismatch(format!(
        "{} is {got}, but {source} has {want}{order}; {differing} of {} elements differ{beyond}",
        place(array, here),
        array.count
    )))
}

/// The indices of the elements, with whole records in ascending order.
fn sorted(array: &Array, bytes: &[u8], record: usize) -> Vec<usize> {
    let key = |index| matching::key(array.element.get(bytes, index));
    let mut starts: Vec<_> = (0..array.count).step_by(record).collect();
    starts.sort_unstable_by(|a, b| {
        let mut orders = (0..record).map(|offset| key(a + offset).total_cmp(&key(b + offset)));
        orders.find(|order| order.is_ne()).unwrap_or(a.cmp(b))
    });
    starts.into_iter().flat_map(|start| start..start + record).collect()
}

fn place(array: &Array, index: usize) -> String {
    let Shape::Image { width, .. } = array.shape else { return format!("{}[{index}]", array.name) };
    let (texel, channel) = (index / array.channels(), ["r", "g", "b", "a"][index % array.channels()]);
    format!("{}[x={}, y={}].{channel}", array.name, texel % width as usize, texel / width as usize)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::element::Element;
    use super::*;
    use crate::plan::POISON;

    fn judge(check: &Check, got: &[f64], wanted: &[f64]) -> Result<f64, String> {
        let [bytes, wanted] = [got, wanted].map(|values| Element::F32.encode(values.iter().copied()));
        let array = Array::sample(Element::F32, got.len(), Fill::Poison);
        compare(&array, check, &bytes, &wanted, "a").map_err(|mismatch| mismatch.0)
    }

    #[test]
    fn tolerances_add_and_never_excuse_nan_or_infinity() {
        let check = Check { absolute: 0.25, relative: 0.125, ..Check::default() };
        assert_eq!(judge(&check, &[9.25, -0.0], &[8.0, 0.0]), Ok(1.25));
        for (got, wanted) in [(9.5, 8.0), (f64::NAN, 8.0), (8.0, f64::NAN), (8.0, f64::INFINITY)] {
            assert!(judge(&check, &[1.0, got], &[1.0, wanted]).unwrap_err().starts_with("out[1] is"));
        }
    }

    #[test]
    fn records_stay_whole_when_order_is_ignored() {
        let pairs = Check { unordered: Some(2), ..Check::default() };
        assert!(judge(&pairs, &[3.0, 4.0, 1.0, 2.0], &[1.0, 2.0, 3.0, 4.0]).is_ok());
        assert!(judge(&pairs, &[3.0, 2.0, 1.0, 4.0], &[1.0, 2.0, 3.0, 4.0]).is_err());
    }

    #[test]
    fn unwritten_outputs_are_rejected() {
        let problem = |element, count, fill, words: &[u32]| {
            written(&Array::sample(element, count, fill), bytemuck::cast_slice(words)).err().map(|m| m.0)
        };
        assert!(
            problem(Element::U32, 3, Fill::Poison, &[1, POISON, 2]).unwrap().starts_with("out[1] was never")
        );
        assert!(problem(Element::F16, 2, Fill::Poison, &[POISON & !0xFFFF]).unwrap().starts_with("out[1]"));
        assert!(problem(Element::U32, 2, Fill::Zero, &[0, 0]).unwrap().contains("still holds its fill"));
        assert!(problem(Element::F32, 1, Fill::Zero, &[f32::NAN.to_bits()]).unwrap().contains("all NaN"));
        let mut hashes = vec![1; CHANCE];
        hashes[9] = POISON;
        assert_eq!(problem(Element::U32, CHANCE, Fill::Poison, &hashes), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_shuffle_agrees_until_one_element_changes(
            mut values in Just((0..40).map(|i| f64::from(i / 3)).collect::<Vec<_>>()).prop_shuffle(),
            changed in 0..40usize,
        ) {
            let (check, mut wanted) = (Check { unordered: Some(1), ..Check::default() }, values.clone());
            wanted.sort_by(f64::total_cmp);
            prop_assert!(judge(&check, &values, &wanted).is_ok());
            values[changed] += 1.0;
            prop_assert!(judge(&check, &values, &wanted).is_err());
        }
    }
}
