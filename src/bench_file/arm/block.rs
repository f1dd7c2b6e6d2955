//! Uniform blocks and push constants, filled by member name at the offsets that the shaders declare.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use toml::Spanned;

use super::PassAssembler;
use crate::Result;
use crate::data::ElementType;
use crate::plan::reflection::{BlockLayout, ELEMENT_LIMIT, Member};
use crate::plan::{Access, AddressPatch, Init, ResourceId, ResourceShape, ResourceView};
use crate::suggestion::suggest;
use crate::toml_file::file::{NamedEntries, SpannedValue, items, leaves, part_of};

/// The key that gives zero to every member that is not set. It is a keyword in every shading language.
const DEFAULT: &str = "default";

/// A block on its way to being filled.
struct BlockFiller<'a> {
    what: &'a str,
    /// The resource that it will be, unless it is the push constants.
    id: Option<ResourceId>,
    bytes: Vec<u8>,
    /// The offsets of the scalars that have been set.
    set: HashSet<usize>,
}

impl PassAssembler<'_, '_, '_> {
    /// Adds the entry of `[uniforms]` of that name, laid out for the stages that declare these `blocks`.
    pub fn block(&mut self, name: &str, blocks: &[&BlockLayout], what: &str) -> Result<ResourceView> {
        let (place, given) = self
            .scope
            .file
            .schema
            .uniforms
            .get_key_value(name)
            .expect("the caller has found it");
        let id = self.store.plan.add(name, ResourceShape::Buffer { bytes: 0 }, Init::Zero);
        let bytes = self.fill(blocks, given, what, place, Some(id))?;
        let resource = &mut self.store.plan.resources[id.0];
        resource.shape = ResourceShape::Buffer { bytes: bytes.len().max(1).next_multiple_of(16) as u64 };
        resource.init = Init::Data(bytes.into());
        Ok(self.store.plan.whole(id))
    }

    pub fn push_constants(&mut self) -> Result<Vec<u8>> {
        let scope = self.scope;
        let pass = self.pass;
        let most = self.store.limits().push_constant_bytes;
        let blocks: Vec<_> = self
            .stages
            .iter()
            .filter_map(|stage| stage.reflection.push_constants.as_ref())
            .collect();
        let is_first = self.stages[0].reflection.push_constants.is_some() || blocks.is_empty();
        let shader = pass.vertex_shader.as_ref().filter(|_| !is_first).unwrap_or(&pass.shader);
        match (blocks.iter().map(|block| block.min_bytes).max(), pass.push.first()) {
            (Some(bytes), _) if bytes > most.into() => {
                let problem =
                    format!("{shader} has {bytes} bytes of push constants, but this device allows {most}");
                Err(scope.unfit(shader, format!("{problem}; use a uniform block")))
            }
            (Some(_), first) => {
                let place = first.map_or(shader, |(_, value)| value);
                self.fill(&blocks, &pass.push, &format!("the `push` constants of {shader}"), place, None)
            }
            (None, Some((name, _))) => {
                Err(scope.error(name, format!("{shader} uses no push constants; remove `push`")))
            }
            (None, None) => Ok(Vec::new()),
        }
    }

    /// `what` is the block's name in messages, and `place` is blamed for unset members.
    fn fill<T>(
        &mut self,
        blocks: &[&BlockLayout],
        given: &NamedEntries<SpannedValue>,
        what: &str,
        place: &Spanned<T>,
        id: Option<ResourceId>,
    ) -> Result<Vec<u8>> {
        let scope = self.scope;
        let mut values = IndexMap::new();
        given
            .iter()
            .for_each(|(name, value)| flatten(name.get_ref().clone(), value.clone(), &mut values));
        let members: Vec<_> = blocks
            .iter()
            .flat_map(|block| &block.members)
            .flat_map(Member::elements)
            .take(ELEMENT_LIMIT)
            .collect();
        let compiled: Vec<_> = blocks
            .iter()
            .flat_map(|block| &block.compiled)
            .flat_map(Member::elements)
            .take(ELEMENT_LIMIT)
            .collect();
        let known = HashSet::<_>::from_iter(members.iter().chain(&compiled).map(|(name, ..)| name.as_str()));
        let default = if known.contains(DEFAULT) {
            None
        } else {
            values.shift_remove_full(DEFAULT).map(|(.., value)| value)
        };
        if let Some(value) = default.as_ref().filter(|value| scope.number(value).ok() != Some(0.0)) {
            return Err(scope.error(value, "the only `default` is 0; give other values by name"));
        }
        let count = given.len() - usize::from(default.is_some());
        let values = IndexMap::<_, _>::from_iter(
            values
                .into_iter()
                .map(|(name, value)| (respelt(name, &members, &known, count), value)),
        );
        if let Some((name, value)) = values.iter().find(|(name, _)| !known.contains(name.as_str())) {
            let known = suggest(
                name,
                IndexSet::<_>::from_iter(members.iter().map(|(.., member)| member.name.as_str())),
            );
            return Err(scope.error(value, format!("{what} has no member `{name}`; {known}")));
        }
        let length = blocks
            .iter()
            .map(|block| block.min_bytes)
            .max()
            .unwrap_or(0)
            .next_multiple_of(4);
        let mut filling = BlockFiller { what, id, bytes: vec![0; length as usize], set: HashSet::new() };
        for (name, offset, member) in members.iter().chain(&compiled) {
            values
                .get(name)
                .map_or(Ok(()), |value| self.set(&mut filling, name, *offset, member, value))?;
        }
        let is_unset = |(_, offset, member): &&(String, usize, &Member)| {
            default.is_none()
                && member
                    .components
                    .iter()
                    .any(|&at| !filling.set.contains(&(offset + at as usize)))
        };
        // Of an array of structs, only the first element that lacks a member is named.
        let mut unset = IndexMap::new();
        members
            .iter()
            .filter(is_unset)
            .for_each(|(name, _, member)| _ = unset.entry(&member.name).or_insert(name.as_str()));
        let problem = match unset.into_values().collect::<Vec<_>>()[..] {
            [] => return Ok(filling.bytes),
            [name] => format!("member `{name}` of {what} is not set; give it a value"),
            ref names => format!("members `{}` of {what} are not set; give each a value", names.join("`, `")),
        };
        Err(scope.error(place, format!("{problem}, or add `{DEFAULT} = 0`")))
    }

    fn set(
        &mut self,
        filling: &mut BlockFiller,
        name: &str,
        offset: usize,
        member: &Member,
        value: &SpannedValue,
    ) -> Result<()> {
        let scope = self.scope;
        let element = ElementType::from(member.scalar);
        let places: Vec<_> = member.components.iter().map(|&at| offset + at as usize).collect();
        let end = places.iter().max().map_or(0, |last| last + element.bytes(1));
        if end > filling.bytes.len() {
            return Err(scope
                .error(value, format!("`{name}` lies past the end of {}; compile it again", filling.what)));
        }
        filling.set.extend(&places);
        let given: Vec<_> = leaves(value.get_ref())
            .into_iter()
            .map(|leaf| part_of(value, leaf.clone()))
            .collect();
        if member.is_split_address() && given.len() == 1 && self.names_buffer(&given[0], member) {
            return self.point(filling, places[0], member, &given[0]);
        } else if given.len() != places.len() {
            let problem = format!("`{name}` has {} components, not {}", places.len(), given.len());
            return Err(scope.error(value, format!("{problem}; give one number for each")));
        }
        for (at, value) in places.into_iter().zip(&given) {
            if element.is_long() && self.names_buffer(value, member) {
                self.point(filling, at, member, value)?;
                continue;
            }
            let number = scope.exact_numbers(value)?[0];
            if element.is_integer() && !element.holds()(number) {
                return Err(scope.unfit(
                    value,
                    format!("`{name}` is {element}, which cannot hold {number}; change the value"),
                ));
            }
            filling.bytes[at..][..element.bytes(1)].copy_from_slice(&element.encode([number]));
        }
        Ok(())
    }

    /// For a pointer any word does, and for an integer a buffer's name that is no parameter's too.
    fn names_buffer(&self, value: &SpannedValue, member: &Member) -> bool {
        let Some(name) = value.get_ref().as_str().map(|text| self.scope.file.reference(text).name) else {
            return false;
        };
        let is_free = !self.scope.point.contains_key(name);
        match self.scope.file.schema.buffers.contains_key(name) {
            true => is_free || member.pointer.is_some(),
            false => is_free && member.pointer.is_some() && name.starts_with(char::is_alphabetic),
        }
    }

    /// Has the executor put a buffer's address at this offset.
    fn point(
        &mut self,
        filling: &BlockFiller,
        offset: usize,
        member: &Member,
        value: &SpannedValue,
    ) -> Result<()> {
        let (target, array) = self.view(value, false)?;
        let is_declared = self
            .pass
            .reads
            .iter()
            .flat_map(items)
            .any(|name| name.get_ref().as_str() == Some(&array.name));
        let access = if is_declared { Access::Read } else { member.pointer.unwrap_or(Access::Write) };
        if access == Access::Read {
            self.check_written(value, &target, &self.pass.shader.to_string())?;
        }
        self.addresses
            .push(AddressPatch { block: filling.id, offset: offset as u32, target, access });
        Ok(())
    }

    /// Refuses a name in `reads` that the pass has no address of.
    pub fn check_reads(&self) -> Result<()> {
        let names = self
            .addresses
            .iter()
            .map(|address| self.store.plan.resource(address.target.resource).name.as_str());
        for value in self.pass.reads.iter().flat_map(items) {
            let name = value.get_ref().as_str().unwrap_or_default();
            if !names.clone().any(|known| known == name) {
                let problem =
                    format!("`reads` is for buffers whose address the pass takes, and {value} is none");
                return Err(self.scope.error(&value, format!("{problem}; {}", suggest(name, names))));
            }
        }
        Ok(())
    }
}

