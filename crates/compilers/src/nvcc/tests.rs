//! Splits the plans that `tests/nvcc-plans/record.sh` recorded of each CUDA release.

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_engine::Action;

use super::*;

const RELEASES: [&str; 9] =
    ["11.8", "12.0", "12.4", "12.8", "12.9", "12.9-clang", "13.0", "13.2", "13.5"];

struct Recording {
    name: String,
    args: String,
    listing: String,
}

fn recordings(release: &str) -> Vec<Recording> {
    let path = format!("{}/../../tests/nvcc-plans/{release}.txt", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(path).unwrap();
    let read = |section: &str| {
        let (header, listing) = section.split_once('\n').unwrap();
        let (name, args) = header.split_once(": ").unwrap();
        let args = args.replace("__gpukiln_source", "src/a");
        let args = args.replace("__gpukiln_0_", "a").replace("__gpukiln_1_", "libb");
        Recording { name: name.into(), args, listing: listing.into() }
    };
    text.split("== ").skip(1).map(read).collect()
}

fn parse<'a>(args: impl IntoIterator<Item = &'a str>) -> Understood<Call> {
    Call::new(&Line::parse(Program::Nvcc, args, "/".as_ref()))
}

fn split_recording(recording: &Recording) -> Understood<Vec<Step>> {
    let tool = |path| Arc::new(Tool::new(path, blake3::hash(b"")));
    let (nvcc, host) = (tool("/cuda/bin/nvcc"), tool("/host/bin/c++"));
    let args = recording.args.split(' ').chain(["-o", "build/out"]).map(String::from).collect();
    let command = Command::new(&nvcc, args, &Arc::default());
    let inputs = command.args.iter().filter(|arg| arg.contains('.')).map(Into::into).collect();
    let step = Step::new("out", "Compiling", "src/a.cu", Action::Run(command.clone()));
    let step = Step { inputs, outputs: vec!["build/out".into()], ..step };
    let splitter = Splitter {
        nvcc: &nvcc,
        host: &host,
        probes: &Probes::new("unused".as_ref()),
        roots: &Roots::new("/project".as_ref(), "build".as_ref(), &[]),
        shortcuts: Shortcuts::default(),
        classes: &[CiccClass { archs: vec![80, 86], unless_calls: vec![], min_launch_bound: 0 }],
        lists_headers: false,
    };
    let call = parse(command.argv().skip(1))?;
    let listing = Listing::parse(&recording.listing, &command.env, &nvcc, &host)?;
    let empty_fatbin = Embedding::parse("\"fatbinData:\\n\"\n\".text\\n\");\nfatbinData[2]");
    let listing = Listing { host_use: HostUse::Usual, empty_fatbin, ..listing };
    splitter.assemble(&step, &command, &call, &listing)
}

/// One line for each step, sorted, as releases differ in the order of steps that are independent.
fn graph(steps: &[Step]) -> String {
    let names = |files: &[Utf8PathBuf]| {
        let names = files.iter().map(|file| file.as_str().trim_start_matches("build/out.nvcc/"));
        names.collect::<Vec<_>>().join(" ")
    };
    let line =
        |step: &Step| format!("{}: {} -> {}\n", step.id, names(&step.inputs), names(&step.outputs));
    let mut lines: Vec<String> = steps.iter().map(line).collect();
    lines.sort();
    lines.concat()
}

