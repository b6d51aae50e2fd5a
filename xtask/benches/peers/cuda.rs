//! Races contenders through a day of a CUDA project.

use std::fs;

use camino::Utf8Path;

use crate::bench::{Bench, write};
use crate::contender::{Contender, Help, Racer, TARGET};
use crate::projects::{Event, Project};
use crate::{Result, median, print_header, print_row};

/// A name in bold gets a row of ratios.
pub const WITH_CMAKE: &[(&str, Contender)] = &[
    ("CMake + Ninja", Contender::CMake(Help::None)),
    ("with `nvcc --threads`", Contender::CMake(Help::Threads)),
    ("with ccache", Contender::CMake(Help::Launcher("ccache"))),
    ("with sccache", Contender::CMake(Help::Launcher("sccache"))),
    ("**under `exec`**", Contender::CMake(Help::Exec)),
    ("**`build`**", Contender::Manifest(None)),
];

pub const WITH_MAKE: &[(&str, Contender)] = &[
    ("make", Contender::Make(Help::None)),
    ("with ccache", Contender::Make(Help::Launcher("ccache"))),
    ("with sccache", Contender::Make(Help::Launcher("sccache"))),
    ("**under `exec`**", Contender::Make(Help::Exec)),
];

pub const SWITCHES: &[(&str, Contender)] = &[
    ("`build`", Contender::Manifest(None)),
    ("cicc not shared", Contender::Manifest(Some("GPUKILN_NO_SHARED_CICC"))),
    ("asking", Contender::Manifest(Some("GPUKILN_NO_WATCH"))),
];

pub fn run(
    bench: &Bench,
    project: &Project,
    contenders: &[(&str, Contender)],
    runs: usize,
) -> Result<()> {
    let reference = bench.folder("cuda")?;
    project.write(&reference)?;
    let nvcc = bench.compile_command(&reference, TARGET, ".cu")?;

    // Contenders take turns, so that a slow minute of the machine is not one contender's alone.
    let mut times = vec![vec![]; contenders.len()];
    for run in 1..=runs {
        for ((name, contender), times) in contenders.iter().zip(&mut times) {
            let racer = Racer::start(bench, *contender, &nvcc)?;
            let seconds = day(&racer, project, &reference.join("gpukiln.lock"))?;
            eprintln!("run {run}, {name}: {seconds:.3?}");
            times.push(seconds);
        }
    }
    let titles = ["cold", "cold, without configuring"]
        .into_iter()
        .chain(project.events.iter().map(|it| it.0));
    let titles = Vec::from_iter(titles);
    let medians = times.iter().map(|runs| {
        (0..titles.len())
            .map(|column| median(runs.iter().map(|run| run[column]).collect()))
            .collect()
    });
    println!("Seconds, median of {runs}:\n");
    print_header(&[&[""], &titles[..]].concat());
    print_rows(&Vec::from_iter(contenders.iter().copied().zip(medians)));
    Ok(())
}

fn print_rows(rows: &[((&str, Contender), Vec<f64>)]) {
    for ((name, _), row) in rows {
        let cells =
            row.iter().map(|&seconds| format!("{seconds:.*}", if seconds < 0.1 { 3 } else { 2 }));
        print_row([name.to_string()].into_iter().chain(cells));
    }
    let peers = || rows.iter().filter(|((_, contender), _)| contender.is_peer());
    for ((name, _), ours) in rows.iter().filter(|((name, _), _)| name.starts_with("**")) {
        let best = |column: usize| peers().map(|(_, row)| row[column]).fold(f64::MAX, f64::min);
        let ratios = (0..ours.len()).map(|column| format!("{:.2}x", ours[column] / best(column)));
        let title = format!("{}, against the best peer", name.trim_matches('*'));
        print_row([title].into_iter().chain(ratios));
    }
    println!();
}

/// The seconds of one contender's way through all columns.
fn day(racer: &Racer<'_>, project: &Project, lock: &Utf8Path) -> Result<Vec<f64>> {
    let [first, second] = ["first", "second"].map(|name| racer.folder.join(name));
    for dir in [&first, &second] {
        project.write(dir)?;
        fs::copy(lock, dir.join("gpukiln.lock"))?;
    }
    let archs = project.archs;
    let (configure, build) = (racer.configure(&first, archs)?, racer.build(&first, archs)?);
    let later = project.events.iter().map(|(_, event)| match event {
        Event::Nothing => {
            Ok(median((0..9).map(|_| racer.build(&first, archs)).collect::<Result<_>>()?))
        }
        Event::SecondCheckout => {
            Ok(racer.configure(&second, archs)? + racer.build(&second, archs)?)
        }
        Event::Edit { file, from, to } => {
            edit(&first.join("src").join(file), from, to)?;
            racer.build(&first, archs)
        }
        Event::Architectures(more) => {
            Ok(racer.configure(&first, more)? + racer.build(&first, more)?)
        }
    });
    [Ok(configure + build), Ok(build)].into_iter().chain(later).collect()
}

pub fn edit(file: &Utf8Path, from: &str, to: &str) -> Result<()> {
    let text = fs::read_to_string(file)?;
    if !text.contains(from) {
        return Err(format!("{file} has no `{from}` to edit").into());
    }
    write(file, &text.replacen(from, to, 1))
}
