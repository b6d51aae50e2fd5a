//! Dependencies, from conda-forge and from the system.

use crate::support::Project;

const GCC: &str = "--target linux-gcc";
const CUDA: &str = "--target linux-cuda12";
const HOST: &str = "--target host";

/// One program, `out/bin/app`, that uses these names.
fn app(dependencies: &str, uses: &[&str], file: &str, source: &str) -> Project {
    let project = Project::new("");
    project.write(file, source);
    project.write(
        "gpukiln.toml",
        &format!(
            "[project]\nname = 'demo'\n[dependencies]\n{dependencies}\n\
             [bin.app]\nsources = ['{file}']\nuses = {uses:?}\n"
        ),
    );
    project
}

/// Installs these and gives the value of `variable`, so that real packages can play the system's.
fn installed(dependencies: &str, uses: &[&str], flags: &str, variable: &str) -> String {
    let project = app(
        dependencies,
        uses,
        "main.c",
        "#include <stdio.h>\nint main(void) { printf(\"%s\", VALUE); }",
    );
    project.edit(
        "gpukiln.toml",
        "[bin.app]",
        &format!("[bin.app]\ndefines = ['VALUE=\"{variable}\"']"),
    );
    project.edit("gpukiln.toml", "[bin.app]", "[bin.app]\nldflags = ['-Wl,--as-needed']");
    project.build(flags);
    project.sh("out/bin/app").ok().stdout
}

const FILESYSTEM: &str = r#"
    #include <boost/filesystem/path.hpp>
    #include <cstdio>
    int main() { std::puts(boost::filesystem::path("a/b/../c").lexically_normal().c_str()); }
"#;

#[test]
fn boost_components_are_linked_and_shipped() {
    let boost = "boost = { version = '1.56', components = ['filesystem', 'system'] }";
    let project = app(boost, &["boost"], "main.cpp", FILESYSTEM);
    project.build(GCC);
    project
        .sh("mv out moved; ldd moved/bin/app; moved/bin/app")
        .says(&["../lib/libboost_filesystem", "a/c\n"]);

    project.edit("gpukiln.toml", "'filesystem'", "'filesytem'");
    project
        .gpukiln(&format!("build {GCC}"))
        .exits(2)
        .says(&["toml:4", "did you mean `filesystem`?"]);
}

#[test]
fn a_system_library_is_held_to_the_minimums_of_the_manifest_and_the_target() {
    let project = app(
        "boost = '1.70'",
        &["boost"],
        "main.c",
        "#include <boost/version.hpp>\nint main(void) {}",
    );
    let root = project.path("boost");
    let project = project.with_env("BOOST_ROOT", root);
    let build = |version: u32, flags: &str| {
        project.write(
            "boost/include/boost/version.hpp",
            &format!("#define BOOST_VERSION {version}\n"),
        );
        project.gpukiln(&format!("build {flags}"))
    };
    build(106501, HOST).exits(1).says(&[
        "found boost 1.65.1",
        "the manifest needs >=1.70",
        "toml:4",
    ]);
    build(107400, HOST).ok();
    project.write("toolchains/strict.toml", "extends = 'host'\nminimums = { boost = '1.80' }\n");
    build(107400, "--target strict")
        .exits(1)
        .says(&["found boost 1.74", "the target strict needs"]);
}

#[test]
fn threads_and_openmp_come_with_the_compiler() {
    let source = r#"
        #include <omp.h>
        #include <pthread.h>
        int main(void) {
            int count = 0;
            #pragma omp parallel num_threads(3) reduction(+ : count)
            count += pthread_self() != 0;
            return count;
        }
    "#;
    let project = app("openmp = '4.5'", &["openmp", "threads"], "main.c", source);
    for flags in [HOST, GCC, "--target linux-clang"] {
        project.build(flags);
        project.sh("out/bin/app").exits(3);
    }
    project.edit("gpukiln.toml", "'4.5'", "'99'");
    project.gpukiln(&format!("build {HOST}")).exits(1).says(&["found openmp ", "needs >=99"]);
}

