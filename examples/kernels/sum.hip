// Adds up x. Each workgroup of 256 threads sums its share in shared memory.
__global__ void sum(const int* x, int n, int* total) {
  __shared__ int partial[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < n ? x[i] : 0;
  for (int active = 128; active > 0; active /= 2) {
#ifndef FORGET_THE_BARRIER
    __syncthreads();
#endif
    if (threadIdx.x < active) partial[threadIdx.x] += partial[threadIdx.x + active];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}
