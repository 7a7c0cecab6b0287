//! The sets of vector instructions that the scanner can use.

use std::fmt;

/// A set of vector instructions. Every level gives the same results.
///
/// The scanner picks the best by itself; naming one is for tests and benchmarks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// No vector kernel. Works everywhere.
    Portable,
    /// x86-64 with SSSE3 and POPCNT: 16 bytes at a time.
    Sse,
    /// x86-64 with AVX2 and BMI: 32 bytes at a time.
    Avx2,
    /// The same with AVX-512 BW, CD, VBMI and VBMI2 (Ice Lake, Zen 4 and later): 64 bytes at a time.
    Avx512,
    /// 64-bit Arm: 16 bytes at a time.
    Neon,
}

impl Level {
    /// The fastest level of this processor.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::Portable)
    }

    /// The levels of this processor, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            Self::Portable,
            Self::Sse,
            Self::Avx2,
            Self::Avx512,
            Self::Neon,
        ]
        .into_iter()
        .filter(|level| level.is_available())
    }

    pub(super) fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Sse => has!("ssse3") && has!("popcnt"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => {
                Self::Sse.is_available()
                    && has!("avx2")
                    && has!("bmi1")
                    && has!("bmi2")
                    && has!("lzcnt")
            }
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                Self::Avx2.is_available()
                    && has!("avx512f")
                    && has!("avx512bw")
                    && has!("avx512cd")
                    && has!("avx512vbmi")
                    && has!("avx512vbmi2")
            }
            #[cfg(all(target_arch = "aarch64", target_endian = "little"))]
            Self::Neon => std::arch::is_aarch64_feature_detected!("neon"),
            _ => false,
        }
    }
}

impl Default for Level {
    fn default() -> Self {
        Self::best()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Portable => "portable",
            Self::Sse => "SSE",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
            Self::Neon => "NEON",
        })
    }
}
