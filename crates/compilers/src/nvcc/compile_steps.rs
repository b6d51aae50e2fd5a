//! The steps of a compile: preprocess and cudafe++ for the host; preprocess, cicc and ptxas for
//! each architecture; then fatbinary and the [host half](host_half).
//!
//! nvcc names an intermediate file after the source and after the other architectures of the call.
//! Here each virtual architecture has a folder with the same plain names, so that adding an
//! architecture changes no argument of the others.

use std::collections::HashMap;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::files;
use gpukiln_engine::{Action, Step};

use super::call::{self, OUTPUT, SOURCE};
use super::host_half::{self, HostHalf, HostUse};
use super::listing::{Line, Stage};
use super::markers::{self, Markers, Replacement};
use super::module_id::{self, NameModule};
use super::share::{self, SharedCicc};
use super::splitting::{Splitting, intermediate};
use super::{CiccClass, Splitter, Understood};

/// The options after which a tool names a file that it writes.
const WRITES: &[&str] = &[
    "-o",
    "-olto",
    "--gen_c_file_name",
    "--gen_device_file_name",
    "--stub_file_name",
    "--create=",
    "--embedded-fatbin=",
];

/// Our names for files that no argument of their reader names.
const MODULE_ID: &str = "unit.module_id";
const STUB: &str = "unit.cudafe1.stub.c";
const EMBEDDED: &str = "unit.fatbin.c";

pub fn steps(splitting: Splitting<'_>, splitter: &Splitter<'_>) -> Understood<Vec<Step>> {
    let Splitter { classes, shortcuts, lists_headers, .. } = *splitter;
    let lines = &splitting.listing.lines;
    if !lines.iter().any(|line| line.stage == Stage::Cicc) {
        return Err("it compiles no device code".into());
    }
    let words =
        lines.iter().take(1).flat_map(|line| &line.args).map(|arg| splitting.call.fill(arg));
    let prefix_maps: Vec<_> = words
        .filter_map(|word| {
            call::prefix_map(&word)
                .map(|(_, from, to)| Replacement { from: from.into(), to: to.into() })
        })
        .collect();
    let mut compile = Compile {
        source: markers::rename(&splitting.call.source, &prefix_maps),
        names: names(lines),
        written: vec![MODULE_ID.into()],
        checks: vec![],
        sharers: vec![],
        prefix_maps,
        classes: if shortcuts.shares_cicc { classes } else { &[] },
        lists_headers,
        splitting,
    };
    let mut lines: Vec<&Line> = lines.iter().collect();
    if lists_headers {
        // Then nvcc first preprocesses for each architecture, and then for the host.
        lines.sort_by_key(|line| {
            (line.stage != Stage::Preprocess, line.stage == Stage::Preprocess && is_for_host(line))
        });
    }
    let mut steps: Vec<Step> =
        lines.iter().map(|line| compile.step(line)).collect::<Understood<_>>()?;
    let texts = lines.iter().zip(&steps).filter(|(line, _)| line.stage == Stage::Preprocess);
    let (_, text) =
        texts.min_by_key(|(line, _)| !is_for_host(line)).ok_or("it preprocesses nothing")?;
    steps.insert(0, compile.name_module(text));
    let mut embed = None;
    if let Some(host) =
        steps.pop_if(|_| lines.last().is_some_and(|it| it.stage == Stage::HostCompile))
    {
        let before;
        (before, embed) = compile.host_half(host)?.steps(shortcuts.reuses_host_half);
        steps.extend(before);
    }
    let mut steps = Vec::from_iter(compile.splitting.finish(steps)?.into_iter().chain(embed));
    mark_relayed(&mut steps, compile.splitting.output);
    Ok(steps)
}

/// Tells each cicc which of its outputs no step reads but ptxas, which can run wherever cicc did.
fn mark_relayed(steps: &mut [Step], result: &Utf8Path) {
    let runs = |step: &Step, tool| step.command().is_some_and(|it| it.tool.path.ends_with(tool));
    let readers = steps.iter().filter(|step| !runs(step, "ptxas"));
    let read_here = Vec::from_iter(readers.flat_map(|step| step.inputs.clone()));
    // A later architecture that has this one's text among its inputs may take this one's results.
    let sharers = steps.iter().filter(|step| matches!(step.action, Action::Script(_)));
    let shared = Vec::from_iter(sharers.flat_map(|step| step.inputs.clone()));
    for step in steps.iter_mut().filter(|step| runs(step, "cicc")) {
        let Action::Run(command) = &mut step.action else { continue };
        let is_shared =
            step.inputs.iter().any(|it| it.extension() == Some("ii") && shared.contains(it));
        // Line information must be looked through for the worker's folder.
        if !is_shared && !command.args.iter().any(|arg| arg == "-g" || arg == "-generate-line-info")
        {
            let unread = step.outputs.iter().filter(|it| *it != result && !read_here.contains(it));
            command.relayed = unread.cloned().collect();
        }
    }
}

