// launcher MODULE KERNEL DATA INPUTS ITEMS N GRID_X GRID_Y BLOCK_X BLOCK_Y
// DATA holds the inputs, and gets the output. It prints the shortest time of a launch and its wait.
#include <algorithm>
#include <chrono>
#include <vector>

#include "check.h"

int main(int, char** words) {
  auto number = [&](int place) { return atoi(words[place]); };
  hipModule_t module;
  hipFunction_t kernel;
  HIP(hipModuleLoad(&module, words[1]));
  HIP(hipModuleGetFunction(&kernel, module, words[2]));

  int inputs = number(4), items = number(5), n = number(6);
  std::vector<float> values(items);
  std::vector<float*> buffers(inputs + 1);
  std::vector<void*> arguments;
  FILE* data = fopen(words[3], "rb");
  for (float*& buffer : buffers) {
    arguments.push_back(&(buffer = device_zeros<float>(items)));
    if (fread(values.data(), 4, items, data))
      HIP(hipMemcpy(buffer, values.data(), 4 * items, hipMemcpyHostToDevice));
  }
  arguments.push_back(&n);

  std::chrono::duration<double> best{1e9};
  for (int round = 0; round < 8; round++) {
    auto start = std::chrono::steady_clock::now();
    HIP(hipModuleLaunchKernel(kernel, number(7), number(8), 1, number(9), number(10), 1, 0, nullptr,
                              arguments.data(), nullptr));
    HIP(hipDeviceSynchronize());
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  fwrite(to_host(buffers.back(), items), 4, items, freopen(words[3], "wb", data));
  printf("%.9f\n", best.count());
}
