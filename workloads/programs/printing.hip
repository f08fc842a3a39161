// A kernel's printf writes what the host's C library would, in its place among the host's output.
#include "check.h"

constexpr int LANES = 70;

#define FORMAT "%3d|%-6.2f|%#x|%c|%lld|%e|%s|%%\n"
#define VALUES(i) \
  int(i) - 3, (i) / 8.0, 255u * (i), 'a' + (i) % 26, -(1ll << 40) * (i), 1e-9 * (i), \
      (i) % 2 ? "odd" : "an even lane, whose text is longer than one message from the GPU can be"

__global__ void speak() { printf(FORMAT, VALUES(threadIdx.x)); }

int main() {
  FILE* captured = tmpfile();
  int real_stdout = dup(STDOUT_FILENO);
  dup2(fileno(captured), STDOUT_FILENO);
  puts("before");
  speak<<<1, LANES>>>();
  HIP(hipDeviceSynchronize());
  puts("after");
  fflush(stdout);
  dup2(real_stdout, STDOUT_FILENO);

  static char text[1 << 16];
  size_t size = pread(fileno(captured), text, sizeof text - 1, 0), expected_size = 0;
  for (unsigned lane = 0; lane < LANES; lane++) {
    char line[256];
    expected_size += snprintf(line, sizeof line, FORMAT, VALUES(lane));
    if (!strstr(text, line)) FAIL("the kernel did not print\n%sbut\n%s", line, text);
  }
  EXPECT(size == expected_size + strlen("before\nafter\n"));
  EXPECT(!strncmp(text, "before\n", 7) && !strcmp(text + size - 6, "after\n"));
  return passed();
}
