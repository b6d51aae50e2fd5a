//! The steps of a device link: nvlink for each architecture, fatbinary, and the host compiler on
//! the stub that registers the result.

use std::fs;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Fingerprint, IoContext, Result, files};
use gpukiln_engine::{Action, Step, Task, Work};
use indexmap::IndexSet;

use super::Understood;
use super::call::{self, OUTPUT};
use super::listing::{Line, Stage};
use super::splitting::{Splitting, intermediate};

const REGISTRATIONS: &str = "link.reg.c";
const EMBEDDED: &str = "link.fatbin.c";

pub fn steps(splitting: Splitting<'_>) -> Understood<Vec<Step>> {
    let [links @ .., fatbinary, host] = &splitting.listing.lines[..] else {
        return Err("its plan is too short for a device link".into());
    };
    if links.iter().any(|line| line.stage != Stage::Nvlink)
        || (fatbinary.stage, host.stage) != (Stage::Fatbinary, Stage::HostCompile)
    {
        return Err("its plan is not nvlink, fatbinary and the host compiler".into());
    }
    let mut steps =
        links.iter().map(|line| nvlink(&splitting, line)).collect::<Understood<Vec<_>>>()?;
    let made = |index: usize| steps.iter().map(|step| step.outputs[index].clone()).collect();
    let (cubins, lists) = (made(0), made(1));
    let [registrations, embedded] = [REGISTRATIONS, EMBEDDED].map(|name| splitting.work.join(name));

    let step = splitting.step(Stage::Nvlink, "registrations", Action::Task(Arc::new(Longest)));
    steps.push(Step { inputs: lists, outputs: vec![registrations.clone()], estimate: 1, ..step });

    let mut command =
        splitting.command_in("", fatbinary, args(&splitting, fatbinary, str::to_owned));
    // With line information, the fatbin names the objects that it was made of.
    for arg in &mut command.args {
        if let Some(objects) = arg.strip_prefix("--ident=") {
            *arg = format!("--ident={}", splitting.roots.to_stable(objects));
        }
    }
    let step = splitting.step(Stage::Fatbinary, "", Action::Run(command));
    steps.push(Step { inputs: cubins, outputs: vec![embedded.clone()], ..step });

    // The two files are included by macros, where a path with quotes in it would not do.
    let mut command = splitting.command_in_place(host, args(&splitting, host, str::to_owned));
    command.args.splice(..0, ["-iquote".into(), splitting.spelt(".")]);
    let step = splitting.step(Stage::HostCompile, "", Action::Run(command));
    let (inputs, outputs) = (vec![registrations, embedded], vec![splitting.output.into()]);
    steps.push(Step { inputs, outputs, after: splitting.whole.after.clone(), ..step });
    splitting.finish(steps)
}

/// A line's arguments, with each intermediate file spelt by `spell`.
fn args(splitting: &Splitting<'_>, line: &Line, spell: impl Fn(&str) -> String) -> Vec<String> {
    let translate = |arg: &String| match intermediate(arg) {
        Some((before, name, after)) => {
            format!("{before}{}{after}", spell(&name.replace(OUTPUT, "link")))
        }
        None if arg == OUTPUT => splitting.call.output.clone(),
        None => splitting.call.fill(arg),
    };
    line.args.iter().map(translate).collect()
}

/// A step whose outputs are the cubin and the list of modules to register.
fn nvlink(splitting: &Splitting<'_>, line: &Line) -> Understood<Step> {
    let cubin = line.value("-o").and_then(intermediate).ok_or("its nvlink has no output")?.1;
    let cubin = cubin.replace(OUTPUT, "link");
    let name = cubin.trim_start_matches("link.").trim_end_matches(".cubin");
    // All architectures would write the same list.
    let list = format!("link.{name}.reg.c");
    let words =
        args(splitting, line, |file| if file == REGISTRATIONS { &list } else { file }.into());

    // It runs among the intermediate files, where it finds no source whose time it could write into
    // line information. It would also write its `-L` folders, but of a file only the name.
    let absolute = |path: &str| splitting.roots.absolute(splitting.planned(path));
    let folders: Vec<&str> = words.iter().filter_map(|word| word.strip_prefix("-L")).collect();
    let whole = splitting.whole;
    let archive = |library: &str| {
        let mut places =
            folders.iter().map(|dir| splitting.planned(format!("{dir}/lib{library}.a")));
        places.find(|place| {
            whole.inputs.iter().chain(&*whole.after).any(|made| made == place)
                || splitting.roots.absolute(place).is_file()
        })
    };
    let (mut args, mut inputs) = (vec![], IndexSet::<_>::from_iter(whole.inputs.clone()));
    for (listed, word) in line.args.iter().zip(&words).filter(|(_, word)| !word.starts_with("-L")) {
        args.push(match word.strip_prefix("-l").and_then(archive) {
            Some(archive) => {
                inputs.insert(archive.clone());
                splitting.roots.absolute(archive).into()
            }
            None if call::is_placeholder(listed) => absolute(word).into(),
            None => word.clone(),
        });
    }
    let step =
        splitting.step(Stage::Nvlink, name, Action::Run(splitting.command_in("", line, args)));
    let outputs = vec![splitting.work.join(&cubin), splitting.work.join(list)];
    Ok(Step { inputs: Vec::from_iter(inputs), outputs, after: whole.after.clone(), ..step })
}

/// Copies the longest input. The architectures register the same modules, except that those which
/// launch kernels from the device add the device runtime; then nvcc, too, keeps their list.
struct Longest;

impl Work for Longest {
    fn describe(&self, _: &mut Fingerprint) {}
}

impl Task for Longest {
    fn run(&self, step: &Step, root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
        let read = |path: &Utf8PathBuf| fs::read(root.join(path)).cannot("read", path);
        let lists = step.inputs.iter().map(read).collect::<Result<Vec<_>>>()?;
        let longest = lists.into_iter().max_by_key(Vec::len).unwrap_or_default();
        files::write_atomically(&root.join(&step.outputs[0]), longest)?;
        Ok(vec![])
    }
}
