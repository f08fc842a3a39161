kernel void items(global uint* out) {
  size_t i = get_global_linear_id();
  vstore4((uint4)(get_global_id(0), get_global_id(1), get_local_id(1), get_num_groups(0)), i, out);
}

kernel void atomics(global int* totals, global atomic_int* counter) {
  local int sum[1];
  if (get_local_id(0) == 0) *sum = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(sum, get_global_id(0));
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) atomic_add(totals, *sum);
  atomic_max(totals + 1, (int)get_global_id(0));
  atomic_add(totals + 2, atomic_xchg(totals + 3, 1));
  if (atomic_cmpxchg(totals + 4, 0, 9) == 0) atomic_inc(totals + 5);
  atomic_fetch_add_explicit(counter, 2, memory_order_relaxed);
  atomic_fetch_sub(counter, 1);
}

kernel void maths(global float4* out, global const float* in) {
  size_t i = get_global_id(0), count = get_global_size(0);
  const float4 v = vload4(i, in);
  out[i] = sqrt(exp(v)) + pow(fabs(v), 1.5f);
  out[count + i] = clamp(mix(v, v.wzyx, 0.25f), -1.0f, 1.0f);
  out[2 * count + i] = select(v, fma(v, v, v), v < 0);
  out[3 * count + i] = (float4)(dot(v, v), length(v.xyz), sin(v.x), any(v > 2));
  out[4 * count + i] = (float4)(cross(v.xyz, v.yzw), step(0.5f, v.x));
  out[5 * count + i] = convert_float4(convert_int4(v));
}

kernel void integers(global int8* out, global const int* in) {
  int x = in[get_global_id(0)];
  out[get_global_id(0)] = (int8)(clz(x), popcount(x), rotate(x, 8), mul_hi(x, x), abs(x), min(x, 5),
                                 convert_uchar_sat(x >> 22), as_int(-as_float(x)));
}

kernel void prints(int x) { printf("%d and %.1f\n", x, 0.5f); }
