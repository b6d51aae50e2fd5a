//! Has a command packed, and watches what its packer runs to find out what it needs.

use std::cell::RefCell;

use camino::Utf8Path;
use gpukiln_base::process::Launch;

use crate::executor::{LocalExecutor, Request};
use crate::look::Look;
use crate::parcel::{Homebound, Packer, Packing, Parcel, Scouted};
use crate::step::Reads;
use crate::watch::{Scope, Trace, noise};

/// The trace has all that the result will rest on, as if the command had been watched here.
pub fn pack(
    local: &LocalExecutor,
    packer: &dyn Packer,
    request: &Request<'_>,
    scratch: &Utf8Path,
) -> Homebound<(Parcel, Trace)> {
    let Request { step, site, need, crew, .. } = request;
    let (roots, command) = (site.roots, site.command);
    // The worker needs the files of installed prefixes too, so none is ignored.
    let mut scope = Scope { ignored: vec![scratch.to_owned()], ..Scope::of(roots) };
    if let Reads::Asked(inquiry) = command.reads {
        scope.ignored.extend(inquiry.irrelevant().iter().map(Into::into));
    }
    let whole = RefCell::new(Trace::default());
    let scout = |args| {
        local.watcher().ok_or("only watching shows which files it needs")?;
        let mut launch = Launch { args, stdout: None, handle: crew.enlist(), ..site.launch() };
        launch.env.insert("LC_ALL".into(), "C".into());
        let (group, _slot) = (local.group().map_err(|it| it.to_string())?, local.pool.acquire());
        let ended = local.run_process(group, &launch, &scope, need, &|_| {});
        let (finished, trace) = ended.map_err(|cause| format!("it cannot be started: {cause}"))?;
        if !finished.status.success() {
            return Err("its preprocessor fails".into());
        } else if trace.ran_script || trace.has_connected {
            return Err("it runs a script or talks to a server".into());
        }
        trace.doubt.map_or(Ok(()), Err)?;
        let found = trace.looks.iter().filter(|look| !look.found_nothing());
        let found = found.map(|look| look.path.clone()).collect();
        let mut whole = whole.borrow_mut();
        whole.looks.extend(trace.looks);
        whole.programs.extend(trace.programs);
        Ok(Scouted { log: finished.log, found })
    };
    let (probes, cwd) = (&local.probes, &site.cwd);
    let parcel =
        packer.pack(&Packing { step, command, roots, probes, cwd, scratch, scout: &scout })?;

    let mut trace = whole.into_inner();
    trace.looks.retain(|look| !roots.is_immutable(&look.path));
    // As for a watched command, so that other machines can use the result.
    let counts = |path: &Utf8Path| {
        let is_noise =
            noise::is_noise(path.as_str(), &roots.project) || noise::is_c_runtime(path.as_str());
        !is_noise && !roots.is_immutable(path)
    };
    for (path, aspect) in parcel.questions.iter().filter(|(path, _)| counts(path)) {
        let mut look = Look::take(path.clone(), *aspect);
        look.hash_if_new();
        trace.looks.push(look);
        trace.programs.push(path.clone());
    }
    Ok((parcel, trace))
}
