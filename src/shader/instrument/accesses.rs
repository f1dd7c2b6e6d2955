//! Rewrites loads, stores and atomics. Each is kept within bounds, logged for the search for races, and
//! tested for poison and for the fill of unwritten variables.

use spirv::{Capability, Dim, MemoryAccess, Op, StorageClass};

use super::barriers::fence;
use super::bounds;
use super::chain::{self, AccessChain};
use super::program::{Instruction, SpirvProgram};
use super::runtime::{EventDetails, FaultDetails, HeldFaultKind, Runtime};
use super::site::{AccessTarget, Atomic, MemoryKind, SiteRole};
use super::unwritten::UnwrittenTracker;
use super::writer::push_instruction;

/// Writes the instructions of a function's body, with checks around those that access memory.
#[derive(Clone, Copy)]
pub struct Accesses<'a> {
    pub runtime: &'a Runtime<'a>,
    pub unwritten: &'a UnwrittenTracker<'a>,
}

impl Accesses<'_> {
    /// Writes an instruction with whatever goes around it. `is_used` says whether anything uses its result.
    pub fn write(self, instruction: &Instruction, is_used: bool) {
        let Runtime { code, program, .. } = self.runtime;
        match instruction.op {
            Op::Load => self.write_pointer_access(instruction, SiteRole::Read),
            Op::Store => self.write_pointer_access(instruction, SiteRole::Write),
            Op::CopyMemory if let Some(ty) = self.copied_type(instruction) => {
                self.write_copy(instruction, ty);
            }
            Op::ImageRead | Op::ImageSparseRead => self.write_image_access(instruction, SiteRole::Read),
            Op::ImageWrite => self.write_image_access(instruction, SiteRole::Write),
            _ if instruction.is_atomic() => {
                self.write_pointer_access(instruction, atomic_role(program, instruction, is_used));
            }
            _ => {
                for pointer in unknown_accesses(program, instruction) {
                    self.runtime.leave_unchecked(instruction, "");
                    self.unwritten.watch_unknown_read(instruction, pointer);
                }
                code.copy(instruction.words);
                self.unwritten.watch_undefined(instruction);
            }
        }
    }

    /// The type that an `OpCopyMemory` copies, if it can be done as a load and a store with the same memory operands.
    fn copied_type(self, copy: &Instruction) -> Option<u32> {
        let (_, ty) = self.runtime.program.pointee(copy.operand(1))?;
        // After the two pointers there may be one mask of memory operands, and an alignment if that is all it asks for.
        let is_only_aligned = copy.operands.len() == 4 && copy.operand(2) == MemoryAccess::ALIGNED.bits();
        let is_plain = copy.operands.len() <= 3 || is_only_aligned;
        (ty != 0 && is_plain).then_some(ty)
    }

    /// Writes an `OpCopyMemory` as a load and a store, so that each gets its own checks.
    fn write_copy(self, copy: &Instruction, ty: u32) {
        let value = self.runtime.code.new_id();
        let flags = &copy.operands[2..];
        let load = encode(Op::Load, &[&[ty, value, copy.operand(1)], flags].concat());
        let store = encode(Op::Store, &[&[copy.operand(0), value], flags].concat());
        self.write_pointer_access(&Instruction::new(&load, copy.place), SiteRole::Read);
        self.write_pointer_access(&Instruction::new(&store, copy.place), SiteRole::Write);
    }

    /// Writes a load, a store or an atomic, under a check of its bounds if it needs one.
    fn write_pointer_access(self, instruction: &Instruction, role: SiteRole) {
        let Runtime { code, program, values, .. } = self.runtime;
        let pointer = instruction.operand(0);
        let class = program.pointee(pointer).map(|(class, _)| class);
        if class == Some(StorageClass::Image) {
            return self.write_image_atomic(instruction, role);
        }
        let is_private = matches!(
            class,
            Some(StorageClass::Function | StorageClass::Private | StorageClass::PushConstant)
        );
        let is_shared = class.is_some_and(chain::is_shared);
        let chain = if is_private || is_shared { AccessChain::new(program, pointer) } else { None };
        if is_shared && chain.as_ref().is_none_or(|chain| chain.target.memory == MemoryKind::Private) {
            self.runtime
                .leave_unchecked(instruction, " through a pointer whose variable is not known");
        }
        let Some(chain) = chain else { return code.copy(instruction.words) };
        let Some(check) = bounds::check(self.runtime, &chain, pointer) else {
            return self.write_in_bounds(instruction, instruction.id, role, &chain, None);
        };

        // The access gets a new result id. Its own goes to a phi of that result and of what a stray read gives.
        let has_result = instruction.id != 0;
        let result = if has_result { code.new_id() } else { 0 };
        let inside = || {
            self.write_in_bounds(instruction, result, role, &chain, Some(check.details));
            result
        };
        let outside = || {
            let fill = self.hold_stray_fault(instruction, role, &chain.target, check.details);
            if has_result { values.make(instruction.ty, fill) } else { 0 }
        };
        let [(read, read_block), (filled, filled_block)] = code.if_else(check.is_inside, inside, outside);
        if has_result {
            code.emit(Op::Phi, &[instruction.ty, instruction.id, read, read_block, filled, filled_block]);
        }
    }

    /// Makes the thread hold the fault of an access out of bounds. Returns the word that such an access
    /// reads.
    fn hold_stray_fault(
        self,
        instruction: &Instruction,
        role: SiteRole,
        target: &AccessTarget,
        details: FaultDetails,
    ) -> u32 {
        let runtime = self.runtime;
        if matches!(role, SiteRole::Write | SiteRole::Atomic(Atomic { writes: true, .. })) {
            let site = runtime.add_site(instruction.place, SiteRole::StrayWrite, target);
            runtime.hold_fault(HeldFaultKind::StrayWrite, runtime.code.bool_constant(true), site, details);
            return runtime.code.number(0);
        }
        let site = runtime.add_site(instruction.place, SiteRole::StrayRead, target);
        runtime.hold_fault(HeldFaultKind::StrayRead, runtime.is_suspect(site), site, details);
        runtime.fill_of(site)
    }

    /// Writes the access itself, with `result` as its result id, or 0 if it has none. It is logged first, and
    /// what it reads is watched afterwards. `details` are those of its bounds check, which say where a device
    /// address points.
    fn write_in_bounds(
        self,
        instruction: &Instruction,
        result: u32,
        role: SiteRole,
        chain: &AccessChain,
        details: Option<FaultDetails>,
    ) {
        let Runtime { code, options, values, .. } = self.runtime;
        let locate_access = || match details {
            Some(details) if chain.target.memory == MemoryKind::Pointer => {
                EventDetails { address: details.index, element: details.step, ..EventDetails::blank(code) }
            }
            _ => locate(self.runtime, chain),
        };
        if options.logs(chain.target.memory) {
            let mut event = locate_access();
            if role == SiteRole::Write
                && let Some((_, ty)) = self.runtime.program.pointee(instruction.operand(0))
            {
                event.value = values.digest(instruction.operand(1), ty);
            }
            self.runtime.log(instruction.place, role, &chain.target, event);
        }

        if result == 0 {
            code.copy(instruction.words);
            return self.unwritten.watch_undefined(instruction);
        }

        code.emit(instruction.op, &[&[instruction.ty, result], instruction.operands].concat());
        let read = Instruction { id: result, ..*instruction };
        if options.is_poisoned(chain.target.memory) {
            self.watch_for_poison(&read, &chain.target, locate_access);
        }
        self.unwritten.watch_read(&read, chain, || locate_access().address);
    }

    /// Tests what was read from a poisoned buffer for the poison, and counts the reads that gave it. `locate` writes
    /// the code for the read's address.
    fn watch_for_poison(
        self,
        read: &Instruction,
        target: &AccessTarget,
        locate: impl FnOnce() -> EventDetails,
    ) {
        let Runtime { code, values, registers, .. } = self.runtime;
        let poison = code.load(registers.poison);
        let is_poison = values.has_pattern(&values.scalars(read.id, read.ty), poison);

        let EventDetails { address, element, .. } = locate();
        let site = self.runtime.add_site(read.place, SiteRole::Leftover, target);
        let details = FaultDetails { step: element, index: address, limit: code.number(0) };
        self.runtime.hold_fault(HeldFaultKind::Leftover, is_poison, site, details);

        let count = code.load(registers.poison_reads);
        code.store(registers.poison_reads, code.add(count, code.bool_to_word(is_poison)));
    }

    /// Writes a load from a storage image, or a store to one.
    fn write_image_access(self, instruction: &Instruction, role: SiteRole) {
        let program = self.runtime.program;
        let image = instruction.operand(0);
        let (root, _) = chain::trace_to_root(program, image);
        let load = program.definition(root).filter(|definition| definition.op == Op::Load);
        let chain = load.and_then(|load| AccessChain::new(program, load.operand(0)));
        self.log_texel(instruction, role, chain.as_ref(), instruction.operand(1), || {
            (image, program.type_of(image))
        });
        self.write_texel_access(instruction, role, chain);
    }

    /// Writes an atomic on a storage image, which goes through an `OpImageTexelPointer`.
    fn write_image_atomic(self, instruction: &Instruction, role: SiteRole) {
        let Runtime { code, program, .. } = self.runtime;
        let texel = program
            .definition(instruction.operand(0))
            .filter(|definition| definition.op == Op::ImageTexelPointer);
        let pointer = texel.map_or(0, |texel| texel.operand(0));
        let coordinate = texel.map_or(0, |texel| texel.operand(1));
        let ty = program.pointee(pointer).map_or(0, |(_, ty)| ty);
        let load = || (code.emit_value(Op::Load, ty, &[pointer]), ty);
        let chain = AccessChain::new(program, pointer);
        self.log_texel(instruction, role, chain.as_ref(), coordinate, load);
        self.write_texel_access(instruction, role, chain);
    }

    /// Writes the access to a texel itself. What it reads from a poisoned image is added to the thread's
    /// total.
    fn write_texel_access(self, instruction: &Instruction, role: SiteRole, chain: Option<AccessChain>) {
        let Runtime { code, options, values, registers, .. } = self.runtime;
        code.copy(instruction.words);
        let is_read = matches!(role, SiteRole::Read | SiteRole::Atomic(Atomic { is_result_used: true, .. }));
        if let Some(chain) = chain
            && is_read
            && options.is_poisoned(chain.target.memory)
        {
            self.runtime.add_site(instruction.place, SiteRole::PoisonedTexel, &chain.target);
            let digest = values.digest(instruction.id, instruction.ty);
            // A plain sum of floats' bits could lose every difference, since their lowest bits are often zero.
            let high_bits = code.arithmetic(Op::ShiftRightLogical, digest, code.number(16));
            code.add_to(registers.texels_read, code.arithmetic(Op::BitwiseXor, digest, high_bits));
        }
    }

    /// Logs an access to a texel, unless it lies outside the image and so does nothing. `image` writes any
    /// code that is needed to get the image, and returns it with its type.
    fn log_texel(
        self,
        instruction: &Instruction,
        role: SiteRole,
        chain: Option<&AccessChain>,
        coordinate: u32,
        image: impl FnOnce() -> (u32, u32),
    ) {
        let Runtime { code, program, options, values, .. } = self.runtime;
        if !program.is_compute() {
            return;
        }
        let Some(chain) = chain.filter(|chain| chain.target.memory != MemoryKind::Private) else {
            return self
                .runtime
                .leave_unchecked(instruction, " on an image whose variable is not known");
        };
        if !options.logs(chain.target.memory) {
            return;
        }

        let (image, image_type) = image();
        let Some(sides) = self.image_size(image, image_type) else {
            return self.runtime.leave_unchecked(instruction, " on an image with several samples");
        };

        // A texel's address is its number in the image, with x running fastest.
        let coordinates = values.scalars(coordinate, program.type_of(coordinate));
        let mut event = EventDetails { address: code.number(0), ..locate(self.runtime, chain) };
        let mut is_inside = code.bool_constant(true);
        for (axis, side) in sides.into_iter().enumerate().rev() {
            let along = coordinates.word(axis).unwrap_or(code.number(0));
            is_inside = code.and(is_inside, code.is_below(along, side));
            event.address = code.add(code.multiply(event.address, side), along);
        }

        if role == SiteRole::Write {
            event.value = values.digest(instruction.operand(2), program.type_of(instruction.operand(2)));
        }
        let target = AccessTarget { bytes: 1, ..chain.target.clone() };
        code.if_then(is_inside, || {
            self.runtime.log(instruction.place, role, &target, event);
        });
    }

    /// Writes the code for what each coordinate of an image must be below. `None` if the image is
    /// multisampled.
    fn image_size(self, image: u32, ty: u32) -> Option<Vec<u32>> {
        let code = self.runtime.code;
        // The operands of `OpTypeImage` are the sampled type, the dimension, and whether it is a depth image,
        // arrayed and multisampled.
        let &[_, dimension, _, arrayed, 0, ..] = self.runtime.program.definition(ty)?.operands else {
            return None;
        };
        let dimension = Dim::from_u32(dimension)?;
        let axes = match dimension {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D => 3,
            _ => 2,
        };
        let count = axes + arrayed;
        code.require(Capability::ImageQuery);
        if count == 1 {
            return Some(vec![code.emit_value(Op::ImageQuerySize, code.uint(), &[image])]);
        }
        let size = code.emit_value(Op::ImageQuerySize, code.vector_type(code.uint(), count), &[image]);
        let mut sides: Vec<u32> = (0..count).map(|axis| code.component(size, axis)).collect();
        // The third coordinate of a cube counts its faces.
        if dimension == Dim::DimCube {
            let cubes = if arrayed == 1 { sides.pop()? } else { code.number(1) };
            sides.push(code.multiply(cubes, code.number(6)));
        }
        Some(sides)
    }
}

