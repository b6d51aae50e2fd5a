//! Tells in one pass over raw bytes which patterns could match, so that most of a log is read once.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::thread;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use gpukiln_base::{Error, Result};
use regex::bytes::RegexSet;

use super::blocks::Block;
use super::log_pattern::{Landmarks, Pattern, strength};

/// Of a longer landmark only the start counts, so that no more than one line break falls in it.
const LONGEST: usize = 28;
/// A shorter piece of text is everywhere.
const SHORTEST: usize = 5;
/// Each keeps automaton states of its own, and memory is to stay small.
const MOST_THREADS: usize = 4;

/// A pattern, and those that must match near it.
pub struct Needle<'a> {
    pub pattern: &'a Pattern,
    pub near: &'a [Pattern],
}

/// Passes a pattern where its landmarks are.
pub struct Sieve {
    searcher: AhoCorasick,
    /// For each pattern, lists of the searcher's keys. It needs one key from every list.
    needs: Vec<Vec<Vec<usize>>>,
}

/// Passes a pattern only where it matches, and so is blind to a line break inside a landmark.
pub struct FineSieve<'a> {
    needles: Vec<Needle<'a>>,
    landmarks: Sieve,
    /// The needles whose landmarks have turned up so far, and their patterns for a single pass.
    suspects: Vec<usize>,
    patterns: RegexSet,
}

#[derive(Clone, Copy, PartialEq)]
enum Keys {
    /// Half of a landmark is enough, since a line break or a colour code may split it.
    Halves,
    Whole,
}

impl Needle<'_> {
    /// The rarest first.
    pub fn landmarks(&self) -> Vec<&Landmarks> {
        let patterns = self.near.iter().chain([self.pattern]);
        let mut lists: Vec<_> = patterns.flat_map(|pattern| &pattern.landmarks).collect();
        lists.sort_by_key(|list| Reverse(strength(list)));
        lists
    }
}

impl<'a> FineSieve<'a> {
    pub fn new(needles: Vec<Needle<'a>>) -> Result<Self> {
        let landmarks = Sieve::new(&needles, Keys::Whole)?;
        Ok(Self { needles, landmarks, suspects: Vec::new(), patterns: RegexSet::empty() })
    }

    /// As [`Sieve::sift`].
    pub fn sift(&mut self, blocks: &[Block]) -> Result<Vec<Vec<bool>>> {
        let coarse = self.landmarks.sift(blocks);
        let known = self.suspects.len();
        for index in 0..self.needles.len() {
            if coarse.iter().any(|passed| passed[index]) && !self.suspects.contains(&index) {
                self.suspects.push(index);
            }
        }
        if self.suspects.len() > known {
            self.patterns = Pattern::set(self.suspects.iter().map(|&it| self.needles[it].pattern))?;
        }
        let (suspects, patterns) = (&self.suspects, &self.patterns);
        Ok(in_parallel(&blocks.iter().zip(coarse).collect::<Vec<_>>(), |(block, passed)| {
            let mut passed = passed.clone();
            if passed.contains(&true) {
                let matches = patterns.matches(&block.text);
                for (position, &index) in suspects.iter().enumerate() {
                    passed[index] &= matches.matched(position);
                }
            }
            passed
        }))
    }
}

impl Sieve {
    pub fn coarse(needles: &[Needle<'_>]) -> Result<Self> {
        Self::new(needles, Keys::Halves)
    }

    fn new(needles: &[Needle<'_>], form: Keys) -> Result<Self> {
        let (most, weakest) =
            if form == Keys::Whole { (3, SHORTEST + 1) } else { (2, 2 * SHORTEST) };
        let mut keys: Vec<&[u8]> = Vec::new();
        let mut numbers = BTreeMap::new();
        let mut needs = Vec::new();
        for mut lists in needles.iter().map(Needle::landmarks) {
            let strong = lists.iter().filter(|list| strength(list) >= weakest).count();
            lists.truncate(strong.clamp(1, most));
            let mut number = |key| {
                *numbers.entry(key).or_insert_with(|| {
                    keys.push(key);
                    keys.len() - 1
                })
            };
            let lists = lists.into_iter().map(|list| {
                list.iter().flat_map(|landmark| pieces(landmark, form)).map(&mut number).collect()
            });
            needs.push(lists.collect());
        }
        let searcher = (AhoCorasick::builder().ascii_case_insensitive(true))
            .kind(Some(AhoCorasickKind::DFA))
            .build(keys)
            .map_err(|cause| Error::invalid(format!("the fix recipes are too large: {cause}")))?;
        Ok(Self { searcher, needs })
    }

    /// For each block and each pattern, whether the pattern is worth trying there.
    pub fn sift(&self, blocks: &[Block]) -> Vec<Vec<bool>> {
        in_parallel(blocks, |block| self.sift_one(&block.text))
    }

    fn sift_one(&self, text: &[u8]) -> Vec<bool> {
        let mut seen = vec![false; self.searcher.patterns_len()];
        for found in self.searcher.find_overlapping_iter(text) {
            seen[found.pattern().as_usize()] = true;
        }
        let is_met = |list: &Vec<usize>| list.iter().any(|&key| seen[key]);
        self.needs.iter().map(|lists| lists.iter().all(is_met)).collect()
    }
}

fn pieces(landmark: &[u8], form: Keys) -> Vec<&[u8]> {
    let landmark = &landmark[..landmark.len().min(LONGEST)];
    if form == Keys::Whole || landmark.len() < 2 * SHORTEST {
        return vec![landmark];
    }
    let (first, second) = landmark.split_at(landmark.len() / 2);
    vec![first, second]
}

fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let work_on = |share: &[T]| share.iter().map(&work).collect::<Vec<R>>();
    let mut shares = items.chunks(items.len().div_ceil(threads).max(1));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(move || work_on(share))).collect();
        let mut results = work_on(own);
        results.extend(others.into_iter().flat_map(|other| other.join().unwrap()));
        results
    })
}
