//! The values that flags take for the library's enums. They are defined here, since only the command line uses clap.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::plan::Queue;
use crate::results::Cache;
use crate::stats::Order;
use crate::{Language, Stage};

/// Implements `ValueEnum`, giving each variant its spelling on the command line and its line of help.
macro_rules! flag_values {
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

flag_values!(Cache {
    Warm => "warm", "The arm has just run, so its data may be cached";
    Cold => "cold", "A pass through a large buffer has evicted the arm's data";
});

flag_values!(Queue {
    Graphics => "graphics", "A queue that can also draw, like a renderer's main queue and Dawn's";
    Compute => "compute", "A queue that cannot draw, as used for asynchronous compute";
});

flag_values!(Language {
    Glsl => "glsl", "Vulkan GLSL";
    Hlsl => "hlsl", "HLSL";
    Wgsl => "wgsl", "WGSL, or WESL if the file ends in .wesl";
    Spirv => "spirv", "A SPIR-V binary";
    Slang => "slang", "Slang";
});

flag_values!(Order {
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
