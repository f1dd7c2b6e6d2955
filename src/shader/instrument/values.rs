//! Treats values of any type as words: it takes a value apart into its scalars, makes a digest of it, and
//! builds a value whose every scalar is a given bit pattern.

use spirv::{Capability, Op, StorageClass};

use super::program::SpirvProgram;
use super::writer::CodeWriter;

/// How many scalars of one value are looked at.
const MAX_SCALARS: usize = 64;
/// The longest array that is built in one instruction. A longer one is left undefined.
const MAX_CONSTRUCTED_LENGTH: u32 = 256;
/// The digest's multiplier. It is odd, with its bits well mixed, so that a difference in one scalar cannot
/// cancel a difference in another.
const MIXER: u32 = 0x9E37_79B1;

/// Writes the code that converts between the shader's values and words.
#[derive(Clone, Copy)]
pub struct ValueBuilder<'a> {
    pub program: &'a SpirvProgram<'a>,
    pub code: &'a CodeWriter,
}

/// A type, as far as its bits are concerned.
enum ValueForm {
    Boolean,
    Number {
        bits: u32,
        is_float: bool,
    },
    /// A pointer into a buffer.
    Address,
    /// A vector, a matrix or an array.
    Repeated {
        element: u32,
        length: u32,
    },
    Struct(Vec<u32>),
    /// Anything whose bits cannot be had, such as a cooperative matrix.
    Opaque,
}

/// One scalar of a value, as a word.
#[derive(Clone, Copy)]
struct ScalarWord {
    /// The id of the word. A number of under 32 bits is repeated to fill it.
    word: u32,
    /// The scalar's width. A 64-bit number counts as two scalars of 32.
    bits: u32,
}

/// The first scalars of a value.
#[derive(Default)]
pub struct Scalars {
    words: Vec<ScalarWord>,
    /// Whether the value has more scalars than [`MAX_SCALARS`], which were left out.
    pub has_more: bool,
}

impl Scalars {
    fn push(&mut self, word: u32, bits: u32) {
        self.words.push(ScalarWord { word, bits });
    }

    /// The id of one scalar's word.
    pub fn word(&self, index: usize) -> Option<u32> {
        self.words.get(index).map(|scalar| scalar.word)
    }

    /// Whether the scalars are all there, and wide enough that data is unlikely to match a pattern by chance.
    pub fn are_wide(&self) -> bool {
        !self.has_more && self.words.iter().all(|scalar| scalar.bits >= 32)
    }
}

