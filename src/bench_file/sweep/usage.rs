//! Finds which parameters each part of a bench file uses, and from that whether their values are cases or arms.

use super::mentions::{ParameterNames, names_in_paths, names_in_words, strings};
use super::parameters::{ParameterRole, Parameters, SweepAxis};
use crate::bench_file::schema::{ArmSchema, BenchToml, DataSchema, Pass};
use crate::toml_file::file::{SpannedValue, optional_items};
use crate::toml_file::formula::Formula;

/// Where the parameters are used. Each set has the names that are mentioned, and those that they are computed from.
pub struct ParameterUsage {
    /// What the inputs, the outputs and the declared work use. All arms of a case share these.
    pub job: ParameterNames,
    /// What each arm of the file uses.
    pub arms: Vec<ParameterNames>,
    /// The rules for a parameter's role, in order of precedence: the first set that has its name decides.
    role_rules: [(ParameterNames, ParameterRole); 5],
}

impl ParameterUsage {
    pub fn of(file: &BenchToml, parameters: &Parameters) -> Self {
        let schema = &file.schema;
        let finder = UsageFinder { file, parameters };

        let mut job = finder.in_keys([&schema.bytes, &schema.items, &schema.flops]);
        let mut pipelines = ParameterNames::new();
        let mut arguments = finder.in_values(schema.uniforms.values().flat_map(|block| block.values()));
        let mut dispatch_and_scratch_sizes = ParameterNames::new();
        let mut others = ParameterNames::new();
        for (_, data) in file.data() {
            if data.is_scratch() {
                dispatch_and_scratch_sizes.extend(finder.in_data(data));
            } else {
                job.extend(finder.in_data(data));
            }
        }
        for pass in file.passes() {
            pipelines.extend(finder.in_pipeline(pass));
            arguments.extend(finder.in_values(pass.push_values()));
            dispatch_and_scratch_sizes.extend(finder.in_dispatch_size(pass));
            others.extend(finder.in_other_keys(pass));
        }

        let job = parameters.with_dependencies(job);
        let role_rules = [
            (job.clone(), ParameterRole::Cases),
            (parameters.with_dependencies(pipelines), ParameterRole::Arms),
            (parameters.with_dependencies(arguments), ParameterRole::Cases),
            (parameters.with_dependencies(dispatch_and_scratch_sizes), ParameterRole::Arms),
            (parameters.with_dependencies(others), ParameterRole::Cases),
        ];
        let arms = schema
            .arm
            .iter()
            .map(|arm| parameters.with_dependencies(finder.in_arm(arm)))
            .collect();
        Self { job, arms, role_rules }
    }

    /// The role that follows from where a parameter is used.
    pub fn inferred_role(&self, name: &str) -> ParameterRole {
        let rule = self.role_rules.iter().find(|(names, _)| names.contains(name));
        rule.map_or(ParameterRole::Unused, |(_, role)| *role)
    }

    /// The role that the file states for an axis, or else the inferred one.
    pub fn role_of(&self, axis: &SweepAxis) -> ParameterRole {
        axis.stated_role.unwrap_or_else(|| self.inferred_role(axis.name()))
    }
}

/// Collects the names that the parts of a file mention. Some of them may not be parameters.
struct UsageFinder<'a> {
    file: &'a BenchToml,
    parameters: &'a Parameters,
}