#[test]
fn opencl_is_linked_but_never_shipped() {
    let source = "#include <CL/cl.h>\nint main(void) { return clGetPlatformIDs(0, 0, 0); }";
    let root = installed("", &["opencl"], GCC, "${opencl.root}");
    let project =
        app("opencl = '1.2'", &["opencl"], "main.c", source).with_env("OPENCL_ROOT", root);
    for flags in [GCC, HOST] {
        project.build(flags);
        project.sh("readelf -d out/bin/app").says(&["libOpenCL.so.1"]);
        project.sh("find out").ok().never_says(&["OpenCL"]);
    }
}

const RANKS: &str = r#"
    //- gpukiln.toml
    [project]
    name = "demo"

    [dependencies]
    mpi = "3.0"

    [test.ranks]
    sources = ["ranks.cpp"]
    uses = ["mpi"]
    needs = { mpi-ranks = 3 }
    timeout = 120
    //- ranks.cpp
    #include <mpi.h>
    #include <stdio.h>
    int main() {
        char library[MPI_MAX_LIBRARY_VERSION_STRING];
        int one = 1, ranks, length;
        MPI_Init(0, 0);
        MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        MPI_Get_library_version(library, &length);
        printf("%d ranks of %.8s\n", ranks, library);
        MPI_Finalize();
    }
"#;

#[test]
fn the_systems_open_mpi_is_found_by_its_variable_or_its_wrapper() {
    let root = installed("", &["mpi"], GCC, "${mpi.root}");
    let project = Project::new(RANKS).with_env("OMPI_MCA_btl", "self,sm");
    let test = format!("'{}' test -v {HOST}", env!("CARGO_BIN_EXE_gpukiln"));
    for setting in [format!("MPI_HOME='{root}'"), format!("PATH='{root}/bin':$PATH")] {
        project.sh(&format!("{setting} {test}")).ok().says(&["3 ranks of Open MPI"]);
    }
}

#[test]
fn the_systems_mpich_runs_under_its_own_launcher() {
    let root = installed("mpi = { conda = 'mpich=4.3' }", &["mpi"], GCC, "${mpi.root}");
    let project = Project::new(RANKS).with_env("MPI_HOME", root).with_env("UCX_TLS", "self,sm");
    project.gpukiln(&format!("test -v {HOST}")).ok().says(&["3 ranks of MPICH"]);
}

#[test]
fn without_a_launcher_a_test_that_needs_ranks_is_skipped() {
    let project = Project::new(RANKS);
    project.write("ranks.cpp", "int main() { return 1; }");
    project.write("recipes/deps/mpi.toml", "header = 'stdio.h'\nlauncher = ['no-such-launcher']\n");
    let skipped = "it needs 3 MPI ranks, but there is no `no-such-launcher`";
    project.gpukiln(&format!("test {HOST}")).ok().says(&[skipped, "0 passed, 0 failed, 1 skipped"]);
}

#[test]
fn an_inline_dependency_comes_from_conda_forge_or_from_pkg_config() {
    let zlib = "zlib = { version = '1.2', conda = 'zlib', pkg-config = 'zlib' }";
    let source =
        "#include <zlib.h>\nint main(void) { return adler32(1, (Bytef *)\"a\", 1) != 0x620062; }";
    let project = app(zlib, &["zlib"], "main.c", source);
    project.build(GCC);
    project.sh("ldd out/bin/app; out/bin/app").ok().says(&["../lib/libz.so.1"]);

    let root = installed(zlib, &["zlib"], GCC, "${zlib.root}");
    let project = project.with_env("PKG_CONFIG_PATH", format!("{root}/lib/pkgconfig"));
    project.gpukiln(&format!("plan {HOST}")).ok().says(&[&format!("{root}/lib/libz.so")]);
    project.build(HOST);
    project.sh("out/bin/app").ok();

    project.edit("gpukiln.toml", "pkg-config = 'zlib'", "pkg-config = 'no-such-library'");
    project
        .gpukiln(&format!("build {HOST}"))
        .exits(1)
        .says(&["cannot find `zlib`", "gpukiln.toml:"]);
}

