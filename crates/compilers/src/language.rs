//! The languages that gpukiln compiles, their standards, and how their files are named.

use std::fmt::{self, Display};
use std::str::FromStr;

use camino::Utf8Path;
use gpukiln_base::{serde_as_text, words};

words!(Language { C = "c", Cxx = "c++" | "cxx" | "cpp", Cuda = "cuda", Hip = "hip" });

impl Language {
    pub fn of_file(path: &Utf8Path) -> Option<Self> {
        match path.extension()? {
            "c" | "S" => Some(Self::C),
            "cc" | "cpp" | "cxx" | "c++" | "C" => Some(Self::Cxx),
            "cu" => Some(Self::Cuda),
            "hip" => Some(Self::Hip),
            _ => None,
        }
    }

    pub fn is_for_gpus(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip)
    }
}

const HEADER_EXTENSIONS: &[&str] =
    &["h", "hh", "hpp", "hxx", "h++", "cuh", "inl", "inc", "ipp", "tpp", "tcc", "def"];

pub fn is_header(path: &Utf8Path) -> bool {
    path.extension().is_some_and(|extension| HEADER_EXTENSIONS.contains(&extension))
}

/// A language standard: `c11`, `c++17`, `gnu++20`. A bare year is one of C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standard {
    pub is_cxx: bool,
    pub gnu: bool,
    /// In full, as in 2017, so that 98 comes before 11.
    pub year: u32,
}

impl FromStr for Standard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lowercase = text.trim().to_lowercase();
        let digits = lowercase.trim_start_matches(|c: char| !c.is_ascii_digit());
        let (is_cxx, gnu) = match &lowercase[..lowercase.len() - digits.len()] {
            "" | "c++" | "cxx" => (true, false),
            "gnu++" => (true, true),
            "c" => (false, false),
            "gnu" => (false, true),
            _ => (false, false),
        };
        let years: &[u32] = if is_cxx {
            &[1998, 2003, 2011, 2014, 2017, 2020, 2023, 2026]
        } else {
            &[1989, 1990, 1999, 2011, 2017, 2023]
        };
        let standard = years.iter().map(|&year| Self { is_cxx, gnu, year }).find(|standard| {
            let name = standard.to_string();
            name == lowercase.replace("cxx", "c++") || is_cxx && name[name.len() - 2..] == lowercase
        });
        standard.ok_or_else(|| {
            format!("`{text}` is not a standard such as `c++17`, `gnu++20` or `c11`")
        })
    }
}

impl Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dialect = if self.gnu { "gnu" } else { "c" };
        write!(f, "{dialect}{}{:02}", if self.is_cxx { "++" } else { "" }, self.year % 100)
    }
}

serde_as_text!(Standard);
