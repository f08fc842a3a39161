/* The NCCL API, as pytest-rocemu's librccl.so implements it. This is not AMD's header, but programs
 * built against either run with both libraries. */
#ifndef NCCL_H_
#define NCCL_H_

#include <limits.h>
#include <stddef.h>

#if __has_include(<hip/hip_runtime_api.h>) && (defined(__HIP__) || defined(__HIP_PLATFORM_AMD__))
#include <hip/hip_runtime.h>
#ifdef __cplusplus
#include <hip/hip_fp16.h>
#endif
#else
typedef struct ihipStream_t *hipStream_t;
#endif

#define NCCL_MAJOR 2
#define NCCL_MINOR 27
#define NCCL_PATCH 7
#define NCCL_SUFFIX ""
#define NCCL_VERSION(major, minor, patch) \
    ((major) * ((major) <= 2 && (minor) <= 8 ? 1000 : 10000) + (minor) * 100 + (patch))
#define NCCL_VERSION_CODE 22707

#define RCCL_BFLOAT16 1
#define RCCL_FLOAT8 1
#define RCCL_GATHER_SCATTER 1
#define RCCL_ALLTOALLV 1
#define RCCL_ALLREDUCE_WITH_BIAS 1

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ncclComm *ncclComm_t;
typedef struct ncclWindow *ncclWindow_t;
#define NCCL_COMM_NULL NULL

#define NCCL_UNIQUE_ID_BYTES 128
typedef struct {
    char internal[NCCL_UNIQUE_ID_BYTES];
} ncclUniqueId;

typedef enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInternalError,
    ncclInvalidArgument,
    ncclInvalidUsage,
    ncclRemoteError,
    ncclInProgress,
    ncclNumResults
} ncclResult_t;

typedef enum { ncclNumOps_dummy = 5 } ncclRedOp_dummy_t;

typedef enum {
    ncclSum,
    ncclProd,
    ncclMax,
    ncclMin,
    ncclAvg,
    ncclNumOps,
    ncclMaxRedOp = INT_MAX
} ncclRedOp_t;

typedef enum {
    ncclInt8,
    ncclUint8,
    ncclInt32,
    ncclUint32,
    ncclInt64,
    ncclUint64,
    ncclFloat16,
    ncclFloat32,
    ncclFloat64,
    ncclBfloat16,
    ncclFloat8e4m3,
    ncclFloat8e5m2,
    ncclFp8E4M3 = ncclFloat8e4m3, /* RCCL's names before NCCL had these types */
    ncclFp8E5M2 = ncclFloat8e5m2,
    ncclNumTypes,
    ncclChar = ncclInt8,
    ncclInt = ncclInt32,
    ncclHalf = ncclFloat16,
    ncclFloat = ncclFloat32,
    ncclDouble = ncclFloat64
} ncclDataType_t;

typedef enum { ncclScalarDevice, ncclScalarHostImmediate } ncclScalarResidence_t;

/* Only `blocking` has an effect here. */
typedef struct ncclConfig_v22700 {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare, trafficClass;
    const char *commName;
    int collnetEnable, CTAPolicy, shrinkShare, nvlsCTAs;
} ncclConfig_t;

#define NCCL_CONFIG_UNDEF_INT INT_MIN
#define NCCL_CONFIG_UNDEF_PTR NULL
#define NCCL_CONFIG_INITIALIZER                                                                   \
    {sizeof(ncclConfig_t), 0xcafebeef, NCCL_VERSION_CODE, INT_MIN, INT_MIN, INT_MIN, INT_MIN,     \
     NULL, INT_MIN, INT_MIN, NULL, INT_MIN, INT_MIN, INT_MIN, INT_MIN}
#define NCCL_CTA_POLICY_DEFAULT 0
#define NCCL_CTA_POLICY_EFFICIENCY 1
#define NCCL_SPLIT_NOCOLOR -1
#define NCCL_SHRINK_DEFAULT 0
#define NCCL_SHRINK_ABORT 1
#define NCCL_WIN_DEFAULT 0
#define NCCL_WIN_COLL_SYMMETRIC 1

typedef struct ncclSimInfo_v22200 {
    size_t size;
    unsigned magic, version;
    float estimatedTime;
} ncclSimInfo_t;

#define NCCL_UNDEF_FLOAT -1.0f
#define NCCL_SIM_INFO_INITIALIZER \
    {sizeof(ncclSimInfo_t), 0x74685283, NCCL_VERSION_CODE, NCCL_UNDEF_FLOAT}

typedef int mscclAlgoHandle_t;

/* Declares a call, and its second name for profilers. Traces show the parameters' names. */
#define RCCL_API(name, ...) ncclResult_t name(__VA_ARGS__), p##name(__VA_ARGS__)

RCCL_API(ncclGetVersion, int *version);
const char *ncclGetErrorString(ncclResult_t result), *pncclGetErrorString(ncclResult_t result);
const char *ncclGetLastError(ncclComm_t comm), *pncclGetLastError(ncclComm_t comm);
void ncclResetDebugInit(void), pncclResetDebugInit(void);

/* Communicators */
RCCL_API(ncclGetUniqueId, ncclUniqueId *uniqueId);
RCCL_API(ncclCommInitAll, ncclComm_t *comm, int ndev, const int *devlist);
RCCL_API(ncclCommInitRank, ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank);
RCCL_API(ncclCommInitRankConfig, ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
         ncclConfig_t *config);
