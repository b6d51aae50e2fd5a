//! Asks the OpenCL loader for its devices, in this process.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use super::c_functions::{Library, c_functions, text};
use super::devices::{Absent, Found, OpenClDevice};

const LOADER: &str = if cfg!(target_os = "macos") {
    "/System/Library/Frameworks/OpenCL.framework/OpenCL"
} else {
    "libOpenCL.so.1"
};

/// Apple's CPU device claims work-groups of 1024, but gives a kernel with a barrier only 1. So the
/// limit that matters is a kernel's.
const KERNEL: &CStr = c"__kernel void swap(__global int *items) {
    int item = items[get_global_id(0) ^ 1];
    barrier(CLK_GLOBAL_MEM_FENCE);
    items[get_global_id(0)] = item;
}";

const CL_PLATFORM_NAME: u32 = 0x0902;
const CL_DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;
const CL_DEVICE_MAX_WORK_GROUP_SIZE: u32 = 0x1004;
const CL_DEVICE_NAME: u32 = 0x102B;
const CL_KERNEL_WORK_GROUP_SIZE: u32 = 0x11B0;

type Handle = *mut c_void;
/// A parameter that is always null here.
type Unused = *const c_void;
type GetInfo = unsafe extern "C" fn(Handle, u32, usize, *mut u8, Unused) -> i32;

c_functions! {
    struct Api {
        platforms = "clGetPlatformIDs"(u32, *mut Handle, &mut u32) -> i32;
        devices = "clGetDeviceIDs"(Handle, u64, u32, *mut Handle, &mut u32) -> i32;
        platform_info = "clGetPlatformInfo"(Handle, u32, usize, *mut u8, Unused) -> i32;
        device_info = "clGetDeviceInfo"(Handle, u32, usize, *mut u8, Unused) -> i32;
        context = "clCreateContext"(Unused, u32, &Handle, Unused, Unused, Unused) -> Handle;
        program = "clCreateProgramWithSource"(Handle, u32, &*const c_char, Unused, Unused) -> Handle;
        build = "clBuildProgram"(Handle, u32, &Handle, Unused, Unused, Unused) -> i32;
        kernel = "clCreateKernel"(Handle, *const c_char, Unused) -> Handle;
        kernel_info = "clGetKernelWorkGroupInfo"(Handle, Handle, u32, usize, &mut usize, Unused) -> i32;
    }
}

/// Releases nothing that it creates, as the process is about to end.
pub fn devices() -> Found<Vec<OpenClDevice>> {
    let library = Library::open(LOADER).ok_or(Absent("no OpenCL loader is installed".into()))?;
    let api = Api::find(&library)?;
    let mut found = Vec::new();
    // SAFETY: `list` passes a buffer with its length, and every handle came from this loader.
    unsafe {
        for platform in list(|room, items, count| (api.platforms)(room, items, count)) {
            let devices = list(|room, items, count| {
                (api.devices)(platform, CL_DEVICE_TYPE_ALL, room, items, count)
            });
            found.extend(devices.into_iter().map(|device| OpenClDevice {
                platform: text(&info::<1024>(api.platform_info, platform, CL_PLATFORM_NAME)),
                name: text(&info::<1024>(api.device_info, device, CL_DEVICE_NAME)),
                work_group_limit: api.kernel_limit(device).unwrap_or_else(|| {
                    usize::from_ne_bytes(info(
                        api.device_info,
                        device,
                        CL_DEVICE_MAX_WORK_GROUP_SIZE,
                    ))
                }) as u64,
            }));
        }
    }
    if found.is_empty() {
        return Err(Absent("the OpenCL loader finds no device".into()));
    }
    Ok(found)
}

impl Api {
    /// `None` for a device that cannot compile.
    ///
    /// # Safety
    /// `device` must have come from this loader.
    unsafe fn kernel_limit(&self, device: Handle) -> Option<usize> {
        let created = |handle: Handle| (!handle.is_null()).then_some(handle);
        let succeeded = |code: i32| (code == 0).then_some(());
        let (query, mut limit) = (CL_KERNEL_WORK_GROUP_SIZE, 0);
        // SAFETY: each handle is checked before it is used.
        unsafe {
            let context = created((self.context)(null(), 1, &device, null(), null(), null()))?;
            let program = created((self.program)(context, 1, &KERNEL.as_ptr(), null(), null()))?;
            succeeded((self.build)(program, 1, &device, null(), null(), null()))?;
            let kernel = created((self.kernel)(program, c"swap".as_ptr(), null()))?;
            succeeded((self.kernel_info)(
                kernel,
                device,
                query,
                size_of::<usize>(),
                &mut limit,
                null(),
            ))?;
        }
        Some(limit)
    }
}

/// The handles that one of the `clGet...IDs` functions lists; none if it fails.
fn list(get_ids: impl Fn(u32, *mut Handle, &mut u32) -> i32) -> Vec<Handle> {
    let (mut handles, mut count) = ([null_mut(); 256], 0);
    let code = get_ids(handles.len() as u32, handles.as_mut_ptr(), &mut count);
    handles.into_iter().take(if code == 0 { count as usize } else { 0 }).collect()
}

/// The bytes of one property; zeros if the query fails.
///
/// # Safety
/// `object` must be of the kind that `get_info` takes.
unsafe fn info<const SIZE: usize>(get_info: GetInfo, object: Handle, property: u32) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    // SAFETY: the function is told the buffer's size.
    unsafe { get_info(object, property, SIZE, bytes.as_mut_ptr(), null()) };
    bytes
}