#[test]
fn a_tool_runs_on_the_machine_that_builds_and_only_a_chosen_one_is_installed() {
    let project = Project::new(
        r#"
        //- gpukiln.toml
        [project]
        name = "demo"

        [features]
        macros = []

        [dependencies]
        m4 = { conda = "m4", tool = true }

        [generate.answer]
        when = { feature = "macros" }
        command = ["m4", "${input}"]
        inputs = ["answer.m4"]
        stdout = "answer.txt"
        uses = ["m4"]

        [generate.plain]
        when = { not = { feature = "macros" } }
        command = ["echo", "none"]
        stdout = "answer.txt"

        [install]
        share = ["${gen}/answer.txt"]
        //- answer.m4
        eval(6 * 7)
        "#,
    );
    project.build(&format!("{GCC} --features macros"));
    assert_eq!(project.read("out/share/answer.txt"), "42\n");
    project.sh("find out").ok().never_says(&["m4"]);

    // The lock covers every feature, but a package that no chosen one uses is not fetched.
    let lock = project.read("gpukiln.lock");
    let entry = &lock[lock.find("file = \"m4-").unwrap()..];
    let hash = entry.split('"').nth(3).unwrap();
    project.edit("gpukiln.lock", hash, &"0".repeat(64));
    project.build(&format!("{GCC} --locked --offline"));
    assert_eq!(project.read("out/share/answer.txt"), "none\n");
    project
        .gpukiln(&format!("build {GCC} --locked --offline --features macros"))
        .exits(1)
        .says(&["m4"]);
}

const RUN_TIME_COMPILER: &str = r#"
    #include <cuda_runtime_api.h>
    #include <curand.h>
    #include <nvrtc.h>
    #include <nvtx3/nvToolsExt.h>
    #include <stdio.h>
    int main(void) {
        static char ptx[1 << 16];
        nvrtcProgram program;
        nvtxMarkA("compiling");
        nvrtcCreateProgram(&program, "extern \"C\" __global__ void late() {}", "late.cu", 0, 0, 0);
        nvrtcCompileProgram(program, 0, 0);
        nvrtcGetPTX(program, ptx);
        int version;
        curandGetVersion(&version);
        printf("%s %s %s\n", ptx, version == CURAND_VERSION ? "curand" : "", cudaGetErrorName(0));
    }
"#;

#[test]
fn the_toolkits_libraries_work_from_a_moved_tree_and_from_the_system() {
    let (minimums, uses) = ("nvrtc = '12.4'\ncurand = '10.3'", ["nvrtc", "curand", "nvtx"]);
    let project = app(minimums, &uses, "main.c", RUN_TIME_COMPILER);
    project.build(CUDA);
    project.sh("mv out moved; moved/bin/app").says(&[".entry late", "curand cudaSuccess"]);

    let roots = "${cuda.root} ${nvrtc.root} ${curand.root} ${nvtx.root}";
    let roots = installed(minimums, &uses, CUDA, roots);
    project
        .sh(&format!("mkdir kit; for root in {roots}; do cp -asn $root/* kit || true; done"))
        .ok();
    let toolkit = project.path("kit");
    let project = project.with_env("CUDA_HOME", toolkit);
    project.edit("gpukiln.toml", "[bin.app]", "[test.app]");
    project.gpukiln(&format!("test -v {HOST}")).ok().says(&[".entry late", "curand cudaSuccess"]);
    project.edit("gpukiln.toml", "'10.3'", "'11'");
    project.gpukiln(&format!("test {HOST}")).exits(1).says(&["found curand 10.3.", "needs >=11"]);
}

