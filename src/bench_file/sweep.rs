//! Parameters as axes. One that changes the job gives cases; one that only tunes an arm gives more
//! arms, which are then interleaved and ranked within each case.

use std::collections::BTreeSet;

use super::expression::{Point, is_variable, mentions, simplified, spell};
use super::file::{Name, Value, suggest};
use super::schema::{Arm, File};
use crate::{Error, Result};

/// The most arms times cases in one run.
const PLAN_LIMIT: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Cases,
    Arms,
    Unused,
}

struct Axis {
    name: String,
    values: Vec<toml::Value>,
    role: Role,
    /// Whether its value is part of the names of the arms that it tunes.
    labelled: bool,
}

/// One arm of the file, with a value for each parameter that tunes it.
pub struct Tuned {
    /// Such as `tiled:tile=16`.
    pub name: String,
    /// An index into the file's arms.
    pub arm: usize,
    pub point: Point,
}

pub struct Sweep {
    pub cases: Vec<Point>,
    pub arms: Vec<Tuned>,
    /// The overrides that must be repeated to get the same arms again.
    pub tuning_overrides: Vec<String>,
    pub unused: Vec<String>,
}

impl Sweep {
    pub fn new(file: &File, overrides: &[String]) -> Result<Self> {
        let usage = Usage::of(file);
        let axes = file.schema.params.iter().map(|(name, value)| axis(file, &usage, name, value));
        let mut axes = axes.collect::<Result<Vec<_>>>()?;
        let mut tuning_overrides = Vec::new();
        for setting in overrides {
            if apply(file, &mut axes, setting)? == Role::Arms {
                tuning_overrides.push(setting.clone());
            }
        }
        let with_role = |role| axes.iter().filter(move |axis| axis.role == role);
        let cases = product(file, with_role(Role::Cases), PLAN_LIMIT)?;
        let mut arms = Vec::new();
        for (index, arm) in file.schema.arm.iter().enumerate() {
            let used = used_by(file, arm);
            let tuning = with_role(Role::Arms).filter(|axis| used.contains(&axis.name));
            for point in product(file, tuning.clone(), PLAN_LIMIT / cases.len() - arms.len())? {
                let label = |axis: &Axis| format!(":{}={}", axis.name, spell(&point[&axis.name]));
                let labels: String = tuning.clone().filter(|axis| axis.labelled).map(label).collect();
                arms.push(Tuned { name: format!("{}{labels}", arm.name), arm: index, point });
            }
        }
        let unused = with_role(Role::Unused).map(|axis| axis.name.clone()).collect();
        Ok(Self { cases, arms, tuning_overrides, unused })
    }
}

/// The names that each part of the file mentions.
struct Usage {
    /// Inputs, outputs and declared work, which all arms of a case share.
    job: BTreeSet<String>,
    /// Defines, constants and subgroup sizes.
    code: BTreeSet<String>,
    /// Uniforms and push constants.
    arguments: BTreeSet<String>,
    /// Dispatch sizes and scratch.
    extent: BTreeSet<String>,
}

impl Usage {
    fn of(file: &File) -> Self {
        let schema = &file.schema;
        let passes = || schema.arm.iter().flat_map(|arm| &arm.pass);
        let data = |scratch| file.data().filter(move |(_, data)| data.is_scratch() == scratch);
        let data = |scratch| data(scratch).flat_map(|(_, data)| data.values());
        let blocks = schema.uniforms.values().chain(passes().map(|pass| &pass.push));
        Self {
            job: mentions(data(false).chain(&schema.bytes).chain(&schema.items).chain(&schema.flops)),
            code: mentions(passes().flat_map(|pass| pass.code())),
            arguments: mentions(blocks.flat_map(|block| block.values())),
            extent: mentions(passes().flat_map(|pass| pass.extent()).chain(data(true))),
        }
    }

    fn role(&self, name: &str) -> Role {
        let roles = [
            (&self.job, Role::Cases),
            (&self.code, Role::Arms),
            (&self.arguments, Role::Cases),
            (&self.extent, Role::Arms),
        ];
        roles.into_iter().find(|(names, _)| names.contains(name)).map_or(Role::Unused, |(_, role)| role)
    }
}

fn used_by(file: &File, arm: &Arm) -> BTreeSet<String> {
    let mut values = Vec::new();
    for pass in &arm.pass {
        values.extend(pass.code().chain(pass.extent()).chain(pass.push.values()));
        for name in pass.resources() {
            let data = file.schema.buffers.get(name).or_else(|| file.schema.images.get(name));
            values.extend(data.into_iter().flat_map(|data| data.values()));
            values.extend(file.schema.uniforms.get(name).into_iter().flat_map(|block| block.values()));
        }
    }
    mentions(values)
}

fn axis(file: &File, usage: &Usage, name: &Name, value: &Value) -> Result<Axis> {
    let refuse = |problem: &str| Err(file.error(name, format!("parameter `{name}` {problem}")));
    if !is_variable(name.get_ref()) {
        return refuse("cannot be used in expressions; rename it with letters, digits and `_`");
    }
    let stated = value.get_ref().as_table().filter(|table| table.len() == 1).and_then(|t| t.iter().next());
    let (role, list) = match stated {
        Some((key, list)) if key == "cases" => (Role::Cases, list),
        Some((key, _)) if key == "arms" && usage.job.contains(name.get_ref()) => {
            return refuse("changes an input, an output or the declared work, which arms share; use `cases`");
        }
        Some((key, list)) if key == "arms" => (Role::Arms, list),
        _ => (usage.role(name.get_ref()), value.get_ref()),
    };
    let values = list.as_array().cloned().unwrap_or_else(|| vec![list.clone()]);
    let values: Vec<_> = values.into_iter().map(simplified).collect();
    if let Some(problem) = problem_with(&values) {
        return refuse(problem);
    }
    Ok(Axis { name: name.get_ref().clone(), values, role, labelled: list.is_array() })
}

