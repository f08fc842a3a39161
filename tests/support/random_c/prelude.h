// What the random programs build on. Every operation here is defined for every operand.
#pragma clang fp contract(off)

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define PAIR(T) typedef T T##x2 __attribute__((ext_vector_type(2)));
PAIR(u16) PAIR(u32) PAIR(f16) PAIR(f32)

#define INTEGER(T, LOWEST, HIGHEST)                                                                \
  static inline int T##_divides(T a, T b) { return b && !(LOWEST && a == LOWEST && b == (T)-1); }  \
  static inline T T##_div(T a, T b) { return T##_divides(a, b) ? a / b : a; }                      \
  static inline T T##_rem(T a, T b) { return T##_divides(a, b) ? a % b : b; }                      \
  static inline int T##_carry(T a, T b) { return __builtin_add_overflow(a, b, &a); }               \
  static inline int T##_overflow(T a, T b) { return __builtin_mul_overflow(a, b, &a); }            \
  static inline T T##_of_f32(f32 x) { return x > LOWEST - 1.0f && x < HIGHEST ? (T)x : 1; }        \
  static inline T T##_of_f64(f64 x) { return x > LOWEST - 1.0 && x < HIGHEST ? (T)x : 2; }         \
  static inline T T##_of_f16(f16 x) { return x > LOWEST - 1.0f && x < HIGHEST ? (T)x : 3; }        \
  static inline T T##_from_bits(u64 bits) { return bits; }                                         \
  static inline u64 T##_bits(T x) { return x; }
INTEGER(i8, -0x80, 0x1p7f)
INTEGER(i16, -0x8000, 0x1p15f)
INTEGER(i32, (-0x7fffffff - 1), 0x1p31f)
INTEGER(i64, (-0x7fffffffffffffff - 1), 0x1p63f)
INTEGER(u8, 0, 0x1p8f)
INTEGER(u16, 0, 0x1p16f)
INTEGER(u32, 0, 0x1p32f)
INTEGER(u64, 0, 0x1p64f)

// A NaN's sign and payload differ between machines, so bit casts make every NaN the same.
#ifndef IS_KEPT
#define IS_KEPT(x) (x == x)
#endif
#define FLOAT(T, BITS, QUIET_NAN)                                                                  \
  static inline u64 T##_bits(T x) { return IS_KEPT(x) ? __builtin_bit_cast(BITS, x) : QUIET_NAN; } \
  static inline T T##_from_bits(u64 bits) {                                                        \
    return __builtin_bit_cast(T, (BITS)T##_bits(__builtin_bit_cast(T, (BITS)bits)));               \
  }
FLOAT(f16, u16, 0x7e00)
FLOAT(f32, u32, 0x7fc00000)
FLOAT(f64, u64, 0x7ff8000000000000)

// Folds a value into a program's running hash, so that later assignments cannot hide it.
static inline u64 mix(u64 hash, u64 bits) { return (hash << 7 | hash >> 57) + bits; }

// A lane reads its own row of inputs, and the row of its workgroup's first lane.
#ifdef __AMDGCN__
#define KERNEL(name, program)                                                                      \
  __attribute__((amdgpu_kernel)) void name(const u64* restrict in, u64* restrict out) {            \
    u32 first = __builtin_amdgcn_workgroup_id_x() * BLOCK;                                         \
    u32 lane = first + __builtin_amdgcn_workitem_id_x();                                           \
    program(in + lane * INPUTS, in + first * INPUTS, out + lane * OUTPUTS);                        \
  }
#else
#define KERNEL(name, program)                                                                      \
  void name(const u64* in, u64* out) {                                                             \
    for (u32 lane = 0; lane < GRID * BLOCK; ++lane)                                                \
      program(in + lane * INPUTS, in + lane / BLOCK * BLOCK * INPUTS, out + lane * OUTPUTS);       \
  }
#endif
