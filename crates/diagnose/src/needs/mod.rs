//! Whether this machine has what a test needs.

mod c_functions;
mod cuda_driver;
pub mod devices;
mod opencl_loader;

use gpukiln_base::{Result, Variables};
use gpukiln_project::manifest::Needs;

use self::devices::{Absent, Found};

/// Whether a test whose whole environment is `env` would find the devices that it needs.
pub fn check(needs: &Needs, env: &Variables) -> Result<Found<()>> {
    let lacks = |what: &str, why| Ok(Err(Absent(format!("it needs {what}, but {why}"))));
    if needs.cuda_device == Some(true)
        && let Err(Absent(why)) = devices::cuda_driver(env)?.and_then(|driver| driver.devices)
    {
        return lacks("a CUDA device", why);
    }
    // Every program of ROCm's reaches its GPUs through this.
    if needs.hip_device == Some(true)
        && let Err(cause) = std::fs::File::open("/dev/kfd")
    {
        return lacks("a HIP device", format!("/dev/kfd cannot be opened: {cause}"));
    }
    // A work-group is OpenCL's, so asking for a size asks for a device.
    if let Some(size) = needs.work_group_size.or((needs.opencl_device == Some(true)).then_some(0)) {
        let devices = match devices::opencl_devices(env)? {
            Ok(devices) => devices,
            Err(Absent(why)) => return lacks("an OpenCL device", why),
        };
        let best = devices.iter().max_by_key(|device| device.work_group_limit);
        if let Some(best) = best.filter(|best| best.work_group_limit < size) {
            let why = format!("the limit is {} on {}", best.work_group_limit, best.name);
            return lacks(&format!("work-groups of {size}"), why);
        }
    }
    Ok(Ok(()))
}
