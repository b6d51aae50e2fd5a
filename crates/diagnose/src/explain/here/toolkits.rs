//! The machine's CUDA toolkits, known by their files alone.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Env, Version, files, folders};
use gpukiln_compilers::render::quote;
use regex::bytes::Regex;

use super::{Case, Clue};

pub const VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];
const USUAL: [&str; 4] = ["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/opt/cuda-*"];

struct Toolkit {
    root: Utf8PathBuf,
    release: Version,
}

/// The folders that may hold a toolkit.
pub fn roots(env: &Env) -> Vec<Utf8PathBuf> {
    let on_path = env.which_all("nvcc").into_iter().filter_map(|it| root_of(&it));
    on_path
        .chain(VARIABLES.iter().filter_map(|it| env.path(it)))
        .chain(USUAL.iter().flat_map(folders))
        .collect()
}

fn root_of(nvcc: &Utf8Path) -> Option<Utf8PathBuf> {
    Some(files::real_path(nvcc).ancestors().nth(2)?.to_owned())
}

impl Toolkit {
    fn at(root: Utf8PathBuf) -> Option<Self> {
        // Debian's nvcc is a script that starts the second.
        let programs = ["bin/nvcc", "lib/nvidia-cuda-toolkit/bin/nvcc"].map(|it| root.join(it));
        let banner = Regex::new(r"release (\d+\.\d+), V").ok()?;
        let release = programs.iter().filter(|it| it.is_file()).find_map(|program| {
            Version::leading(str::from_utf8(&banner.captures(&fs::read(program).ok()?)?[1]).ok()?)
        })?;
        Some(Self { root, release })
    }

    fn select(&self) -> String {
        let root = quote(self.root.as_str());
        format!(
            "Run `export CUDA_HOME={root}; export PATH=$CUDA_HOME/bin:$PATH`, and build in an empty folder."
        )
    }
}

pub fn look(case: &Case<'_>) -> Option<Clue> {
    // gpukiln has chosen the toolkit of its own builds, and says so itself if that is wrong.
    if case.facts.is_some() {
        return None;
    }
    let fits = |it: &Toolkit| {
        case.since.iter().all(|since| it.release >= *since)
            && case.until.iter().all(|until| it.release <= *until)
    };
    let used = case.env.which("nvcc").and_then(|it| Toolkit::at(root_of(&it)?));
    let home = case.env.path("CUDA_HOME").map(|root| (Toolkit::at(root.clone()), root));
    let fitting = || roots(case.env).into_iter().filter_map(Toolkit::at).find(fits);
    let Some(used) = used else {
        return Some(match fitting() {
            Some(it) => Clue::cause(
                format!("CUDA {} is in {}, but its nvcc is not on PATH.", it.release, it.root),
                it.select(),
            ),
            None => Clue::fact(
                "No toolkit that would do is on PATH, in CUDA_HOME or in the usual places.".into(),
            ),
        });
    };
    let start = format!("The nvcc on PATH is CUDA {}, in {}", used.release, used.root);
    Some(match home {
        _ if !fits(&used) => match fitting() {
            Some(it) => Clue::cause(
                format!("{start}; {} in {} would do.", it.release, it.root),
                it.select(),
            ),
            None => Clue::fact(format!("{start}, and no other toolkit here would do.")),
        },
        Some((None, root)) => {
            Clue::cause(format!("{start}, but CUDA_HOME is {root}, which has none."), used.select())
        }
        Some((Some(home), _)) if home.release != used.release => {
            Clue::cause(format!("{start}, but CUDA_HOME has {}.", home.release), used.select())
        }
        _ => Clue::fact(format!("{start}.")),
    })
}
