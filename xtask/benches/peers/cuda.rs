//! A template-heavy CUDA project, through six things that happen to a project in a day.

use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

use crate::bench::{Bench, measure, write};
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

#[derive(Clone, Copy)]
enum Contender {
    CMake {
        launcher: Option<&'static str>,
    },
    /// With one of its switches turned on, if any.
    Gpukiln {
        switch: Option<&'static str>,
    },
}

const CONTENDERS: [(&str, Contender); 6] = [
    ("CMake + Ninja", Contender::CMake { launcher: None }),
    ("with ccache", Contender::CMake { launcher: Some("ccache") }),
    ("with sccache", Contender::CMake { launcher: Some("sccache") }),
    ("gpukiln, cicc not shared", Contender::Gpukiln { switch: Some("GPUKILN_NO_SHARED_CICC") }),
    ("gpukiln, asking", Contender::Gpukiln { switch: Some("GPUKILN_NO_WATCH") }),
    ("**gpukiln**", Contender::Gpukiln { switch: None }),
];
const PEERS: usize = 3;

pub fn run(bench: &Bench, runs: usize) -> Result<()> {
    let reference = bench.folder("cuda")?;
    write_project(&reference)?;
    let nvcc = bench.compile_command(&reference, "linux-cuda12", ".cu")?;

    // Contenders take turns, so that a slow minute of the machine is not one contender's alone.
    let mut times = CONTENDERS.map(|_| vec![]);
    for run in 1..=runs {
        for ((name, contender), times) in CONTENDERS.into_iter().zip(&mut times) {
            let folder = bench.folder("day")?;
            let seconds =
                Day { bench, contender, nvcc: &nvcc, reference: &reference, folder }.go()?;
            eprintln!("run {run}, {name}: {seconds:.3?}");
            times.push(seconds);
        }
    }
    let medians: [[f64; 6]; 6] = times.map(|runs| {
        std::array::from_fn(|column| median(runs.iter().map(|run| run[column]).collect()))
    });

    println!("Seconds, median of {runs}:\n");
    print_header(&[&[""], &COLUMNS[..]].concat());
    for ((name, _), row) in CONTENDERS.iter().zip(medians) {
        let cells = row.map(|seconds| format!("{seconds:.*}", if seconds < 0.1 { 3 } else { 2 }));
        print_row([name.to_string()].into_iter().chain(cells));
    }
    let ratios = (0..COLUMNS.len()).map(|column| {
        let ours = medians[CONTENDERS.len() - 1][column];
        let best = medians[..PEERS].iter().map(|row| row[column]).fold(f64::MAX, f64::min);
        format!("{:.2}x", ours / best)
    });
    print_row(["against the best peer".to_owned()].into_iter().chain(ratios));
    println!();
    Ok(())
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

/// One contender's way through all columns, from an empty cache.
struct Day<'a> {
    bench: &'a Bench,
    contender: Contender,
    /// How gpukiln would call nvcc.
    nvcc: &'a [String],
    /// The project with its lock.
    reference: &'a Utf8Path,
    folder: Utf8PathBuf,
}

impl Day<'_> {
    fn go(&self) -> Result<[f64; 6]> {
        let _server = self.start_sccache()?;
        let [first, second] = ["first", "second"].map(|name| self.folder.join(name));
        for dir in [&first, &second] {
            write_project(dir)?;
            fs::copy(self.reference.join("gpukiln.lock"), dir.join("gpukiln.lock"))?;
        }
        let cold = self.configure(&first, &ARCHS)? + self.build(&first, &ARCHS)?;
        let no_op = median((0..9).map(|_| self.build(&first, &ARCHS)).collect::<Result<_>>()?);
        let checkout = self.configure(&second, &ARCHS)? + self.build(&second, &ARCHS)?;
        edit(&first.join("src/tiles.cuh"), "Revision 0", "Revision 1")?;
        let comment = self.build(&first, &ARCHS)?;
        edit(&first.join("src/float.cu"), "rounds = 1", "rounds = 2")?;
        let host_only = self.build(&first, &ARCHS)?;
        let added = self.configure(&first, &MORE_ARCHS)? + self.build(&first, &MORE_ARCHS)?;
        Ok([cold, no_op, checkout, comment, host_only, added])
    }

    fn command(&self, program: &str, dir: &Utf8Path) -> Command {
        let mut command = self.bench.command(program, dir);
        let cache = self.folder.join("cache");
        command.envs(["GPUKILN_CACHE_DIR", "CCACHE_DIR", "SCCACHE_DIR"].map(|name| (name, &cache)));
        // Without this, ccache would share nothing between checkouts.
        command.env("CCACHE_BASEDIR", dir);
        command.env("SCCACHE_SERVER_UDS", self.folder.join("socket"));
        command
    }

    fn start_sccache(&self) -> Result<Option<Server>> {
        let Contender::CMake { launcher: Some("sccache") } = self.contender else {
            return Ok(None);
        };
        let [mut start, mut stop] = [(); 2].map(|()| self.command("sccache", &self.folder));
        measure(start.arg("--start-server"))?;
        stop.arg("--stop-server");
        Ok(Some(Server { stop }))
    }

    fn configure(&self, dir: &Utf8Path, archs: &[&str]) -> Result<f64> {
        let Contender::CMake { launcher } = self.contender else { return Ok(0.0) };
        let host = self.nvcc.iter().skip_while(|arg| *arg != "-ccbin").nth(1).ok_or("no -ccbin")?;
        // The same code as gpukiln's: machine code for each architecture, and PTX for the last.
        let archs = archs.join("-real;");
        let mut cmake = self.command("cmake", dir);
        cmake.args(["-G", "Ninja", "-B", "build"]).args([
            format!("-DCMAKE_CUDA_COMPILER={}", self.nvcc[0]),
            format!("-DCMAKE_CUDA_HOST_COMPILER={host}"),
            format!("-DCMAKE_CUDA_ARCHITECTURES={archs}"),
            format!("-DCMAKE_CUDA_FLAGS={}", crate::bench::code_flags(self.nvcc)),
            format!("-DCMAKE_CUDA_COMPILER_LAUNCHER={}", launcher.unwrap_or_default()),
        ]);
        Ok(measure(&mut cmake)?.seconds)
    }

    fn build(&self, dir: &Utf8Path, archs: &[&str]) -> Result<f64> {
        let mut command;
        match self.contender {
            Contender::CMake { .. } => {
                command = self.command("ninja", dir);
                command.args(["-C", "build"]);
            }
            Contender::Gpukiln { switch } => {
                command = self.command("gpukiln", dir);
                command.args([
                    "build",
                    "--target",
                    "linux-cuda12",
                    "--cuda-archs",
                    &archs.join(","),
                ]);
                command.envs(switch.map(|name| (name, "1")));
            }
        }
        Ok(measure(command.args(["-j", &self.bench.jobs.to_string()]))?.seconds)
    }
}

/// The sccache server of one day, on a socket of its own.
struct Server {
    stop: Command,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.stop.output();
    }
}
