//! Clang as the compiler of CUDA sources. Of the toolkit it takes the headers, ptxas, fatbinary and
//! nvlink.

use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Arch, Fingerprint, Result, Variables, files};
use gpukiln_compilers::render::{self, words};
use gpukiln_compilers::{
    Code, CudaArch, Flags, Language, Link, Profile, Split, ask, offload, options,
};
use gpukiln_engine::{Action, Command, Roots, Step, Tool};

use super::{
    DeviceCode, DeviceCompiler, DeviceFile, DeviceLink, Kit, LinkJob, Making, Splitting, Unable,
};
use crate::facts::Facts;
use crate::toolchain::Workshop;

/// The name of the prefix with empty headers for those that Clang includes and a toolkit may lack.
pub const STAND_INS: &str = "clang-cuda";

/// From here on, Clang's own way to link device code takes a program that is not packaged with it, and
/// makes objects that nvlink cannot read.
const NEW_DRIVER: u64 = 20;

#[derive(Debug)]
pub struct ClangCuda {
    tool: Arc<Tool>,
    host: Arc<Tool>,
    nvlink: Arc<Tool>,
    fatbinary: Fatbinary,
    /// The source of the object that registers linked device code.
    link_stub: Utf8PathBuf,
    include_dir: Option<Utf8PathBuf>,
    device_runtime: Option<Utf8PathBuf>,
    project: Utf8PathBuf,
    arch: Arch,
}

/// Joins PTX and cubins.
#[derive(Debug)]
pub struct Fatbinary(Arc<Tool>);

impl DeviceCompiler for ClangCuda {
    fn probe(workshop: &Workshop<'_>, facts: &Facts, kit: &Kit<'_>) -> Result<Self> {
        // conda's toolkit has the usual layout only below `targets`, and Debian's in `lib/cuda`.
        let own = kit.include_dir.and_then(Utf8Path::parent).unwrap_or(kit.root);
        let first = |places: &[Utf8PathBuf], sign: &str| {
            places.iter().find(|place| place.join(sign).exists()).cloned()
        };
        let home =
            first(&[own.into(), kit.root.join("lib/cuda")], "nvvm").unwrap_or(kit.root.into());
        let bin = kit.root.join("bin");
        let mut args = vec![format!("--cuda-path={home}"), format!("-B{bin}/")];
        // `compat` has judged the pair.
        args.push("-Wno-unknown-cuda-version".into());
        if facts.compiler_version().is_some_and(|it| it.major() >= NEW_DRIVER) {
            args.push("--no-offload-new-driver".into());
        }
        let cccl = kit.include_dir.map(|dir| dir.join("cccl")).filter(|dir| dir.is_dir());
        let stand_ins = workshop.prefixes.iter().filter(|prefix| prefix.name == STAND_INS);
        for dir in cccl.into_iter().chain(stand_ins.map(|prefix| prefix.path.clone())) {
            args.extend(words(["-idirafter", dir.as_str()]));
        }

        let helper = |name: &str| {
            let identity = Fingerprint::default().add(kit.identity.as_bytes()).add(name).finish();
            Arc::new(Tool::new(bin.join(name), identity))
        };
        let scattered = [bin.clone(), kit.root.join("lib/nvidia-cuda-toolkit/bin")];
        let libraries =
            [vec![own.join("lib"), own.join("lib64")], kit.host.library_dirs.clone()].concat();
        Ok(Self {
            tool: super::extend(kit.host, args, kit),
            host: kit.host.clone(),
            nvlink: helper("nvlink"),
            fatbinary: Fatbinary(helper("fatbinary")),
            link_stub: first(&scattered, "crt").unwrap_or(bin.clone()).join("crt/link.stub"),
            include_dir: kit.include_dir.map(Into::into),
            device_runtime: first(&libraries, "libcudadevrt.a")
                .map(|dir| dir.join("libcudadevrt.a")),
            project: workshop.project.into(),
            arch: facts.platform.arch,
        })
    }

    fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    fn language_name(&self) -> &'static str {
        "cuda"
    }

    fn render(&self, flags: &Flags, profile: Profile) -> Vec<String> {
        let own = options::for_clang(&flags.cuda, &self.project);
        [render::for_compiler(flags, Language::Cuda, profile), own].concat()
    }

    fn render_code(&self, code: &DeviceCode<'_>) -> Result<Vec<String>, Unable> {
        Ok([render::offload_archs(code.cuda_archs), relocatable(code)?].concat())
    }

    fn render_unit(&self, name: &str) -> Vec<String> {
        vec![offload::unit_id(name)]
    }

    fn making(&self, file: DeviceFile, code: &DeviceCode<'_>) -> Result<Making<'_>, Unable> {
        let (arch, mode) = match file {
            DeviceFile::Ptx(arch) => (arch, "-S"),
            DeviceFile::Cubin(arch) => (arch, "-c"),
            DeviceFile::Fatbin => {
                let archs = code.cuda_archs;
                let cubins = archs
                    .iter()
                    .filter(|it| it.code != Code::Virtual)
                    .map(|it| DeviceFile::Cubin(*it));
                let ptx =
                    archs.iter().filter(|it| it.has_ptx(archs)).map(|it| DeviceFile::Ptx(*it));
                return Ok(Making::Pack(cubins.chain(ptx).collect(), &self.fatbinary));
            }
        };
        let args = vec!["--cuda-device-only".into(), format!("--offload-arch=sm_{}", arch.name())];
        Ok(Making::Compile { args: [args, relocatable(code)?].concat(), mode })
    }

    fn device_link(&self, link: &DeviceLink<'_>) -> Vec<LinkJob> {
        let folder = Utf8PathBuf::from(format!("{}.nvlink", link.output));
        let mut archs = link.code.cuda_archs.to_vec();
        archs.dedup_by_key(|arch| arch.name());
        let mut jobs = Vec::from_iter(archs.iter().map(|&arch| self.nvlink(link, arch, &folder)));
        // Each architecture registers the same modules.
        let Some(registrations) = jobs.last().map(|job| job.outputs[1].clone()) else {
            return jobs;
        };

        let cubins = archs
            .iter()
            .zip(&jobs)
            .map(|(&arch, job)| (DeviceFile::Cubin(arch), job.outputs[0].clone()));
        let (cubins, embedded) = (Vec::from_iter(cubins), folder.join("link.fatbin.c"));
        let options = vec!["-link".into(), format!("--embedded-fatbin={embedded}")];
        jobs.push(LinkJob {
            name: "fatbinary".into(),
            command: self.fatbinary.command(options, &cubins, link.env),
            inputs: Some(cubins.into_iter().map(|(_, path)| path).collect()),
            outputs: vec![embedded.clone()],
        });

        let mut flags = Flags {
            system_includes: self.include_dir.iter().cloned().collect(),
            ..link.flags.clone()
        };
        let named = |name: &str, file: &Utf8Path| {
            format!("-D{name}=\"{}\"", file.file_name().unwrap_or_default())
        };
        flags.cxx.extend([
            named("FATBINFILE", &embedded),
            named("REGISTERLINKBINARYFILE", &registrations),
        ]);
        flags.cxx.extend(words([
            "-D__NV_EXTRA_INITIALIZATION=",
            "-D__NV_EXTRA_FINALIZATION=",
            "-D__CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__",
            "-w",
            "-iquote",
            folder.as_str(),
        ]));
        let mut args = render::for_compiler(&flags, Language::Cxx, link.profile);
        args.extend(words([
            "-x",
            "c++",
            "-c",
            self.link_stub.as_str(),
            "-o",
            link.output.as_str(),
        ]));
        jobs.push(LinkJob {
            name: String::new(),
            command: Command { reads: ask::COMPILER, ..Command::new(&self.host, args, link.env) },
            inputs: Some(vec![embedded, registrations]),
            outputs: vec![link.output.into()],
        });
        jobs
    }

    fn split(&self, mut steps: Vec<Step>, splitting: &Splitting<'_>) -> Result<Split> {
        steps.iter_mut().for_each(|step| self.keep_from_sources(step, splitting.roots));
        offload::split(steps, &self.tool, splitting.roots, splitting.probes)
    }
}

