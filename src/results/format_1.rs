//! Rewrites a saved result of format 1 as format 2, before it is deserialised. No other module knows of format 1.
//!
//! The migration only adds and renames fields, and checks nothing. Deserialising reports what is wrong with a file.

use serde_json::{Map, Value, json};

type JsonObject = Map<String, Value>;

/// What early results of `bench` called the entry point of a module from Tint.
const TINT_ENTRY: &str = "dawn_entry_point";

/// The fields that format 2 adds to say where an arm ran.
#[derive(Clone, Copy)]
struct BackendDevice {
    backend: Option<&'static str>,
    /// An index into the list that [`add_devices`] makes.
    device_index: Option<usize>,
}

const NATIVE: BackendDevice = BackendDevice { backend: Some("vulkan"), device_index: Some(0) };
const DAWN: BackendDevice = BackendDevice { backend: Some("dawn"), device_index: Some(1) };
const PEER: BackendDevice = BackendDevice { backend: None, device_index: None };

pub fn migrate(document: &mut JsonObject) {
    let command = document.get("command").and_then(Value::as_str).unwrap_or_default().to_owned();
    add_devices(document, &command);
    for list in ["errors", "skipped"] {
        items(document, list).for_each(migrate_problem);
    }

    match command.as_str() {
        "bench" | "verify" | "tune" => migrate_bench(document),
        "cross" => objects(document, "results").for_each(migrate_cross_result),
        "lowering" => objects(document, "kernels").for_each(migrate_lowered_kernel),
        "peer" => objects(document, "results").for_each(|result| migrate_measurement(result, PEER)),
        _ => {}
    }
    if let Some(Value::Object(search)) = document.get_mut("search") {
        migrate_search(search);
    }
}

/// The elements of the array under a key. There are none if the key is missing or holds something else.
fn items<'a>(owner: &'a mut JsonObject, key: &str) -> impl Iterator<Item = &'a mut Value> {
    owner.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Those [`items`] that are objects.
fn objects<'a>(owner: &'a mut JsonObject, key: &str) -> impl Iterator<Item = &'a mut JsonObject> {
    items(owner, key).filter_map(Value::as_object_mut)
}

/// Adds the envelope's list of devices, from the places where each command kept its own.
fn add_devices(document: &mut JsonObject, command: &str) {
    let mut devices = Vec::new();
    if command == "capture" {
        devices.extend(objects(document, "targets").filter_map(|target| target.get("device").cloned()));
    }
    if let Some(device @ Value::Object(_)) = document.get("device") {
        devices.push(device.clone());
    }
    if let Some(device) = document.get("dawn").and_then(|adapter| adapter.get("device")) {
        devices.push(device.clone());
    }
    document.insert("devices".into(), devices.into());
}

/// In format 1, a problem is a line of text, an arm with a message, or a shader with a message.
fn migrate_problem(problem: &mut Value) {
    match problem {
        Value::String(message) => *problem = json!({ "message": message }),
        Value::Object(fields) if fields.contains_key("arm") => add_identity(fields, NATIVE),
        _ => {}
    }
}

fn migrate_bench(document: &mut JsonObject) {
    for result in objects(document, "results") {
        migrate_measurement(result, NATIVE);
    }
    for row in objects(document, "pipelines") {
        if row.get("entry").is_some_and(|entry| entry == TINT_ENTRY) {
            row.insert("entry".into(), "main".into());
        }
    }
}

/// Makes each back end's run a whole measurement, with the identity of its result.
fn migrate_cross_result(result: &mut JsonObject) {
    add_identity(result, NATIVE);
    let shared = copy_fields(result, &["suite", "case", "arm", "compiler"]);
    for (key, ran_on) in [("native", NATIVE), ("dawn", DAWN)] {
        if let Some(Value::Object(fields)) = result.get_mut(key) {
            fields.extend(shared.clone());
            migrate_measurement(fields, ran_on);
        }
    }
}

/// Makes each build that ran a whole measurement, with the identity of the arm in which its kernel was timed.
fn migrate_lowered_kernel(kernel: &mut JsonObject) {
    let timed_in = kernel.get("timed_in").and_then(Value::as_object).cloned().unwrap_or_default();
    for build in objects(kernel, "builds") {
        if build.get("verified").is_some_and(Value::is_boolean) {
            build.extend(copy_fields(&timed_in, &["suite", "case", "arm"]));
            // The builds of a patch may have been checked where the kernel itself was not timed.
            for (key, blank) in [("suite", json!("")), ("case", json!({})), ("arm", json!(""))] {
                build.entry(key).or_insert(blank);
            }
            migrate_measurement(build, NATIVE);
        } else {
            // The build did not run. Its empty list of samples must go, or it would be read as a measurement.
            build.shift_remove("verified");
            build.shift_remove("samples_us");
        }
    }
}

