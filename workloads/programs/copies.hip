// Fills of each width, and 2D and 3D copies between different pitches.
#include "check.h"

constexpr int WIDTH = 13, HEIGHT = 7, DEPTH = 3, ROW = WIDTH * sizeof(int);

__global__ void negate(char* image, size_t pitch) {
  reinterpret_cast<int*>(image + threadIdx.y * pitch)[threadIdx.x] *= -1;
}

static void fills() {
  auto* bytes = device_zeros<unsigned char>(16);
  HIP(hipMemsetD32(bytes, 0x04030201, 4));
  HIP(hipMemsetD16(bytes + 4, 0x0605, 2));
  HIP(hipMemsetD8(bytes + 9, 7, 2));
  HIP(hipMemset(bytes + 15, 0x108, 1));
  const unsigned char expected[] = {1, 2, 3, 4, 5, 6, 5, 6, 1, 7, 7, 4, 1, 2, 3, 8};
  EXPECT_ON_DEVICE(bytes, 16, expected[i]);
}

static void pitched() {
  int source[HEIGHT][WIDTH], padded[HEIGHT][WIDTH + 2] = {};
  for (int i = 0; i < WIDTH * HEIGHT; i++) source[i / WIDTH][i % WIDTH] = i + 1;
  char* image;
  size_t pitch;
  HIP(hipMallocPitch(reinterpret_cast<void**>(&image), &pitch, ROW, HEIGHT));
  EXPECT(pitch >= ROW);
  HIP(hipMemcpy2D(image, pitch, source, ROW, ROW, HEIGHT, hipMemcpyHostToDevice));
  negate<<<1, dim3(WIDTH, HEIGHT)>>>(image, pitch);
  HIP(hipMemset2D(image + 2 * pitch, pitch, 0, 3 * sizeof(int), 4));
  HIP(hipMemcpy2DAsync(padded, sizeof *padded, image, pitch, ROW, HEIGHT, hipMemcpyDefault));
  HIP(hipDeviceSynchronize());
  for (int y = 0; y < HEIGHT; y++) {
    int cleared = y >= 2 && y < 6 ? 3 : 0;
    EXPECT_EACH(padded[y], WIDTH + 2, i < cleared || i >= WIDTH ? 0 : -source[y][i]);
  }
  EXPECT_STATUS(hipMemcpy2D(image, pitch, source, ROW - 4, ROW, HEIGHT, hipMemcpyHostToDevice),
                hipErrorInvalidPitchValue);
}

static void box() {
  int volume[DEPTH][HEIGHT][WIDTH], part[2][3][4], *flat = &volume[0][0][0];
  for (int i = 0; i < DEPTH * HEIGHT * WIDTH; i++) flat[i] = i;
  hipMemcpy3DParms in = {}, out = {};
  in.extent = make_hipExtent(ROW, HEIGHT, DEPTH), in.kind = hipMemcpyHostToDevice;
  in.srcPtr = make_hipPitchedPtr(volume, ROW, WIDTH, HEIGHT);
  HIP(hipMalloc3D(&in.dstPtr, in.extent));
  HIP(hipMemcpy3D(&in));
  out.extent = make_hipExtent(sizeof **part, 3, 2), out.kind = hipMemcpyDeviceToHost;
  out.srcPtr = in.dstPtr, out.srcPos = make_hipPos(5 * sizeof(int), 2, 1);
  out.dstPtr = make_hipPitchedPtr(part, sizeof **part, 4, 3);
  HIP(hipMemcpy3D(&out));
  for (int z = 0; z < 2; z++)
    for (int y = 0; y < 3; y++) EXPECT_EACH(part[z][y], 4, volume[z + 1][y + 2][i + 5]);
}

int main() {
  fills();
  pitched();
  box();
  return passed();
}