impl ClangCuda {
    /// Its outputs are the cubin and the list of modules to register.
    fn nvlink(&self, link: &DeviceLink<'_>, arch: CudaArch, folder: &Utf8Path) -> LinkJob {
        let name = format!("sm_{}", arch.name());
        let outputs = ["cubin", "reg.c"].map(|ending| folder.join(format!("link.{name}.{ending}")));
        let processor = if self.arch == Arch::Aarch64 { "AARCH64" } else { "X86_64" };
        let mut args =
            vec!["-m64".into(), format!("--arch={name}"), format!("-cpu-arch={processor}")];
        args.extend(words([
            "-o",
            outputs[0].as_str(),
            "--register-link-binaries",
            outputs[1].as_str(),
        ]));
        args.extend(link.objects.iter().map(|object| render::operand(object)));
        let runtime = self.device_runtime.clone().map(Link::File);
        args.extend(link.libraries.iter().chain(&runtime).flat_map(render::link));
        let command = Command::new(&self.nvlink, args, link.env);
        LinkJob { name: format!("nvlink {name}"), command, inputs: None, outputs: outputs.into() }
    }

    /// nvlink writes the time of each source that it finds into line information, and fatbinary the
    /// names that it is given. So they run in the folder of their output.
    fn keep_from_sources(&self, step: &mut Step, roots: &Roots) {
        let Action::Run(command) = &mut step.action else { return };
        let is_helper =
            [&self.nvlink, &self.fatbinary.0].iter().any(|it| Arc::ptr_eq(it, &command.tool));
        let Some(folder) = step.outputs.first().and_then(|it| it.parent()).filter(|_| is_helper)
        else {
            return;
        };
        for arg in &mut command.args {
            if let Some((option, path)) = arg.find(roots.build.as_str()).map(|at| arg.split_at(at))
            {
                *arg = format!(
                    "{option}{}",
                    files::relative(&roots.absolute(path), &roots.absolute(folder))
                );
            } else if step.inputs.iter().any(|input| render::operand(input) == *arg) {
                *arg = roots.absolute(&*arg).into();
            }
        }
        command.cwd = Some(folder.into());
    }
}

fn relocatable(code: &DeviceCode<'_>) -> Result<Vec<String>, Unable> {
    if code.has_lto {
        return Err(Unable {
            message: "`device-lto` takes nvcc, and this target compiles CUDA with Clang".into(),
            hint: "use `separable`, and keep `device-lto` to a variant with `when = { cuda-compiler = \"nvcc\" }`",
        });
    }
    Ok(Vec::from_iter(code.is_separable.then(|| "-fgpu-rdc".into())))
}

impl Fatbinary {
    /// The command that makes a file of its own from `parts`.
    pub fn pack(
        &self,
        parts: &[(DeviceFile, Utf8PathBuf)],
        output: &Utf8Path,
        env: &Arc<Variables>,
    ) -> Command {
        self.command(vec![format!("--create={output}")], parts, env)
    }

    fn command(
        &self,
        mut args: Vec<String>,
        parts: &[(DeviceFile, Utf8PathBuf)],
        env: &Arc<Variables>,
    ) -> Command {
        args.insert(0, "-64".into());
        args.extend(parts.iter().filter_map(|(file, path)| {
            let (kind, arch) = match file {
                DeviceFile::Ptx(arch) => ("ptx", arch),
                DeviceFile::Cubin(arch) => ("elf", arch),
                DeviceFile::Fatbin => return None,
            };
            Some(format!("--image3=kind={kind},sm={},file={path}", arch.name()))
        }));
        Command::new(&self.0, args, env)
    }
}
