//! Judges one output: that the arm wrote it, and that it matches what it should.

use super::matching;
use crate::data::Number;
use crate::data::{BenchArray, Fill, OutputCheck, Tolerance};
use crate::plan::Mismatch;
use crate::results::{MAX_ERROR, PSNR, RMS_ERROR};

/// Poison is a legal integer or colour, so this rare a share of such elements is put down to chance.
/// They are still compared between arms.
const CHANCE: usize = 1 << 16;

/// The most elements of a record that a message shows.
const SHOWN: usize = 8;

/// Rejects an output that the arm did not write, since two such arms would agree.
pub fn written(array: &BenchArray, bytes: &[u8]) -> Result<(), Mismatch> {
    let BenchArray { name, element, count, .. } = array;
    if matches!(array.fill, Fill::Poison) {
        let mut untouched = (0..*count).filter(|&index| element.is_poison(bytes, index));
        if let Some(first) = untouched.next() {
            let total = 1 + untouched.count();
            if element.is_float() || total > count / CHANCE || element.is_poison(bytes, count - 1) {
                return Err(Mismatch(format!(
                    "{} was never written ({total} of {count} elements were not); if that is meant, give `{name}` a fill",
                    array.place_of_element(first)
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
pub fn not_finite(array: &BenchArray, bytes: &[u8]) -> usize {
    (0..array.count)
        .filter(|&index| !array.element.get(bytes, index).is_finite())
        .count()
}

/// Equal reads share their memory, and then need no comparing.
pub fn is_same(bytes: &[u8], wanted: &[u8]) -> bool {
    std::ptr::eq(bytes, wanted) || bytes == wanted
}

/// Compares an output with the one that `source` gave, and returns the greatest difference.
pub fn compare(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
    source: &str,
) -> Result<f64, Mismatch> {
    if is_same(bytes, wanted) {
        return Ok(0.0);
    }
    // Records that nearly tie may sort differently on the two sides, so they are paired by their closeness.
    let is_tolerant = !check.tolerance.is_exact();
    let is_long = array.members.is_none() && array.element.is_long();
    if let Some(width) = check.unordered.filter(|&width| width > 1 && is_tolerant && !is_long) {
        return compare_records(array, check, [bytes, wanted], width, source);
    }
    let mut greatest = 0.0;
    let mut first = None;
    let mut differing = 0;
    for [here, there] in pairs(array, check, bytes, wanted) {
        let got = array.value(bytes, here);
        let want = array.value(wanted, there);
        let untouched = got.is_nan() && array.is_poison(bytes, here) && !array.is_poison(wanted, there);
        let tolerance = array.tolerance(check, here);
        let difference = match is_long {
            true => Some(distance(array, [(bytes, here), (wanted, there)]))
                .filter(|&it| it <= tolerance.allowed(want)),
            false => tolerance.difference(got, want),
        };
        if let Some(difference) = difference.filter(|_| !untouched) {
            greatest = difference.max(greatest);
        } else {
            first.get_or_insert((here, there));
            differing += 1;
        }
    }
    let Some((here, there)) = first else { return Ok(greatest) };
    let order = if check.unordered.is_some() { " at that rank once both are sorted" } else { "" };
    let beyond = if is_tolerant { " by more than the tolerance" } else { "" };
    Err(Mismatch(format!(
        "{} is {}, but {source} has {}{order}; {differing} of {} elements differ{beyond}",
        array.place(here),
        array.spell(bytes, here),
        array.spell(wanted, there),
        array.values()
    )))
}

/// The same for records of `width` values that may come in any order, with a tolerance.
fn compare_records(
    array: &BenchArray,
    check: &OutputCheck,
    [bytes, wanted]: [&[u8]; 2],
    width: usize,
    source: &str,
) -> Result<f64, Mismatch> {
    let values = |bytes| -> Vec<f64> { (0..array.values()).map(|index| array.value(bytes, index)).collect() };
    let ours = values(bytes);
    let theirs = values(wanted);
    let columns: Vec<Tolerance> = (0..width).map(|column| array.tolerance(check, column)).collect();
    let unwritten = |values: &[f64], bytes| -> Vec<usize> {
        (0..values.len())
            .filter(|&index| values[index].is_nan() && array.is_poison(bytes, index))
            .collect()
    };
    // Poison is a NaN, but stands for no other NaN.
    let paired = match unwritten(&ours, bytes).get(unwritten(&theirs, wanted).len()) {
        Some(index) => Err(index / width),
        None => matching::pair(&ours, &theirs, &columns),
    };
    paired.map_err(|record| {
        let start = record * width;
        let mut shown: Vec<String> = (start..start + width)
            .take(SHOWN)
            .map(|index| array.spell(bytes, index))
            .collect();
        shown.extend((width > SHOWN).then(|| "…".into()));
        Mismatch(format!(
            "the record at {} is [{}], but {source} has none left within the tolerance of it",
            array.place(start),
            shown.join(", ")
        ))
    })
}

/// How far an output that is meant to differ is from the one that `source` gave. No error may be infinite.
pub fn errors(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
    source: &str,
) -> Result<Vec<(&'static str, f64)>, Mismatch> {
    let mut greatest = 0f64;
    let mut norm = 0f64;
    let mut peak = 1f64;
    for [here, there] in pairs(array, check, bytes, wanted) {
        let distance = distance(array, [(bytes, here), (wanted, there)]);
        if !distance.is_finite() {
            let place = array.place(here);
            let got = array.spell(bytes, here);
            let want = array.spell(wanted, there);
            return Err(Mismatch(format!(
                "{place} is {got}, but {source} has {want}, which is no approximation"
            )));
        }
        let size = Some(array.value(wanted, there).abs()).filter(|size| size.is_finite());
        (greatest, norm, peak) =
            (distance.max(greatest), norm.hypot(distance), size.unwrap_or(0.0).max(peak));
    }
    let rms = norm / (array.values() as f64).sqrt();
    let psnr = (array.shape.image().is_some() && rms > 0.0).then(|| (PSNR, 20.0 * (peak / rms).log10()));
    Ok([(MAX_ERROR, greatest), (RMS_ERROR, rms)].into_iter().chain(psnr).collect())
}

/// How far apart an element of one output is from one of another. NaN is like NaN.
fn distance(array: &BenchArray, elements: [(&[u8], usize); 2]) -> f64 {
    match elements.map(|(bytes, index)| exact(array, bytes, index)) {
        [Number::Whole(got), Number::Whole(want)] => got.abs_diff(want) as f64,
        [got, want] if got == want || got.real().is_nan() && want.real().is_nan() => 0.0,
        [got, want] => (got.real() - want.real()).abs(),
    }
}

/// A value, with every bit of a long integer.
fn exact(array: &BenchArray, bytes: &[u8], index: usize) -> Number {
    let (element, at) = array.locate(index);
    element.exact(bytes, at)
}

/// The index of each value, and that of the wanted one that it is held against.
pub fn pairs(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
) -> impl Iterator<Item = [usize; 2]> {
    let orders = check
        .unordered
        .map(|record| [bytes, wanted].map(|bytes| sorted(array, bytes, record)));
    (0..array.values())
        .map(move |rank| orders.as_ref().map_or([rank; 2], |[ours, theirs]| [ours[rank], theirs[rank]]))
}

/// The indices of the elements, with whole records in ascending order.
fn sorted(array: &BenchArray, bytes: &[u8], record: usize) -> Vec<usize> {
    let order = |a, b| match [a, b].map(|index| exact(array, bytes, index)) {
        [Number::Whole(a), Number::Whole(b)] => a.cmp(&b),
        [a, b] => matching::key(a.real()).total_cmp(&matching::key(b.real())),
    };
    let mut starts: Vec<_> = (0..array.values()).step_by(record).collect();
    starts.sort_unstable_by(|a, b| {
        let mut orders = (0..record).map(|offset| order(a + offset, b + offset));
        orders.find(|order| order.is_ne()).unwrap_or(a.cmp(b))
    });
    starts.into_iter().flat_map(|start| start..start + record).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::data::ElementType;
    use crate::plan::{Numeric, POISON};

    const U32: ElementType = ElementType::Plain(Numeric::Uint, 32);

    fn judge(check: &OutputCheck, got: &[f64], wanted: &[f64]) -> Result<f64, String> {
        let [bytes, wanted] = [got, wanted].map(|values| ElementType::F32.encode(values.iter().copied()));
        let array = BenchArray::sample(ElementType::F32, got.len(), Fill::Poison);
        compare(&array, check, &bytes, &wanted, "a").map_err(|mismatch| mismatch.0)
    }

    #[test]
    fn tolerances_add_and_never_excuse_nan_or_infinity() {
        let check = OutputCheck {
            tolerance: Tolerance { absolute: 0.25, relative: 0.125 },
            ..OutputCheck::default()
        };
        assert_eq!(judge(&check, &[9.25, -0.0], &[8.0, 0.0]), Ok(1.25));
        for (got, wanted) in [(9.5, 8.0), (f64::NAN, 8.0), (8.0, f64::NAN), (8.0, f64::INFINITY)] {
            assert!(judge(&check, &[1.0, got], &[1.0, wanted]).unwrap_err().starts_with("out[1] is"));
        }
    }

    #[test]
    fn long_integers_differ_in_their_lowest_bit() {
        let array = BenchArray::sample(ElementType::Plain(Numeric::Uint, 64), 2, Fill::Poison);
        let judge = |unordered, got: [u64; 2]| {
            let check = OutputCheck { unordered, ..OutputCheck::default() };
            let wanted = [u64::MAX, u64::MAX - 1];
            compare(&array, &check, bytemuck::cast_slice(&got), bytemuck::cast_slice(&wanted), "a")
                .map_err(|it| it.0)
        };
        let problem = judge(None, [u64::MAX - 1, u64::MAX]).unwrap_err();
        assert!(
            problem.starts_with("out[0] is 18446744073709551614, but a has 18446744073709551615"),
            "{problem}"
        );
        assert!(judge(Some(1), [u64::MAX - 1, u64::MAX]).is_ok() && judge(Some(1), [u64::MAX; 2]).is_err());
    }

    #[test]
    fn records_stay_whole_when_order_is_ignored() {
        let pairs = OutputCheck { unordered: Some(2), ..OutputCheck::default() };
        assert!(judge(&pairs, &[3.0, 4.0, 1.0, 2.0], &[1.0, 2.0, 3.0, 4.0]).is_ok());
        assert!(judge(&pairs, &[3.0, 2.0, 1.0, 4.0], &[1.0, 2.0, 3.0, 4.0]).is_err());
    }

    #[test]
    fn unwritten_outputs_are_rejected() {
        let problem = |element, count, fill, words: &[u32]| {
            written(&BenchArray::sample(element, count, fill), bytemuck::cast_slice(words))
                .err()
                .map(|m| m.0)
        };
        assert!(
            problem(U32, 3, Fill::Poison, &[1, POISON, 2])
                .unwrap()
                .starts_with("out[1] was never")
        );
        assert!(
            problem(ElementType::Plain(Numeric::Float, 16), 2, Fill::Poison, &[POISON & !0xFFFF])
                .unwrap()
                .starts_with("out[1]")
        );
        assert!(problem(U32, 2, Fill::Zero, &[0, 0]).unwrap().contains("still holds its fill"));
        assert!(
            problem(ElementType::F32, 1, Fill::Zero, &[f32::NAN.to_bits()])
                .unwrap()
                .contains("all NaN")
        );
        let mut hashes = vec![1; CHANCE];
        hashes[9] = POISON;
        assert_eq!(problem(U32, CHANCE, Fill::Poison, &hashes), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_shuffle_agrees_until_one_element_changes(
            mut values in Just((0..40).map(|i| f64::from(i / 3)).collect::<Vec<_>>()).prop_shuffle(),
            changed in 0..40usize,
        ) {
            let (check, mut wanted) = (OutputCheck { unordered: Some(1), ..OutputCheck::default() }, values.clone());
            wanted.sort_by(f64::total_cmp);
            prop_assert!(judge(&check, &values, &wanted).is_ok());
            values[changed] += 1.0;
            prop_assert!(judge(&check, &values, &wanted).is_err());
        }
    }
}
