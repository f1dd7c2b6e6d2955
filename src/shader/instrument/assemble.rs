//! Puts the instrumented module together from the original's sections and what the [`CodeWriter`] has
//! collected.

use spirv::{Capability, FunctionControl, Op, StorageClass};

use super::program::{Instruction, SpirvProgram};
use super::writer::{CodeWriter, push_instruction};
use crate::shader::reflect::{BOUND, HEADER_WORDS};

/// Before SPIR-V 1.3, the storage class of the added buffers comes from this extension.
const STORAGE_BUFFERS: &str = "SPV_KHR_storage_buffer_storage_class";

/// Writes a function with no parameters and no result.
pub fn write_procedure(code: &CodeWriter, id: u32, body: impl FnOnce()) {
    let void = code.declare_type(Op::TypeVoid, &[]);
    let signature = code.declare_type(Op::TypeFunction, &[void]);
    code.emit(Op::Function, &[void, id, FunctionControl::NONE.bits(), signature]);
    code.start_block(code.new_id());
    body();
    code.emit(Op::Return, &[]);
    code.emit(Op::FunctionEnd, &[]);
}

/// The capabilities that the added code needs, and the module lacks.
pub fn new_capabilities(program: &SpirvProgram, code: &CodeWriter) -> Vec<Capability> {
    let own = &program.module.reflection.capabilities;
    code.capabilities
        .borrow()
        .iter()
        .copied()
        .filter(|needed| !own.contains(needed))
        .collect()
}

/// The words of the new module, in the order of sections that SPIR-V requires. `main` is the function of the
/// new entry point. `is_moved` says which globals a function defines instead, and are left out.
pub fn module_words(
    program: &SpirvProgram,
    code: &CodeWriter,
    main: u32,
    is_moved: impl Fn(u32) -> bool,
) -> Vec<u32> {
    let reflection = &program.module.reflection;
    let mut words = program.module.words[..HEADER_WORDS].to_vec();
    words[BOUND] = code.new_id();

    for capability in new_capabilities(program, code) {
        push_instruction(&mut words, Op::Capability, &[capability as u32]);
    }
    let (capabilities, rest_of_preamble): (Vec<&Instruction>, Vec<_>) = program
        .preamble
        .iter()
        .partition(|instruction| instruction.op == Op::Capability);
    words.extend(capabilities.iter().flat_map(|instruction| instruction.words));
    if reflection.version < (1, 3) && !reflection.extensions.iter().any(|name| name == STORAGE_BUFFERS) {
        let name: Vec<u32> = bytemuck::pod_collect_to_vec(format!("{STORAGE_BUFFERS}\0").as_bytes());
        push_instruction(&mut words, Op::Extension, &name);
    }
    words.extend(rest_of_preamble.iter().flat_map(|instruction| instruction.words));

    let mut entry = program.entry.operands.to_vec();
    entry[1] = main;
    // From SPIR-V 1.4 on, an entry point lists every global variable that it uses.
    let is_listed = |class| class == StorageClass::Input || reflection.version >= (1, 4);
    entry.extend(
        code.variables
            .borrow()
            .iter()
            .filter(|(_, class)| is_listed(*class))
            .map(|(id, _)| id),
    );
    push_instruction(&mut words, Op::EntryPoint, &entry);
    for mode in &program.modes {
        push_instruction(&mut words, mode.op, &[&[main], &mode.operands[1..]].concat());
    }

    words.extend(program.decorations.iter().flat_map(|instruction| instruction.words));
    words.extend(&*code.decorations.borrow());
    words.extend(
        program
            .globals
            .iter()
            .filter(|instruction| !is_moved(instruction.id))
            .flat_map(|instruction| instruction.words),
    );
    words.extend(&*code.globals.borrow());
    words.extend(&*code.code.borrow());
    words
}