/// The member that a name stands for, in a block that has only one thing in it. A uniform that is not a struct has no
/// name there, so any will do if it is the only one `given`. And the name of a lone struct may be left out.
fn respelt(
    name: String,
    members: &[(String, usize, &Member)],
    known: &HashSet<&str>,
    given: usize,
) -> String {
    let Some((first, ..)) = members.first().filter(|_| !known.contains(&*name)) else { return name };
    if given == 1 && (first.is_empty() || first.starts_with('[')) {
        return name.find('[').map_or("", |at| &name[at..]).into();
    }
    let outer = first.split_inclusive('.').next().unwrap_or_default();
    let within = format!("{outer}{name}");
    if known.contains(&*within) && members.last().is_some_and(|(last, ..)| last.starts_with(outer)) {
        within
    } else {
        name
    }
}

/// Names the values in nested tables as members of nested structs are named: `outer.inner` and `array[1].inner`.
fn flatten(name: String, value: SpannedValue, values: &mut IndexMap<String, SpannedValue>) {
    fn has_tables(value: &toml::Value) -> bool {
        value.is_table() || value.as_array().is_some_and(|list| list.iter().any(has_tables))
    }
    match value.get_ref() {
        toml::Value::Table(table) => {
            table.iter().for_each(|(key, inner)| {
                flatten(format!("{name}.{key}"), part_of(&value, inner.clone()), values);
            });
        }
        list if has_tables(list) => {
            items(&value)
                .into_iter()
                .enumerate()
                .for_each(|(index, item)| flatten(format!("{name}[{index}]"), item, values));
        }
        _ => drop(values.insert(name, value)),
    }
}