fn is_for_host(line: &Line) -> bool {
    !line.args.iter().any(|arg| arg.starts_with("-D__CUDA_ARCH__="))
}

/// nvcc's name for a file, with no architectures in it and `unit` for the source's stem.
fn plain(name: &str) -> String {
    let is_kept = |piece: &&str| !piece.starts_with("compute_") && !piece.starts_with("sm_");
    name.split('.').filter(is_kept).collect::<Vec<_>>().join(".").replace(SOURCE, "unit")
}

fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Our path, within the folder of intermediate files, for each of nvcc's names.
fn names(lines: &[Line]) -> HashMap<&str, String> {
    let mut names: HashMap<&str, String> = HashMap::new();
    for line in lines {
        let arch = line.value("-arch").unwrap_or_default();
        let mut folder = String::new();
        for (_, name, _) in line.args.iter().filter_map(|arg| intermediate(arg)) {
            let ours = match (line.stage, names.get(name)) {
                (Stage::Cicc, _) if plain(name) != MODULE_ID => format!("{arch}/{}", plain(name)),
                (_, Some(known)) => known.clone(),
                (Stage::Ptxas, None) => format!("{folder}/{arch}.cubin"),
                (_, None) => plain(name),
            };
            folder = folder_of(&ours).into();
            names.insert(name, ours);
        }
    }
    names
}

struct Compile<'a> {
    splitting: Splitting<'a>,
    classes: &'a [CiccClass],
    lists_headers: bool,
    names: HashMap<&'a str, String>,
    prefix_maps: Vec<Replacement>,
    /// The source as device code and its symbols know it.
    source: String,
    /// The intermediate files of the steps so far.
    written: Vec<String>,
    /// The outputs of steps that only validate PTX.
    checks: Vec<Utf8PathBuf>,
    /// The cicc steps so far whose results another architecture may take.
    sharers: Vec<share::Sibling>,
}

/// A line with our names in it.
#[derive(Default)]
struct Wired {
    args: Vec<String>,
    /// Within the folder of intermediate files.
    reads: Vec<String>,
    writes: Vec<String>,
    makes_output: bool,
}

