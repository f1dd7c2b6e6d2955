//! Makes `src/vulkan/registry.json` from Khronos's `vk.xml`, and fails if the committed file differs.
//! `UPDATE=1 tools/test --test registry` writes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use roxmltree::{Document, Node};
use serde_json::{Value, json};

/// The extensions that the runtime needs, or that change what a shader may do with no word of it in the SPIR-V.
const OURS: [&str; 19] = [
    "VK_EXT_depth_clip_control",
    "VK_EXT_primitive_topology_list_restart",
    "VK_EXT_provoking_vertex",
    "VK_EXT_robustness2",
    "VK_EXT_sampler_filter_minmax",
    "VK_EXT_scalar_block_layout",
    "VK_EXT_subgroup_size_control",
    "VK_KHR_acceleration_structure",
    "VK_KHR_maintenance4",
    "VK_KHR_maintenance5",
    "VK_KHR_performance_query",
    "VK_KHR_pipeline_executable_properties",
    "VK_KHR_pipeline_library",
    "VK_KHR_portability_subset",
    "VK_KHR_sampler_mirror_clamp_to_edge",
    "VK_KHR_shader_subgroup_extended_types",
    "VK_KHR_spirv_1_4",
    "VK_KHR_uniform_buffer_standard_layout",
    "VK_KHR_zero_initialize_workgroup_memory",
];
/// The further extensions whose state a recorded pipeline may have. They are enabled only to replay an archive.
const FOR_ARCHIVES: [&str; 48] = [
    "VK_EXT_4444_formats",
    "VK_EXT_attachment_feedback_loop_dynamic_state",
    "VK_EXT_attachment_feedback_loop_layout",
    "VK_EXT_blend_operation_advanced",
    "VK_EXT_border_color_swizzle",
    "VK_EXT_color_write_enable",
    "VK_EXT_custom_border_color",
    "VK_EXT_depth_bias_control",
    "VK_EXT_depth_clamp_control",
    "VK_EXT_depth_clip_enable",
    "VK_EXT_depth_range_unrestricted",
    "VK_EXT_descriptor_buffer",
    "VK_EXT_device_generated_commands",
    "VK_EXT_discard_rectangles",
    "VK_EXT_dynamic_rendering_unused_attachments",
    "VK_EXT_extended_dynamic_state",
    "VK_EXT_extended_dynamic_state2",
    "VK_EXT_extended_dynamic_state3",
    "VK_EXT_graphics_pipeline_library",
    "VK_EXT_image_2d_view_of_3d",
    "VK_EXT_image_robustness",
    "VK_EXT_inline_uniform_block",
    "VK_EXT_legacy_dithering",
    "VK_EXT_line_rasterization",
    "VK_EXT_load_store_op_none",
    "VK_EXT_multisampled_render_to_single_sampled",
    "VK_EXT_mutable_descriptor_type",
    "VK_EXT_non_seamless_cube_map",
    "VK_EXT_pipeline_library_group_handles",
    "VK_EXT_pipeline_robustness",
    "VK_EXT_primitives_generated_query",
    "VK_EXT_rasterization_order_attachment_access",
    "VK_EXT_sample_locations",
    "VK_EXT_shader_object",
    "VK_EXT_vertex_attribute_divisor",
    "VK_EXT_vertex_input_dynamic_state",
    "VK_KHR_create_renderpass2",
    "VK_KHR_depth_stencil_resolve",
    "VK_KHR_dynamic_rendering",
    "VK_KHR_dynamic_rendering_local_read",
    "VK_KHR_line_rasterization",
    "VK_KHR_maintenance6",
    "VK_KHR_maintenance8",
    "VK_KHR_push_descriptor",
    "VK_KHR_separate_depth_stencil_layouts",
    "VK_KHR_synchronization2",
    "VK_KHR_vertex_attribute_divisor",
    "VK_VALVE_mutable_descriptor_type",
];
/// The enums and flags whose values are checked before a recorded pipeline goes to a driver.
const CHECKED_TYPES: [&str; 12] = [
    "VkBlendFactor",
    "VkBlendOp",
    "VkDescriptorSetLayoutCreateFlagBits",
    "VkDescriptorType",
    "VkDynamicState",
    "VkFormat",
    "VkPipelineCreateFlagBits",
    "VkPipelineCreateFlagBits2",
    "VkPipelineLayoutCreateFlagBits",
    "VkPolygonMode",
    "VkPrimitiveTopology",
    "VkSamplerCreateFlagBits",
];
/// These give flags 64 bits, and list every bit, though each bit needs an extension of its own too.
const WIDENING_FLAGS: [&str; 2] = ["VK_KHR_extended_flags", "VK_KHR_maintenance5"];
/// It cannot be enabled beside its successor.
const SUPERSEDED: &str = "VK_EXT_buffer_device_address";
/// The KHR struct of this name is another one, and not an alias.
const UNLIKE_ITS_SUCCESSOR: &str = "VkPhysicalDeviceOpacityMicromapFeaturesEXT";
/// Capabilities by the registry's name, and by the earlier one that rspirv knows.
const RENAMED: [(&str, &str); 3] = [
    ("CooperativeMatrixPerElementOperationsEXT", "CooperativeMatrixPerElementOperationsNV"),
    ("CooperativeMatrixReductionsEXT", "CooperativeMatrixReductionsNV"),
    ("RayTracingOpacityMicromapKHR", "RayTracingOpacityMicromapEXT"),
];
/// Vulkan 1.2's two features that no smaller struct has come with this extension.
const VIEWPORT_AND_LAYER: &str = "VK_EXT_shader_viewport_index_layer";

