//! Checks OpenCL kernels with Clang at build time, long before a driver would see them.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Context, Error, Fingerprint, Question, Result, Text, files};
use gpukiln_compilers::render;
use gpukiln_engine::{Action, Command, Guard, Inspection, Step, Tool};
use gpukiln_toolchains::{Family, Scope, Setup};

use crate::manifest::{Manifest, Settings};
use crate::plan::{PlannedStep, StepKind};

/// The dependency that brings a Clang for this alone.
const RECIPE: &str = "opencl-clang";

/// The first is what a driver assumes when it is given no `-cl-std`.
const VERSIONS: [&str; 5] = ["1.2", "2.0", "3.0", "1.0", "1.1"];

/// For a device of no vendor's. Before version 13, Clang must be told to declare the built-ins.
const GENERIC: [&str; 6] =
    ["--target=spir64", "-x", "cl", "-Xclang", "-finclude-default-header", "-fsyntax-only"];

/// The check of one product's kernels.
pub struct KernelCheck(Command);

impl KernelCheck {
    /// `None` where it is turned off, or no Clang is at hand.
    pub fn new(
        context: &Context,
        manifest: &Manifest,
        setup: &Setup,
        scope: &Scope,
        settings: &Settings,
        include_dirs: &[Utf8PathBuf],
    ) -> Result<Option<Self>> {
        let version = version(manifest, settings.cl_std.as_ref())?;
        // One driver's own options mean nothing to another compiler.
        let is_portable = |option: &String| {
            !["-cl-nv-", "-cl-intel-", "-cl-arm-"].iter().any(|vendor| option.starts_with(vendor))
        };
        let options = scope.expand_all(&settings.clflags)?.into_iter().filter(is_portable);
        if settings.check_kernels == Some(false) {
            return Ok(None);
        }
        let Some(clang) = find_clang(context, setup)? else {
            if settings.check_kernels.is_none() || !setup.toolchain.is_present {
                return Ok(None);
            }
            return Err(Error::unavailable(
                "`check-kernels = true` needs a Clang, and there is none",
            )
            .at(settings.kernels.first().and_then(|pattern| pattern.place.as_ref()))
            .hint(format!("install clang, or add `{RECIPE}` to `uses` to have one installed")));
        };
        let mut args = GENERIC.map(String::from).to_vec();
        args.push(format!("-cl-std=CL{version}"));
        args.extend(include_dirs.iter().map(|dir| format!("-I{}", render::operand(dir))));
        args.extend(options);
        let guards = vec![Arc::new(Advice { version }) as _];
        Ok(Some(Self(Command { guards, ..Command::new(&clang, args, &setup.toolchain.env) })))
    }

    /// Checks the file as it was written, so that errors are at its own lines.
    pub fn step(
        &self,
        product: String,
        symbol: &str,
        kernel: &Utf8Path,
        stamp: Utf8PathBuf,
    ) -> PlannedStep {
        let depfile = format!("{stamp}.d");
        let mut command = self.0.clone();
        command.args.extend(["-MD".into(), "-MF".into(), depfile.clone(), render::operand(kernel)]);
        (command.reads, command.depfile) = (gpukiln_compilers::ask::COMPILER, Some(depfile.into()));
        command.stdout = Some(stamp.clone());
        Step {
            inputs: vec![kernel.to_owned()],
            outputs: vec![stamp],
            estimate: 100,
            ..StepKind::CheckKernel { product }.step(symbol, kernel.as_str(), Action::Run(command))
        }
    }
}

/// `cl-std`, or else the oldest version that the manifest's minimum for OpenCL allows.
fn version(manifest: &Manifest, written: Option<&Text>) -> Result<&'static str> {
    if let Some(written) = written {
        let number = written.trim_start_matches(['C', 'L', 'c', 'l']);
        let known = VERSIONS.into_iter().find(|version| *version == number);
        return known.ok_or_else(|| written.unknown("OpenCL C version", VERSIONS));
    }
    let opencl = manifest.dependencies.get("opencl");
    let is_allowed = |version: &&str| {
        let minimum = opencl.and_then(|spec| spec.version.as_ref());
        minimum.zip(version.parse().ok()).is_none_or(|(minimum, it)| minimum.0.matches(&it))
    };
    Ok(VERSIONS.into_iter().find(is_allowed).unwrap_or(VERSIONS[0]))
}

/// The project's own choice, else the target's compiler, else one on `PATH`.
fn find_clang(context: &Context, setup: &Setup) -> Result<Option<Arc<Tool>>> {
    if let Some(dependency) = setup.dependencies.get(RECIPE) {
        return Ok(dependency.program.clone());
    }
    let cc = &setup.toolchain.cc;
    let reads_opencl = |program: &Utf8Path| {
        let args: Vec<String> = GENERIC.into_iter().chain(["-"]).map(String::from).collect();
        let stdin = "kernel void k(global int *a) { a[get_global_id(0)] = 0; }";
        let question = Question { program, args: &args, env: &setup.toolchain.env, stdin };
        context.probes.remember("reads OpenCL", &question.fingerprint(), || {
            Ok((question.ask().is_ok_and(|answer| answer.success), vec![program.to_owned()]))
        })
    };
    if setup.facts.family != Family::Gcc && cc.path.is_file() && reads_opencl(&cc.path)? {
        return Ok(Some(Arc::new(Tool::new(&cc.path, cc.identity))));
    }
    match context.env.which("clang") {
        Some(clang) if reads_opencl(&clang)? => {
            let identity = context.probes.identify(&[files::real_path(&clang)])?;
            Ok(Some(Arc::new(Tool::new(clang, identity))))
        }
        _ => Ok(None),
    }
}

/// A kernel may be right and still fail here, if the check is not told what the driver is told.
struct Advice {
    version: &'static str,
}

impl Guard for Advice {
    fn describe(&self, key: &mut Fingerprint) {
        key.add("kernel advice").add(self.version);
    }

    fn inspect(&self, run: &Inspection<'_>) -> Result<()> {
        let Some(log) = run.failure else { return Ok(()) };
        let (kernel, version) = (&run.step.subject, self.version);
        Err(Error::failed(format!("{kernel} does not compile as OpenCL C {version}"))
            .with_log(log)
            .hint(
                "if the program gives it another version or options when it runs, name them in \
                 `cl-std` and `clflags`; `check-kernels = false` turns this check off",
            ))
    }
}
