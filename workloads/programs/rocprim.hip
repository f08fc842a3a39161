// AMD's rocPRIM, whose scan and sort make workgroups wait for each other, against the C++ library.
#include <algorithm>
#include <numeric>
#include <vector>

#include "check.h"

#include <rocprim/device/device_radix_sort.hpp>
#include <rocprim/device/device_reduce.hpp>
#include <rocprim/device/device_scan.hpp>

// rocPRIM's functions are called twice: first to learn how much scratch memory they need.
template <class Algorithm>
void run(Algorithm algorithm) {
  size_t size = 0;
  HIP(algorithm(nullptr, size));
  void* scratch = device_zeros<char>(size);
  HIP(algorithm(scratch, size));
  HIP(hipDeviceSynchronize());
  HIP(hipFree(scratch));
}

static void check(int count) {
  std::vector<unsigned> values(count), expected(count);
  unsigned state = count;
  for (unsigned& value : values) value = state = state * 1664525 + 1013904223;
  unsigned *in = device_zeros<unsigned>(count), *out = device_zeros<unsigned>(count);
  HIP(hipMemcpy(in, values.data(), count * sizeof(unsigned), hipMemcpyHostToDevice));
  rocprim::plus<unsigned> plus;

  std::partial_sum(values.begin(), values.end(), expected.begin());
  run([&](void* scratch, size_t& size) {
    return rocprim::reduce(scratch, size, in, out, 0u, count, plus);
  });
  EXPECT_ON_DEVICE(out, 1, expected.back());
  run([&](void* scratch, size_t& size) {
    return rocprim::inclusive_scan(scratch, size, in, out, count, plus);
  });
  EXPECT_ON_DEVICE(out, count, expected[i]);

  std::sort(values.begin(), values.end());
  run([&](void* scratch, size_t& size) {
    return rocprim::radix_sort_keys(scratch, size, in, out, count);
  });
  EXPECT_ON_DEVICE(out, count, values[i]);
}

int main() {
  // The sort changes its method twice as the size grows.
  for (int count : {1, 1000, 50'001, 1'200'003}) check(count);
  return passed();
}
