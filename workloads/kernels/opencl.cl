// OpenCL C: work-item functions, vector types and local memory.

kernel void matvec(global const float4* matrix, global const float4* x, global float* y, int rows,
                   int vectors) {
  int row = get_global_id(0);
  if (row >= rows) return;
  float4 sum = 0;
  for (int i = 0; i < vectors; ++i) sum += matrix[row * vectors + i] * x[i];
  y[row] = sum.x + sum.y + sum.z + sum.w;
}

// One step of Floyd and Warshall's algorithm: allow paths through `via`.
kernel void relax_paths(global int* distances, int n, int via) {
  int to = get_global_id(0), from = get_global_id(1);
  if (from >= n || to >= n) return;
  int detour = distances[from * n + via] + distances[via * n + to];
  if (detour < distances[from * n + to]) distances[from * n + to] = detour;
}

kernel void dot_product(global const short* a, global const short* b, global long* partial, int n) {
  local long sums[128];
  int t = get_local_id(0);
  long sum = 0;
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += a[i] * b[i];
  sums[t] = sum;
  for (int distance = get_local_size(0) / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < distance) sums[t] += sums[t + distance];
  }
  if (t == 0) partial[get_group_id(0)] = sums[0];
}
