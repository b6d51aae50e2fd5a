//! Whether this machine's drivers and devices can run what is built.

use gpukiln_base::{Env, Result};
use gpukiln_compilers::{Code, CudaArch};
use gpukiln_toolchains::compat::Releases;
use gpukiln_toolchains::{Cuda, Recipes, Setup};

use super::{Report, Severity};
use crate::needs::devices::{self, CudaDevice, CudaDriver, Found, OpenClDevice};

const CUDA: &str = "CUDA devices";
const OPENCL: &str = "OpenCL devices";
/// Kernels are commonly written for work-groups of this size.
const USUAL_WORK_GROUP: u64 = 256;

/// Nothing here is an error: a machine without a GPU can still build for one.
pub fn check(report: &mut Report, env: &Env, recipes: &Recipes, setup: Option<&Setup>) {
    let setup = setup.filter(|setup| setup.is_native());
    if let Some(driver) = found(report, CUDA, devices::cuda_driver(env.all())) {
        check_cuda(report, &driver, recipes, setup);
    }
    match found(report, OPENCL, devices::opencl_devices(env.all())) {
        Some(devices) => devices.iter().for_each(|device| check_opencl(report, device)),
        None if setup.is_some_and(|it| it.dependencies.contains_key("opencl")) => report.warn(
            "this machine has no OpenCL device of its own",
            "to run the results here, install your GPU vendor's OpenCL driver, or PoCL for the CPU",
        ),
        None => {}
    }
}

fn found<T>(report: &mut Report, section: &'static str, answer: Result<Found<T>>) -> Option<T> {
    match answer {
        Ok(Ok(found)) => return Some(found),
        Ok(Err(absent)) => report.add(section, "none", absent),
        Err(error) => {
            let cure = "reinstall that driver; programs that load it will fail in the same way";
            report.complain(Severity::Warning, error.message(), &[cure.to_owned()]);
        }
    }
    None
}

fn check_cuda(report: &mut Report, driver: &CudaDriver, recipes: &Recipes, setup: Option<&Setup>) {
    report.add(CUDA, "driver", format!("for CUDA up to {}", driver.version));
    let toolkit = setup.and_then(|setup| Some((setup, setup.toolchain.cuda.as_ref()?)));
    if let Some((_, cuda)) = toolkit {
        check_driver(report, driver, recipes, cuda);
    }
    let devices = driver.devices.as_deref().unwrap_or_else(|absent| {
        report.add(CUDA, "none", absent);
        &[]
    });
    for (index, device) in devices.iter().enumerate() {
        let fit = toolkit.and_then(|(setup, cuda)| check_gpu(report, driver, device, setup, cuda));
        let fit = fit.map(|fit| format!(": {fit}")).unwrap_or_default();
        report.add(
            CUDA,
            format!("GPU {index}"),
            format!("{}, sm_{}{fit}", device.name, device.architecture),
        );
    }
}

fn check_driver(report: &mut Report, driver: &CudaDriver, recipes: &Recipes, cuda: &Cuda) {
    let table = Releases::load(recipes).unwrap_or_else(|_| Releases::built_in());
    let toolkit = cuda.version.truncated(2);
    // Within a major release that has a floor, machine code runs on an older driver.
    let has_floor = table.driver_floors.first().is_some_and(|floor| floor.cuda <= toolkit);
    if driver.version < if has_floor { toolkit.truncated(1) } else { toolkit.clone() } {
        let needed = table.release(&toolkit).and_then(|release| table.min_driver(release));
        let needed = needed.map(|version| format!(" to {version} or later")).unwrap_or_default();
        report.warn(
            format!(
                "the driver runs CUDA up to {}, so programs built with CUDA {toolkit} will not \
                 start here",
                driver.version
            ),
            format!(
                "update the NVIDIA driver{needed}, or build with CUDA {} or older",
                driver.version
            ),
        );
    }
}

