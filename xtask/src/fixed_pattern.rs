//! Regular expressions that are part of the code, and so cannot be a user's mistake.

use regex::Regex;

pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}
