//! With the real torch from PyPI.

use super::{checkouts, shared_environment};
use crate::support::strings;

const EXTENSION: &str = r#"
    //- pyproject.toml
    build-system = { requires = ["setuptools"], build-backend = "setuptools.build_meta" }
    //- setup.py
    from setuptools import setup
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension
    module = CUDAExtension("twice", ["twice.cpp", "kernel.cu"], libraries=["nvrtc"])
    setup(name="twice", version="1.0", ext_modules=[module], cmdclass={"build_ext": BuildExtension})
    //- twice.cpp
    #include <ATen/cuda/CUDAContext.h>
    #include <nvrtc.h>
    #include <torch/extension.h>
    void launch(float* x, int count, cudaStream_t stream);
    torch::Tensor twice(torch::Tensor x) {
        TORCH_CHECK(x.dim() == 1, "no vector: ", x.sizes(), " on ", x.device(), ", ", nvrtcGetErrorString(NVRTC_SUCCESS));
        if (!x.is_cuda()) return x * 2;
        x = x.clone();
        launch(x.data_ptr<float>(), x.numel(), at::cuda::getCurrentCUDAStream());
        return x;
    }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) { module.def("twice", &twice); }
    //- kernel.cu
    __global__ void scale(float* x) { x[threadIdx.x] *= 2.0f; }
    void launch(float* x, int count, cudaStream_t stream) { scale<<<1, count, 0, stream>>>(x); }
    //- use.py
    import torch, twice
    print(twice.twice(torch.ones(2)))
    try:
        twice.twice(torch.ones(2, 3))
    except RuntimeError as error:
        print(error)
"#;

const OUTPUT: &[&str] = &["tensor([2., 2.])", "no vector: [2, 3] on cpu, NVRTC_SUCCESS"];

#[test]
#[ignore = "downloads gigabytes; .ci/full runs it"]
fn the_real_torch_gets_an_extension_and_a_wheel() {
    let torch = shared_environment("torch", &["torch", "numpy", "setuptools>=70.1"]);
    let project = checkouts(&["one", "other"], &[EXTENSION]).with_env("TORCH", torch);
    let install =
        "cd one; $GPUKILN exec -- $TORCH/bin/pip install --no-deps --target ../installed .";
    project.sh(install).exits(1).says(&["add `--no-build-isolation`"]);
    project
        .sh(&format!("{install} --no-build-isolation"))
        .ok()
        .says(&["since torch was built with it"]);
    project.sh("PYTHONPATH=installed $TORCH/bin/python one/use.py").ok().says(OUTPUT);

    let build = |arguments: &str| {
        project.sh(&format!("$GPUKILN wheel --json --python $TORCH {arguments}")).ok().json()
    };
    build("one");
    let report = build("other");
    assert_eq!([strings(&report["ran"]), strings(&report["bundled"])], [[""; 0]; 2]);
    project.sh("cmp one/dist/*manylinux*.whl other/dist/*.whl").ok();
    let oracle = "import torch; print(torch.version.cuda, torch._C._cuda_getArchFlags())";
    let needs = &report["needs"];
    let told = format!(
        "{} sm_{}",
        needs["torch_cuda"].as_str().unwrap(),
        strings(&needs["machine_code"]).join(" sm_")
    );
    project.sh(&format!("$TORCH/bin/python -c '{oracle}'")).ok().says(&[&told]);

    // GCC 14's libstdc++ is newer than that of the machines that this runs on.
    build(&format!(
        "one --out newer --target linux-cuda13+cuda{}",
        needs["torch_cuda"].as_str().unwrap()
    ));
    for folder in ["one/dist", "newer"] {
        let unpack = format!("rm -rf site; $TORCH/bin/python -m zipfile -e {folder}/*.whl site");
        project.sh(&format!("{unpack}; grep -r -e $TORCH -e $PWD site")).exits(1);
        project.sh("ln -s $TORCH/lib/*/site-packages/nvidia site").ok();
        project.sh("PYTHONPATH=site $TORCH/bin/python one/use.py").ok().says(OUTPUT);
    }
}
