//! What remote execution leaves to the client, and what it sends, with BuildBox on loopback.

#[expect(dead_code, reason = "the tests do more with it")]
#[path = "../../../tests/e2e/farm/buildbox.rs"]
mod buildbox;
#[path = "../../../tests/e2e/farm/proxy.rs"]
mod proxy;

use std::fs;
use std::time::Duration;

use camino::Utf8Path;

use self::buildbox::BuildBox;
use self::proxy::Proxy;
use crate::bench::{Bench, measure};
use crate::projects::TEMPLATES;
use crate::{Result, cuda, median, print_header, print_row};

/// Enough that no step waits, as on a farm. They share this machine's processors all the same.
const WORKERS: usize = 64;
/// Each with its round trip in milliseconds, if it has a server.
const SETUPS: [(&str, Option<u64>); 3] =
    [("local", None), ("remote", Some(0)), ("remote, 50 ms", Some(50))];
const BUILDS: [&str; 3] =
    ["cold, empty server", "a kernel added to one file", "cold, tools at the server"];

pub fn run(bench: &Bench, runs: usize) -> Result<()> {
    let bwrap = bench.install("bubblewrap", "bwrap")?;
    let mut rows = vec![vec![]; SETUPS.len()];
    for _ in 0..runs {
        for ((_, latency), rows) in SETUPS.iter().zip(&mut rows) {
            rows.push(day(bench, &bwrap, *latency)?);
        }
    }
    println!("Median of {runs}:\n");
    print_header(&[
        "build",
        "",
        "seconds",
        "client's processor seconds",
        "of local",
        "MB sent",
        "MB received",
    ]);
    for (build, title) in BUILDS.iter().enumerate() {
        let figures = |setup: usize| {
            [0, 1, 2, 3]
                .map(|column| median(rows[setup].iter().map(|run| run[build][column]).collect()))
        };
        for (setup, (name, _)) in SETUPS.iter().enumerate() {
            let [seconds, processor, sent, received] = figures(setup);
            let cells = [seconds, processor, processor / figures(0)[1], sent, received];
            print_row(
                [title, name]
                    .map(|it| it.to_string())
                    .into_iter()
                    .chain(cells.map(|it| format!("{it:.2}"))),
            );
        }
    }
    println!();
    Ok(())
}

/// For each of [`BUILDS`]: seconds, processor seconds, and megabytes sent and received.
fn day(bench: &Bench, bwrap: &Utf8Path, latency: Option<u64>) -> Result<[[f64; 4]; 3]> {
    let server = BuildBox::start(bwrap.as_ref(), WORKERS);
    let (proxy, dir, cache) =
        (Proxy::to(server.port), bench.folder("farm")?, bench.folder("cache")?);
    proxy.wire.lock().unwrap().delay = Duration::from_millis(latency.unwrap_or(0) / 2);
    TEMPLATES.write(&dir)?;
    measure(bench.command("gpukiln", &dir).arg("setup"))?;
    let build = || -> Result<_> {
        let mut command = bench.cached("gpukiln", &dir, &cache);
        command.args(["build", "--cuda-archs", &TEMPLATES.archs.join(",")]);
        command.env("GPUKILN_NO_LOCAL_HELP", "1").env("GPUKILN_REMOTE_EXECUTOR_TIMEOUT", "120");
        command.envs(
            latency
                .map(|_| ("GPUKILN_REMOTE_EXECUTOR", format!("grpc://127.0.0.1:{}", proxy.port))),
        );
        let cost = measure(&mut command)?;
        let wire = &mut *proxy.wire.lock().unwrap();
        let [sent, received] =
            [&mut wire.sent, &mut wire.received].map(|it| std::mem::take(it) as f64 / 1e6);
        Ok([cost.seconds, cost.processor_seconds, sent, received])
    };
    let cold = build()?;
    cuda::edit(
        &dir.join("src/float.cu"),
        "// Runs",
        "__global__ void fill(float* x) { *x = 1; }\n// Runs",
    )?;
    let edited = build()?;
    // Another text in every file, so that the server has nothing but the tools.
    fs::remove_dir_all(dir.join("target"))?;
    cuda::edit(
        &dir.join("src/tiles.cuh"),
        "#pragma once",
        "#pragma once\n__device__ int another;",
    )?;
    Ok([cold, edited, build()?])
}
