/* The kernels that move and reduce the data of collectives. `kernels.py` launches them.
 *
 * A rank's kernels read its peers' memory and write only its own. Waiting for peers is done between
 * launches, so a kernel never spins.
 */
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef u32 quad __attribute__((vector_size(16)));

enum { BLOCK = 256, MAX_RANKS = 8 };
enum { SUM, PRODUCT, MAXIMUM, MINIMUM, AVERAGE, WEIGHTED_SUM };

#define INLINE static inline __attribute__((always_inline))
#define AT(type, address) ((__attribute__((address_space(1))) type *)(address))
#define BITS_AS(type, value) __builtin_bit_cast(type, value)

/* The arguments are read where they lie: indexing a copy of them would need scratch memory. */
#define KERNEL(name, Arguments)                                                                  \
    INLINE void name##_body(__attribute__((address_space(4))) const Arguments *job);             \
    __attribute__((amdgpu_kernel, visibility("default"),                                         \
                   amdgpu_flat_work_group_size(BLOCK, BLOCK))) void name(Arguments arguments) {  \
        name##_body(__builtin_amdgcn_kernarg_segment_ptr());                                     \
    }                                                                                            \
    INLINE void name##_body(__attribute__((address_space(4))) const Arguments *job)

/* The grid's threads share the indices from `first` up to `end`. */
#define EACH(i, first, end)                                                                      \
    _Pragma("nounroll") for (u64 i = first + __builtin_amdgcn_workgroup_id_x() * BLOCK +         \
                                     __builtin_amdgcn_workitem_id_x();                           \
                             i < end; i += job->threads)

typedef struct {
    u64 threads;
    struct { u64 to, from, bytes; } pieces[MAX_RANKS];
} Copy;

/* One row of workgroups for each piece. */
KERNEL(rocemu_rccl_copy, Copy) {
    u32 row = __builtin_amdgcn_workgroup_id_y();
    u64 to = job->pieces[row].to, from = job->pieces[row].from, bytes = job->pieces[row].bytes;
    u64 done = 0;
    if ((to | from) % sizeof(quad) == 0) {
        EACH(i, 0, bytes / sizeof(quad)) AT(quad, to)[i] = AT(quad, from)[i];
        done = bytes - bytes % sizeof(quad);
    } else if ((to | from) % sizeof(u32) == 0) {
        EACH(i, 0, bytes / sizeof(u32)) AT(u32, to)[i] = AT(u32, from)[i];
        done = bytes - bytes % sizeof(u32);
    }
    EACH(i, done, bytes) AT(u8, to)[i] = AT(u8, from)[i];
}

INLINE float from_bfloat16(u16 bits) { return BITS_AS(float, (u32)bits << 16); }