impl ValueBuilder<'_> {
    fn form(self, ty: u32) -> ValueForm {
        let Some(ty) = self.program.definition(ty) else { return ValueForm::Opaque };
        match (ty.op, ty.operands) {
            (Op::TypeBool, _) => ValueForm::Boolean,
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => ValueForm::Number { bits, is_float: false },
            (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => ValueForm::Number { bits, is_float: true },
            (Op::TypePointer, &[class, _]) if class == StorageClass::PhysicalStorageBuffer as u32 => {
                ValueForm::Address
            }
            (Op::TypeVector | Op::TypeMatrix, &[element, length]) => ValueForm::Repeated { element, length },
            (Op::TypeArray, &[element, length]) => match self.program.declarations.constant(length) {
                Some(length) => ValueForm::Repeated { element, length: length as u32 },
                None => ValueForm::Opaque,
            },
            (Op::TypeStruct, members) => ValueForm::Struct(members.into()),
            _ => ValueForm::Opaque,
        }
    }

    /// Whether a pattern can be put into any part of a value of this type.
    pub fn is_fillable(self, ty: u32) -> bool {
        match self.form(ty) {
            ValueForm::Repeated { element, .. } => self.is_fillable(element),
            ValueForm::Struct(members) => members.into_iter().any(|member| self.is_fillable(member)),
            form => !matches!(form, ValueForm::Opaque),
        }
    }

    /// The type of a vector of narrow numbers that is one word long. This requires the capability for
    /// arithmetic on them, since the module may have been allowed only to load and store them.
    fn packed_type(self, ty: u32, bits: u32, is_float: bool) -> u32 {
        let capability = if bits == 8 {
            Capability::Int8
        } else if is_float {
            Capability::Float16
        } else {
            Capability::Int16
        };
        self.code.require(capability);
        self.code.vector_type(ty, 32 / bits)
    }

    /// Converts an integer of any width to a word. An integer that is too large for that gives the largest
    /// word.
    pub fn index(self, value: u32) -> u32 {
        let code = self.code;
        let ty = self.program.type_of(value);
        let is_signed = self.program.definition(ty).is_some_and(|ty| ty.operand(1) == 1);
        match self.form(ty) {
            ValueForm::Number { bits: 64, .. } => {
                let halves = code.emit_value(Op::Bitcast, code.vector_type(code.uint(), 2), &[value]);
                let is_too_large = code.is_nonzero(code.component(halves, 1));
                code.select(is_too_large, code.number(u32::MAX), code.component(halves, 0))
            }
            ValueForm::Number { bits: 8 | 16, .. } => {
                code.emit_value(if is_signed { Op::SConvert } else { Op::UConvert }, code.uint(), &[value])
            }
            _ if is_signed => code.emit_value(Op::Bitcast, code.uint(), &[value]),
            _ => value,
        }
    }

    /// Takes a value of type `ty` apart into its first scalars.
    pub fn scalars(self, value: u32, ty: u32) -> Scalars {
        let mut scalars = Scalars::default();
        self.add_scalars(value, ty, &mut scalars);
        scalars
    }

    /// Adds the scalars of a value to those of the value that it is part of.
    fn add_scalars(self, value: u32, ty: u32, scalars: &mut Scalars) {
        let code = self.code;
        match self.form(ty) {
            ValueForm::Opaque => {}
            ValueForm::Repeated { element, length } => {
                // One part more than can be taken is enough to tell that there are more.
                let part_types = vec![element; (length as usize).min(MAX_SCALARS + 1)];
                self.add_scalars_of_parts(value, part_types, scalars);
            }
            ValueForm::Struct(members) => self.add_scalars_of_parts(value, members, scalars),
            ValueForm::Boolean => scalars.push(code.bool_to_word(value), 1),
            ValueForm::Number { bits: 32, .. } if ty == code.uint() => scalars.push(value, 32),
            ValueForm::Number { bits: 32, .. } => {
                scalars.push(code.emit_value(Op::Bitcast, code.uint(), &[value]), 32);
            }
            ValueForm::Number { bits: 64, .. } | ValueForm::Address => {
                let halves = code.emit_value(Op::Bitcast, code.vector_type(code.uint(), 2), &[value]);
                scalars.push(code.component(halves, 0), 32);
                scalars.push(code.component(halves, 1), 32);
            }
            ValueForm::Number { bits, is_float } => {
                let copies = vec![value; 32 / bits as usize];
                let packed =
                    code.emit_value(Op::CompositeConstruct, self.packed_type(ty, bits, is_float), &copies);
                scalars.push(code.emit_value(Op::Bitcast, code.uint(), &[packed]), bits);
            }
        }
    }

    fn add_scalars_of_parts(self, composite: u32, part_types: Vec<u32>, scalars: &mut Scalars) {
        for (index, ty) in (0..).zip(part_types) {
            if scalars.words.len() >= MAX_SCALARS {
                scalars.has_more = true;
                return;
            }
            let part = self.code.emit_value(Op::CompositeExtract, ty, &[composite, index]);
            self.add_scalars(part, ty, scalars);
        }
    }

    /// A word that is the same for equal values. A vector whose components are all one number has that
    /// number's digest, so that a store of the vector can be compared with a store of the number.
    pub fn digest(self, value: u32, ty: u32) -> u32 {
        let code = self.code;
        let scalars = self.scalars(value, ty).words;
        let Some((first, rest)) = scalars.split_first() else { return code.number(0) };
        let mut differences = code.number(0);
        for scalar in rest {
            let sum = code.add(differences, code.arithmetic(Op::BitwiseXor, scalar.word, first.word));
            let mixed = code.multiply(sum, code.number(MIXER));
            // Floats often differ only in their highest bits, which a product alone would lose.
            let high_bits = code.arithmetic(Op::ShiftRightLogical, mixed, code.number(15));
            differences = code.arithmetic(Op::BitwiseXor, mixed, high_bits);
        }
        code.add(first.word, differences)
    }

    /// Whether any of the scalars is what [`Self::make`] would make of this pattern.
    pub fn has_pattern(self, scalars: &Scalars, pattern: u32) -> u32 {
        let code = self.code;
        let mut any_matches = None;
        for &ScalarWord { word, bits } in &scalars.words {
            let difference = code.arithmetic(Op::BitwiseXor, word, pattern);
            let mask = code.number(u32::MAX >> (32 - bits));
            let matches = code.equals(code.arithmetic(Op::BitwiseAnd, difference, mask), 0);
            any_matches = Some(match any_matches {
                Some(earlier) => code.or(earlier, matches),
                None => matches,
            });
        }
        any_matches.unwrap_or(code.bool_constant(false))
    }

    /// Builds a value of type `ty` in which every scalar has the lowest bits of the word `pattern`.
    pub fn make(self, ty: u32, pattern: u32) -> u32 {
        let code = self.code;
        match self.form(ty) {
            ValueForm::Boolean => code.is_nonzero(code.arithmetic(Op::BitwiseAnd, pattern, code.number(1))),
            ValueForm::Number { bits: 32, .. } if ty == code.uint() => pattern,
            ValueForm::Number { bits: 32, .. } => code.emit_value(Op::Bitcast, ty, &[pattern]),
            ValueForm::Number { bits: 64, .. } | ValueForm::Address => {
                code.emit_value(Op::Bitcast, ty, &[code.word_vector([pattern; 2])])
            }
            ValueForm::Number { bits, is_float } => {
                let packed = code.emit_value(Op::Bitcast, self.packed_type(ty, bits, is_float), &[pattern]);
                code.emit_value(Op::CompositeExtract, ty, &[packed, 0])
            }
            ValueForm::Repeated { element, length } if length <= MAX_CONSTRUCTED_LENGTH => {
                let parts = vec![self.make(element, pattern); length as usize];
                code.emit_value(Op::CompositeConstruct, ty, &parts)
            }
            ValueForm::Struct(members) => {
                let parts: Vec<u32> = members.into_iter().map(|member| self.make(member, pattern)).collect();
                code.emit_value(Op::CompositeConstruct, ty, &parts)
            }
            ValueForm::Repeated { .. } | ValueForm::Opaque => code.emit_value(Op::Undef, ty, &[]),
        }
    }

    /// Stores a pattern in all of a variable. If `thread` is given, it is the thread's index, and the threads
    /// of the workgroup share the elements of an array.
    pub fn fill(self, pointer: u32, class: StorageClass, ty: u32, pattern: u32, thread: Option<u32>) {
        let code = self.code;
        let is_array = self.program.definition(ty).is_some_and(|ty| ty.op == Op::TypeArray);
        match self.form(ty) {
            _ if !self.is_fillable(ty) => {}
            ValueForm::Repeated { element, length } if is_array => {
                let start = thread.unwrap_or(code.number(0));
                let step = code.number(if thread.is_some() { self.program.threads() } else { 1 });
                code.for_range(start, code.number(length), step, |index| {
                    let part = code.access_chain(class, element, &[pointer, index]);
                    self.fill(part, class, element, pattern, None);
                });
            }
            ValueForm::Struct(members) => {
                for (index, member) in (0..).zip(members) {
                    let part = code.access_chain(class, member, &[pointer, code.number(index)]);
                    self.fill(part, class, member, pattern, thread);
                }
            }
            _ => code.store(pointer, self.make(ty, pattern)),
        }
    }
}
