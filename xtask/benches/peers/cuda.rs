//! A template-heavy CUDA project, through six things that happen to a project in a day.

use std::fs;

use camino::Utf8Path;

use crate::bench::{Bench, write};
use crate::contender::{Contender, Help, Racer, TARGET};
use crate::{Result, median, print_header, print_row};

/// One source file for each.
const ELEMENTS: [&str; 2] = ["float", "double"];
const ARCHS: [&str; 4] = ["80", "86", "89", "90"];
const MORE_ARCHS: [&str; 5] = ["80", "86", "87", "89", "90"];

const COLUMNS: [&str; 6] = [
    "cold",
    "no-op",
    "second checkout",
    "comment edited in a header",
    "host-only edit",
    "one architecture added",
];

/// A name in bold gets a row of ratios.
pub const WITH_CMAKE: &[(&str, Contender)] = &[
    ("CMake + Ninja", Contender::CMake(Help::None)),
    ("with ccache", Contender::CMake(Help::Launcher("ccache"))),
    ("with sccache", Contender::CMake(Help::Launcher("sccache"))),
    ("**under `exec`**", Contender::CMake(Help::Exec)),
    ("`build`, cicc not shared", Contender::Manifest(Some("GPUKILN_NO_SHARED_CICC"))),
    ("`build`, asking", Contender::Manifest(Some("GPUKILN_NO_WATCH"))),
    ("**`build`**", Contender::Manifest(None)),
];

pub const WITH_MAKE: &[(&str, Contender)] = &[
    ("make", Contender::Make(Help::None)),
    ("with ccache", Contender::Make(Help::Launcher("ccache"))),
    ("with sccache", Contender::Make(Help::Launcher("sccache"))),
    ("**under `exec`**", Contender::Make(Help::Exec)),
];

/// Seconds for each column.
type Row = [f64; COLUMNS.len()];

pub fn run(bench: &Bench, contenders: &[(&str, Contender)], runs: usize) -> Result<()> {
    let reference = bench.folder("cuda")?;
    write_project(&reference)?;
    let nvcc = bench.compile_command(&reference, TARGET, ".cu")?;

    // Contenders take turns, so that a slow minute of the machine is not one contender's alone.
    let mut times = vec![vec![]; contenders.len()];
    for run in 1..=runs {
        for ((name, contender), times) in contenders.iter().zip(&mut times) {
            let racer = Racer::start(bench, *contender, &nvcc)?;
            let seconds = day(&racer, &reference.join("gpukiln.lock"))?;
            eprintln!("run {run}, {name}: {seconds:.3?}");
            times.push(seconds);
        }
    }
    let medians = times.iter().map(|runs| {
        std::array::from_fn(|column| median(runs.iter().map(|run| run[column]).collect()))
    });
    println!("Seconds, median of {runs}:\n");
    print_table(&Vec::from_iter(contenders.iter().copied().zip(medians)));
    Ok(())
}

fn print_table(rows: &[((&str, Contender), Row)]) {
    print_header(&[&[""], &COLUMNS[..]].concat());
    for ((name, _), row) in rows {
        let cells = row.map(|seconds| format!("{seconds:.*}", if seconds < 0.1 { 3 } else { 2 }));
        print_row([name.to_string()].into_iter().chain(cells));
    }
    let peers = || rows.iter().filter(|((_, contender), _)| contender.is_peer());
    for ((name, _), ours) in rows.iter().filter(|((name, _), _)| name.starts_with("**")) {
        let best = |column| peers().map(|(_, row)| row[column]).fold(f64::MAX, f64::min);
        let ratios =
            (0..COLUMNS.len()).map(|column| format!("{:.2}x", ours[column] / best(column)));
        let title = format!("{}, against the best peer", name.trim_matches('*'));
        print_row([title].into_iter().chain(ratios));
    }
    println!();
}

/// One contender's way through all columns.
fn day(racer: &Racer<'_>, lock: &Utf8Path) -> Result<Row> {
    let [first, second] = ["first", "second"].map(|name| racer.folder.join(name));
    for dir in [&first, &second] {
        write_project(dir)?;
        fs::copy(lock, dir.join("gpukiln.lock"))?;
    }
    let cold = racer.configure(&first, &ARCHS)? + racer.build(&first, &ARCHS)?;
    let no_op = median((0..9).map(|_| racer.build(&first, &ARCHS)).collect::<Result<_>>()?);
    let checkout = racer.configure(&second, &ARCHS)? + racer.build(&second, &ARCHS)?;
    edit(&first.join("src/tiles.cuh"), "Revision 0", "Revision 1")?;
    let comment = racer.build(&first, &ARCHS)?;
    edit(&first.join("src/float.cu"), "rounds = 1", "rounds = 2")?;
    let host_only = racer.build(&first, &ARCHS)?;
    let added = racer.configure(&first, &MORE_ARCHS)? + racer.build(&first, &MORE_ARCHS)?;
    Ok([cold, no_op, checkout, comment, host_only, added])
}

fn write_project(dir: &Utf8Path) -> Result<()> {
    write(&dir.join("src/tiles.cuh"), include_str!("sources/tiles.cuh"))?;
    for element in ELEMENTS {
        let source = include_str!("sources/type.cu").replace("ELEMENT", element);
        write(&dir.join(format!("src/{element}.cu")), &source)?;
    }
    write(
        &dir.join("gpukiln.toml"),
        "[project]\nname = \"tiles\"\nversion = \"1.0.0\"\n\n\
         [lib.tiles]\nkind = [\"static\"]\nsources = [\"src/*.cu\"]\nstd = \"c++17\"\n",
    )?;
    write(&dir.join("Makefile"), include_str!("sources/Makefile"))?;
    let sources = ELEMENTS.map(|element| format!("src/{element}.cu")).join(" ");
    write(
        &dir.join("CMakeLists.txt"),
        &format!(
            "cmake_minimum_required(VERSION 3.24)\nproject(tiles CUDA)\n\
             add_library(tiles STATIC {sources})\n"
        ),
    )
}

fn edit(file: &Utf8Path, from: &str, to: &str) -> Result<()> {
    let text = fs::read_to_string(file)?;
    if !text.contains(from) {
        return Err(format!("{file} has no `{from}` to edit").into());
    }
    write(file, &text.replacen(from, to, 1))
}
