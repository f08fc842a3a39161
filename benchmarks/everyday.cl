// Everyday kernels, for the emulator and for PoCL. All take `in`, `out` and the count of `in`.
#define KERNEL(name) kernel void name(global const uint *in, global uint *out, uint n)
#define ID get_global_id(0)
#define T get_local_id(0)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

KERNEL(reduction) {
  local uint sums[256];
  sums[T] = in[ID];
  for (int step = 128; step; step /= 2) {
    SYNC;
    if (T < step) sums[T] += sums[T + step];
  }
  if (T == 0) out[get_group_id(0)] = sums[0];
}

KERNEL(scan) {
  local uint sums[256];
  uint sum = in[ID];
  for (int step = 1; step < 256; step *= 2) {
    sums[T] = sum;
    SYNC;
    if (T >= step) sum += sums[T - step];
    SYNC;
  }
  out[ID] = sum;
}

KERNEL(histogram) {
  local uint bins[256];
  bins[T] = 0;
  SYNC;
  for (uint i = ID; i < n; i += get_global_size(0)) atomic_inc(&bins[in[i] & 255]);
  SYNC;
  out[ID] = bins[T];
}

KERNEL(global_histogram) { atomic_max(&out[in[ID] >> 20], in[ID] & 0xFFFF); }

KERNEL(bitonic_sort) {
  local uint keys[256];
  keys[T] = in[ID];
  for (int size = 2; size <= 256; size *= 2)
    for (int step = size / 2; step; step /= 2) {
      SYNC;
      uint other = T ^ step;
      if (other > T) {
        uint a = keys[T], b = keys[other];
        if ((a > b) == !(T & size)) keys[T] = b, keys[other] = a;
      }
    }
  SYNC;
  out[ID] = keys[T];
}

KERNEL(stencil) {
  int x = ID % 2048, y = ID / 2048;
  if (x == 0 || y == 0 || x == 2047 || y == n / 2048 - 1) return;
  float around = (in[ID - 1] & 255) + (in[ID + 1] & 255);
  around += (in[ID - 2048] & 255) + (in[ID + 2048] & 255);
  out[ID] = around * 0.25f + (in[ID] & 255);
}

KERNEL(transpose) {
  local uint tile[16][17];
  int x = T % 16, y = T / 16, across = get_group_id(0) % 128 * 16, down = get_group_id(0) / 128 * 16;
  tile[y][x] = in[(down + y) * 2048 + across + x];
  SYNC;
  out[(across + y) * 2048 + down + x] = tile[x][y];
}

KERNEL(gather) { out[ID] = in[in[ID] % n]; }

KERNEL(sparse_rows) {
  uint sum = 0;
  for (uint i = 0; i < (in[ID] & 15); i++) sum += in[16 * ID + i] * in[in[16 * ID + i] >> 16];
  out[ID] = sum;
}

KERNEL(private_array) {
  uint counts[128];
  for (int i = 0; i < 128; i++) counts[i] = i;
  for (int i = 0; i < 64; i++) counts[in[i * get_global_size(0) + ID] & 127] += i;
  out[ID] = counts[in[ID] >> 25];
}

KERNEL(divergent_loop) {
  uint x = (in[ID] & 0xFFFF) + 1, steps = 0;
  for (; x != 1; steps++) x = x & 1 ? 3 * x + 1 : x / 2;
  out[ID] = steps;
}

KERNEL(binary_search) {
  uint low = 0, high = 65536, key = in[ID];
  while (low < high) {
    uint middle = (low + high) / 2;
    if ((middle << 16 | in[middle] >> 16) < key) low = middle + 1;
    else high = middle;
  }
  out[ID] = low;
}
