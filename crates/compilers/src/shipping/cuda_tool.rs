//! cudafe++, cicc and ptxas, which read their step's inputs and little else.

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Variables, files};
use gpukiln_engine::Tool;
use gpukiln_engine::parcel::{self, Entry, Homebound, Packing, Parcel};

use super::loader::Kit;
use super::{MARK, check_unmarked};

/// Has libdevice.
const LIBRARY_DIR: &str = "NVVMIR_LIBRARY_DIR";
/// The starts of the variables' names that they heed. No others leave this machine.
const VARIABLES: &[&str] =
    &["NVVM", "LIBNVVM_", "CICC_", "PTXAS_", "OCG_FLAGS", "SOURCE_DATE_EPOCH"];
/// With these, a tool quotes the sources that the line markers name.
const READS_SOURCES: &[&str] = &["-show-src"];

pub fn is_slow(tool: &Tool) -> bool {
    matches!(tool.path.file_name(), Some("cudafe++" | "cicc" | "ptxas"))
}

pub fn pack(packing: &Packing<'_>) -> Homebound<Parcel> {
    let Packing { step, command, roots, probes, .. } = *packing;
    if let Some(option) = command.args.iter().find(|arg| READS_SOURCES.contains(&arg.as_str())) {
        return Err(format!("with `{option}` it reads the sources"));
    }
    let way_to = |path: &Utf8Path| files::relative(path, packing.cwd);
    let inputs =
        Vec::from_iter(step.inputs.iter().map(|it| roots.absolute(parcel::file_behind(it))));
    // The same in every checkout, and deep enough for the inputs that lie above.
    let climb = |input: &Utf8PathBuf| way_to(input).iter().filter(|part| *part == "..").count();
    let cwd = Utf8PathBuf::from(
        MARK.to_owned() + &"/in".repeat(inputs.iter().map(climb).max().unwrap_or(0)),
    );
    let place =
        |input: Utf8PathBuf| (files::normalize(&cwd.join(way_to(&input))), Entry::File(input));
    let mut tree = BTreeMap::from_iter(inputs.into_iter().map(place));

    let is_heeded = |(name, value): &(&String, &String)| {
        *name == "PWD" || VARIABLES.iter().any(|it| name.starts_with(it)) && !value.contains('/')
    };
    let env = command.env.iter().filter(is_heeded);
    let mut env = Variables::from_iter(env.map(|(name, value)| (name.clone(), value.clone())));
    let mut kit = Kit::new(&cwd, &mut tree, probes, &command.env);
    let mut args = Vec::from_iter(command.argv().skip(1).map(String::from));
    if let Some(library) =
        command.env.get(LIBRARY_DIR).filter(|_| command.tool.path.ends_with("cicc"))
    {
        for file in files::children(library.as_ref()).into_iter().filter(|it| it.is_file()) {
            let name = file.file_name().unwrap_or_default();
            let folder = kit.add_data(&file, name)?;
            // Older releases name it in an argument.
            let naming = args.iter_mut().filter(|arg| **arg == file.as_str());
            naming.for_each(|arg| *arg = format!("{folder}/{name}"));
            env.insert(LIBRARY_DIR.into(), folder);
        }
    }
    let mut argv = [kit.start(&command.tool.path, &env)?, args].concat();
    let questions = kit.questions;

    let mut outputs = vec![];
    for output in step.outputs.iter().filter(|it| Some(*it) != command.stdout.as_ref()) {
        // A server returns nothing from above the working folder.
        let (output, name) = (roots.absolute(output), output.file_name().unwrap_or_default());
        let way = way_to(&output);
        argv.iter_mut().filter(|arg| **arg == way.as_str()).for_each(|arg| *arg = name.into());
        outputs.push((name.to_owned(), Some(output)));
    }
    let accept = |log, folder: &Utf8Path| {
        let mut returned = files::children(folder).into_iter().filter_map(|it| fs::read(it).ok());
        returned.try_for_each(|bytes| check_unmarked(&bytes)).map(|()| log)
    };
    Ok(Parcel { argv, cwd, tree, outputs, questions, accept: Box::new(accept) })
}
