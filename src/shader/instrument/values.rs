//! Values of any type as words: a digest of one, and one whose every word is a given pattern.

use spirv::{Capability, Op, StorageClass};

use super::program::SpirvProgram;
use super::writer::CodeWriter;

/// How many scalars of one value are looked at.
const MOST_SCALARS: usize = 64;
/// A longer array is not made in one instruction.
const LONGEST_MADE: u32 = 256;
/// Odd, with its bits well mixed, so that a difference in one scalar cannot cancel one in another.
const MIXER: u32 = 0x9E37_79B1;

#[derive(Clone, Copy)]
pub struct ValueBuilder<'a> {
    pub program: &'a SpirvProgram<'a>,
    pub code: &'a CodeWriter,
}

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

/// The first scalars of a value, each as a word. One of under 32 bits is repeated to fill its word.
#[derive(Default)]
pub struct Scalars {
    /// Each with its width in bits.
    words: Vec<(u32, u32)>,
    pub has_more: bool,
}

impl Scalars {
    pub fn word(&self, index: usize) -> Option<u32> {
        self.words.get(index).map(|&(word, _)| word)
    }

    /// Whether they are wide enough that data is unlikely to match a pattern by chance.
    pub fn are_wide(&self) -> bool {
        !self.has_more && self.words.iter().all(|&(_, bits)| bits >= 32)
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

    /// Whether a pattern can be put anywhere in a value of this type.
    pub fn has_bits(self, ty: u32) -> bool {
        match self.form(ty) {
            ValueForm::Repeated { element, .. } => self.has_bits(element),
            ValueForm::Struct(members) => members.into_iter().any(|member| self.has_bits(member)),
            form => !matches!(form, ValueForm::Opaque),
        }
    }

    /// The type of a vector of narrow numbers that is one word long. A module may have been allowed only to load and
    /// store such numbers.
    fn packed(self, ty: u32, bits: u32, is_float: bool) -> u32 {
        self.code.require(match (bits, is_float) {
            (8, _) => Capability::Int8,
            (_, false) => Capability::Int16,
            (_, true) => Capability::Float16,
        });
        self.code.vector(ty, 32 / bits)
    }

    /// An integer of any width as a word. One that is too large for that gives the largest word.
    pub fn index(self, value: u32) -> u32 {
        let code = self.code;
        let ty = self.program.type_of(value);
        let is_signed = self.program.definition(ty).is_some_and(|ty| ty.operand(1) == 1);
        match self.form(ty) {
            ValueForm::Number { bits: 64, .. } => {
                let both = code.value(Op::Bitcast, code.vector(code.uint(), 2), &[value]);
                code.select(
                    code.is_set(code.component(both, 1)),
                    code.number(u32::MAX),
                    code.component(both, 0),
                )
            }
            ValueForm::Number { bits: 8 | 16, .. } => {
                code.value(if is_signed { Op::SConvert } else { Op::UConvert }, code.uint(), &[value])
            }
            _ if is_signed => code.value(Op::Bitcast, code.uint(), &[value]),
            _ => value,
        }
    }

    pub fn scalars(self, value: u32, ty: u32) -> Scalars {
        let mut scalars = Scalars::default();
        self.collect(value, ty, &mut scalars);
        scalars
    }

    fn collect(self, value: u32, ty: u32, scalars: &mut Scalars) {
        let code = self.code;
        let parts = match self.form(ty) {
            ValueForm::Opaque => return,
            ValueForm::Repeated { element, length } => vec![element; (length as usize).min(MOST_SCALARS + 1)],
            ValueForm::Struct(members) => members,
            ValueForm::Boolean => {
                return scalars.words.push((code.select(value, code.number(1), code.number(0)), 1));
            }
            ValueForm::Number { bits: 32, .. } if ty == code.uint() => {
                return scalars.words.push((value, 32));
            }
            ValueForm::Number { bits: 32, .. } => {
                return scalars.words.push((code.value(Op::Bitcast, code.uint(), &[value]), 32));
            }
            ValueForm::Number { bits: 64, .. } | ValueForm::Address => {
                let both = code.value(Op::Bitcast, code.vector(code.uint(), 2), &[value]);
                return scalars.words.extend([0, 1].map(|half| (code.component(both, half), 32)));
            }
            ValueForm::Number { bits, is_float } => {
                let copies = vec![value; 32 / bits as usize];
                let packed = code.value(Op::CompositeConstruct, self.packed(ty, bits, is_float), &copies);
                return scalars.words.push((code.value(Op::Bitcast, code.uint(), &[packed]), bits));
            }
        };
        for (index, part) in (0..).zip(parts) {
            if scalars.words.len() >= MOST_SCALARS {
                scalars.has_more = true;
                return;
            }
            self.collect(code.value(Op::CompositeExtract, part, &[value, index]), part, scalars);
        }
    }

    /// A word that is the same for equal values. A vector of one number has that number's, so the two can be compared.
    pub fn digest(self, value: u32, ty: u32) -> u32 {
        let code = self.code;
        let scalars = self.scalars(value, ty).words;
        let Some((&(first, _), rest)) = scalars.split_first() else { return code.number(0) };
        let mut differences = code.number(0);
        for &(word, _) in rest {
            let sum = code.add(differences, code.word(Op::BitwiseXor, word, first));
            let mixed = code.multiply(sum, code.number(MIXER));
            // Floats often differ only in their highest bits, which a product alone would lose.
            differences =
                code.word(Op::BitwiseXor, mixed, code.word(Op::ShiftRightLogical, mixed, code.number(15)));
        }
        code.add(first, differences)
    }

    /// Whether any of the scalars is what [`Self::make`] would make of this pattern.
    pub fn has_pattern(self, scalars: &Scalars, pattern: u32) -> u32 {
        let code = self.code;
        let matches = scalars.words.iter().map(|&(word, bits)| {
            let difference = code.word(Op::BitwiseXor, word, pattern);
            code.is(code.word(Op::BitwiseAnd, difference, code.number(u32::MAX >> (32 - bits))), 0)
        });
        matches.reduce(|any, next| code.or(any, next)).unwrap_or(code.truth(false))
    }

    /// A value of which every scalar has the lowest bits of a pattern.
    pub fn make(self, ty: u32, pattern: u32) -> u32 {
        let code = self.code;
        match self.form(ty) {
            ValueForm::Boolean => code.is_set(code.word(Op::BitwiseAnd, pattern, code.number(1))),
            ValueForm::Number { bits: 32, .. } if ty == code.uint() => pattern,
            ValueForm::Number { bits: 32, .. } => code.value(Op::Bitcast, ty, &[pattern]),
            ValueForm::Number { bits: 64, .. } | ValueForm::Address => {
                code.value(Op::Bitcast, ty, &[code.words([pattern; 2])])
            }
            ValueForm::Number { bits, is_float } => {
                let packed = code.value(Op::Bitcast, self.packed(ty, bits, is_float), &[pattern]);
                code.value(Op::CompositeExtract, ty, &[packed, 0])
            }
            ValueForm::Repeated { element, length } if length <= LONGEST_MADE => {
                code.value(Op::CompositeConstruct, ty, &vec![self.make(element, pattern); length as usize])
            }
            ValueForm::Struct(members) => {
                let parts: Vec<u32> = members.into_iter().map(|member| self.make(member, pattern)).collect();
                code.value(Op::CompositeConstruct, ty, &parts)
            }
            ValueForm::Repeated { .. } | ValueForm::Opaque => code.value(Op::Undef, ty, &[]),
        }
    }

    /// Stores a pattern in all of a variable. With `thread`, the threads of the workgroup share the work.
    pub fn fill(self, pointer: u32, class: StorageClass, ty: u32, pattern: u32, thread: Option<u32>) {
        let code = self.code;
        let is_array = self.program.definition(ty).is_some_and(|ty| ty.op == Op::TypeArray);
        match self.form(ty) {
            _ if !self.has_bits(ty) => {}
            ValueForm::Repeated { element, length } if is_array => {
                let start = thread.unwrap_or(code.number(0));
                let step = code.number(if thread.is_some() { self.program.threads() } else { 1 });
                code.count(start, code.number(length), step, |index| {
                    self.fill(code.part(class, element, &[pointer, index]), class, element, pattern, None);
                });
            }
            ValueForm::Struct(members) => {
                for (index, member) in (0..).zip(members) {
                    let part = code.part(class, member, &[pointer, code.number(index)]);
                    self.fill(part, class, member, pattern, thread);
                }
            }
            _ => code.store(pointer, self.make(ty, pattern)),
        }
    }
}
