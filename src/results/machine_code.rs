//! What a shader's machine code is made of, on NVIDIA's own driver.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The instructions of one shader. Each is counted where it stands in the code, and not each time that it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct InstructionMix {
    /// The instruction set that the code says it is for, such as `SM90`.
    pub architecture: String,
    /// The number of instructions in each class that has any.
    pub classes: BTreeMap<InstructionClass, u64>,
    /// The loads and stores, by memory, direction and width. Atomics are not among them.
    pub accesses: Vec<MemoryAccesses>,
    /// The loads and stores of local memory that look like spills. They have a fixed address, and do not store a zero,
    /// as the clearing of an array does.
    pub spills: u64,
    /// The registers of each thread that seem to be spilled to shared memory, judging by how much more of that the
    /// driver allocates than the shader declares.
    pub registers_in_shared: u64,
}

impl InstructionMix {
    /// The number of instructions in all classes.
    pub fn total(&self) -> u64 {
        self.classes.values().copied().fold(0, u64::saturating_add)
    }

    /// The number of instructions in one class.
    pub fn count(&self, class: InstructionClass) -> u64 {
        self.classes.get(&class).copied().unwrap_or(0)
    }

    /// The number of loads from one memory or of stores to it, of any width.
    pub fn count_accesses(&self, memory: InstructionClass, direction: AccessDirection) -> u64 {
        let counts = self.accesses_to(memory, direction).map(|accesses| accesses.count);
        counts.fold(0, u64::saturating_add)
    }

    /// The loads from one memory or the stores to it, narrowest first.
    pub fn accesses_to(
        &self,
        memory: InstructionClass,
        direction: AccessDirection,
    ) -> impl Iterator<Item = &MemoryAccesses> {
        self.accesses
            .iter()
            .filter(move |accesses| accesses.memory == memory && accesses.direction == direction)
    }
}

/// The loads, or the stores, of one width in one kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryAccesses {
    /// `Global`, `Shared` or `Local`.
    pub memory: InstructionClass,
    /// Whether they load or store.
    pub direction: AccessDirection,
    /// The bytes that each of the instructions moves for one thread.
    pub bytes: u32,
    /// The number of such instructions.
    pub count: u64,
}

/// Which way an instruction moves data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AccessDirection {
    /// From memory to registers.
    Load,
    /// From registers to memory.
    Store,
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum InstructionClass {
    /// Integer arithmetic, comparisons and logic, which includes working out addresses.
    Integer,
    /// Floating-point arithmetic and comparisons, in any precision.
    Float,
    /// Reciprocals, roots and other special functions, and conversions between types.
    Special,
    /// Products of cooperative matrices.
    Matrix,
    /// Copies and selections between registers, and reads of built-in values such as the thread's index.
    Move,
    /// Loads from buffers, and stores to them.
    Global,
    /// Loads from shared memory, and stores to it.
    Shared,
    /// Loads from a thread's scratch, and stores to it. Scratch holds spills, and arrays that a variable indexes.
    Local,
    /// Loads of uniforms, push constants and descriptors.
    Constant,
    /// Atomics, in any memory.
    Atomic,
    /// Samples, loads and stores of images.
    Image,
    /// Inputs and outputs of a graphics stage.
    Attribute,
    /// Votes, shuffles and reductions within a subgroup.
    Subgroup,
    /// Barriers between threads, and fences on memory.
    Barrier,
    /// Branches, calls, and the instructions that bring diverged threads together again.
    Control,
    /// Instructions that vkarms has no class for, or that the disassembler left out.
    #[serde(other)]
    Other,
}

impl std::fmt::Display for InstructionClass {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
