//! Rewrites loads, stores and atomics, so that each is kept within bounds, logged and watched.

use spirv::{Capability, Dim, Op, StorageClass};

use super::barriers::fence;
use super::bounds;
use super::chain::{self, AccessChain};
use super::program::Instruction;
use super::runtime::{EventDetails, FaultDetails, HeldFaultKind, Runtime};
use super::site::{AccessTarget, Atomic, MemoryKind, SiteRole};
use super::unwritten::UnwrittenTracker;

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
            Op::Load => self.through_pointer(instruction, SiteRole::Read),
            Op::Store => self.through_pointer(instruction, SiteRole::Write),
            Op::CopyMemory if let Some(ty) = self.copied_type(instruction) => self.copy(instruction, ty),
            Op::ImageRead | Op::ImageSparseRead => self.of_image(instruction, SiteRole::Read),
            Op::ImageWrite => self.of_image(instruction, SiteRole::Write),
            op if instruction.is_atomic() => {
                let fence = fence(program, instruction.operand(1), instruction.operand(2));
                let atomic = Atomic { writes: op != Op::AtomicLoad, is_heeded: is_used, fence };
                self.through_pointer(instruction, SiteRole::Atomic(atomic));
            }
            _ => {
                self.note_unknown_accesses(instruction);
                code.copy(instruction.words);
                self.unwritten.watch_undefined(instruction);
            }
        }
    }

    /// The type that an `OpCopyMemory` copies, if it can be done as a load and a store with the same memory operands.
    fn copied_type(self, copy: &Instruction) -> Option<u32> {
        let (_, ty) = self.runtime.program.pointee(copy.operand(1))?;
        let is_plain = copy.operands.len() <= 3 || (copy.operands.len() == 4 && copy.operand(2) == 2);
        Some(ty).filter(|&ty| ty != 0 && is_plain)
    }

    fn copy(self, copy: &Instruction, ty: u32) {
        let value = self.runtime.code.id();
        let flags = &copy.operands[2..];
        let load = words_of(Op::Load, &[&[ty, value, copy.operand(1)], flags].concat());
        let store = words_of(Op::Store, &[&[copy.operand(0), value], flags].concat());
        self.through_pointer(&Instruction::new(&load, copy.place), SiteRole::Read);
        self.through_pointer(&Instruction::new(&store, copy.place), SiteRole::Write);
    }

    /// An instruction that takes a pointer to shared memory, and does not merely pass it on, may do anything there.
    fn note_unknown_accesses(self, instruction: &Instruction) {
        let program = self.runtime.program;
        let passes_on = program.pointee(instruction.id).is_some();
        let only_looks =
            [Op::ArrayLength, Op::ConvertPtrToU, Op::Bitcast, Op::CompositeConstruct, Op::CompositeInsert];
        let compares = [Op::PtrEqual, Op::PtrNotEqual, Op::PtrDiff];
        if passes_on
            || only_looks.contains(&instruction.op)
            || compares.contains(&instruction.op)
            || instruction.op == Op::FunctionCall
        {
            return;
        }
        for &input in instruction.inputs() {
            if program.pointee(input).is_some_and(|(class, _)| chain::is_shared(class)) {
                self.runtime.gap(instruction, "");
                self.unwritten.watch_unknown_read(instruction, input);
            }
        }
    }

    fn through_pointer(self, instruction: &Instruction, role: SiteRole) {
        let Runtime { code, program, values, .. } = self.runtime;
        let pointer = instruction.operand(0);
        let class = program.pointee(pointer).map(|(class, _)| class);
        if class == Some(StorageClass::Image) {
            return self.of_texel_pointer(instruction, role);
        }
        let is_own = matches!(
            class,
            Some(StorageClass::Function | StorageClass::Private | StorageClass::PushConstant)
        );
        let is_shared = class.is_some_and(chain::is_shared);
        let chain = (is_own || is_shared).then(|| AccessChain::new(program, pointer)).flatten();
        if is_shared && chain.as_ref().is_none_or(|chain| chain.target.memory == MemoryKind::Private) {
            self.runtime.gap(instruction, " through a pointer whose variable is not known");
        }
        let Some(chain) = chain else { return code.copy(instruction.words) };
        let Some(check) = bounds::check(self.runtime, &chain, pointer) else {
            return self.perform(instruction, instruction.id, role, &chain, None);
        };

        let result = if instruction.id == 0 { 0 } else { code.id() };
        let inside = || {
            self.perform(instruction, result, role, &chain, Some(check.details));
            result
        };
        let outside = || {
            let fill = self.stray(instruction, role, &chain.target, check.details);
            if result == 0 { 0 } else { values.make(instruction.ty, fill) }
        };
        let [(found, found_in), (made, made_in)] = code.either(check.is_inside, inside, outside);
        if result != 0 {
            code.emit(Op::Phi, &[instruction.ty, instruction.id, found, found_in, made, made_in]);
        }
    }

    /// Holds the fault of an access out of bounds, and returns the pattern that it reads.
    fn stray(
        self,
        instruction: &Instruction,
        role: SiteRole,
        target: &AccessTarget,
        details: FaultDetails,
    ) -> u32 {
        let runtime = self.runtime;
        if matches!(role, SiteRole::Write | SiteRole::Atomic(Atomic { writes: true, .. })) {
            let site = runtime.site(instruction.place, SiteRole::StrayWrite, target);
            runtime.hold(HeldFaultKind::StrayWrite, runtime.code.truth(true), site, details);
            return runtime.code.number(0);
        }
        let site = runtime.site(instruction.place, SiteRole::StrayRead, target);
        runtime.hold(HeldFaultKind::StrayRead, runtime.is_suspect(site), site, details);
        runtime.fill_of(site)
    }

    /// The access itself, with `result` for its id. A pointer's `details` say where it points.
    fn perform(
        self,
        instruction: &Instruction,
        result: u32,
        role: SiteRole,
        chain: &AccessChain,
        details: Option<FaultDetails>,
    ) {
        let Runtime { code, options, values, .. } = self.runtime;
        let locate = || match details.filter(|_| chain.target.memory == MemoryKind::Pointer) {
            Some(details) => {
                EventDetails { address: details.index, element: details.link, ..EventDetails::blank(code) }
            }
            None => self.locate(chain),
        };
        if options.logs(chain.target.memory) {
            let mut entry = locate();
            if let (SiteRole::Write, Some((_, ty))) =
                (role, self.runtime.program.pointee(instruction.operand(0)))
            {
                entry.value = values.digest(instruction.operand(1), ty);
            }
            self.runtime.log(instruction.place, role, &chain.target, entry);
        }
        if result == 0 {
            code.copy(instruction.words);
            return self.unwritten.watch_undefined(instruction);
        }
        code.emit(instruction.op, &[&[instruction.ty, result], instruction.operands].concat());
        let read = Instruction { id: result, ..*instruction };
        if options.is_poisoned(chain.target.memory) {
            let poison = code.load(self.runtime.registers.poison);
            let is_poison = values.has_pattern(&values.scalars(result, read.ty), poison);
            let EventDetails { address, element, .. } = locate();
            let site = self.runtime.site(read.place, SiteRole::Leftover, &chain.target);
            let details = FaultDetails { link: element, index: address, limit: code.number(0) };
            self.runtime.hold(HeldFaultKind::Leftover, is_poison, site, details);
            let count = self.runtime.registers.poison_reads;
            code.store(
                count,
                code.add(code.load(count), code.select(is_poison, code.number(1), code.number(0))),
            );
        }
        self.unwritten.watch_read(&read, chain, || locate().address);
    }

    /// The descriptor and the byte that a chain leads to.
    fn locate(self, chain: &AccessChain) -> EventDetails {
        let Runtime { code, values, .. } = self.runtime;
        let mut entry = EventDetails { address: code.number(chain.base), ..EventDetails::blank(code) };
        for index in chain.indices.iter().filter(|index| index.stride != 0) {
            entry.address =
                code.add(entry.address, code.multiply(values.index(index.id), code.number(index.stride)));
        }
        if let Some(descriptor) = chain.descriptor() {
            entry.element = values.index(descriptor.id);
        }
        entry
    }

    /// A load from a storage image, or a store to one.
    fn of_image(self, instruction: &Instruction, role: SiteRole) {
        let program = self.runtime.program;
        let image = instruction.operand(0);
        let load = program
            .definition(chain::unwind(program, image).0)
            .filter(|one| one.op == Op::Load);
        let chain = load.and_then(|load| AccessChain::new(program, load.operand(0)));
        self.log_texel(instruction, role, chain.as_ref(), instruction.operand(1), || {
            (image, program.type_of(image))
        });
        self.perform_on_texel(instruction, role, chain);
    }

    /// An atomic on a storage image.
    fn of_texel_pointer(self, instruction: &Instruction, role: SiteRole) {
        let Runtime { code, program, .. } = self.runtime;
        let texel = program
            .definition(instruction.operand(0))
            .filter(|one| one.op == Op::ImageTexelPointer);
        let [pointer, coordinate] = [0, 1].map(|index| texel.map_or(0, |texel| texel.operand(index)));
        let ty = program.pointee(pointer).map_or(0, |(_, ty)| ty);
        let load = || (code.value(Op::Load, ty, &[pointer]), ty);
        let chain = AccessChain::new(program, pointer);
        self.log_texel(instruction, role, chain.as_ref(), coordinate, load);
        self.perform_on_texel(instruction, role, chain);
    }

    fn perform_on_texel(self, instruction: &Instruction, role: SiteRole, chain: Option<AccessChain>) {
        let Runtime { code, options, values, registers, .. } = self.runtime;
        code.copy(instruction.words);
        let is_heeded = matches!(role, SiteRole::Read | SiteRole::Atomic(Atomic { is_heeded: true, .. }));
        if let Some(chain) = chain.filter(|chain| is_heeded && options.is_poisoned(chain.target.memory)) {
            self.runtime.site(instruction.place, SiteRole::PoisonedTexel, &chain.target);
            let digest = values.digest(instruction.id, instruction.ty);
            // A plain sum of floats' bits could lose every difference, since their lowest bits are often zero.
            let mixed =
                code.word(Op::BitwiseXor, digest, code.word(Op::ShiftRightLogical, digest, code.number(16)));
            code.store(registers.texels_read, code.add(code.load(registers.texels_read), mixed));
        }
    }

    /// Logs an access to a texel, unless it lies outside the image and so does nothing. `image` gives the image and its
    /// type.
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
            return self.runtime.gap(instruction, " on an image whose variable is not known");
        };
        if !options.logs(chain.target.memory) {
            return;
        }
        let Some(sides) = self.sides(image()) else {
            return self.runtime.gap(instruction, " on an image with several samples");
        };
        let coordinates = values.scalars(coordinate, program.type_of(coordinate));
        let mut entry = EventDetails { address: code.number(0), ..self.locate(chain) };
        let mut is_inside = code.truth(true);
        for (axis, side) in sides.into_iter().enumerate().rev() {
            let along = coordinates.word(axis).unwrap_or(code.number(0));
            is_inside = code.and(is_inside, code.is_below(along, side));
            entry.address = code.add(code.multiply(entry.address, side), along);
        }
        if role == SiteRole::Write {
            entry.value = values.digest(instruction.operand(2), program.type_of(instruction.operand(2)));
        }
        let target = AccessTarget { bytes: 1, ..chain.target.clone() };
        code.when(is_inside, || _ = self.runtime.log(instruction.place, role, &target, entry));
    }

    /// What each coordinate of an image must be below. `None` if it has several samples.
    fn sides(self, (image, ty): (u32, u32)) -> Option<Vec<u32>> {
        let code = self.runtime.code;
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
            return Some(vec![code.value(Op::ImageQuerySize, code.uint(), &[image])]);
        }
        let size = code.value(Op::ImageQuerySize, code.vector(code.uint(), count), &[image]);
        let mut sides: Vec<u32> = (0..count).map(|axis| code.component(size, axis)).collect();
        if dimension == Dim::DimCube {
            let cubes = if arrayed == 1 { sides.pop()? } else { code.number(1) };
            sides.push(code.multiply(cubes, code.number(6)));
        }
        Some(sides)
    }
}

fn words_of(op: Op, operands: &[u32]) -> Vec<u32> {
    let mut words = Vec::new();
    super::writer::push(&mut words, op, operands);
    words
}
