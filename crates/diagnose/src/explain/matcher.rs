//! Looks for one `[[match]]` of a recipe in a log.

use std::collections::BTreeMap;

use gpukiln_base::{Located, Result, Text};
use gpukiln_toolchains::fixes::{Lookup, Signature, Values};

use super::blocks::Block;
use super::cleaner::{View, printable};
use super::dialect::Dialect;
use super::log_pattern::Pattern;
use super::sieve::Needle;
use super::tables::{Subject, Tables};

/// The lines on either side of a match that `near` and `unless` see, and that versions come from.
const CONTEXT_LINES: usize = 12;
/// Counting stops here, so that a log of nothing but one error is still read quickly.
pub const MOST_REPEATS: u64 = 1000;
const LONGEST_QUOTE: usize = 240;

pub struct Matcher {
    /// Any of these is a match.
    wordings: Vec<Pattern>,
    near: Vec<Pattern>,
    unless: Vec<Pattern>,
    within: usize,
    pub lookup: Option<Lookup>,
    pub subject: Subject,
    /// How many matches are counted.
    most: u64,
}

/// What one matcher has made of a log so far.
#[derive(Default)]
pub struct Tally {
    pub sighting: Option<Sighting>,
    /// How many lines had its wording.
    tried: u64,
}

/// Where a signature first matched, and how often in all.
pub struct Sighting {
    pub line: u64,
    pub quote: String,
    pub values: Values,
    pub context: Vec<u8>,
    pub count: u64,
    last_line: u64,
}

impl Matcher {
    pub fn new(signature: &Located<Signature>, dialect: &Dialect) -> Result<Self> {
        let wordings = match (&signature.pattern, &signature.message, &signature.name) {
            (Some(pattern), None, None) => vec![Pattern::new(pattern.clone())?],
            (None, Some(message), Some(name)) => dialect.wordings(message, name)?,
            _ => {
                return Err(
                    signature.error("a match needs either `pattern`, or `message` and `name`")
                );
            }
        };
        let all =
            |sources: &[Text]| sources.iter().cloned().map(Pattern::new).collect::<Result<_>>();
        let within = signature.within.unwrap_or(CONTEXT_LINES);
        Ok(Self {
            wordings,
            near: all(&signature.near)?,
            unless: all(&signature.unless)?,
            within,
            lookup: signature.lookup,
            subject: Subject::of(signature.message.as_ref().map(|it| it.as_str())),
            most: MOST_REPEATS,
        })
    }

    /// Makes it stop at the first match.
    pub fn once(self) -> Self {
        Self { most: 1, ..self }
    }

    /// One with a `lookup` fits every ordinary error, so it tires of those, up to the log's last block.
    pub fn is_done(&self, tally: &Tally, block: &Block) -> bool {
        tally.sighting.as_ref().is_some_and(|seen| seen.count >= self.most)
            || self.lookup.is_some() && tally.tried >= MOST_REPEATS && !block.is_last
    }

    /// What a sieve looks for, for each wording.
    pub fn needles(&self) -> impl ExactSizeIterator<Item = Needle<'_>> {
        self.wordings.iter().map(|pattern| Needle { pattern, near: &self.near })
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.wordings.iter().chain(&self.near).chain(&self.unless)
    }

    /// The values that a match can give.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.patterns().flat_map(|pattern| &pattern.names).map(String::as_str)
    }

    /// Adds the matches in one block to `tally`. `worth_trying` has an entry for each wording.
    pub fn scan(
        &self,
        block: &Block,
        views: &[View],
        worth_trying: &[bool],
        tables: &Tables,
        tally: &mut Tally,
    ) -> Result<()> {
        for view in views {
            let mut matches = BTreeMap::new();
            for (wording, _) in self.wordings.iter().zip(worth_trying).filter(|(_, worth)| **worth)
            {
                tally.tried += self.find(wording, block, view, tables, &mut matches)?;
            }
            let is_found = !matches.is_empty();
            for (line, (part, values)) in matches {
                let seen = tally.sighting.get_or_insert_with(|| Sighting {
                    line,
                    quote: quote(view, &part),
                    values,
                    context: view.around(part, CONTEXT_LINES).to_vec(),
                    count: 0,
                    last_line: 0,
                });
                if line > seen.last_line {
                    (seen.count, seen.last_line) = (MOST_REPEATS.min(seen.count + 1), line);
                }
            }
            if is_found {
                break;
            }
        }
        Ok(())
    }

    /// Returns how many lines it tried.
    fn find(
        &self,
        wording: &Pattern,
        block: &Block,
        view: &View,
        tables: &Tables,
        matches: &mut BTreeMap<u64, (Part, Values)>,
    ) -> Result<u64> {
        for pattern in &self.near {
            if !pattern.regex()?.is_match(&view.text) {
                return Ok(0);
            }
        }
        let regex = wording.regex()?;
        let (mut line, mut counted) = (block.first_line, 0);
        let (mut next, mut tried) = (0, 0);
        while let Some(found) = regex.find_at(&view.text, next) {
            (next, tried) = (found.end(), tried + 1);
            // A pattern may take in the white space around what it is about.
            let start = found.end() - found.as_bytes().trim_ascii_start().len();
            let part = start..start + found.as_bytes().trim_ascii().len();
            line += view.line_breaks(counted..start);
            counted = start;
            if !block.own_lines.contains(&line) || matches.contains_key(&line) {
                continue;
            }
            if let Some(mut values) = self.confirm(view.around(part.clone(), self.within))? {
                let groups = regex.captures_at(&view.text, found.start());
                values.extend(groups.iter().flat_map(|groups| wording.values(groups)));
                if self.lookup.map_or(Ok(true), |it| tables.knows(it, self.subject, &values))? {
                    matches.insert(line, (part, values));
                    if self.most == 1 {
                        break;
                    }
                } else if let Some(name) = groups.and_then(|it| it.name("name")) {
                    // That may have been the last word of the line before the one that is meant.
                    next = name.end().max(start + 1);
                }
            }
        }
        Ok(tried)
    }

    /// The values that `near` gives, if a match with these surroundings counts.
    fn confirm(&self, surroundings: &[u8]) -> Result<Option<Values>> {
        for pattern in &self.unless {
            if pattern.regex()?.is_match(surroundings) {
                return Ok(None);
            }
        }
        let mut values = Values::new();
        for pattern in &self.near {
            let Some(more) = pattern.search(surroundings)? else { return Ok(None) };
            values.extend(more);
        }
        Ok(Some(values))
    }
}

type Part = std::ops::Range<usize>;

/// The matching lines or, where those are long, just the match.
fn quote(view: &View, part: &Part) -> String {
    let lines = view.around(part.clone(), 0);
    if lines.len() <= LONGEST_QUOTE {
        return printable(lines, LONGEST_QUOTE);
    }
    format!("... {} ...", printable(&view.text[part.clone()], LONGEST_QUOTE))
}
