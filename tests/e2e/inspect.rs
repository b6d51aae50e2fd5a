//! `inspect`, against what ptxas and readelf say of the same files.

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Project, strings};

const KERNELS: &str = r#"
    //- gpukiln.toml
    project.name = "demo"
    //- k.cu
    namespace image_processing { namespace filters {
    template <class T, int N> __global__ void blur(T *pixels, unsigned long long, const T *const *) {
        __shared__ T tile[N];
        tile[threadIdx.x] = pixels[threadIdx.x];
        __syncthreads();
        pixels[threadIdx.x] = tile[N - 1 - threadIdx.x];
    }
    template __global__ void blur<float, 256>(float *, unsigned long long, const float *const *);
    } }
    __global__ void indexed(float *p, int n) {
        float a[20];
        for (int i = 0; i < 20; i++) a[i] = p[i];
        *p = a[n];
    }
    extern "C" __global__ void crowded(double *p, int n) {
        double a[20];
    #pragma unroll
        for (int i = 0; i < 20; i++) a[i] = p[i * n];
    #pragma unroll 1
        for (int k = 0; k < n; k++)
    #pragma unroll
            for (int i = 0; i < 20; i++) a[i] *= a[(i + 7) % 20];
    #pragma unroll
        for (int i = 0; i < 20; i++) p[i * n] = a[i];
    }
    //- host.cpp
    #include <string>
    std::string name(int n) { return std::string(n, 'x'); }
"#;

fn inspect(project: &Project, file: &str) -> Value {
    project.gpukiln(&format!("inspect --json {file}")).ok().never_says(&["warning"]).json()["files"]
        [0]
    .take()
}

/// Returns what the compilers print.
fn make(project: &Project, target: &str, script: &str) -> String {
    project.write("make.sh", script);
    project.gpukiln(&format!("exec --target {target} -- sh -e make.sh")).ok().stderr
}

#[test]
fn every_figure_of_a_kernel_is_what_ptxas_reported() {
    let report = Regex::new(
        r"function '(\w+)' for '(\w+)'\n.*\n +(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads\n.*Used (\d+) registers(?:.* (\d+) bytes smem)?",
    )
    .unwrap();
    let project = Project::new(KERNELS);
    // One compresses with LZ4 and one with zstd. The oldest does not mark its spills.
    for (target, cuda) in
        [("linux-cuda12.0", "12.0"), ("linux-cuda12", "12.9"), ("linux-cuda13", "13.0")]
    {
        let line = "nvcc -c k.cu -maxrregcount=24 -Xptxas -v -Xfatbin -compress-all \
                    -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90";
        let (log, file) = (make(&project, target, line), inspect(&project, "k.o"));
        let kernels = file["kernels"].as_array().unwrap();
        assert_eq!((report.captures_iter(&log).count(), kernels.len()), (6, 6), "{log}");
        for found in report.captures_iter(&log) {
            let kernel = kernels
                .iter()
                .find(|it| it["symbol"] == found[1] && it["arch"] == found[2])
                .unwrap();
            for (key, group) in
                ["stack", "spill_stores", "spill_loads", "registers", "shared"].into_iter().zip(3..)
            {
                let is_untold = cuda == "12.0" && key.starts_with("spill") && &found[3] != "0";
                let figure: u64 = found.get(group).map_or(0, |it| it.as_str().parse().unwrap());
                assert_eq!(
                    kernel[key],
                    json!((!is_untold).then_some(figure)),
                    "{cuda}: {key} of {kernel}"
                );
            }
        }
        assert!(kernels[0]["name"] == "crowded" && kernels[0]["spill_stores"] != 0, "{file}");
        assert_eq!(file["cuda"], cuda);
    }
}

