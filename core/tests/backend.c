/* Compares one back end with a plain reference: backend cpu|cuda|opencl
 *
 * The data are small whole numbers, whose sums are exact in single precision in any order. So
 * results must be equal, and a single value that is lost or counted twice is seen.
 */
#include "expect.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

enum { SKIPPED = 77, MAX_COUNT = 100003 };

static float values[MAX_COUNT], weights[MAX_COUNT];
static double bins[KILN_MAX_BINS], expected_bins[KILN_MAX_BINS];

/* From 1 to 64, the same on every run. */
static float next_random(void) {
    static uint64_t state = 2024;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (float)(state >> 58) + 1;
}

static double reference(kiln_op op, size_t count) {
    double sum = 0, min = INFINITY, max = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        sum += values[i];
        if (values[i] < min) min = values[i];
        if (values[i] > max) max = values[i];
    }
    return op == KILN_SUM ? sum : op == KILN_MIN ? min : max;
}

static void check_reductions(kiln_device *device, size_t count) {
    for (kiln_op op = KILN_SUM; op <= KILN_MAX; op++) {
        double result, expected = reference(op, count);
        EXPECT_OK(kiln_reduce(device, op, values, count, &result));
        EXPECT(result == expected || (isnan(result) && isnan(expected)),
               "op %d of %zu values gave %g, not %g", op, count, result, expected);
    }
}

/* The range is [8, 40), so some values lie below it, some above it and some on each edge. */
static void check_histogram(kiln_device *device, size_t count, size_t bin_count) {
    memset(expected_bins, 0, sizeof expected_bins);
    for (size_t i = 0; i < count; i++)
        if (values[i] >= 8 && values[i] < 40)
            expected_bins[((size_t)values[i] - 8) * bin_count / 32] += weights[i];
    EXPECT_OK(kiln_histogram(device, values, weights, count, 8, 40, bins, bin_count));
    for (size_t bin = 0; bin < bin_count; bin++)
        EXPECT(bins[bin] == expected_bins[bin], "bin %zu of %zu, of %zu values, is %g, not %g", bin,
               bin_count, count, bins[bin], expected_bins[bin]);
}

static void check_all(kiln_device *device, size_t count) {
    check_reductions(device, count);
    check_histogram(device, count, 1);
    check_histogram(device, count, 7);
    check_histogram(device, count, 1000);
}

/* Puts a value that stands out first, in the middle and last, in turn. */
static void check_outlier(kiln_device *device, size_t count, float outlier) {
    const size_t places[] = {0, count / 2, count - 1};
    for (size_t i = 0; i < 3; i++) {
        float usual = values[places[i]];
        values[places[i]] = outlier;
        check_all(device, count);
        values[places[i]] = usual;
    }
}

/* No device has room for this many values, so none is read. */
static void check_recovery(kiln_device *device) {
    double result;
    EXPECT(kiln_reduce(device, KILN_SUM, values, SIZE_MAX / 64, &result) == KILN_FAILED,
           "an impossible allocation did not fail");
    check_all(device, 257);
}

static kiln_backend backend_named(const char *name) {
    if (strcmp(name, "cuda") == 0) return KILN_BACKEND_CUDA;
    if (strcmp(name, "opencl") == 0) return KILN_BACKEND_OPENCL;
    EXPECT(strcmp(name, "cpu") == 0, "usage: backend cpu|cuda|opencl");
    return KILN_BACKEND_CPU;
}

int main(int argc, char **argv) {
    kiln_device *device;
    kiln_backend backend = backend_named(argc == 2 ? argv[1] : "");
    kiln_status opened = kiln_open(backend, &device);
    if (opened == KILN_UNAVAILABLE) {
        puts(kiln_last_error());
        return SKIPPED;
    }
    EXPECT_OK(opened);
    puts(kiln_describe(device));

    for (size_t i = 0; i < MAX_COUNT; i++) {
        values[i] = next_random();
        weights[i] = next_random();
    }
    check_all(device, 0);
    const size_t counts[] = {1, 2, 3, 255, 256, 257, 16385, 65536, MAX_COUNT};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        check_all(device, counts[i]);
        check_outlier(device, counts[i], -1000);
        check_outlier(device, counts[i], 1000);
        check_outlier(device, counts[i], NAN);
    }
    check_histogram(device, MAX_COUNT, KILN_MAX_BINS);
    if (backend == KILN_BACKEND_CUDA) check_recovery(device);
    kiln_close(device);
    return EXIT_SUCCESS;
}
