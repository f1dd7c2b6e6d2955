//! The one migration: a saved result of format 1, rewritten as format 2. Nothing else knows of format 1.
//!
//! It adds and renames, and checks nothing. What is wrong with a file shows when the result is read.

use serde_json::{Map, Value, json};

type JsonObject = Map<String, Value>;

/// What early results of `bench` called the entry point of a module from Tint.
const TINT_ENTRY: &str = "dawn_entry_point";

/// A back end, and the place of its device in `devices`.
#[derive(Clone, Copy)]
struct BackendDevice(Option<(&'static str, usize)>);

const NATIVE: BackendDevice = BackendDevice(Some(("vulkan", 0)));
const DAWN: BackendDevice = BackendDevice(Some(("dawn", 1)));
const PEER: BackendDevice = BackendDevice(None);

pub fn migrate(document: &mut JsonObject) {
    let command = document.get("command").and_then(Value::as_str).unwrap_or_default().to_owned();
    add_devices(document, &command);
    for list in ["errors", "skipped"] {
        items(document, list).for_each(problem);
    }
    match command.as_str() {
        "bench" | "verify" | "tune" => bench(document),
        "cross" => objects(document, "results").for_each(cross_result),
        "lowering" => objects(document, "kernels").for_each(lowered_kernel),
        "peer" => objects(document, "results").for_each(|result| measurement(result, PEER)),
        _ => {}
    }
    if let Some(Value::Object(fields)) = document.get_mut("search") {
        search(fields);
    }
}

fn items<'a>(owner: &'a mut JsonObject, key: &str) -> impl Iterator<Item = &'a mut Value> {
    owner.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn objects<'a>(owner: &'a mut JsonObject, key: &str) -> impl Iterator<Item = &'a mut JsonObject> {
    items(owner, key).filter_map(Value::as_object_mut)
}

fn add_devices(document: &mut JsonObject, command: &str) {
    let mut devices = Vec::new();
    if command == "capture" {
        devices.extend(objects(document, "targets").filter_map(|target| target.get("device").cloned()));
    }
    devices.extend(document.get("device").filter(|device| device.is_object()).cloned());
    devices.extend(document.get("dawn").and_then(|adapter| adapter.get("device")).cloned());
    document.insert("devices".into(), devices.into());
}

/// A problem was a line of text, an arm with a message, or a shader with a message.
fn problem(problem: &mut Value) {
    match problem {
        Value::String(message) => *problem = json!({ "message": message }),
        Value::Object(fields) if fields.contains_key("arm") => identity(fields, NATIVE),
        _ => {}
    }
}

fn bench(document: &mut JsonObject) {
    objects(document, "results").for_each(|result| measurement(result, NATIVE));
    for row in objects(document, "pipelines") {
        if row.get("entry").is_some_and(|entry| entry == TINT_ENTRY) {
            row.insert("entry".into(), "main".into());
        }
    }
}

fn cross_result(result: &mut JsonObject) {
    identity(result, NATIVE);
    let shared = copy_of(result, &["suite", "case", "arm", "compiler"]);
    for (path, place) in [("native", NATIVE), ("dawn", DAWN)] {
        if let Some(Value::Object(fields)) = result.get_mut(path) {
            fields.extend(shared.clone());
            measurement(fields, place);
        }
    }
}

fn lowered_kernel(kernel: &mut JsonObject) {
    let timed_in = kernel.get("timed_in").and_then(Value::as_object).cloned().unwrap_or_default();
    for build in objects(kernel, "builds") {
        if build.get("verified").is_some_and(Value::is_boolean) {
            build.extend(copy_of(&timed_in, &["suite", "case", "arm"]));
            // The builds of a patch may have been checked where the kernel itself was not timed.
            for (key, blank) in [("suite", json!("")), ("case", json!({})), ("arm", json!(""))] {
                build.entry(key).or_insert(blank);
            }
            measurement(build, NATIVE);
        } else {
            // It did not run, so it has no measurement, and its empty list is no list of samples.
            build.shift_remove("verified");
            build.shift_remove("samples_us");
        }
    }
}

