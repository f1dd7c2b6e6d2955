//! Judges one output: whether the arm wrote it, and whether it matches the wanted bytes.
//!
//! Throughout, `bytes` is the output, `wanted` is what it should hold, and `source` is what messages call `wanted`.

use super::matching;
use crate::data::{BenchArray, Fill, Number, OutputCheck, Tolerance};
use crate::plan::Mismatch;
use crate::results::{MAX_ERROR, PSNR, RMS_ERROR};

/// Poison is a legal integer or colour, so up to one in this many such elements may equal it by chance. They are
/// still compared between arms.
const POISON_CHANCE: usize = 1 << 16;

/// The most values of a record that a message shows.
const SHOWN_VALUES: usize = 8;

/// The index of a value in the output, and the index of the wanted value that it is compared with.
#[derive(Clone, Copy)]
pub struct IndexPair {
    pub got: usize,
    pub want: usize,
}

/// Rejects an output that the arm did not write, since two such arms would agree with each other.
pub fn check_written(array: &BenchArray, bytes: &[u8]) -> Result<(), Mismatch> {
    let BenchArray { name, element, count, .. } = array;
    if matches!(array.fill, Fill::Poison) {
        let mut poisoned = (0..*count).filter(|&index| element.is_poison(bytes, index));
        if let Some(first) = poisoned.next() {
            let total = 1 + poisoned.count();
            let may_be_chance =
                !element.is_float() && total <= count / POISON_CHANCE && !element.is_poison(bytes, count - 1);
            if !may_be_chance {
                return Err(Mismatch(format!(
                    "{} was never written ({total} of {count} elements were not); if that is meant, give `{name}` \
                     a fill",
                    array.element_label(first)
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
            "`{name}` is all NaN, as when a kernel reads a buffer that has no fill; check the inputs' fills"
        )));
    }
    Ok(())
}

/// The number of elements that are NaN or infinite.
pub fn count_not_finite(array: &BenchArray, bytes: &[u8]) -> usize {
    (0..array.count)
        .filter(|&index| !array.element.get(bytes, index).is_finite())
        .count()
}

/// Whether two outputs have the same bytes. Equal readbacks share their memory, so the addresses are compared first.
pub fn is_same(bytes: &[u8], wanted: &[u8]) -> bool {
    std::ptr::eq(bytes, wanted) || bytes == wanted
}

/// Checks that an output is within its tolerance of `wanted`, but for its outliers, and returns the greatest difference
/// that is within it. A value that was not written is never an outlier.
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
    let has_tolerance = !check.tolerance.is_exact();
    let is_64_bit_integer = array.members.is_none() && array.element.is_64_bit_integer();
    // Records that nearly tie may sort differently on the two sides, so they are paired by their closeness.
    if let Some(width @ 2..) = check.unordered_width
        && has_tolerance
        && !is_64_bit_integer
    {
        return compare_unordered_records(array, check, bytes, wanted, width, source);
    }

    let mut greatest = 0.0;
    let mut first_failure = None;
    let mut failures = 0;
    let mut outliers = 0;
    let mut last_outlier = None;
    let mut first_unwritten = None;
    for pair in index_pairs(array, check, bytes, wanted) {
        let got = array.value(bytes, pair.got);
        let want = array.value(wanted, pair.want);
        // Poison is a NaN, but must not pass for a NaN that the kernel should have computed.
        let is_poison_nan = got.is_nan() && is_unwritten(array, bytes, wanted, pair);
        let tolerance = array.tolerance(check, pair.got);
        let difference = if is_64_bit_integer {
            let distance = exact_distance(array, bytes, wanted, pair);
            (distance <= tolerance.allowed_difference(want)).then_some(distance)
        } else {
            tolerance.difference_within(got, want)
        };

        if let Some(difference) = difference
            && !is_poison_nan
        {
            greatest = difference.max(greatest);
        } else {
            first_failure.get_or_insert(pair);
            failures += 1;
            let texel = Some(pair.got / array.values_in_a_texel());
            outliers += usize::from(texel != last_outlier);
            last_outlier = texel;
            if is_unwritten(array, bytes, wanted, pair) {
                first_unwritten.get_or_insert(pair);
            }
        }
    }

    let is_within_outliers = outliers <= check.outliers;
    let reported = if is_within_outliers { first_unwritten } else { first_failure };
    let Some(pair) = reported else { return Ok(greatest) };
    let mut over = String::new();
    if check.outliers > 0 && !is_within_outliers {
        over = format!(", which makes {outliers} outliers where {} are allowed", check.outliers);
    }
    let order = if check.unordered_width.is_some() { " at that rank once both are sorted" } else { "" };
    let beyond = if has_tolerance { " by more than the tolerance" } else { "" };
    Err(Mismatch(format!(
        "{} is {}, but {source} has {}{order}; {failures} of {} elements differ{beyond}{over}",
        array.value_label(pair.got),
        array.format_value(bytes, pair.got),
        array.format_value(wanted, pair.want),
        array.value_count()
    )))
}

/// Whether a value holds poison where something else is wanted.
pub fn is_unwritten(array: &BenchArray, bytes: &[u8], wanted: &[u8], pair: IndexPair) -> bool {
    array.is_poison(bytes, pair.got) && !array.is_poison(wanted, pair.want)
}

/// Like [`compare`], for records of `width` values that may come in any order and have a tolerance.
fn compare_unordered_records(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
    width: usize,
    source: &str,
) -> Result<f64, Mismatch> {
    let decode =
        |bytes| -> Vec<f64> { (0..array.value_count()).map(|index| array.value(bytes, index)).collect() };
    let got_values = decode(bytes);
    let wanted_values = decode(wanted);
    let tolerances: Vec<Tolerance> = (0..width).map(|column| array.tolerance(check, column)).collect();

    let no_partner = |record: usize| {
        let start = record * width;
        let shown_indices = start..start + width.min(SHOWN_VALUES);
        let mut shown: Vec<String> = shown_indices.map(|index| array.format_value(bytes, index)).collect();
        if width > SHOWN_VALUES {
            shown.push("…".into());
        }
        Mismatch(format!(
            "the record at {} is [{}], but {source} has none left within the tolerance of it",
            array.value_label(start),
            shown.join(", ")
        ))
    };

    // The matching takes any NaN as equal to any other. So first refuse more poison than `wanted` has.
    let poisoned = |values: &[f64], bytes| -> Vec<usize> {
        (0..values.len())
            .filter(|&index| values[index].is_nan() && array.is_poison(bytes, index))
            .collect()
    };
    let allowed_poison = poisoned(&wanted_values, wanted).len();
    if let Some(index) = poisoned(&got_values, bytes).get(allowed_poison) {
        return Err(no_partner(index / width));
    }
    matching::pair_records(&got_values, &wanted_values, &tolerances).map_err(no_partner)
}

/// Measures how far an approximate arm's output is from `wanted`: its greatest error, its RMS error and, for an image,
/// its PSNR. Fails if any value's error is not finite.
pub fn approximation_errors(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
    source: &str,
) -> Result<Vec<(&'static str, f64)>, Mismatch> {
    let mut greatest = 0f64;
    let mut euclidean_norm = 0f64;
    // The peak signal for the PSNR: 1, or the greatest wanted magnitude if that is more.
    let mut peak = 1f64;
    for pair in index_pairs(array, check, bytes, wanted) {
        let distance = exact_distance(array, bytes, wanted, pair);
        if !distance.is_finite() {
            let place = array.value_label(pair.got);
            let got = array.format_value(bytes, pair.got);
            let want = array.format_value(wanted, pair.want);
            return Err(Mismatch(format!(
                "{place} is {got}, but {source} has {want}, which is no approximation"
            )));
        }
        greatest = greatest.max(distance);
        euclidean_norm = euclidean_norm.hypot(distance);
        let magnitude = array.value(wanted, pair.want).abs();
        if magnitude.is_finite() {
            peak = peak.max(magnitude);
        }
    }

    let rms = euclidean_norm / (array.value_count() as f64).sqrt();
    let mut metrics = vec![(MAX_ERROR, greatest), (RMS_ERROR, rms)];
    if array.shape.image().is_some() && rms > 0.0 {
        metrics.push((PSNR, 20.0 * (peak / rms).log10()));
    }
    Ok(metrics)
}

/// The distance between a value and its wanted value, in which every bit of a 64-bit integer counts. NaN equals NaN.
pub fn exact_distance(array: &BenchArray, bytes: &[u8], wanted: &[u8], pair: IndexPair) -> f64 {
    let got = exact_value(array, bytes, pair.got);
    let want = exact_value(array, wanted, pair.want);
    if let (Number::Whole(got), Number::Whole(want)) = (got, want) {
        return got.abs_diff(want) as f64;
    }
    if got == want || (got.real().is_nan() && want.real().is_nan()) {
        return 0.0;
    }
    (got.real() - want.real()).abs()
}

/// The value at `index`, with every bit of a 64-bit integer.
fn exact_value(array: &BenchArray, bytes: &[u8], index: usize) -> Number {
    let (element, element_index) = array.locate(index);
    element.get_exact(bytes, element_index)
}

/// Pairs each value of the output with a wanted value: the one at the same index or, with `ignore_order`, the one
/// at the same rank once the records of both sides are sorted.
pub fn index_pairs(
    array: &BenchArray,
    check: &OutputCheck,
    bytes: &[u8],
    wanted: &[u8],
) -> impl Iterator<Item = IndexPair> {
    let orders = check
        .unordered_width
        .map(|width| [bytes, wanted].map(|side| sorted_indices(array, side, width)));
    (0..array.value_count()).map(move |rank| match &orders {
        Some([got_order, wanted_order]) => IndexPair { got: got_order[rank], want: wanted_order[rank] },
        None => IndexPair { got: rank, want: rank },
    })
}

/// The indices of the values, with whole records of `width` values in ascending lexicographic order.
fn sorted_indices(array: &BenchArray, bytes: &[u8], width: usize) -> Vec<usize> {
    let compare_values =
        |left, right| match (exact_value(array, bytes, left), exact_value(array, bytes, right)) {
            (Number::Whole(left), Number::Whole(right)) => left.cmp(&right),
            (left, right) => matching::sort_key(left.real()).total_cmp(&matching::sort_key(right.real())),
        };
    let mut record_starts: Vec<usize> = (0..array.value_count()).step_by(width).collect();
    record_starts.sort_unstable_by(|left, right| {
        let mut orders = (0..width).map(|column| compare_values(left + column, right + column));
        orders.find(|order| order.is_ne()).unwrap_or(left.cmp(right))
    });
    record_starts.into_iter().flat_map(|start| start..start + width).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::data::ElementType;
    use crate::plan::{Numeric, POISON};

    const U32: ElementType = ElementType::Plain(Numeric::Uint, 32);

    fn judge(check: &OutputCheck, got: &[f64], wanted: &[f64]) -> Result<f64, Mismatch> {
        let [bytes, wanted] = [got, wanted].map(|values| ElementType::F32.encode(values.iter().copied()));
        let array = BenchArray::sample(ElementType::F32, got.len(), Fill::Poison);
        compare(&array, check, &bytes, &wanted, "a")
    }

    #[test]
    fn tolerances_add_and_never_excuse_nan_or_infinity() {
        let check = OutputCheck {
            tolerance: Tolerance { absolute: 0.25, relative: 0.125 },
            ..OutputCheck::default()
        };
        assert_eq!(judge(&check, &[9.25, -0.0], &[8.0, 0.0]).unwrap(), 1.25);
        for (got, wanted) in [(9.5, 8.0), (f64::NAN, 8.0), (8.0, f64::NAN), (8.0, f64::INFINITY)] {
            assert!(
                judge(&check, &[1.0, got], &[1.0, wanted])
                    .unwrap_err()
                    .0
                    .starts_with("out[1] is")
            );
        }
    }

    #[test]
    fn outliers_are_counted_and_never_excuse_poison() {
        let check = OutputCheck { outliers: 2, ..OutputCheck::default() };
        assert!(judge(&check, &[1.0, 9.0, f64::INFINITY], &[1.0; 3]).is_ok());
        assert!(
            judge(&check, &[9.0; 3], &[1.0; 3])
                .unwrap_err()
                .0
                .ends_with("3 outliers where 2 are allowed")
        );

        let array = BenchArray::sample(U32, 2, Fill::Poison);
        let problem = compare(&array, &check, bytemuck::cast_slice(&[7, POISON]), &[0; 8], "a").unwrap_err();
        assert!(problem.0.starts_with("out[1] is unwritten"), "{problem}");
    }

    #[test]
    fn long_integers_differ_in_their_lowest_bit() {
        let array = BenchArray::sample(ElementType::Plain(Numeric::Uint, 64), 2, Fill::Poison);
        let judge = |unordered_width, got: [u64; 2]| {
            let check = OutputCheck { unordered_width, ..OutputCheck::default() };
            let wanted = [u64::MAX, u64::MAX - 1];
            compare(&array, &check, bytemuck::cast_slice(&got), bytemuck::cast_slice(&wanted), "a")
                .map_err(|mismatch| mismatch.0)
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
        let pairs = OutputCheck { unordered_width: Some(2), ..OutputCheck::default() };
        assert!(judge(&pairs, &[3.0, 4.0, 1.0, 2.0], &[1.0, 2.0, 3.0, 4.0]).is_ok());
        assert!(judge(&pairs, &[3.0, 2.0, 1.0, 4.0], &[1.0, 2.0, 3.0, 4.0]).is_err());
    }

    #[test]
    fn unwritten_outputs_are_rejected() {
        let problem = |element, count, fill, words: &[u32]| {
            check_written(&BenchArray::sample(element, count, fill), bytemuck::cast_slice(words))
                .err()
                .map(|mismatch| mismatch.0)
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
        let mut hashes = vec![1; POISON_CHANCE];
        hashes[9] = POISON;
        assert_eq!(problem(U32, POISON_CHANCE, Fill::Poison, &hashes), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_shuffle_agrees_until_one_element_changes(
            mut values in Just((0..40).map(|i| f64::from(i / 3)).collect::<Vec<_>>()).prop_shuffle(),
            changed in 0..40usize,
        ) {
            let check = OutputCheck { unordered_width: Some(1), ..OutputCheck::default() };
            let mut wanted = values.clone();
            wanted.sort_by(f64::total_cmp);
            prop_assert!(judge(&check, &values, &wanted).is_ok());
            values[changed] += 1.0;
            prop_assert!(judge(&check, &values, &wanted).is_err());
        }
    }
}
