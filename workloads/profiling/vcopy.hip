// The signature is that of the kernel in AMD's recorded workloads, so their filters fit it.
__global__ void vecCopy(double *source, double *, double *destination, int count, int) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) destination[index] = source[index];
}
