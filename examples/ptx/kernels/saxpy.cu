// `extern "C"` keeps the name by which Rust asks for it.
extern "C" __global__ void saxpy(float a, const float *x, float *y, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}
