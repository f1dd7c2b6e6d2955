//! A number as the user gave it. An f64 alone would lose the low bits of a 64-bit integer.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

/// Up to here an f64 has every integer.
const EXACT_LIMIT: f64 = (1u64 << 53) as f64;

impl Number {
    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    /// The integer that it is known to be.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(whole),
            Self::Real(real) => {
                (real.fract() == 0.0 && real.abs() < EXACT_LIMIT).then(|| (real as i64).into())
            }
        }
    }

    /// The least integer that is not below it.
    pub fn ceil(self) -> i128 {
        self.whole().unwrap_or_else(|| self.real().ceil() as i128)
    }
}

impl From<f64> for Number {
    fn from(real: f64) -> Self {
        Self::Real(real)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(f),
            Self::Real(real) => real.fmt(f),
        }
    }
}
