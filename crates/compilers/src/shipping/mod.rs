//! Packs a compile for a worker that has no compiler, no CUDA and perhaps no libc, and whose input
//! root may be `/` or any folder. Whatever might come out otherwise there stays here.

mod clang_call;
mod cuda_tool;
mod gcc_call;
mod host_compile;
mod loader;
mod mirror;

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Probes, Variables};
use gpukiln_engine::parcel::{Homebound, Packer, Packing, Parcel};
use gpukiln_engine::{Command, Reads};
use memchr::memmem;

use self::loader::Kit;

/// Is in every path of the worker's. A result that holds it would not be the same as one made here.
const MARK: &str = "__gpukiln_mirror";

pub struct Shipping;

impl Packer for Shipping {
    fn is_worth_sending(&self, command: &Command) -> bool {
        let compiles = || command.args.iter().any(|arg| arg == "-c");
        match command.reads {
            Reads::Asked(_) => compiles(),
            _ => command.is_placeless && cuda_tool::is_slow(&command.tool),
        }
    }

    fn pack(&self, packing: &Packing<'_>) -> Homebound<Parcel> {
        if packing.command.env.get("LD_PRELOAD").is_some_and(|it| !it.is_empty()) {
            return Err("LD_PRELOAD is set".into());
        }
        if packing.command.is_placeless {
            cuda_tool::pack(packing)
        } else {
            host_compile::pack(packing)
        }
    }
}

/// The shell, shipped as a compiler would be. It is accepted if the worker has `/proc`, through which
/// compilers are kept from recording its folder.
pub fn trial(probes: &Probes) -> Homebound<Parcel> {
    const ANSWER: &str = "answer";
    let (cwd, mut tree) = (Utf8PathBuf::from(MARK), BTreeMap::new());
    let mut kit = Kit::new(&cwd, &mut tree, probes, &Variables::new());
    let mut argv = kit.start("/bin/sh".as_ref())?;
    let questions = kit.questions;
    argv.extend(["-c".into(), format!("if [ -d /proc/self/cwd ]; then echo yes; fi > {ANSWER}")]);
    let accept =
        |log, folder: &Utf8Path| match fs::read(folder.join(ANSWER)).unwrap_or_default() {
            answer if answer == b"yes\n" => Ok(log),
            _ => Err("its workers have no /proc, so steps with debug or line information run here"
                .into()),
        };
    let (env, outputs) = (Variables::new(), vec![(ANSWER.into(), None)]);
    Ok(Parcel { argv, env, cwd, tree, outputs, questions, accept: Box::new(accept) })
}

/// `bytes` are an output's.
fn check_unmarked(bytes: &[u8]) -> Homebound<()> {
    match memmem::find(bytes, MARK.as_bytes()) {
        Some(_) => Err("its result would hold the worker's folder".into()),
        None => Ok(()),
    }
}
