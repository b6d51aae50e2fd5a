//! The variables by which Make, CMake, Autoconf, Meson and pip's builds find a toolchain.

use std::collections::BTreeMap;

use camino::Utf8Path;
use gpukiln_base::Env;

use super::{Additions, Layout, PREFIX_NAME, toolchain_file};
use crate::facts::Source;

/// Changes to an environment; `None` takes a variable away.
pub type Changes = BTreeMap<String, Option<String>>;

/// These would quietly mix another toolchain's headers, libraries or flags into a managed one.
const FOREIGN: &[&str] = &[
    "COMPILER_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "GCC_EXEC_PREFIX",
    "LIBRARY_PATH",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
    "NVCC_PREPEND_FLAGS",
];

/// CMake wants these before it reads a toolchain file, and so also takes them from the environment.
const EARLY_IN_CMAKE: &[&str] = &["CMAKE_POLICY_VERSION_MINIMUM"];

pub fn changes(additions: &Additions<'_>, layout: &Layout, env: &Env) -> Changes {
    let setup = additions.setup;
    let mut changes = Changes::new();
    let mut set = |names: &[&str], value: &str| {
        changes.extend(names.iter().map(|name| (name.to_string(), Some(value.to_owned()))));
    };
    set(&["GPUKILN_TARGET"], &setup.facts.target);
    set(&["PATH"], &search_path(additions, layout, env));
    set(&["CC", "OMPI_CC", "MPICH_CC"], layout.cc.as_str());
    set(&["CXX", "OMPI_CXX", "MPICH_CXX"], layout.cxx.as_str());
    set(&["CMAKE_TOOLCHAIN_FILE"], layout.toolchain_file.as_str());
    for (name, path) in additions.tools_in(&layout.root) {
        if ["ar", "nm", "ranlib", "strip"].contains(&name) {
            set(&[&name.to_uppercase()], path.as_str());
        }
    }
    if !setup.is_native() {
        // `cc` on the new PATH is the cross compiler.
        for (variable, name) in [("CC_FOR_BUILD", "cc"), ("CXX_FOR_BUILD", "c++")] {
            let own = env.which_all(name).into_iter().find(|it| !super::is_in_environment(it));
            own.filter(|_| env.get(variable).is_none()).inspect(|it| set(&[variable], it.as_str()));
        }
    }
    if let Some(macos) = setup.facts.version("macos") {
        set(&["MACOSX_DEPLOYMENT_TARGET"], &macos.to_string());
    }
    if setup.toolchain.cuda.is_some() {
        set(
            &["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT"],
            layout.cuda_home.as_str(),
        );
        set(&["NVCC", "CUDACXX"], layout.cuda_home.join("bin/nvcc").as_str());
        set(&[additions.clang_cuda().map_or("CUDAHOSTCXX", |_| "CUDACXX")], layout.cxx.as_str());
    }
    if !setup.archs.is_empty() {
        set(&["CUDAARCHS"], &toolchain_file::architectures(additions));
        set(&["TORCH_CUDA_ARCH_LIST"], &torch_architectures(additions));
    }
    for (name, value) in setup.fixes.iter().flat_map(|fix| &fix.remedy.cmake) {
        if EARLY_IN_CMAKE.contains(&name.as_str()) {
            set(&[name], value);
        }
    }
    if setup.facts.source == Source::Managed {
        // pkg-config's own default is the machine's libraries, so the list is never empty.
        let toolkit = setup.toolchain.cuda.as_ref().map_or(&layout.root, |cuda| &cuda.root);
        let roots = [&**toolkit].into_iter().chain(additions.roots());
        let dirs = roots.map(|root| format!("{root}/lib/pkgconfig:{root}/share/pkgconfig"));
        set(&["PKG_CONFIG_LIBDIR"], &dirs.collect::<Vec<_>>().join(":"));
        let present = FOREIGN.iter().filter(|name| env.get(name).is_some());
        changes.extend(present.map(|name| (name.to_string(), None)));
    }
    changes
}

fn search_path(additions: &Additions<'_>, layout: &Layout, env: &Env) -> String {
    let setup = additions.setup;
    let mut dirs = vec![layout.root.join("bin")];
    dirs.extend(setup.toolchain.cuda.iter().map(|_| layout.cuda_home.join("bin")));
    // A library's programs, such as mpicc and protoc, only run where the library does.
    let runnable = additions.dependencies.iter().filter(|dependency| {
        dependency.prefix.is_some() && (dependency.request.is_tool() || setup.is_native())
    });
    dirs.extend(runnable.filter_map(|dependency| dependency.bin_dir()).filter(|dir| dir.is_dir()));

    // What an earlier `gpukiln env` put there would outlive a change of target.
    let earlier = layout.root.with_file_name(format!("{PREFIX_NAME}-"));
    let ambient = env.get("PATH").unwrap_or("/usr/bin:/bin").split(':');
    let ambient = ambient.filter(|dir| {
        !dir.starts_with(earlier.as_str()) && !dirs.iter().any(|ours| ours == Utf8Path::new(dir))
    });
    dirs.iter().map(|dir| dir.as_str()).chain(ambient).collect::<Vec<_>>().join(":")
}

/// As in `8.0;9.0a+PTX`.
fn torch_architectures(additions: &Additions<'_>) -> String {
    let archs = &additions.setup.archs;
    let names = archs.iter().map(|arch| {
        let suffix = arch.suffix.map(String::from).unwrap_or_default();
        let ptx = if arch.has_ptx(archs) { "+PTX" } else { "" };
        format!("{}.{}{suffix}{ptx}", arch.number / 10, arch.number % 10)
    });
    names.collect::<Vec<_>>().join(";")
}
