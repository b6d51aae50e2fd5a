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
use object::{CompressionFormat, Object, ObjectSection, Section};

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
    let mut argv = kit.start("/bin/sh".as_ref(), &Variables::new())?;
    let questions = kit.questions;
    argv.extend(["-c".into(), format!("if [ -d /proc/self/cwd ]; then echo yes; fi > {ANSWER}")]);
    let accept =
        |log, folder: &Utf8Path| match fs::read(folder.join(ANSWER)).unwrap_or_default() {
            answer if answer == b"yes\n" => Ok(log),
            _ => Err("its workers have no /proc, so steps with debug or line information run here"
                .into()),
        };
    let outputs = vec![(ANSWER.into(), None)];
    Ok(Parcel { argv, cwd, tree, outputs, questions, accept: Box::new(accept) })
}

/// Whether an output has this text anywhere, also in compressed debug information.
fn mentions(output: &[u8], text: &str) -> bool {
    let has = |bytes: &[u8]| memmem::find(bytes, text.as_bytes()).is_some();
    let is_compressed = |it: &Section<'_, '_>| {
        it.compressed_file_range().is_ok_and(|it| it.format != CompressionFormat::None)
    };
    has(output)
        || object::File::parse(output).is_ok_and(|file| {
            let mut compressed = file.sections().filter(is_compressed);
            compressed.any(|it| it.uncompressed_data().ok().is_none_or(|bytes| has(&bytes)))
        })
}

fn check_unmarked(output: &[u8]) -> Homebound<()> {
    match mentions(output, MARK) {
        true => Err("its result would hold the worker's folder".into()),
        false => Ok(()),
    }
}
