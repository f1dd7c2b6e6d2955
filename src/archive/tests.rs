//! The reader, on archives that are whole, damaged, cut off and past its limits.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::index::{HEADER_BYTES, MAGIC};
use super::*;

const MODULE_TAG: u32 = 4;
const GRAPHICS_TAG: u32 = 6;

/// An entry as it stands in a file.
fn entry(tag: u32, hash: u64, contents: &[u8], is_compressed: bool) -> Vec<u8> {
    let mut stored = contents.to_vec();
    if is_compressed {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(contents).unwrap();
        stored = encoder.finish().unwrap();
    }
    let mut checksum = Crc::new();
    checksum.update(&stored);
    let words = [stored.len() as u32, 1 + u32::from(is_compressed), checksum.sum(), contents.len() as u32];
    [format!("{tag:024x}{hash:016x}").as_bytes(), &words.map(u32::to_le_bytes).concat(), &stored].concat()
}

fn document(section: &str, hash: u64, info: Value) -> Vec<u8> {
    json!({"version": 6, section: {format!("{hash:016x}"): info}})
        .to_string()
        .into_bytes()
}

/// A module's entry, with any bytes in place of its LEB128.
fn encoded_module(hash: u64, word_count: usize, encoded: &[u8], is_compressed: bool) -> Vec<u8> {
    let info =
        json!({"varintOffset": 0, "varintSize": encoded.len(), "codeSize": 4 * word_count, "flags": 0});
    entry(
        MODULE_TAG,
        hash,
        &[&document("shaderModules", hash, info), &[0][..], encoded].concat(),
        is_compressed,
    )
}

fn module(hash: u64, words: &[u32], is_compressed: bool) -> Vec<u8> {
    let mut encoded = Vec::new();
    for mut word in words.iter().copied() {
        while word > 0x7f {
            encoded.push(word as u8 | 0x80);
            word >>= 7;
        }
        encoded.push(word as u8);
    }
    encoded_module(hash, words.len(), &encoded, is_compressed)
}

fn pipeline(hash: u64, modules: &[u64], libraries: &[u64], is_compressed: bool) -> Vec<u8> {
    let stages: Vec<Value> = modules.iter().map(|hash| json!({"module": format!("{hash:016x}")})).collect();
    let libraries: Vec<String> = libraries.iter().map(|hash| format!("{hash:016x}")).collect();
    let info = json!({"stages": stages, "pNext": [{"libraries": libraries}]});
    entry(GRAPHICS_TAG, hash, &document("graphicsPipelines", hash, info), is_compressed)
}

fn file(entries: &[Vec<u8>]) -> Vec<u8> {
    [MAGIC, &[6], &entries.concat()].concat()
}

/// All that the reader gives for a file.
struct ReadArchive {
    has_damaged_ranges: bool,
    pipelines: BTreeMap<u64, Result<DigestAndCode, EntryError>>,
}

/// A pipeline's digest, and the code of each of its modules.
type DigestAndCode = (ContentDigest, Vec<Vec<u8>>);

fn read(bytes: &[u8]) -> ReadArchive {
    let mut temporary = tempfile::NamedTempFile::new().unwrap();
    temporary.write_all(bytes).unwrap();
    let archive = Archive::open(temporary.path()).unwrap();
    let cache = EntryCache::default();
    let load = |listed: ListedPipeline| {
        let content = listed.content?;
        let modules = archive.load(listed.id, &content, None, &cache)?.modules;
        Ok((content.digest, modules.iter().map(|module| module.code.to_vec()).collect()))
    };
    let listed = archive.list(|_| true, &()).unwrap();
    ReadArchive {
        has_damaged_ranges: !archive.damaged_ranges().is_empty(),
        pipelines: listed.into_iter().map(|listed| (listed.id.hash, load(listed))).collect(),
    }
}

/// The message for pipeline 1, which has module 2.
fn complaint(module: Vec<u8>) -> String {
    let archive = read(&file(&[module, pipeline(1, &[2], &[], false)]));
    archive.pipelines[&1].as_ref().unwrap_err().to_string()
}

/// Some modules, pipelines of one module each, and an order for their entries.
#[derive(Clone, Debug)]
struct ArchivePlan {
    modules: Vec<Vec<u32>>,
    /// The index of each pipeline's module.
    pipelines: Vec<usize>,
    /// The objects as they are to stand in the file, each with whether it is compressed. Objects are numbered from 0,
    /// with the modules first.
    order: Vec<(usize, bool)>,
}

impl ArchivePlan {
    fn any() -> impl Strategy<Value = Self> {
        let words = prop::collection::vec(prop_oneof![0..200u32, any::<u32>()], 0..40);
        let modules = prop::collection::vec(words, 1..5);
        (modules, prop::collection::vec(any::<Index>(), 1..6), any::<u16>()).prop_flat_map(
            |(modules, uses, compressed)| {
                let pipelines: Vec<usize> = uses.iter().map(|index| index.index(modules.len())).collect();
                let order: Vec<_> = (0..modules.len() + pipelines.len())
                    .map(|object| (object, compressed >> object & 1 == 1))
                    .collect();
                let plan =
                    move |order| Self { modules: modules.clone(), pipelines: pipelines.clone(), order };
                Just(order).prop_shuffle().prop_map(plan)
            },
        )
    }

    /// A hash for an object. Those of two objects differ in every digit, as real ones nearly do.
    fn hash(object: usize) -> u64 {
        (object as u64 + 1) * 0x1111_1111_1111_1111
    }