impl Compile<'_> {
    /// Translates a line for a tool that runs in `folder`, or where nvcc would.
    fn wire(&mut self, line: &Line, folder: Option<&str>) -> Understood<Wired> {
        let mut wired = Wired::default();
        let mut option = "";
        for arg in line.args.iter().filter(|arg| *arg != module_id::GENERATE) {
            let word = if !arg.contains(call::MARK) {
                arg.clone()
            } else if let Some((before, name, after)) = intermediate(arg) {
                let ours = &self.names[name];
                if self.written.contains(ours) {
                    wired.reads.push(ours.clone());
                } else if WRITES.contains(&if before.is_empty() { option } else { before }) {
                    wired.writes.push(ours.clone());
                } else {
                    return Err(format!("no step of its plan writes the `{ours}` file"));
                }
                let path = match folder {
                    None => self.splitting.spelt(ours),
                    Some(folder) => files::relative(ours.as_ref(), folder.as_ref()).into(),
                };
                format!("{before}{path}{after}")
            } else if let Some(before) = arg.strip_suffix(OUTPUT) {
                wired.makes_output = true;
                let name = self.splitting.output.file_name().unwrap_or_default();
                match folder {
                    None => format!("{before}{}", self.splitting.call.output),
                    Some("") => format!("{before}../{name}"),
                    Some(_) => format!("{before}../../{name}"),
                }
            } else if let Some((before, _)) = arg.split_once(SOURCE) {
                match (option, folder) {
                    ("--stub_file_name" | "--include_file_name", _) => plain(arg),
                    // Its hash is in the names of anonymous namespaces.
                    ("--orig_src_path_name", _) => self.source.clone(),
                    (_, Some(_)) => format!("{before}{}", self.source),
                    (_, None) => format!("{before}{}", self.splitting.call.source),
                }
            } else {
                self.splitting.call.fill(arg)
            };
            wired.args.push(word);
            option = arg;
        }
        self.written.extend_from_slice(&wired.writes);
        Ok(wired)
    }

    fn step(&mut self, line: &Line) -> Understood<Step> {
        let arch = line.value("-arch").unwrap_or_default();
        let first_file = line.args.iter().find_map(|arg| intermediate(arg));
        let first_folder =
            first_file.map_or("", |(_, name, _)| folder_of(&self.names[name])).to_owned();
        let folder = match line.stage {
            Stage::Preprocess | Stage::HostCompile => None,
            Stage::Cudafe | Stage::Fatbinary => Some(""),
            Stage::Cicc => Some(arch),
            Stage::Ptxas => Some(first_folder.as_str()),
            Stage::Nvlink => return Err("its plan links device code in a compile".into()),
        };
        let Wired { args, reads, mut writes, makes_output } = self.wire(line, folder)?;
        let mut command = match folder {
            Some(folder) => self.splitting.command_in(folder, line, args),
            None => self.splitting.command_in_place(line, args),
        };
        let class = self.classes.iter().find(|class| line.stage == Stage::Cicc && class.has(arch));
        // Files that nothing reads are not worth a place in the cache.
        writes.retain(|name| match Utf8Path::new(name).file_name() {
            Some("unit.cudafe1.c" | "unit.fatbin") => false,
            Some(share::DEVICE_SOURCE) => class.is_some(),
            _ => true,
        });

        let whole = self.splitting.whole;
        let mut detail = arch.to_owned();
        let (mut inputs, mut after) = (vec![], Arc::default());
        match line.stage {
            Stage::Preprocess => {
                let [output] = &writes[..] else { return Err("it only preprocesses".into()) };
                self.splitting.guard(&mut command, output);
                let list =
                    self.lists_headers.then(|| self.splitting.work.join(format!("{output}.files")));
                command.file_lists.extend(list.clone());
                command.finisher =
                    Some(Arc::new(Markers { prefixes: self.prefix_maps.clone(), list }));
                command.drops_comments = self.splitting.listing.host_use >= HostUse::Usual;
                detail = first_folder;
                (inputs, after) = (whole.inputs.clone(), whole.after.clone());
            }
            Stage::Ptxas => {
                // Several virtual architectures may be assembled for one real one.
                if arch.strip_prefix("sm_") != first_folder.strip_prefix("compute_") {
                    detail = format!("{first_folder} for {arch}");
                }
                if writes.is_empty() && !makes_output {
                    writes.push(format!("{first_folder}/{arch}.checked"));
                    command.stdout = Some(self.splitting.work.join(&writes[0]));
                    self.checks.extend(command.stdout.clone());
                }
            }
            Stage::Fatbinary => after = self.checks.as_slice().into(),
            Stage::HostCompile if !makes_output => {
                return Err("its plan goes on after the host compiler".into());
            }
            Stage::HostCompile => {
                command
                    .args
                    .splice(..0, ["-iquote".into(), self.splitting.spelt(host_half::FOLDER)]);
                after = whole.after.clone();
            }
            Stage::Cudafe | Stage::Cicc | Stage::Nvlink => {}
        }

        let in_work = |names: &[String]| -> Vec<Utf8PathBuf> {
            names.iter().map(|name| self.splitting.work.join(name)).collect()
        };
        inputs.extend(in_work(&reads));
        let mut outputs = in_work(&writes);
        outputs.extend(makes_output.then(|| self.splitting.output.into()));
        let action = match class {
            Some(class) => {
                SharedCicc::plan(command, arch, class, &mut self.sharers, &mut inputs, &outputs)
            }
            None => Action::Run(command),
        };
        Ok(Step { inputs, after, outputs, ..self.splitting.step(line.stage, &detail, action) })
    }

    /// `text` is the step that preprocesses for the host, if there is one.
    fn name_module(&self, text: &Step) -> Step {
        let Splitting { call, roots, work, .. } = &self.splitting;
        let salt = call.macros().chain([call.output.clone()]).map(|it| roots.to_stable(&it).into());
        let task = NameModule { source: self.source.clone(), salt: salt.collect() };
        let step = self.splitting.own_step("module id", Action::Task(Arc::new(task)));
        Step { inputs: text.outputs.clone(), outputs: vec![work.join(MODULE_ID)], ..step }
    }

    fn host_half(&self, compile: Step) -> Understood<HostHalf<'_>> {
        let made = |name: &str, what| match self.written.iter().any(|it| it == name) {
            true => Ok(self.splitting.work.join(name)),
            false => Err(format!("no step of its plan writes {what}")),
        };
        // It includes the launch stubs of one architecture, which cudafe++ is told.
        let cudafe = self.splitting.listing.lines.iter().find(|line| line.stage == Stage::Cudafe);
        let stub = cudafe.and_then(|line| self.names.get(line.value("--stub_file_name")?));
        Ok(HostHalf {
            stub: made(
                stub.filter(|it| it.ends_with(STUB)).map_or("", |it| it),
                "the launch stubs",
            )?,
            fatbin: made(EMBEDDED, "the embedded fatbin")?,
            command: compile.command().expect("it is the host compiler's").clone(),
            compile,
            splitting: &self.splitting,
            prefix_maps: &self.prefix_maps,
        })
    }
}
