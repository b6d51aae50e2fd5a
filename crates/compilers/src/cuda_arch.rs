//! GPU architectures, as manifests and command lines spell them.

use std::fmt::{self, Display};
use std::str::FromStr;

use gpukiln_base::serde_as_text;

/// One GPU architecture, and which code to make for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaArch {
    /// 86 for compute capability 8.6.
    pub number: u32,
    /// `a` for one chip's own instructions, `f` for its family's.
    pub suffix: Option<char>,
    pub code: Code,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Code {
    /// Machine code, and PTX too if this is the newest of the list.
    Default,
    /// Machine code only.
    Real,
    /// PTX only.
    Virtual,
}

impl CudaArch {
    /// What follows `sm_` and `compute_`.
    pub fn name(&self) -> String {
        format!("{}{}", self.number, self.suffix.map(String::from).unwrap_or_default())
    }

    /// Whether a GPU of the architecture `sm` runs this one's machine code, or else its PTX.
    pub fn serves(&self, sm: u32, as_ptx: bool) -> bool {
        let is_kin = self.number / 10 == sm / 10;
        match self.suffix {
            Some('a') => self.number == sm,
            suffix => self.number <= sm && (is_kin || as_ptx && suffix.is_none()),
        }
    }

    /// Whether a build for `all`, which are sorted, has its PTX. Later GPUs cannot use that of `90a`
    /// or `100f`, so the newest plain architecture before such a one keeps its own.
    pub fn has_ptx(&self, all: &[Self]) -> bool {
        let wants_ptx = all.last().is_some_and(|newest| newest.code != Code::Real);
        let plain = all.iter().rfind(|arch| arch.suffix.is_none()).filter(|_| wants_ptx);
        let is_newest = all.last().into_iter().chain(plain).any(|it| it.name() == self.name());
        self.code == Code::Virtual || self.code == Code::Default && is_newest
    }
}

impl FromStr for CudaArch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let text = text.trim().to_lowercase();
            let text = text.trim_start_matches("sm_").trim_start_matches("compute_");
            let (text, code) = match text.split_once('-') {
                None => (text, Code::Default),
                Some((text, "real")) => (text, Code::Real),
                Some((text, "virtual")) => (text, Code::Virtual),
                Some(_) => return None,
            };
            let suffix = text.chars().last().filter(|c| matches!(c, 'a' | 'f'));
            let digits = &text[..text.len() - usize::from(suffix.is_some())];
            let number = match digits.split_once('.') {
                Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse(),
                _ => digits.parse(),
            };
            number.ok().filter(|number| (20..1000).contains(number)).map(|number| Self {
                number,
                suffix,
                code,
            })
        };
        parse().ok_or_else(|| {
            format!(
                "`{text}` is not a GPU architecture such as `86`, `8.6`, `sm_86`, `90a` or \
                 `80-virtual`"
            )
        })
    }
}

impl Display for CudaArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = match self.code {
            Code::Default => "",
            Code::Real => "-real",
            Code::Virtual => "-virtual",
        };
        write!(f, "{}{code}", self.name())
    }
}

serde_as_text!(CudaArch);

/// An entry of `cuda-archs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchChoice {
    Named(CudaArch),
    /// Those of the GPUs in this machine.
    Native,
}

impl FromStr for ArchChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim() {
            "native" => Ok(Self::Native),
            _ => text.parse().map(Self::Named).map_err(|why| format!("{why}, nor `native`")),
        }
    }
}

impl Display for ArchChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(arch) => arch.fmt(f),
            Self::Native => f.write_str("native"),
        }
    }
}

serde_as_text!(ArchChoice);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        let read = |text: &str| text.parse::<CudaArch>().ok().map(|arch| arch.to_string());
        for text in ["86", "8.6", "sm_86", "SM_86", "compute_86", " 86 "] {
            assert_eq!(read(text).as_deref(), Some("86"), "{text}");
        }
        assert_eq!(read("12.0f-virtual").as_deref(), Some("120f-virtual"));
        for text in ["8", "8.60", "sm86x", "", "a", "86-fast"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
