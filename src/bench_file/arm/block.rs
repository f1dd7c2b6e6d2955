//! Fills uniform blocks and push constants by member name, at the offsets that the shaders declare.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use toml::Spanned;

use super::PassAssembler;
use super::store::DataKind;
use crate::Result;
use crate::data::ElementType;
use crate::plan::reflection::{BlockLayout, ELEMENT_LIMIT, Member};
use crate::plan::{Access, AddressPatch, Init, ResourceId, ResourceShape, ResourceView};
use crate::suggestion::suggest;
use crate::toml_file::file::{NamedEntries, SpannedValue, items, leaves, optional_items, part_of};

/// The key that gives zero to every member that is not set. It is a keyword in every shading language.
const DEFAULT_KEY: &str = "default";

/// A block that is being filled.
pub struct BlockFiller<'a> {
    /// What messages call the block.
    label: &'a str,
    /// The block's resource, or `None` for the push constants.
    id: Option<ResourceId>,
    pub bytes: Vec<u8>,
    /// Whether each of the bytes has been set by a member's name.
    pub is_set: Vec<bool>,
}

/// A member of a block, in one element of any arrays of structs that it is in.
struct MemberInstance<'m> {
    /// The full name, such as `items[2].colour`.
    name: String,
    offset: usize,
    member: &'m Member,
}

impl<'m> MemberInstance<'m> {
    /// Every instance of these members, up to [`ELEMENT_LIMIT`].
    fn list(members: impl Iterator<Item = &'m Member>) -> Vec<Self> {
        let instances = members.flat_map(Member::elements).take(ELEMENT_LIMIT);
        instances.map(|(name, offset, member)| Self { name, offset, member }).collect()
    }

    /// The offset in the block of each of the member's scalars.
    fn scalar_offsets(&self) -> impl Iterator<Item = usize> {
        self.member.components.iter().map(|&component| self.offset + component as usize)
    }
}