fn problem_with(values: &[toml::Value]) -> Option<&'static str> {
    let plain = |value: &toml::Value| match value {
        toml::Value::Integer(_) | toml::Value::Boolean(_) => true,
        toml::Value::Float(number) => number.is_finite(),
        toml::Value::String(text) => !text.is_empty() && !text.contains(','),
        _ => false,
    };
    if values.is_empty() || !values.iter().all(plain) {
        return Some("needs a number or word, a list of them, { cases = [...] } or { arms = [...] }");
    }
    let distinct: BTreeSet<_> = values.iter().map(spell).collect();
    (distinct.len() < values.len()).then_some("lists a value twice; remove one")
}

/// Applies one `--param NAME=A,B`.
fn apply(file: &File, axes: &mut [Axis], setting: &str) -> Result<Role> {
    let refuse = |problem: String| Error::Input(format!("--param {setting}: {problem}"));
    let (name, list) =
        setting.split_once('=').ok_or_else(|| refuse("write it as NAME=VALUE,VALUE".into()))?;
    let name = name.trim();
    let known = suggest(name, axes.iter().map(|axis| axis.name.as_str()));
    let axis = axes.iter_mut().find(|axis| axis.name == name);
    let axis =
        axis.ok_or_else(|| refuse(format!("{} has no parameter `{name}`; {known}", file.path.display())))?;
    let values: Vec<toml::Value> = list
        .split(',')
        .map(|text| text.trim().parse().unwrap_or_else(|_| simplified(text.trim().into())))
        .collect();
    if let Some(word) = values.iter().find(|value| value.is_str() && !axis.values[0].is_str()) {
        return Err(refuse(format!("{word} is not a value like {}; write it in full", axis.values[0])));
    }
    if let Some(problem) = problem_with(&values) {
        return Err(refuse(format!("`{name}` {problem}")));
    }
    axis.values = values;
    axis.labelled = true;
    Ok(axis.role)
}

/// Every combination of values. The last axis changes fastest.
fn product<'a>(file: &File, axes: impl Iterator<Item = &'a Axis> + Clone, room: usize) -> Result<Vec<Point>> {
    if axes.clone().fold(1usize, |count, axis| count.saturating_mul(axis.values.len())) > room {
        return Err(Error::Input(format!(
            "{}: the sweep has more than the limit of {PLAN_LIMIT} arms times cases; list fewer values",
            file.path.display()
        )));
    }
    Ok(axes.fold(vec![Point::new()], |points, axis| {
        let extend = |point: Point| {
            axis.values.iter().map(move |value| {
                point.clone().into_iter().chain([(axis.name.clone(), value.clone())]).collect()
            })
        };
        points.into_iter().flat_map(extend).collect()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sweep(params: &str, overrides: &[&str]) -> Result<(usize, Vec<String>)> {
        let text = format!(
            r#"params = {{ {params} }}
            buffers.out = {{ type = "u32", count = "n", output = true }}
            buffers.partial = {{ type = "u32", count = "n / wg" }}
            arm = [
                {{ name = "plain", pass = [{{ shader = "a", bind = ["out"], push = {{ r = "radius" }} }}] }},
                {{ name = "tiled", pass = [{{ shader = "b", defines = {{ T = "tile" }}, bind = ["partial"] }}] }},
            ]"#
        );
        let overrides: Vec<_> = overrides.iter().map(ToString::to_string).collect();
        let sweep = Sweep::new(&File::parse("f.toml".as_ref(), text)?, &overrides)?;
        Ok((sweep.cases.len(), sweep.arms.into_iter().map(|arm| arm.name).collect()))
    }

    #[test]
    fn sizes_and_arguments_give_cases_and_tuning_gives_arms() {
        let (cases, arms) = sweep("n = [1, 2, 3], radius = [1, 2], tile = [8, 16], wg = 64", &[]).unwrap();
        assert_eq!((cases, arms.join(" ").as_str()), (6, "plain tiled:tile=8 tiled:tile=16"));
    }

    #[test]
    fn the_file_and_the_command_line_can_say_otherwise() {
        let params = "n = 1, radius = { arms = [1, 2] }, tile = { cases = [8, 16] }, wg = 64";
        let (cases, arms) = sweep(params, &["wg=32", "n=1,2"]).unwrap();
        assert_eq!((cases, arms.join(" ").as_str()), (4, "plain:radius=1 plain:radius=2 tiled:wg=32"));
    }

    #[test]
    fn an_enormous_sweep_is_refused() {
        let list = format!("{:?}", Vec::from_iter(1..=1000));
        let error = sweep(&format!("n = {list}, tile = {list}, wg = {list}"), &[]).unwrap_err();
        assert!(error.to_string().contains("limit of 10000"));
    }
}
