// Each function is built twice: as a kernel, and as a loop over its items on the host.

#ifdef __AMDGCN__
#define KERNEL __attribute__((amdgpu_kernel))
#define GLOBAL_ID(axis, size) \
  (__builtin_amdgcn_workgroup_id_##axis() * size + __builtin_amdgcn_workitem_id_##axis())
#define EACH(i, axis, size, count) int i = GLOBAL_ID(axis, size); if (i < count)
#else
#define KERNEL
#define EACH(i, axis, size, count) for (int i = 0; i < count; i++)
#endif

// 300 operations an item, in three chains that feed each other.
KERNEL void arithmetic(const float *restrict in, float *restrict out, int n) {
  EACH(i, x, 256, n) {
    float a = in[i], b = 0.5f, c = 0.25f;
#pragma clang loop unroll(full)
    for (int round = 0; round < 100; round++) {
      a = __builtin_fmaf(a, 0.75f, c);
      b = b - a;
      c = b * 0.125f;
    }
    out[i] = c;
  }
}

KERNEL void matmul(const float *restrict a, const float *restrict b, float *restrict c, int n) {
  EACH(row, y, 16, n) {
    EACH(column, x, 16, n) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum = __builtin_fmaf(a[row * n + k], b[k * n + column], sum);
      c[row * n + column] = sum;
    }
  }
}

KERNEL void add(const float *restrict a, const float *restrict b, float *restrict c, int n) {
  EACH(i, x, 256, n) c[i] = a[i] + b[i];
}

KERNEL void empty(void) {}
