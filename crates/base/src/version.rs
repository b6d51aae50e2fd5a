//! Versions of tools and libraries, and requirements on them.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::str::FromStr;

use semver::{Comparator, Op};

use crate::serde_as_text;

/// Numbers with dots between them. Missing ones count as zero, so 12.9 equals 12.9.0.
#[derive(Clone, Debug)]
pub struct Version {
    numbers: Vec<u64>,
    /// As written: driver versions such as 450.51.05 have leading zeros.
    text: String,
}

impl Version {
    pub fn new(numbers: &[u64]) -> Self {
        let text = numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(".");
        Self { numbers: numbers.to_vec(), text }
    }

    /// The version that `text` starts with, whatever follows it (`1.89.0rc1`, `13.4.0-20`).
    pub fn leading(text: &str) -> Option<Self> {
        let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        text[..end].trim_end_matches('.').parse().ok()
    }

    pub fn major(&self) -> u64 {
        self.number(0)
    }

    pub fn minor(&self) -> u64 {
        self.number(1)
    }

    pub fn patch(&self) -> u64 {
        self.number(2)
    }

    /// The first `count` numbers: 12.9.86 to 12.9.
    pub fn truncated(&self, count: usize) -> Self {
        Self::new(&self.numbers[..count.min(self.numbers.len())])
    }

    /// Whether this is `prefix` or a release within it: 12.9.86 is within 12.9 and 12, not 12.10.
    pub fn is_within(&self, prefix: &Self) -> bool {
        prefix.numbers.iter().enumerate().all(|(index, &number)| self.number(index) == number)
    }

    fn number(&self, index: usize) -> u64 {
        self.numbers.get(index).copied().unwrap_or(0)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let numbers = text.split('.').map(str::parse).collect::<Result<_, _>>();
        let numbers = numbers.map_err(|_| format!("`{text}` is not a version such as `12.9`"))?;
        Ok(Self { numbers, text: text.to_owned() })
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let indices = 0..self.numbers.len().max(other.numbers.len());
        indices
            .clone()
            .map(|index| self.number(index))
            .cmp(indices.map(|index| other.number(index)))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

serde_as_text!(Version);

/// Comparisons that must all hold, as in `>=12.4, <13`. A bare version is a prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requirement(Vec<Comparator>);

impl Requirement {
    pub fn matches(&self, version: &Version) -> bool {
        let version = semver::Version::new(version.major(), version.minor(), version.patch());
        self.0.iter().all(|comparator| comparator.matches(&version))
    }

    /// The same requirement in conda's words, where `<=12.9` alone would leave out 12.9.1.
    pub fn to_conda(&self) -> String {
        let bounds = self.0.iter().map(|comparator| {
            let mut numbers: Vec<u64> =
                [Some(comparator.major), comparator.minor, comparator.patch]
                    .into_iter()
                    .flatten()
                    .collect();
            let named = Version::new(&numbers);
            match comparator.op {
                Op::Caret => numbers.truncate(1 + usize::from(comparator.major == 0)),
                Op::Tilde => numbers.truncate(2),
                _ => {}
            }
            if let Some(last) = numbers.last_mut() {
                *last = last.saturating_add(1);
            }
            let next = Version::new(&numbers);
            match comparator.op {
                Op::GreaterEq => format!(">={named}"),
                Op::Greater => format!(">={next}"),
                Op::Less => format!("<{named}"),
                Op::LessEq => format!("<{next}"),
                _ => format!(">={named},<{next}"),
            }
        });
        bounds.collect::<Vec<_>>().join(",")
    }

    fn parse(text: &str, bare: &str) -> Result<Self, String> {
        if text.trim() == "*" {
            return Ok(Self::default());
        }
        let parts = || text.split(',').map(str::trim);
        // A decimal comma, or a list that was meant as "one of these".
        if parts().filter(|part| part.starts_with(|c: char| c.is_ascii_digit())).count() > 1 {
            return Err(format!(
                "`{text}` names several versions, which would all have to hold: write one version \
                 with dots, a range such as `>=12.4, <13`, or in a condition `any`"
            ));
        }
        let comparators = parts().map(|part| {
            let part = part.replace("==", "=");
            let is_bare = part.starts_with(|c: char| c.is_ascii_digit()) && !part.ends_with('*');
            if is_bare { format!("{bare}{part}") } else { part }.parse()
        });
        comparators.collect::<Result<_, _>>().map(Self).map_err(|_| {
            format!("`{text}` is not a version requirement such as `12.9` or `>=12.4, <13`")
        })
    }
}

impl FromStr for Requirement {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, "=")
    }
}

impl Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.0.iter().map(Comparator::to_string).collect();
        f.write_str(&if parts.is_empty() { "*".to_owned() } else { parts.join(", ") })
    }
}

serde_as_text!(Requirement);

/// A [`Requirement`] among dependencies and `minimums`, where a bare version means "at least".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Minimum(pub Requirement);

impl FromStr for Minimum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Requirement::parse(text, ">=").map(Self)
    }
}

impl Display for Minimum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

serde_as_text!(Minimum);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[track_caller]
    fn check(requirement: &str, inside: &[&str], outside: &[&str], conda: &str) {
        let requirement: Requirement = requirement.parse().unwrap();
        let matches = |version: &&str| requirement.matches(&version.parse().unwrap());
        assert!(inside.iter().all(matches) && !outside.iter().any(matches));
        assert_eq!(requirement.to_conda(), conda);
    }

    #[test]
    fn requirements() {
        check("12.9", &["12.9", "12.9.86"], &["12.10", "12.8.9"], ">=12.9,<12.10");
        check("<=12.9", &["12.9.86", "7"], &["12.10"], "<12.10");
        check(">12", &["13.0"], &["12.9"], ">=13");
        check(">=1.56, <2", &["1.56", "1.89.0"], &["1.55.9", "2"], ">=1.56,<2");
        check("12.*", &["12.4"], &["13"], ">=12,<13");
        check("*", &["0"], &[], "");
    }

    #[test]
    fn a_bare_minimum_has_no_ceiling() {
        assert_eq!("4.5".parse::<Minimum>().unwrap().to_string(), ">=4.5");
    }

    proptest! {
        #[test]
        fn a_version_is_read_off_any_banner(numbers in prop::collection::vec(0..1000u64, 1..4), rest in "[-a-z (].*") {
            let version = Version::new(&numbers);
            prop_assert_eq!(Version::leading(&format!("{version}{rest}")), Some(version));
        }

        #[test]
        fn a_requirement_means_the_same_to_conda(
            text in "(|=|==|<|<=|>|>=|~)[0-3](\\.[0-3]){0,2}",
            numbers in prop::collection::vec(0..5u64, 1..4),
        ) {
            let requirement: Requirement = text.parse().unwrap();
            let version = Version::new(&numbers);
            let within = |bound: &str| match bound.strip_prefix(">=") {
                Some(low) => version >= low.parse().unwrap(),
                None => version < bound[1..].parse().unwrap(),
            };
            let to_conda = requirement.to_conda().split(',').all(within);
            prop_assert_eq!(to_conda, requirement.matches(&version));
        }

        #[test]
        fn whatever_is_read_as_a_requirement_is_printed_as_one(text in "[0-9.,<>=~^* é]{0,8}") {
            if let Ok(requirement) = text.parse::<Requirement>() {
                prop_assert_eq!(requirement.to_string().parse(), Ok(requirement));
            }
        }
    }
}
