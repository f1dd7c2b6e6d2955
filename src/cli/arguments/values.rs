//! The words that flags take for the library's enums.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::plan::Queue;
use crate::results::Cache;
use crate::stats::Order;
use crate::{Language, Stage};

/// Gives each variant its word and its line of help.
macro_rules! words {
    ($enum:ident { $($variant:ident => $word:literal, $help:literal;)* }) => {
        impl ValueEnum for $enum {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),*]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self {
                    $(Self::$variant => PossibleValue::new($word).help($help),)*
                })
            }
        }
    };
}

words!(Cache {
    Warm => "warm", "The arm has just run";
    Cold => "cold", "A pass through a large buffer has evicted the arm's data";
});

words!(Queue {
    Graphics => "graphics", "One that can also draw, as a renderer's main queue and Dawn's can";
    Compute => "compute", "One that cannot, as for asynchronous compute";
});

words!(Language {
    Glsl => "glsl", "Vulkan GLSL";
    Hlsl => "hlsl", "HLSL";
    Wgsl => "wgsl", "WGSL, or in a `.wesl` file WESL";
    Spirv => "spirv", "A SPIR-V binary";
    Slang => "slang", "Slang";
});

words!(Order {
    Worst => "worst", "Spills, then scratch, then low occupancy, then registers";
    Occupancy => "occupancy", "Lowest occupancy";
    Registers => "registers", "Most registers";
    Scratch => "scratch", "Most scratch";
    Shared => "shared", "Most shared memory";
    Code => "code", "Largest code";
    CompileTime => "compile-time", "Slowest to compile";
    Name => "name", "By name";
});

impl ValueEnum for Stage {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).aliases(self.aliases()))
    }
}