/// Says what this GPU would run, if anything is built for GPUs.
fn check_gpu(
    report: &mut Report,
    driver: &CudaDriver,
    device: &CudaDevice,
    setup: &Setup,
    cuda: &Cuda,
) -> Option<String> {
    let (name, sm, toolkit) = (&device.name, device.architecture, cuda.version.truncated(2));
    let cure = match (cuda.archs.iter().min(), cuda.archs.iter().max()) {
        (Some(&oldest), _) if sm < oldest => {
            format!("use an older toolkit: CUDA {toolkit} starts at sm_{oldest}")
        }
        (_, Some(&newest)) if sm > newest => {
            format!("use a newer toolkit: CUDA {toolkit} ends at sm_{newest}")
        }
        _ => format!("add {sm} to `cuda-archs`, or pass `--cuda-archs native`"),
    };
    if setup.archs.is_empty() {
        return None;
    }
    Some(match fit(&setup.archs, sm) {
        Fit::MachineCode(arch) => format!("runs the machine code for sm_{}", arch.name()),
        Fit::Ptx(arch) if driver.version >= toolkit => {
            format!(
                "runs the PTX for compute_{}, after compiling it at the first start",
                arch.name()
            )
        }
        Fit::Ptx(_) => {
            report.warn(
                format!(
                    "the build has only PTX for {name} (sm_{sm}), and a driver for CUDA {} cannot \
                     compile the PTX of CUDA {toolkit}",
                    driver.version
                ),
                format!("{cure}; or update the NVIDIA driver"),
            );
            "cannot run this build".to_owned()
        }
        Fit::Nothing => {
            report.warn(format!("the build has no code that {name} (sm_{sm}) can run"), cure);
            "cannot run this build".to_owned()
        }
    })
}

fn check_opencl(report: &mut Report, device: &OpenClDevice) {
    let OpenClDevice { platform, name, work_group_limit: limit } = device;
    report.add(OPENCL, platform, format!("{name}, work-groups of up to {limit}"));
    if *limit < USUAL_WORK_GROUP {
        report.warn(
            format!("the OpenCL device {name} allows work-groups of at most {limit}"),
            "a larger local size fails with CL_INVALID_WORK_GROUP_SIZE; stay within the kernel's \
             CL_KERNEL_WORK_GROUP_SIZE, or choose another device",
        );
    }
}

#[derive(Debug, PartialEq)]
enum Fit {
    MachineCode(CudaArch),
    Ptx(CudaArch),
    Nothing,
}

/// The best code for an `sm` GPU in a build for `archs`, which are sorted.
fn fit(archs: &[CudaArch], sm: u32) -> Fit {
    let machine_code =
        archs.iter().rfind(|arch| arch.code != Code::Virtual && arch.serves(sm, false));
    let ptx = || archs.iter().rfind(|arch| arch.has_ptx(archs) && arch.serves(sm, true));
    machine_code
        .copied()
        .map(Fit::MachineCode)
        .or_else(|| ptx().copied().map(Fit::Ptx))
        .unwrap_or(Fit::Nothing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn machine_code_stays_in_its_generation_and_ptx_goes_on() {
        let arch = |text: &str| text.parse::<CudaArch>().unwrap();
        for (archs, sm, expected) in [
            ("75 80 90", 86, Fit::MachineCode(arch("80"))),
            ("75 80 90", 120, Fit::Ptx(arch("90"))),
            ("75 90", 86, Fit::Nothing),
            ("75-virtual 90", 86, Fit::Ptx(arch("75-virtual"))),
            ("86", 80, Fit::Nothing),
            ("80-real", 90, Fit::Nothing),
            ("90a", 100, Fit::Nothing),
            ("100f", 103, Fit::MachineCode(arch("100f"))),
            ("100f", 120, Fit::Nothing),
        ] {
            let list: Vec<_> = archs.split(' ').map(arch).collect();
            assert_eq!(fit(&list, sm), expected, "{archs} on {sm}");
        }
    }
}
