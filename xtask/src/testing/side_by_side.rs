//! Runs tests side by side, but for those that would get in each other's way.

use std::sync::{Mutex, mpsc};
use std::thread;

use camino::Utf8Path;
use gpukiln_base::Result;
use gpukiln_engine::Runner;
use gpukiln_project::{Session, Test};
use indexmap::IndexMap;

use super::TestResult;

/// The tests of one lane run one after another.
#[derive(PartialEq, Eq, Hash)]
enum Lane<'a> {
    /// One GPU may be both the CUDA and the OpenCL device, and ranks take the whole processor.
    Device,
    /// Two runs of CTest cannot share a build folder.
    Suite(&'a Utf8Path),
    Own(usize),
}

/// `on_result` gets each as it comes. They are returned in the order of `tests`.
pub fn run_all(
    session: &Session<'_>,
    runner: &Runner,
    tests: &[Test],
    mut on_result: impl FnMut(&TestResult),
) -> Result<Vec<TestResult>> {
    let mut lanes = IndexMap::<Lane<'_>, Vec<usize>>::new();
    for (index, test) in tests.iter().enumerate() {
        let lane = match (&test.dir, test.skip_mark) {
            _ if test.needs.has_device() || test.needs.mpi_ranks.is_some() => Lane::Device,
            (Some(dir), Some(_)) => Lane::Suite(dir),
            _ => Lane::Own(index),
        };
        lanes.entry(lane).or_default().push(index);
    }
    let (width, pending) = (runner.width().min(lanes.len()), Mutex::new(lanes.into_values()));
    let next_lane = || pending.lock().unwrap().next();
    let (sender, finished) = mpsc::channel();
    let mut results = thread::scope(|scope| {
        for sender in vec![sender; width] {
            scope.spawn(move || {
                let mut indices = std::iter::from_fn(next_lane).flatten();
                indices.all(|it| sender.send((it, super::run(session, runner, &tests[it]))).is_ok())
            });
        }
        let results = finished
            .into_iter()
            .map(|(index, result)| result.inspect(&mut on_result).map(|result| (index, result)));
        results.collect::<Result<Vec<_>>>()
    })?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
