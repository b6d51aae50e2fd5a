// The CUDA back end. The runtime is linked statically, and opens the driver when first called.
#include "device.hpp"
#include "partials.hpp"

#include <cuda_runtime.h>

#include <memory>

namespace kiln {
namespace {

constexpr unsigned block_size = MAX_GROUP_SIZE;

__device__ size_t thread_index() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ size_t thread_count() { return size_t{gridDim.x} * blockDim.x; }

__global__ void reduce_kernel(kiln_op op, float total, const float *values, size_t count,
                              float *rows, size_t stride) {
    __shared__ float totals[block_size];
    unsigned lane = threadIdx.x;
    for (size_t i = thread_index(); i < count; i += thread_count())
        total = COMBINE(op, total, values[i]);
    totals[lane] = total;
    for (unsigned step = block_size / 2; step > 0; step /= 2) {
        __syncthreads();
        if (lane < step) totals[lane] = COMBINE(op, totals[lane], totals[lane + step]);
    }
    if (lane == 0) rows[blockIdx.x * stride] = totals[0];
}

__global__ void histogram_kernel(const float *values, const float *weights, size_t count,
                                 Binning binning, float *rows, size_t stride) {
    for (size_t i = thread_index(); i < count; i += thread_count()) {
        int bin = bin_of(binning, values[i]);
        if (bin >= 0) atomicAdd(&rows[blockIdx.x * stride + bin], weights[i]);
    }
}

void check(cudaError_t code, const char *what, kiln_status status = KILN_FAILED) {
    if (code == cudaSuccess) return;
    // The runtime also keeps the error for whoever asks next, who may be our caller.
    cudaGetLastError();
    throw Error(status, what + (": " + std::string(cudaGetErrorString(code))));
}

template <typename T> struct Exactly {
    using type = T;
};

// `<<<...>>>` reports only through cudaGetLastError, which may hold an error of our caller's.
template <typename... Parameters>
void launch(void (*kernel)(Parameters...), unsigned blocks,
            typename Exactly<Parameters>::type... arguments) {
    void *addresses[] = {&arguments...};
    check(cudaLaunchKernel(reinterpret_cast<const void *>(kernel), blocks, block_size, addresses,
                           0, nullptr),
          "cannot launch a kernel");
}

using Buffer = std::unique_ptr<float, decltype(&cudaFree)>;

Buffer upload(const float *host, size_t bytes) {
    float *memory;
    check(cudaMalloc(&memory, bytes), "cannot allocate device memory");
    Buffer buffer(memory, cudaFree);
    check(cudaMemcpy(memory, host, bytes, cudaMemcpyHostToDevice), "cannot copy to the device");
    return buffer;
}

// Waits for the kernel that was just launched, and fetches what it wrote.
void collect(const Buffer &rows, Partials<float> &partials) {
    check(cudaMemcpy(partials.data(), rows.get(), partials.bytes(), cudaMemcpyDeviceToHost),
          "a kernel failed");
}

class CudaDevice final : public kiln_device {
public:
    CudaDevice() {
        int driver = 0;
        if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
            throw Error(KILN_UNAVAILABLE, "no CUDA device: no driver is installed");
        int index;
        check(cudaGetDevice(&index), "no CUDA device", KILN_UNAVAILABLE);
        cudaDeviceProp properties;
        check(cudaGetDeviceProperties(&properties, index), "no CUDA device", KILN_UNAVAILABLE);
        cudaFuncAttributes attributes;
        check(cudaFuncGetAttributes(&attributes, reduce_kernel),
              "the CUDA device cannot run this build", KILN_UNAVAILABLE);
        description = std::string("CUDA: ") + properties.name;
    }

    double reduce(kiln_op op, const float *values, size_t count) override {
        unsigned blocks = group_count(count, block_size);
        Partials<float> partials(blocks, 1);
        Buffer device_values = upload(values, count * sizeof(float));
        Buffer rows = upload(partials.data(), partials.bytes());
        launch(reduce_kernel, blocks, op, identity(op), device_values.get(), count, rows.get(),
               partials.stride());
        collect(rows, partials);
        return partials.reduce_first_column(op);
    }

    void histogram(const float *values, const float *weights, size_t count, Binning binning,
                   double *bins) override {
        unsigned blocks = group_count(count, block_size);
        Partials<float> partials(blocks, binning.count);
        Buffer device_values = upload(values, count * sizeof(float));
        Buffer device_weights = upload(weights, count * sizeof(float));
        Buffer rows = upload(partials.data(), partials.bytes());
        launch(histogram_kernel, blocks, device_values.get(), device_weights.get(), count, binning,
               rows.get(), partials.stride());
        collect(rows, partials);
        partials.add_rows_to(bins);
    }
};

} // namespace

kiln_device *open_cuda() { return new CudaDevice; }

} // namespace kiln
