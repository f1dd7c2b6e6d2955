//! Fills a pass's push constants from `push` and `vertex_push`. All stages of a pass read one block of bytes.

use std::rc::Rc;

use super::PassAssembler;
use super::interfaces::ShaderInterface;
use crate::Result;
use crate::plan::reflection::BlockLayout;
use crate::plan::{ResourceView, Stage};
use crate::toml_file::file::{NamedEntries, SpannedValue};

/// What one table says about one byte of the push constants.
#[derive(Clone, PartialEq)]
enum PushedByte {
    /// The table names no member there, so the byte is 0 unless the other table sets it.
    Unset,
    Number(u8),
    /// The byte at this index of a buffer's address, which the executor writes.
    Address(ResourceView, usize),
}

impl PassAssembler<'_, '_, '_> {
    /// The bytes of the pass's push constants.
    pub fn push_constants(&mut self) -> Result<Vec<u8>> {
        let pass = self.pass;
        let stages = self.stages;
        let pushed = match &pass.vertex_push {
            Some(vertex_push) => {
                let (fragment, vertex) = stages.split_at(stages.len() - 1);
                let for_fragment = self.pushed_bytes("push", &pass.push, fragment)?;
                let for_vertex = self.pushed_bytes("vertex_push", vertex_push, vertex)?;
                self.merge(for_fragment, for_vertex)?
            }
            None => self.pushed_bytes("push", &pass.push, stages)?,
        };
        let number = |byte| if let PushedByte::Number(number) = byte { number } else { 0 };
        Ok(pushed.into_iter().map(number).collect())
    }

    /// The push constants of these stages, as the table `given` of the pass's `key` sets them.
    fn pushed_bytes(
        &mut self,
        key: &str,
        given: &NamedEntries<SpannedValue>,
        stages: &[Rc<ShaderInterface>],
    ) -> Result<Vec<PushedByte>> {
        let scope = self.scope;
        let pass = self.pass;
        let layouts: Vec<&BlockLayout> = stages
            .iter()
            .filter_map(|stage| stage.reflection.push_constants.as_ref())
            .collect();
        let user = stages.iter().find(|stage| stage.reflection.push_constants.is_some());
        let is_vertex = user
            .or(stages.first())
            .is_some_and(|stage| stage.reflection.stage == Stage::Vertex);
        let shader = if is_vertex { pass.vertex_file() } else { &pass.shader };

        let Some(bytes) = layouts.iter().map(|layout| layout.min_bytes).max() else {
            if let Some((name, _)) = given.first() {
                return Err(scope.error(name, format!("{shader} uses no push constants; remove `{key}`")));
            }
            return Ok(Vec::new());
        };
        let most = self.store.limits().push_constant_bytes;
        if bytes > most.into() {
            let problem =
                format!("{shader} has {bytes} bytes of push constants, but this device allows {most}");
            return Err(scope.misfit(shader, format!("{problem}; use a uniform block")));
        }

        let place = given.first().map_or(shader, |(_, value)| value);
        let label = format!("the `{key}` constants of {shader}");
        let earlier_addresses = self.addresses.len();
        let block = self.fill_block(&layouts, given, &label, place, None)?;

        let mut pushed = Vec::new();
        for (byte, is_set) in block.bytes.into_iter().zip(block.is_set) {
            pushed.push(if is_set { PushedByte::Number(byte) } else { PushedByte::Unset });
        }
        for address in &self.addresses[earlier_addresses..] {
            for index in 0..size_of::<u64>() {
                pushed[address.offset as usize + index] = PushedByte::Address(address.target.clone(), index);
            }
        }
        Ok(pushed)
    }

    /// Lays the two stages' push constants over each other. A byte that both set must get the same value from each.
    fn merge(&self, mut merged: Vec<PushedByte>, for_vertex: Vec<PushedByte>) -> Result<Vec<PushedByte>> {
        merged.resize(merged.len().max(for_vertex.len()), PushedByte::Unset);
        for (offset, byte) in for_vertex.into_iter().enumerate() {
            if merged[offset] == PushedByte::Unset {
                merged[offset] = byte;
            } else if byte != PushedByte::Unset && byte != merged[offset] {
                let place = self.pass.push.first().map_or(&self.pass.shader, |(_, value)| value);
                let problem = format!(
                    "`push` and `vertex_push` give byte {offset} different values, but both stages read the same \
                     bytes; make them agree, or move one shader's members to other offsets"
                );
                return Err(self.scope.error(place, problem));
            }
        }
        Ok(merged)
    }
}
