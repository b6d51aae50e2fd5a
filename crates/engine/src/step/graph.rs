//! Which steps wait for which.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, Result};
use rustc_hash::FxHashMap;

use super::Step;

pub struct Graph<'a> {
    producers: FxHashMap<&'a str, usize>,
    /// For each step, those that must finish first.
    pub needs: Vec<Vec<usize>>,
    /// For each step, those that wait for it.
    pub users: Vec<Vec<usize>>,
    /// Every step, after all that it needs.
    pub order: Vec<usize>,
}

impl<'a> Graph<'a> {
    /// Refuses two steps with one output, and a cycle.
    pub fn new<Kind>(steps: &'a [Step<Kind>]) -> Result<Self> {
        let mut producers = FxHashMap::default();
        for (index, step) in steps.iter().enumerate() {
            for output in &step.outputs {
                if let Some(other) = producers.insert(output.as_str(), index) {
                    let other = &steps[other];
                    return Err(Error::invalid(format!(
                        "{output} is the output of two steps: `{}` and `{}`",
                        other.id, step.id
                    ))
                    .at(&other.origin)
                    .at(&step.origin)
                    .hint("give one of them another output"));
                }
            }
        }
        let needs = steps.iter().map(|step| {
            let mut needs: Vec<usize> = step
                .inputs
                .iter()
                .chain(&*step.after)
                .filter_map(|path| producers.get(path.as_str()).copied())
                .collect();
            needs.sort_unstable();
            needs.dedup();
            needs
        });
        let needs: Vec<Vec<usize>> = needs.collect();
        let mut users = vec![vec![]; steps.len()];
        for (index, needs) in needs.iter().enumerate() {
            needs.iter().for_each(|&need| users[need].push(index));
        }

        let mut waiting: Vec<usize> = needs.iter().map(Vec::len).collect();
        let mut order: Vec<usize> = (0..steps.len()).filter(|&index| waiting[index] == 0).collect();
        let mut next = 0;
        while let Some(&done) = order.get(next) {
            for &user in &users[done] {
                waiting[user] -= 1;
                order.extend((waiting[user] == 0).then_some(user));
            }
            next += 1;
        }
        match waiting.iter().position(|&count| count > 0) {
            None => Ok(Self { producers, needs, users, order }),
            Some(stuck) => Err(cycle(steps, &needs, &waiting, stuck)),
        }
    }

    /// The step that writes this file.
    pub fn producer(&self, path: &Utf8Path) -> Option<usize> {
        self.producers.get(path.as_str()).copied()
    }

    /// For each step, whether it takes part in making these files.
    pub fn needed_for<'p>(&self, goals: impl Iterator<Item = &'p Utf8PathBuf>) -> Vec<bool> {
        let mut is_needed = vec![false; self.needs.len()];
        let mut pending: Vec<usize> =
            goals.filter_map(|goal| self.producers.get(goal.as_str()).copied()).collect();
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_needed[index], true) {
                pending.extend(&self.needs[index]);
            }
        }
        is_needed
    }
}

fn cycle<Kind>(
    steps: &[Step<Kind>],
    needs: &[Vec<usize>],
    waiting: &[usize],
    stuck: usize,
) -> Error {
    let mut path = vec![stuck];
    // Every stuck step waits for another, so this walk comes back to one of them.
    while let Some(&next) = needs[path[path.len() - 1]].iter().find(|&&need| waiting[need] > 0) {
        let start = path.iter().position(|&index| index == next);
        path.push(next);
        if let Some(start) = start {
            path.drain(..start);
            break;
        }
    }
    let ids: Vec<&str> = path.iter().map(|&index| steps[index].id.as_str()).collect();
    Error::invalid(format!("these steps wait for each other: {}", ids.join(" -> ")))
        .at(path.iter().find_map(|&index| steps[index].origin.as_ref()))
        .hint("a step cannot read what is made from its own output")
}