#[test]
fn every_recorded_plan_becomes_a_sound_graph() {
    // For each case, the releases that share a graph.
    let mut graphs: BTreeMap<String, BTreeMap<String, Vec<&str>>> = BTreeMap::new();
    for release in RELEASES {
        for recording in recordings(release) {
            let case = format!("{release} {}", recording.name);
            let steps = split_recording(&recording).unwrap_or_else(|why| panic!("{case}: {why}"));
            let mut made: Vec<&Utf8Path> = vec![];
            let order = gpukiln_engine::Graph::new(&steps).unwrap().order;
            for step in order.iter().map(|&index| &steps[index]) {
                let mut check = |step: &Step| {
                    let mut words = step.command().into_iter().flat_map(Command::argv);
                    assert!(!words.any(|word| word.contains("__gpukiln")), "{case}: {}", step.id);
                    Ok(())
                };
                // A script gets as far as its first command, as none of its files is there.
                _ = match &step.action {
                    Action::Script(script) => script.run(step, "/".as_ref(), &mut check),
                    _ => check(step),
                };
                let mut inner = step.inputs.iter().filter(|input| input.starts_with("build"));
                assert!(inner.all(|input| made.contains(&input.as_path())), "{case}: {}", step.id);
                assert!(
                    step.outputs.iter().all(|output| !made.contains(&output.as_path())),
                    "{case}"
                );
                made.extend(step.outputs.iter().map(Utf8PathBuf::as_path));
            }
            assert_eq!(made.last().unwrap().as_str(), "build/out", "{case}");
            graphs
                .entry(recording.name)
                .or_default()
                .entry(graph(&steps))
                .or_default()
                .push(release);
        }
    }
    let mut report = String::new();
    for (name, graphs) in graphs {
        for (graph, releases) in graphs {
            report += &format!("== {name}: {}\n{graph}\n", releases.join(", "));
        }
    }
    insta::assert_snapshot!("graphs", report);
}

#[test]
fn a_plan_that_is_not_understood_says_why() {
    for (from, to, reason) in [
        ("#$ ptxas", "#$ filehash", "unknown step `filehash`"),
        ("#$ ptxas", "#$ ptxas > log", "needs a shell"),
        ("-O3", "\"-D$HOME\"", "needs a shell"),
        ("-tused", "--profile __gpukiln_keep/profile", "no step of its plan writes"),
        ("/host/bin", "/other/bin", "its host compiler is /other/bin/c++"),
        ("__gpukiln_output", "elsewhere", "does not end with the output"),
    ] {
        let mut recording = recordings("12.9").remove(0);
        recording.listing = recording.listing.replace(from, to);
        let why = split_recording(&recording).err().unwrap();
        assert!(why.contains(reason), "{to}: {why}");
    }
}

#[test]
fn names_never_reach_the_dry_run() {
    let parse = |args: &[&str]| parse(args.iter().copied()).unwrap();
    let map = "-Xcompiler=-ffile-prefix-map=/elsewhere=.";
    let odd =
        parse(&[r"-Ia b\,$c", "-DA=1,B", map, "-t4", "-MD", "-MF", "d", "-c", "x,y.cu", "-o=o"]);
    let plain = parse(&[
        "--include-path=i",
        "-D",
        "C",
        "-DD",
        "-Xcompiler",
        "-ffile-prefix-map=/p=.",
        "-c",
        "z.cu",
        "-o",
        "p",
    ]);
    assert_eq!(odd.template, plain.template);
    let filled: Vec<String> = odd.template[4..12].iter().map(|word| odd.fill(word)).collect();
    assert_eq!(
        filled,
        ["-I", "a b,$c", "-D", "A=1", "-D", "B", "-Xcompiler", "-ffile-prefix-map=/elsewhere=."]
    );
    assert_eq!((odd.source.as_str(), odd.output.as_str()), ("x,y.cu", "o"));
}

#[test]
fn a_call_that_is_not_understood_says_why() {
    for (args, reason) in [
        ("a.cu -o a", "neither compiles nor device-links"),
        ("-c a.cu b.cu -o a", "names 2 files"),
        ("-c a.cu", "no `-o`"),
        ("-c a.cu -o", "`-o` is not split"),
        ("-c a.cu -o a --keep", "`--keep` is not split"),
        ("-c a.cu -o a -Xptxas --new-in-2040", "`--new-in-2040` is not split"),
    ] {
        let why = parse(args.split(' ')).unwrap_err();
        assert!(why.contains(reason), "{args}: {why}");
    }
}