RCCL_API(ncclCommInitRankScalable, ncclComm_t *newcomm, int nranks, int myrank, int nId,
         ncclUniqueId *commIds, ncclConfig_t *config);
RCCL_API(ncclCommSplit, ncclComm_t comm, int color, int key, ncclComm_t *newcomm,
         ncclConfig_t *config);
RCCL_API(ncclCommShrink, ncclComm_t comm, int *excludeRanksList, int excludeRanksCount,
         ncclComm_t *newcomm, ncclConfig_t *config, int shrinkFlags);
RCCL_API(ncclCommFinalize, ncclComm_t comm);
RCCL_API(ncclCommDestroy, ncclComm_t comm);
RCCL_API(ncclCommAbort, ncclComm_t comm);
RCCL_API(ncclCommGetAsyncError, ncclComm_t comm, ncclResult_t *asyncError);
RCCL_API(ncclCommCount, const ncclComm_t comm, int *count);
RCCL_API(ncclCommUserRank, const ncclComm_t comm, int *rank);
RCCL_API(ncclCommCuDevice, const ncclComm_t comm, int *device);

/* Buffers */
RCCL_API(ncclMemAlloc, void **ptr, size_t size);
RCCL_API(ncclMemFree, void *ptr);
RCCL_API(ncclCommRegister, const ncclComm_t comm, void *buff, size_t size, void **handle);
RCCL_API(ncclCommDeregister, const ncclComm_t comm, void *handle);
RCCL_API(ncclCommWindowRegister, ncclComm_t comm, void *buff, size_t size, ncclWindow_t *win,
         int winFlags);
RCCL_API(ncclCommWindowDeregister, ncclComm_t comm, ncclWindow_t win);

/* Custom reductions */
RCCL_API(ncclRedOpCreatePreMulSum, ncclRedOp_t *op, void *scalar, ncclDataType_t datatype,
         ncclScalarResidence_t residence, ncclComm_t comm);
RCCL_API(ncclRedOpDestroy, ncclRedOp_t op, ncclComm_t comm);

/* Collectives. Where a buffer has a share for each rank, the count is that of one share. */
RCCL_API(ncclAllReduce, const void *sendbuff, void *recvbuff, size_t count,
         ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclAllReduceWithBias, const void *sendbuff, void *recvbuff, size_t count,
         ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, hipStream_t stream,
         const void *acc);
RCCL_API(ncclReduce, const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype,
         ncclRedOp_t op, int root, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclReduceScatter, const void *sendbuff, void *recvbuff, size_t recvcount,
         ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclBroadcast, const void *sendbuff, void *recvbuff, size_t count,
         ncclDataType_t datatype, int root, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclBcast, void *buff, size_t count, ncclDataType_t datatype, int root, ncclComm_t comm,
         hipStream_t stream);
RCCL_API(ncclAllGather, const void *sendbuff, void *recvbuff, size_t sendcount,
         ncclDataType_t datatype, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclGather, const void *sendbuff, void *recvbuff, size_t sendcount,
         ncclDataType_t datatype, int root, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclScatter, const void *sendbuff, void *recvbuff, size_t recvcount,
         ncclDataType_t datatype, int root, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclAllToAll, const void *sendbuff, void *recvbuff, size_t count,
         ncclDataType_t datatype, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclAlltoAll, const void *sendbuff, void *recvbuff, size_t count,
         ncclDataType_t datatype, ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclAllToAllv, const void *sendbuff, const size_t *sendcounts, const size_t *sdispls,
         void *recvbuff, const size_t *recvcounts, const size_t *rdispls, ncclDataType_t datatype,
         ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclAlltoAllv, const void *sendbuff, const size_t *sendcounts, const size_t *sdispls,
         void *recvbuff, const size_t *recvcounts, const size_t *rdispls, ncclDataType_t datatype,
         ncclComm_t comm, hipStream_t stream);

/* Messages and groups */
RCCL_API(ncclSend, const void *sendbuff, size_t count, ncclDataType_t datatype, int peer,
         ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclRecv, void *recvbuff, size_t count, ncclDataType_t datatype, int peer,
         ncclComm_t comm, hipStream_t stream);
RCCL_API(ncclGroupStart, void);
RCCL_API(ncclGroupEnd, void);

/* The emulator refuses these: it has no estimate of time, and runs no MSCCL programs. */
RCCL_API(ncclGroupSimulateEnd, ncclSimInfo_t *simInfo);
RCCL_API(mscclLoadAlgo, const char *mscclAlgoFilePath, mscclAlgoHandle_t *mscclAlgoHandle,
         int rank);
RCCL_API(mscclRunAlgo, const void *sendBuff, const size_t *sendCounts, const size_t *sDisPls,
         void *recvBuff, const size_t *recvCounts, const size_t *rDisPls, size_t count,
         ncclDataType_t dataType, int root, int peer, ncclRedOp_t op,
         mscclAlgoHandle_t mscclAlgoHandle, ncclComm_t comm, hipStream_t stream);
RCCL_API(mscclUnloadAlgo, mscclAlgoHandle_t mscclAlgoHandle);

#undef RCCL_API

#ifdef __cplusplus
}
#endif
#endif
