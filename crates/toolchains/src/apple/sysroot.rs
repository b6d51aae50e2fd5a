//! Puts together what stands in for Apple's SDK on Linux: the C and C++ libraries and the OpenCL
//! framework, as headers and text stubs.
//!
//! It is made from installed packages and never shipped, because the C headers are Apple's.

use std::fs;
use std::os::unix::fs::symlink;

use camino::Utf8Path;
use gpukiln_base::{Error, IoContext, Result, files};
use regex::Regex;
use walkdir::WalkDir;

use super::tbd::Stub;

/// Changes whenever [`generate`] would write something else.
pub const REVISION: u32 = 2;

/// The name of its prefix, and in order those of the package sets that it is made from.
pub const PREFIX_NAME: &str = "sysroot";
pub const SOURCES: [&str; 2] = ["libcxx", "sdk"];

const OPENCL: &str = "/System/Library/Frameworks/OpenCL.framework/Versions/A/OpenCL";

/// The installed prefixes that a sysroot is made from.
pub struct Sources<'a> {
    /// Has Zig's copy of the C library's headers, and the headers of libc++ and OpenCL.
    pub sdk: &'a Utf8Path,
    /// Has libc++ for the target's architecture.
    pub libcxx: &'a Utf8Path,
}

/// Fills the folder `out` with a sysroot for one architecture.
pub fn generate(sources: &Sources<'_>, out: &Utf8Path) -> Result<()> {
    c_library(&sources.sdk.join("lib/zig/libc"), out)?;
    cxx_library(sources, out)?;
    opencl(&sources.sdk.join("include/CL"), &out.join("System/Library/Frameworks/OpenCL.framework"))
}

fn c_library(zig: &Utf8Path, out: &Utf8Path) -> Result<()> {
    copy_tree(&zig.join("include/any-macos-any"), &out.join("usr/include"))?;
    let stub = read(&zig.join("darwin/libSystem.tbd"))?;
    files::write_atomically(&out.join("usr/lib/libSystem.tbd"), stub)?;
    for name in ["c", "dl", "m", "pthread"] {
        let link = out.join(format!("usr/lib/lib{name}.tbd"));
        symlink("libSystem.tbd", &link).cannot("create", &link)?;
    }

    // Clang reads the SDK's version here, and wants more keys than Zig keeps.
    let settings = zig.join("darwin/SDKSettings.json");
    let version: serde_json::Value = serde_json::from_str(&read(&settings)?).unwrap_or_default();
    let version = version["MinimalDisplayName"]
        .as_str()
        .ok_or_else(|| Error::failed(format!("{settings} does not name a macOS release")))?;
    let settings = serde_json::json!({
        "CanonicalName": format!("macosx{version}"),
        "MaximumDeploymentTarget": format!("{version}.99"),
        "Version": version,
    });
    files::write_atomically(&out.join("SDKSettings.json"), settings.to_string())
}

/// Programs use the libc++ that comes with macOS. Its headers know which release has which
/// symbol, so the stub may list those of a newer one.
fn cxx_library(sources: &Sources<'_>, out: &Utf8Path) -> Result<()> {
    copy_tree(&sources.sdk.join("include/c++"), &out.join("usr/include/c++"))?;
    let path = sources.libcxx.join("lib/libc++.1.dylib");
    let library = fs::read(&path).cannot("read", &path)?;
    let stub = Stub::of_library("/usr/lib/libc++.1.dylib", &library)
        .map_err(|cause| Error::failed(format!("cannot read the symbols of {path}: {cause}")))?;
    files::write_atomically(&out.join("usr/lib/libc++.tbd"), stub.to_string())
}

/// Khronos's headers, made to act as Apple's do: they are found only as `<OpenCL/...>`, and end at
/// OpenCL 1.2 whichever version a source asks for.
fn opencl(khronos: &Utf8Path, framework: &Utf8Path) -> Result<()> {
    let mut stub = Stub { install_name: OPENCL, ..Stub::default() };
    for name in ["cl.h", "cl_ext.h", "cl_gl.h", "cl_gl_ext.h", "cl_platform.h", "opencl.h"] {
        let text = read(&khronos.join(name))?;
        if ["cl.h", "cl_gl.h"].contains(&name) {
            stub.symbols.extend(functions_of_opencl_1(&text).map(|name| format!("_{name}")));
        }
        let path = framework.join("Headers").join(name);
        files::write_atomically(&path, text.replace("<CL/", "<OpenCL/"))?;
    }
    let versions = ["1_0", "1_1", "1_2"].map(|version| {
        [format!("CL_VERSION_{version}"), format!("CL_USE_DEPRECATED_OPENCL_{version}_APIS")]
    });
    let defines =
        versions.iter().flatten().map(|name| format!("#ifndef {name}\n#define {name} 1\n#endif\n"));
    let header = defines.chain(old_macro_names()).collect::<String>();
    files::write_atomically(&framework.join("Headers/cl_version.h"), header)?;
    files::write_atomically(&framework.join("OpenCL.tbd"), stub.to_string())
}

/// Apple's headers are from before Khronos renamed its `CL_EXT_*FIX` macros, and code relies on that.
fn old_macro_names() -> impl Iterator<Item = String> {
    let suffixes = ["1_0", "1_1", "1_2", "1_0_DEPRECATED", "1_1_DEPRECATED"];
    let names = suffixes.map(|version| format!("SUFFIX__VERSION_{version}"));
    let names = names.into_iter().chain(["PREFIX__VERSION_1_1_DEPRECATED".to_owned()]);
    names.map(|name| format!("#define CL_EXT_{name} CL_API_{name}\n"))
}

/// A declaration ends with a macro that names the version that brought it. Extensions are left out.
fn functions_of_opencl_1(header: &str) -> impl Iterator<Item = &str> {
    let declaration = Regex::new(r"CL_API_CALL\s+(cl\w+)\s*\([^;]*SUFFIX__VERSION_1_\d\w*;")
        .expect("the pattern is fixed");
    let names: Vec<_> = declaration.captures_iter(header).map(|found| found.extract()).collect();
    names.into_iter().map(|(_, [name])| name).filter(|name| !name.ends_with("KHR"))
}

fn read(path: &Utf8Path) -> Result<String> {
    fs::read_to_string(path).cannot("read", path)
}

fn copy_tree(from: &Utf8Path, to: &Utf8Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_links(true) {
        let entry = entry.map_err(std::io::Error::from).cannot("read", from)?;
        let copy = to.as_std_path().join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir_all(&copy).cannot("create", copy.display())?;
        } else {
            fs::copy(entry.path(), &copy).cannot("write", copy.display())?;
        }
    }
    Ok(())
}
