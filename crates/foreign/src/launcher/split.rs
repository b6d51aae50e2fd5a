//! A compile for GPUs, done in steps in a scratch folder. Only its output and its depfile come out.

use std::fs::{self, File};
use std::sync::Arc;

use camino::Utf8Path;
use gpukiln_base::{Fingerprint, IoContext, Result, files};
use gpukiln_compilers::nvcc::{self, Splitter};
use gpukiln_compilers::offload;
use gpukiln_compilers::options::{Goal, Role};
use gpukiln_engine::Command;
use gpukiln_toolchains::compat::Releases;

use super::intake::NVCC_FLAGS;
use super::one_file::{Compile, Compiled};

impl Compile<'_> {
    /// `None` for a call that must stay whole. After a failure, nvcc itself must say what is wrong.
    pub(super) fn split(&self) -> Result<Option<Compiled>> {
        let (call, roots) = (self.call, &self.place.roots);
        let Some(toolchain) = &self.toolchain else { return Ok(None) };
        // What any other option leaves beside the output would stay in the scratch folder.
        let is_known = call.line.all().all(|arg| {
            arg.is_accounted_for() && (arg.role != Role::Depfile || arg.program == call.line.driver)
        });
        let Some(cuda) = toolchain.cuda.as_ref().filter(|_| is_known) else { return Ok(None) };

        // Its folder tells this object from others that are made of the same text.
        let output = self.absolute(&call.output);
        let folder = Fingerprint::default().add(&*roots.to_stable(output.as_str())).short();
        let made = roots.build.join(folder).join(output.file_name().unwrap_or_default());
        let mut args = self.renames_of(|folder| self.place.is_relocatable || folder == roots.build);
        let kept = call.line.own().filter(|arg| arg.role != Role::Output);
        args.extend(kept.flat_map(|arg| arg.words.clone()).chain(["-o".into(), made.to_string()]));
        let mut command = self.command(args);
        // Their words are among the arguments now.
        Arc::make_mut(&mut command.env).retain(|name, _| !NVCC_FLAGS.contains(&name.as_str()));

        let releases = Releases::built_in();
        let splitter = Splitter {
            nvcc: &command.tool.clone(),
            host: &toolchain.cxx,
            probes: &self.launcher.context.probes,
            roots,
            classes: releases.shared_cicc(&cuda.version),
            shortcuts: self.launcher.shortcuts,
            lists_headers: call.depfile.is_some(),
        };
        let (split, method) =
            nvcc::split(vec![self.step(command.clone(), vec![made.clone()])], &splitter)?;
        if !split.notes.is_empty() {
            return Ok(None);
        }
        let commands = || split.steps.iter().flat_map(|step| step.command());
        let lists = Vec::from_iter(commands().flat_map(|it| it.file_lists.iter().cloned()));
        // A device link also reads libraries that the call does not name.
        let preprocess = commands().next().filter(|_| call.line.goal() != Goal::DeviceLink);
        let whole = preprocess.map(|preprocess| Command {
            env: preprocess.env.clone(),
            circumstances: vec![method.to_string()],
            file_lists: lists.clone(),
            ..command
        });
        let report =
            self.run(&split.steps, whole.map(|it| self.step(it, vec![made.clone()])).as_ref())?;

        if let Some(name) = &call.depfile {
            let lists = lists.iter().map(|list| fs::read_to_string(list).cannot("read", list));
            let text = nvcc::depfile(
                &call.line,
                &call.output,
                &lists.collect::<Result<String>>()?,
                |file| self.absolute(file).is_file(),
            );
            files::replace(&self.absolute(name), &mut text.as_bytes(), false)?;
        }
        files::replace(&output, &mut File::open(&made).cannot("read", &made)?, false)?;
        let warnings = split.warnings.iter().map(|line| format!("{line}\n"));
        let stderr = warnings.chain([self.with_real_names(&report.log_of(&split.steps))]).collect();
        Ok(Some(Compiled { stderr, ..Compiled::after(&report) }))
    }

    /// The same for Clang's compile of CUDA or HIP.
    pub(super) fn split_offload(&self) -> Result<Option<Compiled>> {
        let call = self.call;
        if self.unit_id().is_none() {
            return Ok(None);
        }
        let mut args = self.args();
        if call.line.last("-o").is_none() {
            args.extend(["-o".into(), call.output.clone()]);
        }
        let mut command = self.command(args);
        command.file_lists.extend(call.depfile.iter().map(|name| self.absolute(name)));
        let (clang, probes) = (command.tool.clone(), &self.launcher.context.probes);
        let whole = self.step(command, vec![self.absolute(&call.output)]);
        let split = offload::split(vec![whole], &clang, &self.place.roots, probes)?;
        if !split.notes.is_empty() {
            return Ok(None);
        }
        let report = self.run(&split.steps, None)?;
        let warnings = split.warnings.iter().map(|line| format!("{line}\n"));
        let stderr = warnings.chain([report.log_of(&split.steps)]).collect();
        Ok(Some(Compiled { stderr, ..Compiled::after(&report) }))
    }

    /// The steps know a file of a relocatable project as `./src/a.cu`, which leads nowhere from the
    /// build folder.
    fn with_real_names(&self, log: &str) -> String {
        let project = &self.place.roots.project;
        let is_renamed = |rest: &str| {
            let ends = rest.match_indices([':', '(', '"']).map(|(at, _)| &rest[..at]);
            let is_ours = |name: &str| project.join(name).is_file();
            let is_as_given =
                |name: &str| Utf8Path::new(&self.call.source) == Utf8Path::new(".").join(name);
            self.place.is_relocatable
                && ends.take(3).any(|name| is_ours(name) && !is_as_given(name))
        };
        let (mut named, mut done) = (String::new(), 0);
        for (at, _) in log.match_indices("./") {
            let starts_word =
                log[..at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '"');
            if starts_word && is_renamed(&log[at + 2..]) {
                named.extend([&log[done..at], project.as_str()]);
                done = at + 1;
            }
        }
        named + &log[done..]
    }
}