#[test]
fn every_kind_of_file_says_what_it_holds_and_needs() {
    let project = Project::new(KERNELS);
    make(
        &project,
        "linux-cuda12",
        "nvcc -c k.cu -Xcompiler -fPIC -gencode arch=compute_80,code=sm_80 \
             -gencode arch=compute_90,code=compute_90
         mkdir pkg; nvcc -shared -Xcompiler -fPIC k.o host.cpp -o pkg/libk.so -cudart shared
         ar rc libk.a k.o
         nvcc -cubin k.cu -arch=sm_90a; nvcc -ptx k.cu -arch=compute_86; nvcc -fatbin k.cu -arch=lto_80 -rdc=true",
    );
    project.sh("echo 'x = 1' > pkg/a.py; python3 -m zipfile -c k.whl pkg").ok();
    for (name, kind) in [
        ("k.o", "object"),
        ("libk.a", "static library"),
        ("pkg/libk.so", "shared library"),
        ("k.whl", "wheel"),
    ] {
        let file = inspect(&project, name);
        assert_eq!(file["kind"], kind);
        assert_eq!(
            [&file["machine_code"], &file["ptx"]],
            [&json!(["sm_80"]), &json!(["compute_90"])]
        );
        assert_eq!(file["kernels"][2]["name"], "indexed(float*, int)");
        assert_eq!([&file["driver"], &file["ptx_version"]], ["525", "8.8"]);
    }
    let ways = |name: &str| {
        let file = inspect(&project, name);
        ["sm_75", "sm_86", "sm_90", "sm_120"].map(|arch| {
            let gpu = file["gpus"].as_array().unwrap().iter().find(|gpu| gpu["arch"] == arch);
            let way = |gpu: &Value| {
                if gpu["partly"] == true {
                    "partly".into()
                } else {
                    gpu["runs"].as_str().unwrap().to_owned()
                }
            };
            gpu.map(way).unwrap_or_default()
        })
    };
    assert_eq!(ways("k.o"), ["", "machine-code", "ptx", "ptx"]);
    assert_eq!(ways("pkg/libk.so"), ways("k.o"));
    assert_eq!(ways("k.cubin"), ["", "", "machine-code", ""]);
    assert_eq!(ways("k.ptx"), ["", "ptx", "ptx", "ptx"]);
    assert_eq!(inspect(&project, "k.cubin")["machine_code"], json!(["sm_90a"]));
    assert_eq!(inspect(&project, "k.fatbin")["lto"], json!(["lto_80"]));
    project.sh("python3 -m zipfile -c mixed.whl k.cubin k.ptx").ok();
    assert_eq!(ways("mixed.whl"), ["", "partly", "ptx", "partly"]);

    let wheel = inspect(&project, "k.whl");
    for (key, name) in [("glibc", "GLIBC"), ("glibcxx", "GLIBCXX")] {
        let newest =
            format!("readelf -V pkg/libk.so | grep -o '{name}_[0-9.]*' | sort -V | tail -1");
        assert_eq!(
            project.sh(&newest).stdout,
            format!("{name}_{}\n", wheel[key].as_str().unwrap())
        );
    }
    let needed = project
        .sh(r"readelf -d pkg/libk.so | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' | LC_ALL=C sort");
    assert_eq!(strings(&wheel["libraries"]), Vec::from_iter(needed.stdout.lines()));

    let text = project.gpukiln("inspect k.whl").ok().says(&["blur<float, 256>", "Ampere"]).stdout;
    assert!(text.lines().all(|line| line.len() <= 80), "{text}");
    project
        .gpukiln("inspect -v k.whl")
        .ok()
        .says(&["image_processing::filters::blur<float, 256>(float*,"]);

    // No damage is a reason to panic.
    let bytes = std::fs::read(project.path("k.cubin")).unwrap();
    for step in [3, 11, 61, 199, 997] {
        let mut damaged = bytes.clone();
        damaged.iter_mut().skip(64).step_by(step).for_each(|byte| *byte = !*byte);
        std::fs::write(project.path("damaged"), damaged).unwrap();
        assert!(matches!(project.gpukiln("inspect damaged").code, Some(0 | 2)));
    }
}

#[test]
fn files_without_gpu_code_and_files_that_are_not_built() {
    let project = Project::new(
        "//- gpukiln.toml\nproject.name = 'demo'\nbin.app.sources = 'a.c'\n//- a.c\nint main(void) { return 0; }",
    );
    project.gpukiln("inspect /bin/sh").ok().says(&["program", "none", "libc.so.6"]);
    project.build("--target mac-universal");
    let file = inspect(&project, "out/bin/app");
    assert_eq!(file["platforms"], json!(["macos aarch64", "macos x86_64"]));
    assert_eq!(file["libraries"], json!(["/usr/lib/libSystem.B.dylib"]));
    assert!(file["macos"].is_string());

    project.sh("head -c 300 /bin/sh > cut; mkfifo pipe; : > empty; truncate -s 5G huge").ok();
    for (name, message) in [
        ("a.c", "not a built file"),
        ("cut", "damaged"),
        ("empty", "not a built file"),
        ("pipe", "not a regular file"),
        ("out", "not a regular file"),
    ] {
        project.gpukiln(&format!("inspect {name}")).exits(2).says(&[name, message]);
    }
    project.gpukiln("inspect huge").exits(1).says(&["files of up to"]);
}
