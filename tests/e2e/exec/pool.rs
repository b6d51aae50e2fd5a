//! One pool of jobs and memory serves a whole command, and nothing outlives it.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use super::project;
use crate::support::Project;

/// Each of four sources takes GCC about 130 MB.
fn hungry() -> Project {
    let project = project(&["//- Makefile\nall: 1.o 2.o 3.o 4.o"]);
    for index in 1..=4 {
        let source = format!("int table{index}[] = {{[0 ... 1200000] = {index}}};\n");
        project.write(&format!("{index}.c"), &source);
    }
    project
}

/// The programs that run in the project, each with its memory. The system says, and not gpukiln.
fn processes(project: &Project) -> BTreeMap<u32, (String, u64)> {
    let describe = |entry: fs::DirEntry| {
        let (id, path) = (entry.file_name().to_str()?.parse().ok()?, entry.path());
        fs::read_link(path.join("cwd")).ok().filter(|cwd| cwd.starts_with(&project.root))?;
        let pages: u64 =
            fs::read_to_string(path.join("statm")).ok()?.split(' ').nth(1)?.parse().ok()?;
        Some((id, (fs::read_to_string(path.join("comm")).ok()?.trim().to_owned(), pages * 4096)))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
}

fn compilers(project: &Project) -> Vec<u64> {
    processes(project)
        .into_values()
        .filter(|(name, _)| name == "cc1")
        .map(|(_, bytes)| bytes)
        .collect()
}

/// The most compilers that ran at once, the most memory that they held, and what gpukiln said.
#[track_caller]
fn peaks(project: &Project, line: &str, limit: &str) -> (usize, u64, String) {
    let log = project.path("../log");
    let mut command = project.command(line);
    command
        .env("GPUKILN_MEMORY", limit)
        .stdout(Stdio::null())
        .stderr(fs::File::create(&log).unwrap());
    let (mut child, mut count, mut memory) = (command.spawn().unwrap(), 0, 0);
    while child.try_wait().unwrap().is_none() {
        let running = compilers(project);
        (count, memory) = (count.max(running.len()), memory.max(running.iter().sum()));
        thread::sleep(Duration::from_millis(5));
    }
    let said = fs::read_to_string(log).unwrap();
    assert!(child.wait().unwrap().success(), "{said}");
    (count, memory, said)
}

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "never: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn an_unbounded_make_keeps_to_the_jobs_and_the_memory_and_teaches_other_checkouts() {
    let project = hungry();
    let (count, ..) = peaks(&project, "exec -j3 --no-cache --target host -- make -j", "100G");
    assert!((2..=3).contains(&count), "{count}");

    let (_, one, _) = peaks(&project, "exec --no-cache --target host -- cc -c 1.c", "100G");
    let limit = (one * 3 / 2).to_string();
    let (_, held, said) = peaks(&project, "exec -v -j4 --target host -- make -Bj", &limit);
    assert!(held < 2 * one, "{held} is not within {limit}\n{said}");

    // With other text, nothing comes from the cache but what each step needs.
    project.sh("sed -i s/table/other/ *.c").ok();
    let (count, _, said) = peaks(&project, "exec -v -j4 --target host -- make -Bj", &limit);
    assert!(count == 1 && said.contains("4 ran") && !said.contains("stopped"), "{count}\n{said}");
}

#[test]
fn a_cold_build_and_its_cmake_parts_keep_to_the_memory_too() {
    let project = hungry();
    project.add(
        "//- gpukiln.toml
        project.name = 'demo'
        cmake.part.libs = ['part']
        lib.own = { sources = ['1.c'], kind = 'static' }
        //- CMakeLists.txt
        cmake_minimum_required(VERSION 3.20)
        project(part C)
        add_library(part STATIC 2.c 3.c 4.c)",
    );
    let (_, one, _) = peaks(&project, "exec --no-cache --target linux-gcc -- cc -c 1.c", "100G");
    let (_, held, said) =
        peaks(&project, "build -j4 --target linux-gcc", &(one * 3 / 2).to_string());
    assert!(held < 2 * one, "{held} against {one}\n{said}");
}

/// A build whose compilers never end, with a process of its own beside them.
fn stuck(project: &Project) -> Child {
    project.add(
        "//- forever.cpp
        constexpr long spin() { long n = 0; while (n >= 0) n = (n + 1) % 7; return n; }
        constexpr long value = spin();
        //- Makefile
        all: a b c nap
        a b c: ; $(CXX) -fconstexpr-loop-limit=2000000000 -fconstexpr-ops-limit=900000000000 -c forever.cpp -o $@.o
        nap: ; sleep 600",
    );
    let mut command = project.command("exec -j2 --target host -- sh -c 'make -j; sleep 600'");
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("two compilers run", || count(project, "cc1plus") == 2);
    child
}

fn count(project: &Project, program: &str) -> usize {
    processes(project).values().filter(|(name, _)| name == program).count()
}

#[test]
fn no_process_and_no_socket_outlives_a_signal() {
    for signal in ["TERM", "KILL"] {
        let project = project(&[]);
        let temporary = project.path("../temporary");
        fs::create_dir(&temporary).unwrap();
        let project = project.with_env("TMPDIR", temporary);
        let mut child = stuck(&project);
        project.sh(&format!("kill -{signal} {}", child.id())).ok();
        assert!(!child.wait().unwrap().success());
        wait_until("all have ended", || processes(&project).is_empty());
        if signal == "KILL" {
            project.gpukiln("exec --target host -- true").ok();
        }
        assert_eq!(project.sh("ls -A ../temporary | grep gpukiln").stdout, "", "{signal}");
    }
}

#[test]
fn a_compile_ends_with_the_client_that_asked_for_it() {
    let project = project(&[]);
    let mut child = stuck(&project);
    let clients = processes(&project)
        .into_iter()
        .filter(|(id, (name, _))| name == "gpukiln" && *id != child.id());
    clients.for_each(|(id, _)| _ = project.sh(&format!("kill -9 {id}")));
    wait_until("the compilers have ended", || count(&project, "cc1plus") == 0);
    assert!(child.try_wait().unwrap().is_none());
    child.kill().unwrap();
    child.wait().unwrap();
}
