/* A program of named cases, built against AMD's own headers, which are the oracle for layouts. */
#pragma once
#include <hip/hip_runtime_api.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CASE(name) void case_##name(void)
#define TRUE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define FAILS(error, call) expect(error, call, __FILE__, __LINE__)
#define OK(call) FAILS(hipSuccess, call)

void expect(hipError_t wanted, hipError_t got, const char *file, int line);
hipModule_t module(void);
hipFunction_t kernel(const char *name);
int *device_ints(size_t count);
int *pinned_ints(size_t count);
hipStream_t new_stream(unsigned flags);

/* Queues `*place = *place * 10 + digit`, so that the result spells the order of events. */
void append(hipStream_t stream, int *place, int digit);

/* Holds a stream until `*gate` is set. */
void block(hipStream_t stream, atomic_int *gate);
