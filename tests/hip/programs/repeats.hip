// Launches that repeat wait for no answer. A program must not be able to tell.
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>

#define TRUE(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)
#define OK(call) TRUE((call) == hipSuccess)

__global__ void mix(char salt, unsigned *state, unsigned value) {
  *state = *state * 31 + value + salt;
  __threadfence_system();
}

unsigned *state, expected;
constexpr int MANY = 200;

hipError_t launch(hipStream_t stream = 0, int threads = 1, unsigned *place = state) {
  char salt = 3;
  static unsigned value;
  void *arguments[] = {&salt, &place, &++value};
  hipError_t error = hipLaunchKernel((void *)mix, 1, threads, arguments, 0, stream);
  if (!error) expected = expected * 31 + value + salt;
  return error;
}

void repeat(hipStream_t stream = 0, int count = MANY) {
  while (count--) OK(launch(stream) ?: hipGetLastError());
}

void settle() { TRUE(!hipDeviceSynchronize() && *state == expected); }

template <class Work> void elsewhere(Work work) { std::thread(work).join(); }

std::map<std::string, void (*)()> cases = {
    {"in_order", [] {
       for (unsigned i = 0; i < 1000; i++) mix<<<1, 1>>>(1, state, i), expected = expected * 31 + i + 1;
       settle();
     }},
    {"polled", [] {
       repeat();
       while (*(volatile unsigned *)state != expected) {}
     }},
    {"awaited_elsewhere", [] {
       for (int round = 0; round < 5; round++) repeat(), elsewhere(settle);
     }},
    {"threads_take_turns", [] {
       static std::atomic<int> turn;
       auto play = [](int first) {
         for (int mine = first; mine < 10; mine += 2, turn++) {
           while (turn != mine) usleep(10);
           repeat(0, 50);
         }
       };
       std::thread other(play, 1);
       play(0), other.join(), settle();
     }},
    {"thread_ends", [] { elsewhere([] { repeat(); }), settle(); }},
    {"refused_between", [] {
       repeat();
       TRUE(launch(0, 4096) == hipErrorInvalidConfiguration);
       OK(launch() ?: launch() ?: launch());
       TRUE(hipGetLastError() == hipErrorInvalidConfiguration);
       repeat();
       void *missing[] = {state, nullptr, state};
       TRUE(hipLaunchKernel((void *)mix, 1, 1, missing, 0, 0) == hipErrorInvalidValue);
       settle();
     }},
    {"stream_destroyed_elsewhere", [] {
       static hipStream_t stream;
       OK(hipStreamCreate(&stream));
       repeat(stream);
       elsewhere([] { OK(hipStreamDestroy(stream)); });
       TRUE(launch(stream) == hipErrorContextIsDestroyed);
       settle();
     }},
    {"other_gpu", [] {
       hipStream_t stream;
       OK(hipStreamCreate(&stream));
       repeat(stream);
       OK(hipSetDevice(1));
       TRUE(launch(stream) == hipErrorInvalidHandle);
     }},
    {"captured", [] {
       hipStream_t stream;
       hipGraph_t graph;
       OK(hipStreamCreate(&stream));
       repeat();
       OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
       TRUE(launch() == hipErrorStreamCaptureImplicit);
       TRUE(hipStreamEndCapture(stream, &graph) == hipErrorStreamCaptureInvalidated);
     }},
    {"registered", [] {
       repeat(), settle();
       static unsigned page[1 << 20];
       OK(hipHostRegister(state = page, sizeof page, 0));
       expected = 0, repeat(0, 20), settle();
     }},
    {"forked", [] {
       repeat();
       if (!fork()) {
         OK(hipHostMalloc(&state, 4));
         *state = expected = 0, repeat(), elsewhere(settle), exit(0);
       }
       int status;
       TRUE(wait(&status) > 0 && !status);
       elsewhere(settle);
     }},
    {"faulted", [] {
       repeat();
       OK(launch(0, 1, nullptr) ?: launch());
       elsewhere([] { TRUE(hipDeviceSynchronize() == hipErrorIllegalAddress); });
       TRUE(hipGetLastError() == hipErrorIllegalAddress && launch() == hipErrorIllegalAddress);
     }},
};

int main(int, char **words) {
  OK(hipHostMalloc(&state, 4));
  *state = 0;
  cases.at(words[1])();
}
