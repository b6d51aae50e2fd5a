//! A generated C project of 500 and of 5,000 files: what a build costs beyond its compiles.

use camino::Utf8Path;

use crate::bench::{Bench, Cost, code_flags, measure, write};
use crate::{Result, median, print_header, print_row};

const FILES_IN_FOLDER: usize = 50;

pub fn run(bench: &Bench) -> Result<()> {
    println!("C files; the cold build once, the no-op as the median of 15:\n");
    print_header(&["files", "tool", "cold, s", "no-op, ms", "no-op, MB"]);
    [500, 5000].into_iter().try_for_each(|count| compare(bench, count))
}

fn compare(bench: &Bench, count: usize) -> Result<()> {
    let dir = bench.folder("many")?;
    write_project(&dir, count)?;
    let compile = bench.compile_command(&dir, "linux-gcc", ".c")?;
    let jobs = bench.jobs.to_string();

    let configure =
        measure(bench.command("cmake", &dir).args(["-G", "Ninja", "-B", "target/ninja"]).args([
            format!("-DCMAKE_C_COMPILER={}", compile[0]),
            format!("-DCMAKE_C_FLAGS={}", code_flags(&compile)),
        ]))?;
    let mut ninja = bench.command("ninja", &dir);
    ninja.args(["-C", "target/ninja", "-j", &jobs]);
    let mut gpukiln = bench.command("gpukiln", &dir);
    gpukiln.args(["build", "--target", "linux-gcc", "-j", &jobs]);
    gpukiln.env("GPUKILN_CACHE_DIR", bench.folder("many-cache")?);

    let time = |name: &str, mut command, before: f64| -> Result<()> {
        let cold = before + measure(&mut command)?.seconds;
        let no_ops = (0..15).map(|_| measure(&mut command)).collect::<Result<Vec<Cost>>>()?;
        let no_op = median(no_ops.iter().map(|cost| cost.seconds).collect());
        let megabytes = median(no_ops.iter().map(|cost| cost.megabytes).collect());
        let cells =
            [format!("{cold:.1}"), format!("{:.0}", no_op * 1000.0), format!("{megabytes:.0}")];
        print_row([count.to_string(), name.into()].into_iter().chain(cells));
        Ok(())
    };
    time("CMake + Ninja", ninja, configure.seconds)?;
    time("gpukiln", gpukiln, 0.0)
}

/// Each source includes a header of its folder, one of the project and two of the C library.
fn write_project(dir: &Utf8Path, count: usize) -> Result<()> {
    write(&dir.join("include/common.h"), "#include <stddef.h>\n#include <stdint.h>\n")?;
    let mut sources = String::new();
    for file in 0..count {
        let folder = file / FILES_IN_FOLDER;
        if file % FILES_IN_FOLDER == 0 {
            write(
                &dir.join(format!("src/{folder}/folder.h")),
                &format!("#define FOLDER {folder}\n"),
            )?;
        }
        let path = format!("src/{folder}/{file}.c");
        let includes = "#include \"common.h\"\n#include \"folder.h\"\n";
        write(
            &dir.join(&path),
            &format!("{includes}size_t f{file}(int32_t x) {{ return x + FOLDER; }}\n"),
        )?;
        sources += &format!("  {path}\n");
    }
    write(
        &dir.join("gpukiln.toml"),
        "[project]\nname = \"many\"\nversion = \"1.0.0\"\n\n\
         [lib.many]\nkind = [\"static\"]\nsources = [\"src/**/*.c\"]\ninclude = [\"include\"]\n",
    )?;
    write(
        &dir.join("CMakeLists.txt"),
        &format!(
            "cmake_minimum_required(VERSION 3.24)\nproject(many C)\n\
             include_directories(include)\nadd_library(many STATIC\n{sources})\n"
        ),
    )
}