/// Adds the name and parameters of every arm that a search mentions.
fn migrate_search(search: &mut JsonObject) {
    for best in objects(search, "best") {
        let name = arm_id(best.get("arm")).shift_remove("name");
        best.insert("name".into(), name.into());
    }
    for case in objects(search, "cases") {
        let mut arms: Vec<Value> = Vec::new();
        for key in ["baseline", "reference"] {
            if let Some(arm @ Value::String(_)) = case.get(key) {
                arms.push(arm_id(Some(arm)).into());
            }
        }
        case.insert("arms".into(), arms.into());

        for attempt in objects(case, "trials") {
            attempt.extend(arm_id(attempt.get("arm")));
        }
    }
}

/// Copies those of the fields that an object has.
fn copy_fields(owner: &JsonObject, keys: &[&str]) -> JsonObject {
    keys.iter()
        .filter_map(|&key| Some((key.to_owned(), owner.get(key)?.clone())))
        .collect()
}

/// Adds the identity, and replaces `verified`, which said only that no check had failed. Later results of format 1 have
/// a `verdict` beside it, which is kept.
fn migrate_measurement(fields: &mut JsonObject, ran_on: BackendDevice) {
    add_identity(fields, ran_on);
    let verdict = match fields.shift_remove("verified").and_then(|verified| verified.as_bool()) {
        Some(true) => "verified",
        Some(false) => "wrong",
        None => "unchecked",
    };
    if !fields.get("verdict").is_some_and(Value::is_string) {
        fields.insert("verdict".into(), verdict.into());
    }
}

/// Adds the fields of an `Identity` that format 1 lacks.
fn add_identity(fields: &mut JsonObject, ran_on: BackendDevice) {
    if fields.contains_key("arm") {
        fields.extend(arm_id(fields.get("arm")));
    }
    fields.insert("backend".into(), ran_on.backend.into());
    fields.insert("device_index".into(), ran_on.device_index.into());
}

/// Splits an arm such as `tiled:tile=16:unroll=2` into the fields `arm`, `name` and `params`. A colon that is not
/// followed by `NAME=` belongs to the text before it, as in `file=c:/a.comp`.
fn arm_id(arm: Option<&Value>) -> JsonObject {
    let is_parameter_name = |key: &str| key.chars().all(|c| c.is_alphanumeric() || c == '_');
    let mut parts = arm.and_then(Value::as_str).unwrap_or_default().split(':');
    let mut name = parts.next().unwrap_or_default().to_owned();
    let mut settings: Vec<(&str, String)> = Vec::new();
    for part in parts {
        if let Some((key, value)) = part.split_once('=')
            && is_parameter_name(key)
        {
            settings.push((key, value.into()));
        } else {
            let previous = settings.last_mut().map_or(&mut name, |(_, value)| value);
            *previous += &format!(":{part}");
        }
    }
    let params: JsonObject = settings
        .into_iter()
        .map(|(key, value)| (key.to_owned(), parse_value(value)))
        .collect();

    let mut id = JsonObject::new();
    id.insert("arm".into(), arm.cloned().unwrap_or_default());
    id.insert("name".into(), name.into());
    id.insert("params".into(), params.into());
    id
}

/// Reads a parameter's value as a number or a boolean if JSON would write it the same way. `007` stays text.
fn parse_value(text: String) -> Value {
    let is_written_alike = |value: &Value| serde_json::to_string(value).is_ok_and(|json| json == text);
    match serde_json::from_str(&text) {
        Ok(value @ (Value::Number(_) | Value::Bool(_))) if is_written_alike(&value) => value,
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::results::ArmId;

    fn split_arm(arm: &str) -> ArmId {
        serde_json::from_value(arm_id(Some(&arm.into())).into()).unwrap()
    }

    #[test]
    fn a_name_comes_apart_at_its_settings_only() {
        let id = split_arm("tiled:file=c:/a=b.comp:n=2:fast=true:scale=0.5:code=007");
        let params = json!({ "file": "c:/a=b.comp", "n": 2, "fast": true, "scale": 0.5, "code": "007" });
        assert_eq!((id.name.as_str(), json!(id.params)), ("tiled", params));
        assert_eq!(split_arm("A0"), ArmId::plain("A0"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_parts_of_a_name_spell_it_again(arm in "[a-z ]{1,4}(:a=[-0-9e.:/]{0,6})?(:b_1=(true|[0-9.x]{1,5}))?") {
            let id = split_arm(&arm);
            let settings = id.params.iter().map(|(key, _)| format!(":{key}={}", id.params.display_value(key).unwrap()));
            prop_assert_eq!(id.name.clone() + &settings.collect::<String>(), arm);
        }
    }
}
