//! The manifest's keys, each tried on a small made-up project.

mod checks;
mod compiling;
mod device_code;
mod generators;
mod linking;
mod templates;
mod tests;

use crate::support::Project;

const HOST: &str = "--target host";
const CUDA: &str = "--target linux-cuda12 --cuda-archs 80";

/// Each case is what follows a two-line `[project]`, and what the error must say.
#[track_caller]
fn check_refused(project: &Project, cases: &[(&str, &[&str])]) {
    for (manifest, texts) in cases {
        project.write("gpukiln.toml", &format!("[project]\nname = 'demo'\n{manifest}\n"));
        project.gpukiln(&format!("build {HOST}")).exits(2).says(texts);
    }
}

/// Whether the ids of the steps that ran contain these texts, one for each, in order.
#[track_caller]
fn assert_ran(ran: &[String], expected: &[&str]) {
    let matches = ran.iter().zip(expected).all(|(id, text)| id.contains(text));
    assert!(matches && ran.len() == expected.len(), "{ran:?} ran, not {expected:?}");
}
