//! Which parameters each part of a bench file mentions, and so whether their values are cases or arms.

use super::mentions::{ParameterNames, paths, texts};
use super::parameters::{ParameterRole, Parameters};
use crate::bench_file::schema::{ArmSchema, BenchToml, DataSchema, Pass};
use crate::toml_file::file::SpannedValue;
use crate::toml_file::formula::Formula;

/// Each set has the names that are mentioned, and all that those are computed from.
pub struct ParameterUsage {
    /// What the inputs, outputs and declared work use, which all arms of a case share.
    pub job: ParameterNames,
    /// What each arm of the file uses.
    pub arms: Vec<ParameterNames>,
    /// The first that has a name decides its role.
    roles: [(ParameterNames, ParameterRole); 5],
}

struct UsageFinder<'a> {
    file: &'a BenchToml,
    parameters: &'a Parameters,
}

impl ParameterUsage {
    pub fn of(file: &BenchToml, parameters: &Parameters) -> Self {
        let schema = &file.schema;
        let reader = UsageFinder { file, parameters };
        let passes = |part: fn(&UsageFinder, &Pass) -> ParameterNames| {
            schema
                .arm
                .iter()
                .flat_map(|arm| &arm.pass)
                .flat_map(|pass| part(&reader, pass))
                .collect::<ParameterNames>()
        };
        let data = |scratch| {
            file.data()
                .filter(|(_, data)| data.is_scratch() == scratch)
                .flat_map(|(_, data)| reader.data(data))
                .collect::<ParameterNames>()
        };
        let work = reader.expressions([&schema.bytes, &schema.items, &schema.flops].into_iter().flatten());
        let uniforms = reader.expressions(schema.uniforms.values().flat_map(|block| block.values()));
        let roles = [
            (&data(false) | &work, ParameterRole::Cases),
            (passes(|reader, pass| reader.code(pass)), ParameterRole::Arms),
            (
                &passes(|reader, pass| reader.expressions(pass.push.values())) | &uniforms,
                ParameterRole::Cases,
            ),
            (&passes(|reader, pass| reader.extent(pass)) | &data(true), ParameterRole::Arms),
            (passes(|reader, pass| reader.rest(pass)), ParameterRole::Cases),
        ];
        let roles = roles.map(|(names, role)| (parameters.sources(names), role));
        let arms = schema.arm.iter().map(|arm| parameters.sources(reader.arm(arm))).collect();
        Self { job: roles[0].0.clone(), arms, roles }
    }

    pub fn role(&self, name: &str) -> ParameterRole {
        self.roles
            .iter()
            .find(|(names, _)| names.contains(name))
            .map_or(ParameterRole::Unused, |(_, role)| *role)
    }
}

impl UsageFinder<'_> {
    fn formulas<'t>(&self, texts: impl Iterator<Item = &'t str>) -> ParameterNames {
        let formulas = texts
            .filter_map(|text| Formula::parse(text).ok())
            .filter(|one| !one.is_foreign(&self.parameters.sample));
        formulas
            .flat_map(|formula| formula.names().map(String::from).collect::<Vec<_>>())
            .collect()
    }

    fn expressions<'v>(&self, values: impl IntoIterator<Item = &'v SpannedValue>) -> ParameterNames {
        self.formulas(texts(values))
    }

    fn data(&self, data: &DataSchema) -> ParameterNames {
        let shape = [
            &data.count,
            &data.shape,
            &data.size,
            &data.mips,
            &data.layers,
            &data.fill,
            &data.range,
            &data.seed,
        ];
        let checks = [&data.tolerance, &data.relative_tolerance, &data.ignore_order];
        let (file, list): (Vec<_>, Vec<_>) = data.expect.iter().partition(|value| value.get_ref().is_str());
        &self.expressions(shape.into_iter().chain(checks).flatten().chain(list))
            | &paths(data.file.iter().chain(file))
    }

    /// What decides which pipeline a pass runs.
    fn code(&self, pass: &Pass) -> ParameterNames {
        let settings = pass.defines.values().chain(pass.constants.values());
        let settings = self.expressions(
            settings
                .chain(&pass.subgroup_size)
                .chain(&pass.full_subgroups)
                .chain(&pass.varying_subgroups),
        );
        &settings | &paths(pass.vertex_shader.iter().chain([&pass.shader]))
    }

    /// What decides how many workgroups it starts.
    fn extent(&self, pass: &Pass) -> ParameterNames {
        self.expressions([&pass.threads, &pass.groups, &pass.indirect_offset].into_iter().flatten())
    }

    /// What decides its repeats, its draws and the parts that it takes of resources.
    fn rest(&self, pass: &Pass) -> ParameterNames {
        let values = [
            &pass.repeat,
            &pass.vertices,
            &pass.instances,
            &pass.clear,
            &pass.depth_clear,
            &pass.blend_constant,
        ];
        let strides = pass.vertex_buffers.iter().flat_map(crate::toml_file::file::items);
        let strides: Vec<_> = strides
            .filter_map(|one| Some(one.get_ref().get("stride")?.as_str()?.to_owned()))
            .collect();
        let bounds = self
            .references(pass)
            .into_iter()
            .flat_map(|text| self.file.reference(text).bounds().collect::<Vec<_>>());
        &self.expressions(values.into_iter().flatten())
            | &self.formulas(bounds.chain(strides.iter().map(String::as_str)))
    }

    /// All the text of a pass, and of the blocks that it binds, that may name a resource.
    fn references<'p>(&'p self, pass: &'p Pass) -> Vec<&'p str> {
        let keys =
            [&pass.bind, &pass.target, &pass.depth, &pass.vertex_buffers, &pass.indices, &pass.threads];
        let blocks = texts(&pass.bind).filter_map(|name| self.file.schema.uniforms.get(name));
        let values = keys
            .into_iter()
            .flatten()
            .chain(blocks.chain([&pass.push]).flat_map(|block| block.values()));
        texts(values)
            .chain(pass.indirect.iter().map(|name| name.get_ref().as_str()))
            .collect()
    }

    fn arm(&self, arm: &ArmSchema) -> ParameterNames {
        let schema = &self.file.schema;
        let mut names = ParameterNames::new();
        for pass in &arm.pass {
            names.extend(
                [self.code(pass), self.extent(pass), self.rest(pass), self.expressions(pass.push.values())]
                    .into_iter()
                    .flatten(),
            );
            for name in self.references(pass).into_iter().map(|text| self.file.reference(text).name) {
                names.extend(
                    schema
                        .buffers
                        .get(name)
                        .or(schema.images.get(name))
                        .into_iter()
                        .flat_map(|data| self.data(data)),
                );
                names.extend(
                    self.expressions(schema.uniforms.get(name).into_iter().flat_map(|block| block.values())),
                );
            }
        }
        names
    }
}