#[test]
fn the_driver_is_linked_through_its_stub_which_stays_behind() {
    let source = "#include <cuda.h>\nint main(void) { return cuInit(0); }";
    let project = app("cuda-driver = '12'", &["cuda-driver"], "main.c", source);
    project.build(CUDA);
    project.sh("readelf -d out/bin/app").says(&["[libcuda.so.1]"]).never_says(&["stubs"]);
    project.sh("find out").ok().never_says(&["libcuda"]);
    project
        .gpukiln(&format!("build {GCC}"))
        .exits(1)
        .says(&["`cuda-driver` is not available on linux-gcc"]);
}

#[test]
#[ignore = "downloads 1.2 GB; .ci/full runs it"]
fn the_large_cuda_libraries_are_those_of_their_headers() {
    let source = r#"
        #include <cublasLt.h>
        #include <cublas_v2.h>
        #include <cufft.h>
        #include <cusparse.h>
        #include <nccl.h>
        int main() {
            int blas, fft, sparse, nccl;
            cublasGetProperty(MINOR_VERSION, &blas);
            cufftGetProperty(MINOR_VERSION, &fft);
            cusparseGetProperty(MINOR_VERSION, &sparse);
            ncclGetVersion(&nccl);
            return !cublasLtGetVersion() || blas != CUBLAS_VER_MINOR ||
                   fft != CUFFT_VER_MINOR ||
                   sparse != CUSPARSE_VER_MINOR || nccl != NCCL_VERSION_CODE;
        }
    "#;
    let minimums = "cublas = '12'\ncufft = '11'\ncusparse = '12'\nnccl = '2.18'";
    let project = app(minimums, &["cublas", "cufft", "cusparse", "nccl"], "main.cpp", source);
    project.edit("gpukiln.toml", "[bin.app]", "[test.app]");
    project.gpukiln(&format!("test {CUDA}")).ok().says(&["1 passed"]);
}

#[test]
fn a_missing_header_names_the_dependency_that_has_it() {
    for (flags, header, name) in
        [(CUDA, "nvrtc.h", "nvrtc"), ("--target linux-clang", "CL/cl.h", "opencl")]
    {
        let project = app("", &[], "main.c", &format!("#include <{header}>"));
        let hint = format!("<{header}> comes with `{name}`: add that to the `uses`");
        project.gpukiln(&format!("build {flags}")).exits(1).says(&[&hint]);
    }
    let project = app("", &[], "main.c", "#include <d3d11.h>");
    let build = project.gpukiln("build --target host").exits(1);
    build.says(&["the dependency that has <d3d11.h>", "`exclude` it"]);
}

#[test]
fn headers_that_toolkits_and_sdks_have_are_in_the_managed_ones() {
    let source = "
        #define CL_HPP_TARGET_OPENCL_VERSION 300
        #include <CL/opencl.hpp>
        #include <cuda_profiler_api.h>
        #include <nvml.h>
        int main() { return cl::Platform()() || cudaProfilerStop() || nvmlInit(); }
    ";
    let project = app("", &["opencl", "nvml"], "main.cpp", source);
    project.build(CUDA);
    project.sh("readelf -d out/bin/app").says(&["[libnvidia-ml.so.1]"]);
    project.sh("find out").ok().never_says(&["nvidia-ml"]);
}

#[test]
fn an_inline_dependency_may_have_nvidias_layout() {
    let inline = "manage = { conda = 'cuda-nvml-dev', header = 'nvml.h', link = 'none' }";
    let source = "#include <nvml.h>\nint main(void) { return NVML_ERROR_INVALID_ARGUMENT; }";
    let project = app(inline, &["manage"], "main.c", source);
    project.build(CUDA);
    project.sh("out/bin/app").exits(2);
}
