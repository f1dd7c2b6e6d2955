// Times cuBLAS on the job of docs/examples/matmul: C = A × B for square matrices of f32, without tensor cores.
//
//   nvcc -O2 -o cublas_sgemm tools/peers/cublas_sgemm.cu -lcublas && ./cublas_sgemm 2048
//
// A sample is the mean of several products back to back, which hides the cost of a launch. It prints the p10.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

constexpr int WARM_UP = 100, SAMPLES = 100, BATCH = 10;
// As in the example's bench file.
constexpr double TOLERANCE = 1e-3;

static void require(bool holds, const char* what) {
    if (holds) return;
    std::fprintf(stderr, "cublas_sgemm: %s\n", what);
    std::exit(2);
}

static float* upload(const std::vector<float>& values) {
    float* memory = nullptr;
    require(cudaMalloc(&memory, values.size() * sizeof(float)) == cudaSuccess, "cannot allocate on the GPU");
    cudaMemcpy(memory, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
    return memory;
}

int main(int count, char** arguments) {
    const size_t n = count == 2 ? std::atoi(arguments[1]) : 0;
    require(n >= 1 && n <= 16384, "give the side of the matrices, from 1 to 16384");
    std::vector<float> a(n * n), b(n * n), c(n * n);
    std::mt19937 random(1);
    std::uniform_real_distribution<float> range(-1, 1);
    for (auto* matrix : {&a, &b}) std::generate(matrix->begin(), matrix->end(), [&] { return range(random); });
    float *on_a = upload(a), *on_b = upload(b), *on_c = upload(c);

    cublasHandle_t handle;
    require(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cannot start cuBLAS");
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    const float one = 1, zero = 0;
    std::vector<double> times;
    for (int sample = -WARM_UP; sample < SAMPLES; sample++) {
        cudaEventRecord(start);
        // cuBLAS goes by column, so B × A there is A × B by row.
        for (int product = 0; product < BATCH; product++) {
            cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, on_b, n, on_a, n, &zero, on_c, n);
        }
        cudaEventRecord(end);
        require(cudaEventSynchronize(end) == cudaSuccess, "a product failed");
        float milliseconds = 0;
        cudaEventElapsedTime(&milliseconds, start, end);
        if (sample >= 0) times.push_back(1e3 * milliseconds / BATCH);
    }

    // The diagonal is enough to show a wrong layout, or the rounding of TF32.
    cudaMemcpy(c.data(), on_c, c.size() * sizeof(float), cudaMemcpyDeviceToHost);
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t k = 0; k < n; k++) sum += double(a[i * n + k]) * b[k * n + i];
        require(std::abs(c[i * n + i] - sum) <= TOLERANCE, "the product is wrong");
    }
    std::sort(times.begin(), times.end());
    int version = 0;
    cublasGetVersion(handle, &version);
    const double p10 = times[SAMPLES / 10];
    std::printf("cuBLAS %d, n = %zu: %.1f µs, %.1f TFLOP/s\n", version, n, p10, 2e-6 * n * n * n / p10);
}