fn search(search: &mut JsonObject) {
    for best in objects(search, "best") {
        let name = arm_id(best.get("arm")).shift_remove("name");
        best.insert("name".into(), name.into());
    }
    for case in objects(search, "cases") {
        let named = ["baseline", "reference"].map(|key| case.get(key).filter(|arm| arm.is_string()));
        let arms: Vec<Value> = named.into_iter().flatten().map(|arm| arm_id(Some(arm)).into()).collect();
        case.insert("arms".into(), arms.into());
        for attempt in objects(case, "trials") {
            attempt.extend(arm_id(attempt.get("arm")));
        }
    }
}

fn copy_of(owner: &JsonObject, keys: &[&str]) -> JsonObject {
    keys.iter()
        .filter_map(|&key| Some((key.to_owned(), owner.get(key)?.clone())))
        .collect()
}

/// `verified` said only that no check had failed. The earliest results have no `verdict` beside it.
fn measurement(fields: &mut JsonObject, place: BackendDevice) {
    identity(fields, place);
    let verdict = match fields.shift_remove("verified").and_then(|verified| verified.as_bool()) {
        Some(true) => "verified",
        Some(false) => "wrong",
        None => "unchecked",
    };
    if !fields.get("verdict").is_some_and(Value::is_string) {
        fields.insert("verdict".into(), verdict.into());
    }
}

fn identity(fields: &mut JsonObject, BackendDevice(place): BackendDevice) {
    if fields.contains_key("arm") {
        fields.extend(arm_id(fields.get("arm")));
    }
    fields.insert("backend".into(), place.map(|(backend, _)| backend).into());
    fields.insert("device_index".into(), place.map(|(_, index)| index).into());
}

/// The `arm`, `name` and `params` of an arm such as `tiled:tile=16:unroll=2`. Only a value may hold a colon.
fn arm_id(arm: Option<&Value>) -> JsonObject {
    let text = arm.and_then(Value::as_str).unwrap_or_default();
    let mut parts = text.split(':');
    let mut name = parts.next().unwrap_or_default().to_owned();
    let mut settings: Vec<(&str, String)> = Vec::new();
    for part in parts {
        let is_name = |key: &str| key.chars().all(|c| c.is_alphanumeric() || c == '_');
        match part.split_once('=').filter(|(key, _)| is_name(key)) {
            Some((key, value)) => settings.push((key, value.into())),
            None => *settings.last_mut().map_or(&mut name, |(_, value)| value) += &format!(":{part}"),
        }
    }
    let params: JsonObject = settings
        .into_iter()
        .map(|(key, value)| (key.to_owned(), typed(value)))
        .collect();
    let arm = arm.cloned().unwrap_or_default();
    [("arm".into(), arm), ("name".into(), name.into()), ("params".into(), params.into())]
        .into_iter()
        .collect::<JsonObject>()
}

/// A number or a boolean if JSON spells one just so, and else text.
fn typed(text: String) -> Value {
    let parsed = serde_json::from_str::<Value>(&text).ok();
    let scalar = parsed.filter(|value| value.is_number() || value.is_boolean());
    scalar
        .filter(|value| serde_json::to_string(value).is_ok_and(|spelt| spelt == text))
        .unwrap_or(text.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::results::ArmId;

    fn taken_apart(arm: &str) -> ArmId {
        serde_json::from_value(arm_id(Some(&arm.into())).into()).unwrap()
    }

    #[test]
    fn a_name_comes_apart_at_its_settings_only() {
        let id = taken_apart("tiled:file=c:/a=b.comp:n=2:fast=true:scale=0.5:code=007");
        let params = json!({ "file": "c:/a=b.comp", "n": 2, "fast": true, "scale": 0.5, "code": "007" });
        assert_eq!((id.name.as_str(), json!(id.params)), ("tiled", params));
        assert_eq!(taken_apart("A0"), ArmId::plain("A0"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_parts_of_a_name_spell_it_again(arm in "[a-z ]{1,4}(:a=[-0-9e.:/]{0,6})?(:b_1=(true|[0-9.x]{1,5}))?") {
            let id = taken_apart(&arm);
            let settings = id.params.iter().map(|(key, _)| format!(":{key}={}", id.params.spelt(key).unwrap()));
            prop_assert_eq!(id.name.clone() + &settings.collect::<String>(), arm);
        }
    }
}