impl UsageFinder<'_> {
    /// The names in those texts that are expressions.
    fn in_texts<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> ParameterNames {
        let mut names = ParameterNames::new();
        for text in texts {
            if let Ok(formula) = Formula::parse(text)
                && !formula.has_member_of_non_table(&self.parameters.sample)
            {
                names.extend(formula.names().map(String::from));
            }
        }
        names
    }

    fn in_values<'v>(&self, values: impl IntoIterator<Item = &'v SpannedValue>) -> ParameterNames {
        self.in_texts(strings(values))
    }

    /// Like [`Self::in_values`], for keys that may be absent.
    fn in_keys<const N: usize>(&self, keys: [&Option<SpannedValue>; N]) -> ParameterNames {
        self.in_values(keys.into_iter().flatten())
    }

    fn in_data(&self, data: &DataSchema) -> ParameterNames {
        let mut names = self.in_keys([&data.count, &data.shape, &data.size, &data.mips, &data.layers]);
        names.extend(self.in_keys([&data.samples, &data.fill, &data.range, &data.seed]));
        names.extend(self.in_keys([
            &data.tolerance,
            &data.relative_tolerance,
            &data.outliers,
            &data.ignore_order,
        ]));
        names.extend(names_in_paths([&data.file, &data.stencil_file].into_iter().flatten()));
        match data.expect_file() {
            Some(path) => names.extend(names_in_paths([path])),
            None => names.extend(self.in_keys([&data.expect])),
        }
        names
    }

    /// The names that decide which pipeline a pass runs.
    fn in_pipeline(&self, pass: &Pass) -> ParameterNames {
        let mut names = names_in_paths([&pass.shader, pass.vertex_file()]);
        names.extend(self.in_values(pass.defines.values().chain(pass.constant_values())));
        names.extend(self.in_keys([&pass.subgroup_size, &pass.full_subgroups, &pass.varying_subgroups]));
        names.extend(self.in_keys([&pass.optimise]));
        names.extend(names_in_words([&pass.compiler, &pass.target_env].into_iter().flatten()));
        names
    }

    /// The names that decide how many workgroups a pass starts.
    fn in_dispatch_size(&self, pass: &Pass) -> ParameterNames {
        self.in_keys([&pass.threads, &pass.groups, &pass.indirect_offset])
    }

    /// The names that decide a pass's repeats, what it draws, and the slices that it takes of resources.
    fn in_other_keys(&self, pass: &Pass) -> ParameterNames {
        let mut names = self.in_keys([&pass.repeat, &pass.vertices, &pass.instances]);
        names.extend(self.in_keys([&pass.clear, &pass.depth_clear, &pass.blend_constant]));
        names.extend(self.in_keys([&pass.first_vertex, &pass.base_vertex, &pass.first_instance]));
        names.extend(self.in_keys([&pass.viewport, &pass.scissor, &pass.depth_bias, &pass.line_width]));
        names.extend(self.in_keys([&pass.sample_mask, &pass.sample_shading]));
        for buffer in optional_items(pass.vertex_buffers.as_ref()) {
            if let Some(toml::Value::String(stride)) = buffer.get_ref().get("stride") {
                names.extend(self.in_texts([stride.as_str()]));
            }
        }
        for text in self.resource_texts(pass) {
            names.extend(self.in_texts(self.file.parse_ref(text).bounds()));
        }
        names
    }

    /// Every string that may name a resource, in a pass and in the uniform blocks that it binds.
    fn resource_texts<'p>(&'p self, pass: &'p Pass) -> Vec<&'p str> {
        let keys = [
            &pass.bind,
            &pass.target,
            &pass.resolve,
            &pass.depth,
            &pass.vertex_buffers,
            &pass.indices,
            &pass.threads,
        ];
        let mut texts: Vec<&str> = strings(keys.into_iter().flatten()).collect();
        if let Some(name) = &pass.indirect {
            texts.push(name.get_ref());
        }

        // A member of a block may hold a buffer's address.
        texts.extend(strings(pass.push_values()));
        for name in strings(pass.bind.as_ref()) {
            if let Some(block) = self.file.schema.uniforms.get(name) {
                texts.extend(strings(block.values()));
            }
        }
        texts
    }

    /// The names in an arm's passes, and in the resources that they use.
    fn in_arm(&self, arm: &ArmSchema) -> ParameterNames {
        let schema = &self.file.schema;
        let mut names = ParameterNames::new();
        for pass in &arm.pass {
            names.extend(self.in_pipeline(pass));
            names.extend(self.in_dispatch_size(pass));
            names.extend(self.in_other_keys(pass));
            names.extend(self.in_values(pass.push_values()));

            for text in self.resource_texts(pass) {
                let resource = self.file.parse_ref(text).name;
                if let Some(data) = schema.buffers.get(resource).or(schema.images.get(resource)) {
                    names.extend(self.in_data(data));
                }
                if let Some(block) = schema.uniforms.get(resource) {
                    names.extend(self.in_values(block.values()));
                }
            }
        }
        names
    }
}
