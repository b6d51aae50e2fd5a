//! nvcc.

use std::sync::Arc;

use gpukiln_base::{Fingerprint, Result};
use gpukiln_compilers::nvcc::{self, Splitter};
use gpukiln_compilers::{Flags, Profile, Split, ask, render};
use gpukiln_engine::{Command, Step, Tool};

use super::{
    DeviceCode, DeviceCompiler, DeviceFile, DeviceLink, Kit, LinkJob, Making, Splitting, Unable,
};
use crate::facts::Facts;
use crate::toolchain::Workshop;

#[derive(Debug)]
pub struct Nvcc {
    tool: Arc<Tool>,
    host: Arc<Tool>,
    has_depfiles: bool,
}

impl DeviceCompiler for Nvcc {
    fn probe(workshop: &Workshop<'_>, facts: &Facts, kit: &Kit<'_>) -> Result<Self> {
        let mut identity = Fingerprint::default();
        identity.add(kit.identity.as_bytes()).add(kit.host.identity.as_bytes());
        let tool = Tool {
            include_dirs: kit.include_dir.into_iter().map(Into::into).collect(),
            ..Tool::new(kit.program, identity.finish())
        };
        let has_depfiles = workshop.rules_for(facts).0.nvcc_depfiles == Some(true);
        Ok(Self { tool: Arc::new(tool), host: kit.host.clone(), has_depfiles })
    }

    fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }

    fn is_nvcc(&self) -> bool {
        true
    }

    fn language_name(&self) -> &'static str {
        "cu"
    }

    fn has_depfiles(&self) -> bool {
        self.has_depfiles
    }

    fn render(&self, flags: &Flags, profile: Profile) -> Vec<String> {
        let mut flags = flags.clone();
        flags.system_includes.retain(|dir| !self.tool.include_dirs.contains(dir));
        render::for_nvcc(&flags, profile, &self.host.path, &self.host.args)
    }

    fn render_code(&self, code: &DeviceCode<'_>) -> Result<Vec<String>, Unable> {
        Ok([render::gencodes(code.cuda_archs, code.has_lto), relocatable(code)].concat())
    }

    fn making(&self, file: DeviceFile, code: &DeviceCode<'_>) -> Result<Making<'_>, Unable> {
        let single = |name: String| [vec![format!("-arch={name}")], relocatable(code)].concat();
        let (args, mode) = match file {
            DeviceFile::Ptx(arch) => (single(format!("compute_{}", arch.name())), "-ptx"),
            DeviceFile::Cubin(arch) => (single(format!("sm_{}", arch.name())), "-cubin"),
            DeviceFile::Fatbin => (self.render_code(code)?, "-fatbin"),
        };
        Ok(Making::Compile { args, mode })
    }

    fn device_link(&self, link: &DeviceLink<'_>) -> Vec<LinkJob> {
        let mut args = self.render(link.flags, link.profile);
        args.extend(render::gencodes(link.code.cuda_archs, false));
        args.extend(link.code.has_lto.then(|| "-dlto".to_owned()));
        args.push("-dlink".into());
        args.extend(link.objects.iter().map(|object| render::operand(object)));
        args.extend(link.libraries.iter().flat_map(render::link));
        args.extend(["-o".to_owned(), link.output.to_string()]);
        let command = Command { reads: ask::COMPILER, ..Command::new(&self.tool, args, link.env) };
        vec![LinkJob {
            name: String::new(),
            command,
            inputs: None,
            outputs: vec![link.output.into()],
        }]
    }

    fn split(&self, steps: Vec<Step>, splitting: &Splitting<'_>) -> Result<Split> {
        let Splitting { probes, roots, classes, shortcuts } = *splitting;
        let (nvcc, host) = (&self.tool, &self.host);
        let splitter =
            Splitter { nvcc, host, probes, roots, classes, shortcuts, lists_headers: false };
        Ok(nvcc::split(steps, &splitter)?.0)
    }
}

fn relocatable(code: &DeviceCode<'_>) -> Vec<String> {
    Vec::from_iter(code.is_separable.then(|| "-rdc=true".to_owned()))
}
