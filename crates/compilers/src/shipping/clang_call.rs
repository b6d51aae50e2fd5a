//! Clang's command line on a worker. Its driver would judge by the worker's files, so the compiler
//! proper is called as the driver here would call it.

use gpukiln_base::Variables;
use gpukiln_engine::parcel::Homebound;

use super::host_compile::{LIST, OBJECT, Survey};
use super::loader::Kit;
use super::mirror::{self, there};

/// The options of `clang -cc1` that a file or folder to read follows.
const READS: &[&str] = &[
    "-I",
    "-F",
    "-iquote",
    "-isystem",
    "-isystem-after",
    "-idirafter",
    "-c-isystem",
    "-cxx-isystem",
    "-objc-isystem",
    "-objcxx-isystem",
    "-internal-isystem",
    "-internal-externc-isystem",
    "-iframework",
    "-internal-iframework",
    "-include",
    "-isysroot",
    "-resource-dir",
];

pub fn argv(survey: &Survey<'_>, kit: &mut Kit<'_>, env: &Variables) -> Homebound<Vec<String>> {
    let planned = survey.planned_commands();
    let unusual = "its driver does not just call the compiler proper";
    let [planned] = &planned[..] else { return Err(unusual.into()) };
    let [program, mode, options @ .., source] = &planned[..] else { return Err(unusual.into()) };
    if mode != "-cc1" || options.iter().any(|it| it == "-include-pch") {
        return Err(unusual.into());
    }
    // The driver's own remarks, as on an unused option, would be lost.
    if survey.plan.lines().any(|line| line.contains(": warning: ")) {
        return Err("its driver warns of its options".into());
    }
    let mut argv = kit.start(&survey.packing.cwd.join(program), env)?;
    argv.push(mode.clone());
    argv.extend(mirror::undoing_maps());
    let mut options = options.iter();
    while let Some(option) = options.next() {
        match option.as_str() {
            "-o" | "-dependency-file" | "-MT" => _ = options.next(),
            "-MP" | "-sys-header-deps" => {}
            _ if READS.contains(&option.as_str()) => {
                argv.extend([option.clone()].into_iter().chain(options.next().map(|it| there(it))));
            }
            _ if let Some(folder) = option.strip_prefix("-F") => {
                argv.push(format!("-F{}", there(folder)))
            }
            _ => argv.extend(mirror::with_twin(option)),
        }
    }
    let outputs = ["-sys-header-deps", "-dependency-file", LIST, "-MT", OBJECT, "-o", OBJECT];
    argv.extend(outputs.map(String::from).into_iter().chain([there(source)]));
    Ok(argv)
}