/// The role of an atomic instruction's site. `is_used` says whether anything uses its result.
pub fn atomic_role(program: &SpirvProgram, atomic: &Instruction, is_used: bool) -> SiteRole {
    let fence = fence(program, atomic.operand(1), atomic.operand(2));
    SiteRole::Atomic(Atomic { writes: atomic.op != Op::AtomicLoad, is_result_used: is_used, fence })
}

/// The pointers to memory that threads share, through which an instruction other than a load, a store or an atomic may
/// access that memory.
pub fn unknown_accesses(program: &SpirvProgram, instruction: &Instruction) -> Vec<u32> {
    let gives_pointer = program.pointee(instruction.id).is_some();
    let never_accesses = matches!(
        instruction.op,
        Op::ArrayLength
            | Op::ConvertPtrToU
            | Op::Bitcast
            | Op::CompositeConstruct
            | Op::CompositeInsert
            | Op::PtrEqual
            | Op::PtrNotEqual
            | Op::PtrDiff
    );
    // A function that is called is instrumented itself.
    if gives_pointer || never_accesses || instruction.op == Op::FunctionCall {
        return Vec::new();
    }
    let is_shared = |&input: &u32| program.pointee(input).is_some_and(|(class, _)| chain::is_shared(class));
    instruction.inputs().iter().copied().filter(is_shared).collect()
}

/// Writes the code for the descriptor and the byte offset that a chain leads to.
pub fn locate(runtime: &Runtime, chain: &AccessChain) -> EventDetails {
    let Runtime { code, values, .. } = runtime;
    let mut event = EventDetails { address: code.number(chain.base), ..EventDetails::blank(code) };
    for index in chain.indices.iter().filter(|index| index.stride != 0) {
        let offset = code.multiply(values.index(index.id), code.number(index.stride));
        event.address = code.add(event.address, offset);
    }
    if let Some(descriptor) = chain.descriptor() {
        event.element = values.index(descriptor.id);
    }
    event
}

/// The words of one instruction.
fn encode(op: Op, operands: &[u32]) -> Vec<u32> {
    let mut words = Vec::new();
    push_instruction(&mut words, op, operands);
    words
}
