// Starts a real CUDA runtime, or the one inside cuBLAS, and prints the errors that it gives.
#include <cstdio>

extern "C" {
int cudaMalloc(void** address, size_t bytes);
int cudaDeviceSynchronize();
int cublasCreate_v2(void** handle);
}

int main() {
  void* made = nullptr;
#ifdef CUBLAS
  printf("cublasCreate: %d\n", cublasCreate_v2(&made));
#else
  printf("cudaMalloc: %d\n", cudaMalloc(&made, 16));
  printf("cudaDeviceSynchronize: %d\n", cudaDeviceSynchronize());
#endif
}
