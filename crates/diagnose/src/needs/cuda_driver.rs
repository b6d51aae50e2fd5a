//! Asks the CUDA driver for its devices, in this process.

use std::ffi::{c_int, c_uint};

use gpukiln_base::Version;

use super::c_functions::{Library, c_functions, text};
use super::devices::{Absent, CudaDevice, CudaDriver, Found};

const DRIVER: &str =
    if cfg!(target_os = "macos") { "/usr/local/cuda/lib/libcuda.dylib" } else { "libcuda.so.1" };

const CUDA_ERROR_STUB_LIBRARY: c_int = 34;
const CUDA_ERROR_NO_DEVICE: c_int = 100;
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;

c_functions! {
    struct Api {
        version = "cuDriverGetVersion"(&mut c_int) -> c_int;
        init = "cuInit"(c_uint) -> c_int;
        count = "cuDeviceGetCount"(&mut c_int) -> c_int;
        get = "cuDeviceGet"(&mut c_int, c_int) -> c_int;
        name = "cuDeviceGetName"(*mut u8, c_int, c_int) -> c_int;
        attribute = "cuDeviceGetAttribute"(&mut c_int, c_int, c_int) -> c_int;
    }
}

pub fn driver() -> Found<CudaDriver> {
    let library = Library::open(DRIVER).ok_or(Absent("no CUDA driver is installed".into()))?;
    let api = Api::find(&library)?;
    let mut version = 0;
    // SAFETY: this is the one call that may precede `cuInit`.
    check(unsafe { (api.version)(&mut version) })?;
    let version = u64::from(version.unsigned_abs());
    let version = Version::new(&[version / 1000, version % 1000 / 10]);
    Ok(CudaDriver { version, devices: api.devices() })
}

impl Api {
    fn devices(&self) -> Found<Vec<CudaDevice>> {
        let mut count = 0;
        // SAFETY: the only pointer is to a live integer.
        unsafe {
            check((self.init)(0))?;
            check((self.count)(&mut count))?;
        }
        if count == 0 {
            check(CUDA_ERROR_NO_DEVICE)?;
        }
        (0..count).map(|index| self.device(index)).collect()
    }

    fn device(&self, index: c_int) -> Found<CudaDevice> {
        let (mut device, mut major, mut minor, mut name) = (0, 0, 0, [0; 256]);
        // SAFETY: the driver is initialised, and is told the buffer's size.
        unsafe {
            check((self.get)(&mut device, index))?;
            check((self.name)(name.as_mut_ptr(), name.len() as c_int, device))?;
            check((self.attribute)(&mut major, COMPUTE_CAPABILITY_MAJOR, device))?;
            check((self.attribute)(&mut minor, COMPUTE_CAPABILITY_MINOR, device))?;
        }
        Ok(CudaDevice { name: text(&name), architecture: (major * 10 + minor).unsigned_abs() })
    }
}

fn check(code: c_int) -> Found<()> {
    Err(Absent(match code {
        0 => return Ok(()),
        CUDA_ERROR_STUB_LIBRARY => "the CUDA driver is only the toolkit's stub".into(),
        CUDA_ERROR_NO_DEVICE => "the CUDA driver sees no device".into(),
        _ => format!("the CUDA driver fails with error {code}"),
    }))
}
