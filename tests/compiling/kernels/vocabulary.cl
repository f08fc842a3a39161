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

kernel void parts(global float4* out, global const float4* in) {
  size_t i = get_global_id(0), count = get_global_size(0);
  float4 v = in[i], whole;
  int4 exponent;
  out[i] = frexp(v, &exponent), out[count + i] = convert_float4(exponent);
  out[2 * count + i] = modf(v, &whole), out[3 * count + i] = whole;
  out[4 * count + i] = fract(v, &whole);
  out[5 * count + i] = bitselect(v, -v, (float4)(-0.f)) * convert_float4(signbit(v));
  out[6 * count + i] = ldexp(shuffle(v, (uint4)(3, 0, 0, 5)), (int4)(0, 1, 2, 3));
  out[7 * count + i] = smoothstep(-100, 100.0, v);
}

kernel void conversions(global int4* out, global half* halves, global const float4* in) {
  size_t i = get_global_id(0), count = get_global_size(0);
  float4 v = in[i];
  out[i] = convert_int4(convert_uchar4_sat_rte(v));
  out[count + i] = convert_int4_rtn(v);
  out[2 * count + i] = convert_int4(convert_char4_sat(convert_int4_rtp(v)));
  vstore_half4(v, i, halves);
  out[3 * count + i] = as_int4(vload_half4(i, halves));
}

kernel void bytes(global short4* out, global const char4* in) {
  size_t i = get_global_id(0), count = get_global_size(0);
  char4 a = in[i], b = a.wzyx;
  out[i] = convert_short4(abs(a)), out[count + i] = convert_short4(abs_diff(a, b));
  out[2 * count + i] = convert_short4(add_sat(a, b));
  out[3 * count + i] = convert_short4(mul_hi(a, b));
  out[4 * count + i] = convert_short4(rhadd(a, max(b, 3)));
  out[5 * count + i] = upsample(a, as_uchar4(b));
  out[6 * count + i] = convert_short4(clz(a));
}

kernel void together(global long8* out, global const long* in) {
  local long copy[100];
  event_t copied = async_work_group_copy(copy, in, 100, 0);
  wait_group_events(1, &copied);
  long x = copy[99 - get_local_id(0)];
  out[get_local_id(0)] = (long8)(sub_group_reduce_add(x), sub_group_reduce_min(x),
                                 sub_group_scan_inclusive_add(x), sub_group_broadcast(x, 2),
                                 sub_group_any(x == in[0]), sub_group_all(x != in[0]),
                                 get_sub_group_size(), get_num_sub_groups());
}

kernel void prints(int x) { printf("%d and %.1f\n", x, 0.5f); }