struct Registry<'a> {
    root: Node<'a, 'a>,
    extensions: BTreeMap<&'a str, Node<'a, 'a>>,
    types: HashMap<&'a str, Node<'a, 'a>>,
    /// The definition of each enumerant, or an alias of it.
    enums: HashMap<&'a str, Node<'a, 'a>>,
}

fn tagged<'a>(node: Node<'a, 'a>, tag: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    let is_vulkan = |node: &Node| {
        node.attribute("api")
            .is_none_or(|apis| apis.split(',').any(|api| api == "vulkan"))
    };
    node.descendants().filter(move |node| node.has_tag_name(tag) && is_vulkan(node))
}

fn name<'a>(node: Node<'a, 'a>) -> &'a str {
    node.attribute("name").unwrap_or_default()
}

/// The names in an expression such as `(A+B),C`.
fn names(expression: Option<&str>) -> impl Iterator<Item = &str> {
    expression
        .unwrap_or_default()
        .split(['(', ')', '+', ','])
        .filter(|name| !name.is_empty())
}

/// `VkPhysicalDeviceMeshShaderFeaturesEXT` is `MeshShader`. Only a vendor's own struct keeps its suffix.
fn short(name: &str) -> String {
    let (subject, vendor) = name["VkPhysicalDevice".len()..].rsplit_once("Features").unwrap();
    let subject = if subject.is_empty() { "Core" } else { subject };
    let is_common = ["KHR", "EXT"].contains(&vendor) && name != UNLIKE_ITS_SUCCESSOR;
    format!("{subject}{}", if is_common { "" } else { vendor })
}

/// The version or the extension of Vulkan that an `<enum>` stands in, unless it is disabled or for Vulkan SC.
fn origin(enumerant: Node) -> Option<String> {
    let Some(holder) = enumerant
        .ancestors()
        .find(|it| it.has_tag_name("extension") || it.has_tag_name("feature"))
    else {
        return Some("VK_VERSION_1_0".into());
    };
    let apis = holder.attribute("supported").or(holder.attribute("api"));
    if !names(apis).any(|api| api == "vulkan") {
        None
    } else if holder.has_tag_name("feature") {
        Some(format!("VK_VERSION_{}", holder.attribute("number")?.replace('.', "_")))
    } else {
        Some(name(holder).into())
    }
}

/// The feature that allows one dynamic state by itself, as `extendedDynamicState3PolygonMode` does.
fn feature_of_dynamic_state(enumerant: &str, features: &[(String, &str)]) -> Option<String> {
    let (state, _vendor) = enumerant.strip_prefix("VK_DYNAMIC_STATE_")?.rsplit_once('_')?;
    let is_for_state = |feature: &str| {
        let subject = feature.strip_prefix("extendedDynamicState").and_then(|rest| rest.get(1..));
        subject.is_some_and(|subject| subject.eq_ignore_ascii_case(&state.replace('_', "")))
    };
    let (holder, feature) = features.iter().find(|(_, feature)| is_for_state(feature))?;
    Some(format!("{holder}.{feature}"))
}

impl<'a> Registry<'a> {
    fn new(root: Node<'a, 'a>) -> Self {
        let by_name = |node| (name(node), node);
        let is_defined =
            |node: &Node| ["value", "bitpos", "offset", "alias"].iter().any(|&it| node.has_attribute(it));
        Self {
            root,
            extensions: tagged(root, "extension")
                .filter(|it| it.attribute("type") == Some("device"))
                .map(by_name)
                .collect(),
            types: tagged(root, "type")
                .filter(|it| it.attribute("category") == Some("struct"))
                .map(by_name)
                .collect(),
            enums: tagged(root, "enum").filter(is_defined).map(by_name).collect(),
        }
    }