    fn entries(&self, hash: impl Fn(usize) -> u64) -> Vec<Vec<u8>> {
        let entry_of = |&(object, is_compressed): &(usize, bool)| match object.checked_sub(self.modules.len())
        {
            None => module(hash(object), &self.modules[object], is_compressed),
            Some(index) => pipeline(hash(object), &[hash(self.pipelines[index])], &[], is_compressed),
        };
        self.order.iter().map(entry_of).collect()
    }

    /// Each pipeline's number as an object, with that of its module.
    fn uses(&self) -> impl Iterator<Item = (usize, usize)> {
        (self.modules.len()..).zip(self.pipelines.iter().copied())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn entries_in_any_order_give_their_words_and_digests_that_follow_only_the_content(plan in ArchivePlan::any()) {
        let archive = read(&file(&plan.entries(ArchivePlan::hash)));
        let renamed = read(&file(&plan.entries(|object| 100 - object as u64)));
        prop_assert!(!archive.has_damaged_ranges);
        prop_assert_eq!(archive.pipelines.len(), plan.pipelines.len());
        for (object, module) in plan.uses() {
            let (digest, code) = archive.pipelines[&ArchivePlan::hash(object)].clone().unwrap();
            let expected: Vec<u8> = plan.modules[module].iter().flat_map(|word| word.to_le_bytes()).collect();
            prop_assert_eq!(code, [expected]);
            for (other, other_module) in plan.uses() {
                let (other_digest, _) = renamed.pipelines[&(100 - other as u64)].clone().unwrap();
                prop_assert_eq!(digest == other_digest, plan.modules[module] == plan.modules[other_module]);
            }
        }
    }

    #[test]
    fn damage_costs_only_its_entry_and_never_changes_a_pipeline(
        plan in ArchivePlan::any(),
        victim in any::<Index>(),
        changes in prop::collection::vec((any::<bool>(), any::<Index>(), 1..=255u8), 1..4),
    ) {
        let mut entries = plan.entries(ArchivePlan::hash);
        let whole = read(&file(&entries));
        let (damaged_object, _) = *victim.get(&plan.order);
        let bytes = victim.get_mut(&mut entries);
        for (is_in_header, place, bits) in changes {
            let length = if is_in_header { HEADER_BYTES } else { bytes.len() };
            bytes[place.index(length)] ^= bits;
        }

        let damaged = read(&file(&entries));
        for (object, module) in plan.uses() {
            let hash = ArchivePlan::hash(object);
            let found = damaged.pipelines.get(&hash);
            if ![object, module].contains(&damaged_object) || found.is_some_and(Result::is_ok) {
                prop_assert_eq!(found, whole.pipelines.get(&hash));
            }
        }
    }

    #[test]
    fn a_file_may_end_anywhere(plan in ArchivePlan::any(), end in any::<Index>()) {
        let entries = plan.entries(ArchivePlan::hash);
        let kept_bytes = end.index(entries.concat().len());
        let whole = read(&file(&entries));
        let cut = read(&file(&[entries.concat()[..kept_bytes].to_vec()]));
        prop_assert!(!cut.has_damaged_ranges);

        let is_kept = |object: usize| {
            let position = plan.order.iter().position(|&(other, _)| other == object).unwrap();
            entries[..=position].concat().len() <= kept_bytes
        };
        for (object, module) in plan.uses() {
            let hash = ArchivePlan::hash(object);
            let found = cut.pipelines.get(&hash).filter(|found| found.is_ok());
            prop_assert_eq!(found, whole.pipelines.get(&hash).filter(|_| is_kept(object) && is_kept(module)));
        }
    }
}

#[test]
fn leb128_must_give_exactly_the_words_that_are_promised() {
    let cases: [(usize, &[u8]); 5] = [
        (2, &[1]),
        (1, &[1, 2]),
        (1, &[1, 0x80]),
        (1, &[0xff, 0xff, 0xff, 0xff, 0x10]),
        (1, &[0x80, 0x80, 0x80, 0x80, 0x80, 0]),
    ];
    for (word_count, encoded) in cases {
        assert!(complaint(encoded_module(2, word_count, encoded, true)).contains("LEB128"), "{encoded:?}");
    }
}

#[test]
fn a_zlib_stream_is_unpacked_only_as_far_as_its_header_says_and_the_limit_allows() {
    let with_unpacked_size = |size: u32| {
        let mut bytes = entry(MODULE_TAG, 2, &vec![b' '; 1 << 20], true);
        bytes[HEADER_BYTES - 4..HEADER_BYTES].copy_from_slice(&size.to_le_bytes());
        complaint(bytes)
    };
    assert!(with_unpacked_size(100).contains("does not give the 100 bytes"));
    assert!(with_unpacked_size(2 << 20).contains("does not give the 2097152 bytes"));
    assert!(with_unpacked_size(u32::MAX).contains("past the limit of 64 MiB"));
    assert!(complaint(encoded_module(2, 1 << 28, &[1], false)).contains("past the limit of 64 MiB"));
}

#[test]
fn libraries_may_not_link_themselves_or_be_nested_past_the_limit() {
    let mut entries = vec![pipeline(100, &[], &[101], false), pipeline(101, &[], &[100], false)];
    // Each links the one before it twice, so following every link would take 2^40 steps.
    entries.extend((1..=40).map(|hash| pipeline(hash, &[], &[hash - 1, hash - 1], false)));
    for (hash, result) in read(&file(&entries)).pipelines {
        assert_eq!(result.is_ok(), hash <= 17, "{hash}");
        assert!(
            result
                .err()
                .is_none_or(|error| error.to_string().contains("nested past the limit of 16"))
        );
    }
}
