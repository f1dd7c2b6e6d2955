//! Numbers that keep every bit of a 64-bit integer.

/// An integer or a float, as the user gave it. An f64 alone would lose the low bits of a 64-bit integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

/// An f64 represents every integer up to this magnitude.
const EXACT_LIMIT: f64 = (1u64 << 53) as f64;

impl Number {
    /// The nearest f64.
    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    /// The value as an integer. `None` for a float that has a fraction, or is so large that it may have been
    /// rounded.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(whole),
            Self::Real(real) if real.fract() == 0.0 && real.abs() < EXACT_LIMIT => Some((real as i64).into()),
            Self::Real(_) => None,
        }
    }

    /// The value, rounded up to an integer.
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
