//! Runs a kernel that the build script has compiled. Only running it needs a GPU.

use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};

const SAXPY: &str = include_str!(concat!(env!("OUT_DIR"), "/saxpy.ptx"));

fn main() -> Result<(), DriverError> {
    if std::env::args().any(|word| word == "--print") {
        print!("{SAXPY}");
        return Ok(());
    }
    let context = CudaContext::new(0)?;
    let (stream, saxpy) =
        (context.default_stream(), context.load_module(SAXPY.into())?.load_function("saxpy")?);
    let x = stream.clone_htod(&[1.0f32, 2.0, 3.0])?;
    let mut y = stream.clone_htod(&[10.0f32, 20.0, 30.0])?;
    let (a, count) = (2.0f32, 3u32);

    let mut launch = stream.launch_builder(&saxpy);
    launch.arg(&a).arg(&x).arg(&mut y).arg(&count);
    // SAFETY: these are the kernel's parameters, and both arrays have `count` elements.
    unsafe { launch.launch(LaunchConfig::for_num_elems(count)) }?;
    println!("{:?}", stream.clone_dtoh(&y)?);
    Ok(())
}
