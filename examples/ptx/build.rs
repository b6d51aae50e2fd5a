fn main() {
    print!("{}", gpukiln::Ptx::new("kernels/saxpy.cu").build().unwrap());
}