impl PassAssembler<'_, '_, '_> {
    /// Adds the entry `name` of `[uniforms]` to the plan. `layouts` are the block as each stage declares it, and
    /// `label` is what messages call it.
    pub fn add_uniform_block(
        &mut self,
        name: &str,
        layouts: &[&BlockLayout],
        label: &str,
    ) -> Result<ResourceView> {
        let uniforms = &self.scope.file.schema.uniforms;
        let (place, given) = uniforms.get_key_value(name).expect("the caller has found it");
        // The resource is added before it is filled, because an address in it must name its block.
        let id = self.store.plan.add(name, ResourceShape::Buffer { bytes: 0 }, Init::Zero);
        let bytes = self.fill_block(layouts, given, label, place, Some(id))?.bytes;

        let resource = &mut self.store.plan.resources[id.0];
        resource.shape = ResourceShape::Buffer { bytes: bytes.len().max(1).next_multiple_of(16) as u64 };
        resource.init = Init::Data(bytes.into());
        Ok(self.store.plan.whole_view(id))
    }

    /// Fills a block with the `given` values. An error about unset members quotes the line of `place`.
    pub fn fill_block<'l, T>(
        &mut self,
        layouts: &[&BlockLayout],
        given: &NamedEntries<SpannedValue>,
        label: &'l str,
        place: &Spanned<T>,
        id: Option<ResourceId>,
    ) -> Result<BlockFiller<'l>> {
        let scope = self.scope;
        // A member may be set by its name in the source, or by a name that the compiler gave it.
        let members = MemberInstance::list(layouts.iter().flat_map(|layout| &layout.members));
        let compiled = MemberInstance::list(layouts.iter().flat_map(|layout| &layout.compiled));
        let known: HashSet<&str> =
            members.iter().chain(&compiled).map(|instance| instance.name.as_str()).collect();

        let mut flattened = IndexMap::new();
        for (name, value) in given {
            flatten(name.get_ref().clone(), value.clone(), &mut flattened);
        }
        let default = if known.contains(DEFAULT_KEY) { None } else { flattened.shift_remove(DEFAULT_KEY) };
        if let Some(value) = &default
            && scope.number(value).ok() != Some(0.0)
        {
            return Err(scope.error(value, "the only `default` is 0; give other values by name"));
        }

        let is_only_key = given.len() - usize::from(default.is_some()) == 1;
        let mut values = IndexMap::new();
        for (name, value) in flattened {
            values.insert(resolve_shorthand(name, &members, &known, is_only_key), value);
        }
        if let Some((name, value)) = values.iter().find(|(name, _)| !known.contains(name.as_str())) {
            let names: IndexSet<&str> =
                members.iter().map(|instance| instance.member.name.as_str()).collect();
            return Err(
                scope.error(value, format!("{label} has no member `{name}`; {}", suggest(name, names)))
            );
        }

        let length = layouts
            .iter()
            .map(|layout| layout.min_bytes)
            .max()
            .unwrap_or(0)
            .next_multiple_of(4) as usize;
        let mut filler = BlockFiller { label, id, bytes: vec![0; length], is_set: vec![false; length] };
        for instance in members.iter().chain(&compiled) {
            if let Some(value) = values.get(&instance.name) {
                self.set_member(&mut filler, instance, value)?;
            }
        }

        if default.is_some() {
            return Ok(filler);
        }
        let problem = match &filler.unset_names(&members)[..] {
            [] => return Ok(filler),
            [name] => format!("member `{name}` of {label} is not set; give it a value"),
            names => format!("members `{}` of {label} are not set; give each a value", names.join("`, `")),
        };
        Err(scope.error(place, format!("{problem}, or add `{DEFAULT_KEY} = 0`")))
    }

    /// Writes one member, from a number or a buffer's name for each of its scalars.
    fn set_member(
        &mut self,
        filler: &mut BlockFiller,
        instance: &MemberInstance,
        value: &SpannedValue,
    ) -> Result<()> {
        let scope = self.scope;
        let MemberInstance { name, member, .. } = instance;
        let element = ElementType::from(member.scalar);
        let offsets: Vec<usize> = instance.scalar_offsets().collect();
        let end = offsets.iter().max().map_or(0, |last| last + element.bytes(1));
        if end > filler.bytes.len() {
            let problem = format!("`{name}` lies past the end of {}; compile it again", filler.label);
            return Err(scope.error(value, problem));
        }
        for &offset in &offsets {
            filler.is_set[offset..][..element.bytes(1)].fill(true);
        }

        let scalars: Vec<SpannedValue> = leaves(value.get_ref())
            .into_iter()
            .map(|leaf| part_of(value, leaf.clone()))
            .collect();
        if let [only] = &scalars[..]
            && member.is_split_address()
            && self.is_buffer_name(only, member)
        {
            return self.add_address(filler, offsets[0], member, only);
        }
        if scalars.len() != offsets.len() {
            let problem = format!("`{name}` has {} components, not {}", offsets.len(), scalars.len());
            return Err(scope.error(value, format!("{problem}; give one number for each")));
        }

        let is_in_range = element.range_check();
        for (offset, scalar) in offsets.into_iter().zip(&scalars) {
            if element.is_64_bit_integer() && self.is_buffer_name(scalar, member) {
                self.add_address(filler, offset, member, scalar)?;
                continue;
            }
            let number = scope.exact_numbers(scalar)?[0];
            if element.is_integer() && !is_in_range(number) {
                let problem = format!("`{name}` is {element}, which cannot hold {number}; change the value");
                return Err(scope.misfit(scalar, problem));
            }
            filler.bytes[offset..][..element.bytes(1)].copy_from_slice(&element.encode([number]));
        }
        Ok(())
    }

    /// Whether a member's value is meant as the name of a buffer, whose address it takes, and not as an expression.
    fn is_buffer_name(&self, value: &SpannedValue, member: &Member) -> bool {
        let Some(text) = value.get_ref().as_str() else { return false };
        let name = self.scope.file.parse_ref(text).name;
        let is_buffer = self.scope.file.schema.buffers.contains_key(name);
        let is_parameter = self.scope.params.contains_key(name);
        if member.pointer.is_some() {
            // A pointer takes any other word as a buffer too, so that a misspelt name is reported as one.
            is_buffer || (!is_parameter && name.starts_with(char::is_alphabetic))
        } else {
            is_buffer && !is_parameter
        }
    }

    /// Has the executor write the address of the buffer that `value` names at this offset of the block.
    fn add_address(
        &mut self,
        filler: &BlockFiller,
        offset: usize,
        member: &Member,
        value: &SpannedValue,
    ) -> Result<()> {
        let (target, array) = self.view(value, DataKind::Buffer)?;
        let reads = optional_items(self.pass.reads.as_ref());
        let is_listed_in_reads = reads.iter().any(|name| name.get_ref().as_str() == Some(&array.name));
        let access = if is_listed_in_reads { Access::Read } else { member.pointer.unwrap_or(Access::Write) };
        if access == Access::Read {
            self.check_initialised(value, &target, &self.pass.shader.to_string())?;
        }
        self.addresses
            .push(AddressPatch { block: filler.id, offset: offset as u32, target, access });
        Ok(())
    }

    /// Refuses a name in `reads` that is not a buffer whose address the pass takes.
    pub fn check_reads(&self) -> Result<()> {
        let name_of =
            |address: &AddressPatch| self.store.plan.resource(address.target.resource).name.as_str();
        let addressed: Vec<&str> = self.addresses.iter().map(name_of).collect();
        for value in optional_items(self.pass.reads.as_ref()) {
            let name = value.get_ref().as_str().unwrap_or_default();
            if !addressed.contains(&name) {
                let problem =
                    format!("`reads` is for buffers whose address the pass takes, and {value} is none");
                return Err(self.scope.error(&value, format!("{problem}; {}", suggest(name, addressed))));
            }
        }
        Ok(())
    }
}

