//! NVIDIA's wheels as a source of packages.

use std::fs;

use crate::clang_cuda::SEPARABLE;
use crate::support::Project;

const WRITE_INDEX: &str = r##"
import hashlib, pathlib, zipfile
def wheel(name, version, files, needs=(), yanked=""):
    stem = name.replace("-", "_") + "-" + version
    folder = pathlib.Path("index", name)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (stem + "-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as archive:
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        about += "".join(f"Requires-Dist: {it}; extra == 'all'\n" for it in needs)
        archive.writestr(stem + ".dist-info/METADATA", about)
        archive.writestr(stem + ".dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        for file, text in files.items():
            archive.writestr(file, text)
    with open(folder / "index.html", "a") as page:
        page.write(f'<!DOCTYPE html><a href="{path.name}" {yanked}>{path.name}</a>')
for update, mark in enumerate(["", "", "data-yanked=broken"]):
    header = {"nvidia/cu13/include/part.h": f"#define UPDATE {update}", "../../escaped": ""}
    wheel("nvidia-part", f"7.{update}", header, yanked=mark)
    wheel("cuda-toolkit", f"13.5.{update}", {}, [f"nvidia-part==7.{update}.*"])
wheel("nvidia-part", "8.0", {})
"##;

/// A target whose toolkit is one small wheel from an index of the test's own.
fn with_small_index() -> Project {
    let project = Project::new(
        "//- gpukiln.toml
         project = { name = 'demo' }
         //- toolchains/small.toml
         source = 'system'
         cuda = { version = '13.5', source = 'managed' }
         //- recipes/compilers.toml
         programs = [{ cc = 'cc', cxx = 'c++' }]
         tools.nvcc = '${cuda.root}/bin/nvcc'
         parts.cuda.wheels = ['nvidia-part']",
    );
    project.write("write.py", WRITE_INDEX);
    project.write(
        "pip.conf",
        &format!("[global]\nindex-url = file://{}\n", project.path("index").display()),
    );
    project.sh("python3 write.py").ok();
    let (home, settings) = (project.path("home"), project.path("pip.conf"));
    let project = project.with_env("GPUKILN_HOME", home).with_env("PIP_CONFIG_FILE", settings);
    project.with_env("PIP_INDEX_URL", "").with_env("PIP_EXTRA_INDEX_URL", "")
}

#[test]
fn wheels_of_one_release_are_locked_by_hash_from_pips_index() {
    let project = with_small_index();
    let before = project.read("gpukiln.lock");
    project.gpukiln("lock --target small --offline").exits(1).says(&["--offline forbids"]);
    project.gpukiln("lock --target small").ok();
    let lock = project.read("gpukiln.lock");
    // Not the newest wheel, which is of another release, nor the one that was withdrawn.
    let wheel = "index/nvidia-part/nvidia_part-7.1-py3-none-any.whl";
    let hash = project.sh(&format!("sha256sum {wheel}")).ok().stdout[..64].to_owned();
    assert!(lock.contains("nvidia_part-7.1-") && lock.contains(&hash) && !lock.contains("://"));
    let mut lines = lock.lines();
    assert!(
        before.lines().all(|old| lines.any(|new| new == old)),
        "the other entries have changed"
    );

    // It has no nvcc, so a setup gets as far as the install.
    let install = || {
        project.sh("rm -rf home; $GPUKILN setup --target small --locked || cat home/prefixes/cuda-*/include/part.h")
    };
    install().ok().says(&["from NVIDIA's wheels", "#define UPDATE 1"]);
    assert_eq!(project.sh("find . -name escaped").ok().stdout, "");
    project.sh(&format!("echo more >> {wheel}")).ok();
    install().exits(1).says(&["not the file that gpukiln.lock names"]);
    fs::remove_file(project.path(wheel)).unwrap();
    install().exits(1).says(&["pip cannot get `nvidia_part==7.1`", "PIP_INDEX_URL"]);
}

#[test]
#[ignore = "downloads a gigabyte; .ci/full runs it"]
fn the_newest_cuda_builds_with_its_libraries_for_both_processors() {
    let project = Project::new(SEPARABLE);
    project.add(
        "//- libraries.cu
         #include <cublas_v2.h>
         #include <cuda.h>
         #include <nvml.h>
         #include <thrust/device_vector.h>
         int main(int count, char**) {
             if (count > 9) return cuInit(0) + nvmlInit() + thrust::device_vector<int>(1)[0];
             int major = 0;
             return cublasGetProperty(MAJOR_VERSION, &major) || major != 13;
         }",
    );
    project.edit("gpukiln.toml", "[test.runs]", "[bin.libraries]\nsources = ['libraries.cu']\nuses = ['cublas', 'cuda-driver', 'nvml']\n[test.runs]");
    for target in ["linux-cuda13+cuda13.5", "linux-cuda12-aarch64+cuda13.5"] {
        let test =
            project.gpukiln(&format!("test --target {target} --out out --cuda-archs 90")).ok();
        test.says(&["1 passed"]).never_says(&["warning", "runs whole"]);
        project.sh("readelf -d out/bin/libraries; ls out/lib; rm -r out").ok().says(&[
            "[libcuda.so.1]",
            "[libnvidia-ml.so.1]",
            "libcublasLt.so.13",
        ]);
    }
}

#[test]
#[ignore = "installs a Python; .ci/full runs it"]
fn a_machine_without_pip_gets_one() {
    let project = with_small_index();
    project.write("bin/python3", "#!/bin/sh\necho 'No module named pip' >&2; exit 1");
    project.sh("PATH=$PWD/bin:$PATH $GPUKILN lock --target small").ok().says(&["Installing pip"]);
    assert!(project.read("gpukiln.lock").contains("nvidia_part-7.1-"));
}