INLINE u16 to_bfloat16(float value) {
    u32 bits = BITS_AS(u32, value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* An 8-bit float: its mantissa's width, its exponent's bias, and the codes of its largest finite
 * value, of infinity (0 for none) and of NaN. Where NaN is 0x80, zero has no sign. */
#define FLOAT8(name, MANTISSA, BIAS, LARGEST, INFINITE, NAN)                                     \
    INLINE float from_##name(u8 bits) {                                                          \
        u32 code = bits & 0x7f, normal = (code << (23 - MANTISSA)) + ((127 - BIAS) << 23);       \
        float size = code >> MANTISSA ? BITS_AS(float, normal)                                   \
                                      : code * (1.0f / (1 << (BIAS + MANTISSA - 1)));            \
        if (code > LARGEST || bits == NAN)                                                       \
            size = INFINITE && code == INFINITE ? __builtin_inff() : __builtin_nanf("");         \
        return bits >> 7 ? -size : size;                                                         \
    }                                                                                            \
    INLINE u8 to_##name(float value) {                                                           \
        u32 bits = BITS_AS(u32, value) & 0x7fffffff, dropped = 23 - MANTISSA;                    \
        u32 code = ((bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped) -      \
                   ((127 - BIAS) << MANTISSA);                                                   \
        if (bits < (128 - BIAS) << 23)                                                           \
            code = __builtin_rintf(BITS_AS(float, bits) * (1 << (BIAS + MANTISSA - 1)));         \
        if (code > LARGEST) code = INFINITE && __builtin_isinf(value) ? INFINITE : LARGEST;      \
        if (value != value) return NAN;                                                          \
        return NAN == 0x80 && !code ? 0 : code | BITS_AS(u32, value) >> 31 << 7;                 \
    }

FLOAT8(float8_e4m3fn, 3, 7, 0x7e, 0, 0x7f)
FLOAT8(float8_e5m2, 2, 15, 0x7b, 0x7c, 0x7e)
FLOAT8(float8_e4m3fnuz, 3, 8, 0x7f, 0, 0x80)
FLOAT8(float8_e5m2fnuz, 2, 16, 0x7f, 0, 0x80)

typedef struct {
    u64 threads, count, to;
    u32 ranks, reduction;
    struct { u64 address, weight; } sources[MAX_RANKS];
} Reduction;

/* Elements are `Stored`, and are combined as `Wide` in the order of the ranks. */
#define REDUCE(name, Stored, Wide, widen, narrow, larger, smaller, before_dividing)              \
    KERNEL(rocemu_rccl_reduce_##name, Reduction) {                                               \
        u32 reduction = job->reduction;                                                          \
        EACH(i, 0, job->count) {                                                                 \
            Wide total = 0;                                                                      \
            _Pragma("nounroll") for (u32 rank = 0; rank < job->ranks; rank++) {                  \
                Wide next = widen(AT(Stored, job->sources[rank].address)[i]);                    \
                if (reduction == WEIGHTED_SUM) {                                                 \
                    union { u64 bits; Stored value; } weight = {job->sources[rank].weight};      \
                    next *= widen(weight.value);                                                 \
                }                                                                                \
                if (rank == 0) total = next;                                                     \
                else if (reduction == PRODUCT) total *= next;                                    \
                else if (reduction == MAXIMUM) total = larger(total, next);                      \
                else if (reduction == MINIMUM) total = smaller(total, next);                     \
                else total += next;                                                              \
            }                                                                                    \
            if (reduction == AVERAGE) total = before_dividing(total) / (Wide)job->ranks;         \
            AT(Stored, job->to)[i] = narrow(total);                                              \
        }                                                                                        \
    }

/* Integers wrap, also before an average's division. */
#define REDUCE_INTEGER(name, Stored, Wide)                                                       \
    REDUCE(name, Stored, Wide, (Wide), (Stored), __builtin_elementwise_max,                      \
           __builtin_elementwise_min, (Stored))
#define REDUCE_FLOAT(name, Stored, Wide, widen, narrow)                                          \
    REDUCE(name, Stored, Wide, widen, narrow, __builtin_elementwise_maximumnum,                  \
           __builtin_elementwise_minimumnum, (Wide))
#define REDUCE_ENCODED(name, Stored) REDUCE_FLOAT(name, Stored, float, from_##name, to_##name)

REDUCE_INTEGER(int8, signed char, int)
REDUCE_INTEGER(uint8, u8, u32)
REDUCE_INTEGER(int32, int, int)
REDUCE_INTEGER(uint32, u32, u32)
REDUCE_INTEGER(int64, long, long)
REDUCE_INTEGER(uint64, u64, u64)
REDUCE_FLOAT(float16, _Float16, float, (float), (_Float16))
REDUCE_FLOAT(float32, float, float, (float), (float))
REDUCE_FLOAT(float64, double, double, (double), (double))
REDUCE_ENCODED(bfloat16, u16)
REDUCE_ENCODED(float8_e4m3fn, u8)
REDUCE_ENCODED(float8_e5m2, u8)
REDUCE_ENCODED(float8_e4m3fnuz, u8)
REDUCE_ENCODED(float8_e5m2fnuz, u8)
