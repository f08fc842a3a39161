// Divergent loops, calls, private arrays, device variables and integer arithmetic.
#include "common.h"

KERNEL mandelbrot(int* steps, int width, int height, float pitch, int limit) {
// Fusing would change the last bit, which the iteration then magnifies.
#pragma clang fp contract(off)
  if (global_x() >= width || global_y() >= height) return;
  float re = global_x() * pitch - 2, im = global_y() * pitch - 1, x = 0, y = 0;
  int step = 0;
  for (; step < limit && x * x + y * y <= 4; ++step) {
    float next_x = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next_x;
  }
  steps[global_y() * width + global_x()] = step;
}

KERNEL modular_power(const u32* bases, const u64* exponents, u32* moduli, int n) {
  int i = global_x();
  if (i >= n) return;
  u64 result = 1, square = bases[i];
  for (u64 exponent = exponents[i]; exponent; exponent >>= 1) {
    if (exponent & 1) result = result * square % moduli[i];
    square = square * square % moduli[i];
  }
  moduli[i] = result;
}

KERNEL lower_bound(const long* sorted, int size, const long* queries, int* places, int n) {
  int i = global_x();
  if (i >= n) return;
  int low = 0, high = size;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < queries[i]) low = middle + 1;
    else high = middle;
  }
  places[i] = low;
}

// The window is too large for registers, so it lives in scratch memory.
KERNEL median_filter(const float* in, float* out, int window, int n) {
  int i = global_x();
  if (i >= n) return;
  float sorted[300];
  for (int count = 0; count < window; ++count) {
    int place = count;
    for (; place > 0 && sorted[place - 1] > in[i + count]; --place)
      sorted[place] = sorted[place - 1];
    sorted[place] = in[i + count];
  }
  out[i] = sorted[window / 2];
}

__device__ __attribute__((noinline)) void merge_sort(int* values, int* spare, int n) {
  if (n < 2) return;
  int middle = n / 2;
  merge_sort(values, spare, middle);
  merge_sort(values + middle, spare, n - middle);
  for (int i = 0, left = 0, right = middle; i < n; ++i) {
    bool from_left = right == n || (left < middle && values[left] <= values[right]);
    spare[i] = values[from_left ? left++ : right++];
  }
  for (int i = 0; i < n; ++i) values[i] = spare[i];
}

// The callee's generic pointers lead to global memory and to scratch.
KERNEL recursive_sort(int (*rows)[16], const int* lengths) {
  int spare[16];
  merge_sort(rows[global_x()], spare, lengths[global_x()]);
}

__device__ u32 add(u32 a, u32 b) { return a + b; }
__device__ u32 multiply(u32 a, u32 b) { return a * b; }
__device__ u32 rotate(u32 a, u32 b) { return __builtin_rotateleft32(a, b); }
__device__ u32 divide(u32 a, u32 b) { return a / (b % 7 + 1); }
__device__ u32 (*operations[])(u32, u32) = {add, multiply, rotate, divide};

// Each lane runs its own program, through a table of function pointers.
KERNEL interpreter(const u8* opcodes, const u32* operands, u32* values, int length) {
  int i = global_x(), n = gridDim.x * blockDim.x;
  for (int at = i; at < length * n; at += n)
    values[i] = operations[opcodes[at]](values[i], operands[at]);
}

struct CrcTable {
  u32 entries[256] = {};
  constexpr CrcTable() {
    for (u32 byte = 0; byte < 256; ++byte) {
      u32 crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
      entries[byte] = crc;
    }
  }
};
__constant__ const CrcTable crc_table;

KERNEL crc32(const u8* text, const int* starts, u32* checksums) {
  int i = global_x();
  u32 crc = ~0u;
  for (int at = starts[i]; at < starts[i + 1]; ++at)
    crc = crc >> 8 ^ crc_table.entries[(crc ^ text[at]) & 0xff];
  checksums[i] = ~crc;
}

KERNEL hamming_nearest(const u64* codes, int size, const u64* queries, int* nearest) {
  int best = 65;
  for (int code = 0; code < size; ++code)
    if (int distance = __popcll(codes[code] ^ queries[global_x()]); distance < best) {
      best = distance;
      nearest[global_x()] = code;
    }
}

// Both keep their values from one launch to the next.
__device__ int next_id = 1000;
__device__ u32 launches;

KERNEL allocate_ids(int* ids) {
  ids[global_x()] = atomicAdd(&next_id, 1);
  if (global_x() == 0) ++launches;
}
