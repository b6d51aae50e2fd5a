//! Clang as the compiler of HIP sources, with the machine's ROCm.

use std::sync::Arc;

use camino::Utf8PathBuf;
use gpukiln_base::{Error, Located, Question, Result, Version, files, folders};
use gpukiln_compilers::render::{self, words};
use gpukiln_compilers::{Flags, HipArch, Language, Profile, Split, offload};
use gpukiln_engine::{Step, Tool};

use super::{
    DeviceCode, DeviceCompiler, DeviceFile, DeviceLink, Kit, LinkJob, Making, Splitting, Unable,
};
use crate::facts::Facts;
use crate::toolchain::{Compiler, MAJORS, Workshop};

/// Names the file of one architecture among the device libraries, with `.bc` after it.
const ISA_LIBRARY: &str = "oclc_isa_version_";

#[derive(Debug)]
pub struct ClangHip {
    tool: Arc<Tool>,
    pub version: Version,
    /// The folder of the device libraries.
    libraries: Utf8PathBuf,
}

impl DeviceCompiler for ClangHip {
    /// Takes the first Clang that can compile with this ROCm's device libraries, which are bitcode of
    /// one LLVM.
    fn probe(workshop: &Workshop<'_>, facts: &Facts, kit: &Kit<'_>) -> Result<Self> {
        let (env, (rules, mut scope)) = (&workshop.context.env, workshop.rules_for(facts));
        scope.set("hip.root", kit.root);
        let own = scope.expand_all(&rules.hip_clangs)?.into_iter().map(Utf8PathBuf::from);
        let own = env.path("HIP_CLANG_PATH").map(|dir| dir.join("clang++")).into_iter().chain(own);
        let names =
            ["clang++".into()].into_iter().chain(MAJORS.rev().map(|it| format!("clang++-{it}")));
        let usual = own.filter(|path| path.is_file()).chain(names.flat_map(|it| env.which(&it)));
        let candidates = match workshop.named("HIPCXX", &workshop.target.recipe.tools.hip)? {
            Some(named) => vec![named],
            None => usual.map(|path| vec![path.into()]).collect(),
        };

        let (variables, mut complaints) = (&workshop.environment(facts)?, String::new());
        let shared = scope.expand_all(&rules.hip_libraries)?;
        for call in candidates {
            let Ok(clang) = Compiler::probe(workshop, &call, Language::Cxx, variables) else {
                continue;
            };
            let beside =
                clang.tool.include_dirs.iter().map(|dir| format!("{dir}/../amdgcn/bitcode"));
            let places = env.get("HIP_DEVICE_LIB_PATH").map(String::from).into_iter().chain(beside);
            let mut places = places.chain(shared.clone()).flat_map(folders);
            let Some(libraries) = places.find(|dir| dir.join("ocml.bc").is_file()) else {
                complaints += &format!("{}: there are no device libraries for it\n", call[0]);
                continue;
            };
            let args = vec![
                format!("--rocm-path={}", kit.root),
                format!("--rocm-device-lib-path={}", files::normalize(&libraries)),
                format!("--hip-version={}.{}.0", kit.version.major(), kit.version.minor()),
            ];
            let found = Self {
                tool: super::extend(&clang.tool, args, kit),
                version: clang.version,
                libraries,
            };
            let args = &[found.tool.args.clone(), found.trial_args()].concat();
            let stdin = "__attribute__((global)) void kernel() {}";
            let trial = Question { program: &found.tool.path, args, env: variables, stdin };
            match workshop.context.probes.ask(trial, &[&found.libraries.join("ocml.bc")])? {
                answer if answer.success => return Ok(found),
                answer => complaints += &format!("{}: {}", call[0], answer.stderr),
            }
        }
        Err(Error::unavailable(format!(
            "no Clang here compiles for HIP {} in {}",
            kit.version, kit.root
        ))
        .with_log(complaints)
        .hint(
            "install ROCm's compiler (on Debian and Ubuntu: hipcc), or name its clang++ in HIPCXX",
        ))
    }

    fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    fn language_name(&self) -> &'static str {
        "hip"
    }

    fn render(&self, flags: &Flags, profile: Profile) -> Vec<String> {
        [render::for_compiler(flags, Language::Hip, profile), flags.hip.clone()].concat()
    }

    fn render_code(&self, code: &DeviceCode<'_>) -> Result<Vec<String>, Unable> {
        if code.is_separable {
            return Err(Unable {
                message: "gpukiln cannot link separable HIP code".into(),
                hint: "define the device functions that several sources call in a header, or move the HIP sources to a library without `separable`",
            });
        }
        Ok(code.hip_archs.iter().map(|arch| format!("--offload-arch={arch}")).collect())
    }

    fn render_unit(&self, name: &str) -> Vec<String> {
        vec![offload::unit_id(name)]
    }

    fn making(&self, file: DeviceFile, code: &DeviceCode<'_>) -> Result<Making<'_>, Unable> {
        if file != DeviceFile::Fatbin {
            let hint = "use `kind = \"fatbin\"`, which gives a bundle that hipModuleLoad takes";
            return Err(Unable { message: "HIP has no PTX and no cubins".into(), hint });
        }
        let args = [words(["--cuda-device-only"]), self.render_code(code)?].concat();
        Ok(Making::Compile { args, mode: "-c" })
    }

    /// None of its code is relocatable.
    fn device_link(&self, _: &DeviceLink<'_>) -> Vec<LinkJob> {
        vec![]
    }

    fn split(&self, steps: Vec<Step>, splitting: &Splitting<'_>) -> Result<Split> {
        offload::split(steps, &self.tool, splitting.roots, splitting.probes)
    }
}

impl ClangHip {
    /// What follows `gfx` in each architecture that the device libraries have.
    fn isas(&self) -> Vec<String> {
        let files = files::children(&self.libraries);
        files
            .iter()
            .filter_map(|it| Some(it.file_stem()?.strip_prefix(ISA_LIBRARY)?.into()))
            .collect()
    }

    pub fn compiles_for(&self, arch: &HipArch) -> bool {
        self.libraries.join(format!("{ISA_LIBRARY}{}.bc", arch.isa())).is_file()
    }

    /// Refuses an architecture that this ROCm does not have.
    pub fn check(&self, arch: &Located<HipArch>) -> Result<()> {
        if self.compiles_for(arch) {
            return Ok(());
        }
        Err(Error::unavailable(format!(
            "this ROCm cannot compile for {arch}: it has gfx{}",
            self.isas().join(", gfx")
        ))
        .at(&arch.place)
        .hint("take it out of `hip-archs`, or set ROCM_PATH to a newer ROCm"))
    }

    fn trial_args(&self) -> Vec<String> {
        let isas = self.isas();
        let isa =
            isas.iter().find(|isa| isa.starts_with("90")).or(isas.first()).map_or("", |it| it);
        let arch = format!("--offload-arch=gfx{isa}");
        words([
            "-x",
            "hip",
            &arch,
            "--cuda-device-only",
            "-nogpuinc",
            "-emit-llvm",
            "-S",
            "-",
            "-o",
            "-",
        ])
    }
}