    fn resolve(all: &HashMap<&str, Node<'a, 'a>>, name: &str) -> Option<Node<'a, 'a>> {
        let node = *all.get(name)?;
        node.attribute("alias").map_or(Some(node), |alias| Self::resolve(all, alias))
    }

    /// An enumerant's value, or for a flag its bit.
    fn number(&self, enumerant: &str) -> u32 {
        let node = Self::resolve(&self.enums, enumerant).unwrap();
        let read = |node: Node, attribute| node.attribute(attribute).map(|text| text.parse::<u32>().unwrap());
        let own = || read(node.ancestors().find(|it| it.has_tag_name("extension"))?, "number");
        let extended = || {
            Some(1_000_000_000 + 1000 * (read(node, "extnumber").or_else(own)? - 1) + read(node, "offset")?)
        };
        read(node, "value").or(read(node, "bitpos")).or_else(extended).unwrap()
    }

    /// Vulkan 1.1 has all that the extensions promoted to it had.
    fn is_usable(&self, extension: &str) -> bool {
        self.extensions.get(extension).is_some_and(|node| {
            let is_core = node.attribute("promotedto") == Some("VK_VERSION_1_1");
            !is_core && extension != SUPERSEDED && !node.has_attribute("provisional")
        })
    }

    /// SPIR-V's extensions and capabilities.
    fn spirv(&self) -> impl Iterator<Item = Node<'a, 'a>> + use<'a> {
        tagged(self.root, "spirvextension").chain(tagged(self.root, "spirvcapability"))
    }

    fn wanted(&self) -> BTreeSet<&'a str> {
        let enables = self.spirv().flat_map(|node| tagged(node, "enable"));
        let named = enables
            .flat_map(|enable| ["extension", "requires"].map(|key| enable.attribute(key)))
            .flat_map(names);
        named.filter(|name| self.is_usable(name)).chain(OURS).collect()
    }

    fn add_dependencies(&self, extension: &str, found: &mut BTreeSet<&'a str>) {
        for name in names(self.extensions[extension].attribute("depends")) {
            if self.is_usable(name) && found.insert(name) {
                self.add_dependencies(name, found);
            }
        }
    }

    /// The feature structs of Vulkan 1.1 and of the wanted extensions, each with what defines it.
    fn structs(&self) -> BTreeMap<String, (Node<'a, 'a>, BTreeSet<&'a str>)> {
        let core = tagged(self.root, "feature").filter(|version| version.attribute("number") == Some("1.1"));
        let extensions = self
            .wanted()
            .into_iter()
            .chain(FOR_ARCHIVES)
            .map(|name| (name, self.extensions[name]));
        let first = (self.types["VkPhysicalDeviceFeatures"], ["VK_VERSION_1_0"].into());
        let mut structs = BTreeMap::from([("Core".to_owned(), first)]);
        for (origin, node) in core.map(|node| ("VK_VERSION_1_1", node)).chain(extensions) {
            let required = tagged(node, "require").flat_map(|required| tagged(required, "type"));
            for ty in required.filter_map(|ty| Self::resolve(&self.types, name(ty))) {
                if names(ty.attribute("structextends")).any(|base| base == "VkPhysicalDeviceFeatures2") {
                    let (known, from) = structs.entry(short(name(ty))).or_insert((ty, BTreeSet::new()));
                    assert_eq!(*known, ty, "two structs have one short name");
                    from.insert(origin);
                }
            }
        }
        structs
    }

    fn features(ty: Node<'a, 'a>) -> Vec<&'a str> {
        let part = |member, tag| tagged(member, tag).next().unwrap().text().unwrap();
        let members =
            tagged(ty, "member").filter(|&member| !["sType", "pNext"].contains(&part(member, "name")));
        let members = members.inspect(|&member| assert_eq!(part(member, "type"), "VkBool32"));
        members.map(|member| part(member, "name")).collect()
    }

    /// What one `<enable>` asks for, in the runtime's names. `features` are all that the runtime queries.
    fn enablers(&self, enable: Node<'a, 'a>, features: &[(String, &str)]) -> Vec<String> {
        let attribute = |key| enable.attribute(key);
        if let Some(name) = attribute("version").or(attribute("extension")) {
            return vec![name.into()];
        } else if attribute("member") == Some("subgroupSupportedOperations") {
            return vec![format!("subgroup.{}", self.number(attribute("value").unwrap()))];
        }
        // The other properties are the float controls, which only change how a driver rounds.
        let Some(ty) = attribute("struct") else {
            return names(attribute("requires")).map(Into::into).collect();
        };
        let ty = short(name(Self::resolve(&self.types, ty).unwrap()));
        let feature = attribute("feature").unwrap();
        if ["shaderOutputViewportIndex", "shaderOutputLayer"].contains(&feature) {
            return vec![VIEWPORT_AND_LAYER.into()];
        }
        // A whole version's struct cannot be chained with the smaller ones, which have the same features.
        let holders = features
            .iter()
            .filter(|(holder, name)| *name == feature && (*holder == ty || ty.starts_with("Vulkan1")));
        holders.map(|(holder, name)| format!("{holder}.{name}")).collect()
    }

    /// The values of an enum or the bits of flags, grouped by the versions, extensions or features that allow them.
    fn values(&self, ty: &str, features: &[(String, &str)]) -> Value {
        let mut enablers = BTreeMap::<u32, BTreeSet<String>>::new();
        for node in tagged(self.root, "enum") {
            let is_of_type =
                node.attribute("extends").or(node.parent().unwrap().attribute("name")) == Some(ty);
            if is_of_type && let Some(origin) = origin(node) {
                let is_bit = Self::resolve(&self.enums, name(node)).unwrap().has_attribute("bitpos");
                let only_widens = ty.ends_with("Bits2") && WIDENING_FLAGS.contains(&origin.as_str());
                if (is_bit || !ty.contains("FlagBits")) && !only_widens {
                    let enabler = feature_of_dynamic_state(name(node), features).unwrap_or(origin);
                    enablers.entry(self.number(name(node))).or_default().insert(enabler);
                }
            }
        }

        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        for (value, enablers) in enablers {
            groups.entry(enablers).or_default().push(value);
        }
        groups.into_iter().map(|group| json!(group)).collect()
    }

    fn table(&self) -> String {
        let with_dependencies = |extension: &str| {
            let mut found = BTreeSet::new();
            self.add_dependencies(extension, &mut found);
            (extension.to_owned(), json!(found))
        };
        let extensions = self.wanted().into_iter().map(with_dependencies);
        let mut structs = BTreeMap::new();
        let mut features = Vec::new();
        for (short, (ty, from)) in self.structs() {
            let tag = tagged(ty, "member")
                .find_map(|member| member.attribute("values"))
                .map(|tag| self.number(tag));
            features.extend(Self::features(ty).into_iter().map(|feature| (short.clone(), feature)));
            structs.insert(short, json!({"tag": tag, "from": from, "features": Self::features(ty)}));
        }
        let spirv = self.spirv().map(|node| {
            let earlier = RENAMED.iter().find(|(new, _)| *new == name(node)).map(|(_, old)| *old);
            let enablers = tagged(node, "enable").flat_map(|enable| self.enablers(enable, &features));
            (earlier.unwrap_or(name(node)).to_owned(), json!(enablers.into_iter().collect::<BTreeSet<_>>()))
        });
        let sections = [
            ("extensions", extensions.collect()),
            ("archive_extensions", FOR_ARCHIVES.map(with_dependencies).into()),
            ("structs", structs),
            ("spirv", spirv.collect()),
            ("values", CHECKED_TYPES.map(|ty| (ty.to_owned(), self.values(ty, &features))).into()),
        ];
        let sections = sections.map(|(title, entries): (_, BTreeMap<_, Value>)| {
            let lines: Vec<_> =
                entries.iter().map(|(name, entry)| format!("  \"{name}\": {entry}")).collect();
            format!("\"{title}\": {{\n{}\n}}", lines.join(",\n"))
        });
        let source =
            "Generated by tests/registry.rs from vk.xml, copyright The Khronos Group, Apache-2.0 OR MIT";
        format!("{{\n\"source\": \"{source}\",\n{}\n}}\n", sections.join(",\n"))
    }
}

#[test]
fn the_committed_table_is_that_of_the_pinned_registry() {
    let xml = std::fs::read_to_string(std::env::var_os("VK_XML").expect("tools/test sets VK_XML")).unwrap();
    let table = Registry::new(Document::parse(&xml).unwrap().root()).table();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/vulkan/registry.json");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, &table).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == table, "run UPDATE=1 tools/test --test registry");
}
