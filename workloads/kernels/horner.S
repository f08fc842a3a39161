// horner(float* x, const float* coefficients, int terms, int n), in workgroups of 64.
// Replaces each x by a polynomial's value there. The highest coefficient comes first.

#if WAVE_SIZE == 64
#define VCC vcc
#define KEEP_LANES s_and_b64 exec, exec, vcc
#else
#define VCC vcc_lo
#define KEEP_LANES s_and_b32 exec_lo, exec_lo, vcc_lo
#endif

#ifdef __GFX12__
#define WORKGROUP ttmp9
#define WAIT_SCALAR s_wait_kmcnt 0
#define WAIT_VECTOR s_wait_loadcnt 0
#else
#define WORKGROUP s2
#define WAIT_SCALAR s_waitcnt lgkmcnt(0)
#define WAIT_VECTOR s_waitcnt vmcnt(0)
#endif

.text
.globl horner
.p2align 8
.type horner, @function
horner:
  s_load_dwordx4 s[4:7], s[0:1], 0
  s_load_dwordx2 s[8:9], s[0:1], 16
  v_lshl_add_u32 v0, WORKGROUP, 6, v0
  WAIT_SCALAR
  v_cmp_gt_u32 VCC, s9, v0
  KEEP_LANES
  s_cbranch_execz .Ldone
  v_lshlrev_b32 v0, 2, v0
  global_load_dword v1, v0, s[4:5]
  v_mov_b32 v2, 0
  WAIT_VECTOR
.Lterm:
  s_load_dword s10, s[6:7], 0
  WAIT_SCALAR
  v_fma_f32 v2, v2, v1, s10
  s_add_u32 s6, s6, 4
  s_addc_u32 s7, s7, 0
  s_sub_u32 s8, s8, 1
  s_cmp_lg_u32 s8, 0
  s_cbranch_scc1 .Lterm
  global_store_dword v0, v2, s[4:5]
.Ldone:
  s_endpgm
.size horner, . - horner

.rodata
.p2align 6
.amdhsa_kernel horner
  .amdhsa_kernarg_size 24
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 3
  .amdhsa_next_free_sgpr 11
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
  .amdhsa_accum_offset 4
#elif !defined(__GFX9__)
  .amdhsa_wavefront_size32 (WAVE_SIZE == 32) & 1
#endif
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: horner
    .symbol: horner.kd
    .wavefront_size: WAVE_SIZE
    .max_flat_workgroup_size: 64
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .sgpr_count: 13
    .vgpr_count: 3
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.offset: 16, .size: 4, .value_kind: by_value}
      - {.offset: 20, .size: 4, .value_kind: by_value}
.end_amdgpu_metadata