impl BlockFiller<'_> {
    /// The names of the members that have a scalar which is not set. In an array of structs, only the first element
    /// that lacks a member is named.
    fn unset_names<'m>(&self, members: &'m [MemberInstance]) -> Vec<&'m str> {
        let mut reported = HashSet::new();
        let mut names = Vec::new();
        for instance in members {
            let is_set = instance.scalar_offsets().all(|offset| self.is_set.get(offset) == Some(&true));
            if !is_set && reported.insert(&instance.member.name) {
                names.push(instance.name.as_str());
            }
        }
        names
    }
}

/// The member that a key stands for. A block that holds only one thing allows two shorthands:
///
/// - A uniform that is not a struct has no member names, so any name will do if it is the block's only key.
/// - The name of a lone struct may be left out: `width` stands for `params.width`.
fn resolve_shorthand(
    key: String,
    members: &[MemberInstance],
    known: &HashSet<&str>,
    is_only_key: bool,
) -> String {
    let (Some(first), Some(last)) = (members.first(), members.last()) else { return key };
    if known.contains(key.as_str()) {
        return key;
    }

    let is_unnamed = first.name.is_empty() || first.name.starts_with('[');
    if is_unnamed && is_only_key {
        // Only what follows the name is kept, such as `[2].colour`.
        let start = key.find('[').unwrap_or(key.len());
        return key[start..].into();
    }

    let struct_prefix = first.name.split_inclusive('.').next().unwrap_or_default();
    let qualified = format!("{struct_prefix}{key}");
    let is_lone_struct = last.name.starts_with(struct_prefix);
    if is_lone_struct && known.contains(qualified.as_str()) { qualified } else { key }
}

/// Adds the values in nested tables to `values`, under the names that members of nested structs have: `outer.inner`
/// and `array[1].inner`.
fn flatten(name: String, value: SpannedValue, values: &mut IndexMap<String, SpannedValue>) {
    if let toml::Value::Table(table) = value.get_ref() {
        for (key, inner) in table {
            flatten(format!("{name}.{key}"), part_of(&value, inner.clone()), values);
        }
    } else if has_tables(value.get_ref()) {
        for (index, item) in items(&value).into_iter().enumerate() {
            flatten(format!("{name}[{index}]"), item, values);
        }
    } else {
        values.insert(name, value);
    }
}

fn has_tables(value: &toml::Value) -> bool {
    value.is_table() || value.as_array().is_some_and(|list| list.iter().any(has_tables))
}
