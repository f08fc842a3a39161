// Fills the slots that torch's C++ side has for CUDA. Memory and operators are Python's.
#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/Generator.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/Copy.h>
#include <ATen/ops/_copy_from_ops.h>
#include <ATen/record_function.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/engine.h>
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>
#include <torch/library.h>

#include <chrono>

namespace torch::utils {
void set_requires_device_init(at::DeviceType, bool);  // Its header needs Python's.
}

namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::kCUDA;
using c10::Stream;

constexpr int MOST_GPUS = 8, HOST = -1;

std::atomic<int> gpus;
thread_local DeviceIndex current;
thread_local std::vector<std::string> open_calls;  // Each is a number, a space and a name.
thread_local c10::StreamId streams[MOST_GPUS];

DeviceIndex checked(DeviceIndex index) {
  TORCH_CHECK(index < gpus || index == current, "HIP error: invalid device ordinal. There is no cuda:",
              int(index), " among ", gpus.load(), " emulated GPUs.");
  return index < 0 ? current : index;
}

Stream stream_of(Device device, c10::StreamId id) {
  return Stream(Stream::UNSAFE, Device(kCUDA, checked(device.index())), id);
}

// All work has finished when its call returns, so streams are labels and events are times.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  using Clock = std::chrono::steady_clock;

  c10::DeviceType type() const override { return kCUDA; }
  // Autograd asks only once, and later tests may have more GPUs.
  DeviceIndex deviceCount() const noexcept override { return gpus ? MOST_GPUS : 0; }
  Device getDevice() const override { return {kCUDA, current}; }
  void setDevice(Device device) const override { current = std::max<DeviceIndex>(device.index(), 0); }
  void uncheckedSetDevice(Device device) const noexcept override { setDevice(device); }
  Device exchangeDevice(Device device) const override {
    return {kCUDA, std::exchange(current, checked(device.index()))};
  }

  Stream getStream(Device device) const override {
    return stream_of(device, streams[checked(device.index())]);
  }
  Stream getDefaultStream(Device device) const override { return stream_of(device, 0); }
  Stream getNewStream(Device device, int) const override {
    static std::atomic<c10::StreamId> last;
    return stream_of(device, ++last);
  }
  Stream getStreamFromGlobalPool(Device device, bool) const override {
    return getNewStream(device, 0);
  }
  Stream exchangeStream(Stream stream) const override {
    return stream_of(stream.device(), std::exchange(streams[checked(stream.device_index())], stream.id()));
  }
  void* getStreamNativeHandle(Stream stream) const override { return (void*)stream.id(); }
  bool queryStream(const Stream&) const override { return true; }
  void synchronizeStream(const Stream&) const override {}
  void synchronizeDevice(DeviceIndex) const override {}

  void record(void** event, const Stream&, DeviceIndex, c10::EventFlag) const override {
    *event = (void*)std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
  }
  double elapsedTime(void* start, void* end, DeviceIndex) const override {
    return (intptr_t(end) - intptr_t(start)) / 1e6;
  }
  void block(void*, const Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  void synchronizeEvent(void*) const override {}
};

// Sets the address, or says why not. A tensor may die at any time, so Python collects those.
void (*allocate_in_python)(size_t size, int gpu, void** address, char* refusal, size_t capacity);
auto& memory_lock = *new std::mutex;
auto& garbage = *new std::vector<void*>;
auto& pinned = *new std::map<const char*, size_t>;

void discard(void* address) {
  std::lock_guard guard(memory_lock);
  pinned.erase((char*)address);
  garbage.push_back(address);
}

struct Allocator final : c10::Allocator {
  bool is_pinned;
  explicit Allocator(bool is_pinned) : is_pinned(is_pinned) {}

  c10::DataPtr allocate(size_t size) override {
    Device device = is_pinned ? Device(c10::kCPU) : Device(kCUDA, current);
    if (!size) return {nullptr, device};
    char refusal[512] = "The allocation was interrupted.";
    void* address = nullptr;
    allocate_in_python(size, is_pinned ? HOST : current, &address, refusal, sizeof refusal);
    TORCH_CHECK_WITH(OutOfMemoryError, address, refusal);
    if (is_pinned) {
      std::lock_guard guard(memory_lock);
      pinned[(char*)address] = size;
    }
    return {address, address, discard, device};
  }
  c10::DeleterFnPtr raw_deleter() const override { return discard; }
  void copy_data(void* to, const void* from, size_t size) const override { memcpy(to, from, size); }
};

auto& device_allocator = *new Allocator(false);
auto& pinned_allocator = *new Allocator(true);

// Its state is that of torch's own Philox generator, which libraries read and write.
struct Generator final : c10::GeneratorImpl {
  uint64_t state[2] = {c10::default_rng_seed_val, 0};

  explicit Generator(DeviceIndex index)
      : GeneratorImpl({kCUDA, index}, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}
  uint64_t current_seed() const override { return state[0]; }
  void set_current_seed(uint64_t seed) override { state[0] = seed, state[1] = 0; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state[0];
  }
  uint64_t get_offset() const override { return state[1]; }
  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state[1] = offset;
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    auto bytes = at::detail::empty_cpu({sizeof state}, c10::kByte);
    memcpy(bytes.data_ptr(), state, sizeof state);
    return bytes.getIntrusivePtr();
  }
  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == 8 || bytes.numel() == 16, "RNG state is wrong size");
    uint64_t given[2] = {};
    memcpy(given, bytes.data(), bytes.numel());
    set_offset(given[1]);
    state[0] = given[0];
  }
  Generator* clone_impl() const override {
    auto* copy = new Generator(device_.index());
    memcpy(copy->state, state, sizeof state);
    return copy;
  }
};

auto* default_generators = new at::Generator[MOST_GPUS];

// It takes the place of torch's own, so it must hold nothing.
struct Hooks final : at::CUDAHooksInterface {
  void init() const override {}
  bool isBuilt() const override { return gpus; }
  bool isAvailable() const override { return gpus; }
  bool hasCUDA() const override { return gpus; }
  bool hasROCM() const override { return gpus; }
  int getNumGPUs() const override { return gpus; }
  DeviceIndex deviceCount() const override { return gpus; }
  DeviceIndex current_device() const override { return current; }
  DeviceIndex getCurrentDevice() const override { return current; }
  bool hasPrimaryContext(DeviceIndex index) const override { return index < gpus; }
  void deviceSynchronize(DeviceIndex) const override {}
  std::string showConfig() const override { return "  - GPUs emulated by pytest-rocemu\n"; }
  c10::Allocator* getCUDADeviceAllocator() const override { return &device_allocator; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator; }
  bool isPinnedPtr(const void* address) const override {
    std::lock_guard guard(memory_lock);
    auto found = pinned.upper_bound((char*)address);
    return found != pinned.begin() && (--found, address < found->first + found->second);
  }
  // Python makes the default generators before any other.
  at::Generator getNewGenerator(DeviceIndex index) const override {
    auto made = at::make_generator<Generator>(index);
    if (0 <= index && index < MOST_GPUS && !default_generators[index].defined())
      default_generators[index] = made;
    return made;
  }
  const at::Generator& getDefaultGenerator(DeviceIndex index) const override {
    return default_generators[checked(index)];
  }
};

using std::optional;
const c10::DispatchKeySet KEYS(c10::DispatchKey::CUDA);

at::Tensor empty(c10::IntArrayRef size, optional<c10::ScalarType> type, optional<c10::Layout>,
                 optional<Device> device, optional<bool> pin, optional<c10::MemoryFormat> format) {
  TORCH_CHECK(!pin.value_or(false), "Only dense CPU tensors can be pinned");
  c10::DeviceGuard guard(device.value_or(kCUDA));
  return at::detail::empty_generic(size, &device_allocator, KEYS, c10::dtype_or_default(type), format);
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride, optional<c10::ScalarType> type,
                         optional<c10::Layout>, optional<Device> device, optional<bool> pin) {
  TORCH_CHECK(!pin.value_or(false), "Only dense CPU tensors can be pinned");
  c10::DeviceGuard guard(device.value_or(kCUDA));
  return at::detail::empty_strided_generic(size, stride, &device_allocator, KEYS,
                                           c10::dtype_or_default(type));
}

void copy(at::TensorIterator& sides, bool non_blocking) {
  at::_ops::_copy_from::redispatch(KEYS, sides.tensor(1), sides.tensor(0), non_blocking);
}

struct Borrowed final : c10::OperatorKernel {
  c10::DispatchKey key;
  explicit Borrowed(c10::DispatchKey key) : key(key) {}
  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    op.callBoxedForDispatchKey(key, *stack);
  }
};

torch::Library& library() {
  static auto& aten = *new torch::Library(torch::Library::IMPL, "aten", std::nullopt, "rocemu", 0);
  return aten;
}

// DistributedDataParallel logs how long its steps take.
struct Timer final : c10d::Timer {
  optional<int64_t> measureDifference(Event start, Event end) override {
    auto from = getTimestamp(start), to = getTimestamp(end);
    return from && to && *from <= *to ? optional(*to - *from) : std::nullopt;
  }
};

struct Engine : torch::autograd::Engine {
  // Autograd starts its devices' threads at the first backward(), which may have come before us.
  static void start_threads() {
    auto& engine = get_default_engine();
    engine.initialize_device_threads_pool();
    if ((engine.*&Engine::device_ready_queues_).empty()) (engine.*&Engine::start_device_threads)();
  }
};

}  // namespace

extern "C" {

void rocemu_install(decltype(allocate_in_python) allocate) {
  allocate_in_python = allocate;
  c10::impl::device_guard_impl_registry[size_t(kCUDA)] = new Guard;
  c10::SetAllocator(kCUDA, &device_allocator, 255);
  new ((void*)&at::detail::getCUDAHooks()) Hooks;
  at::native::copy_stub.set_cuda_dispatch_ptr(copy);
  auto make_timer = [](Device) { return std::make_unique<Timer>(); };
  c10d::TimerRegistry()->Register(kCUDA, make_timer, c10::REGISTRY_PREFERRED);
  library().impl("empty.memory_format", c10::DispatchKey::CUDA, empty);
  library().impl("empty_strided", c10::DispatchKey::CUDA, empty_strided);
}

// Gives an operator another key's kernel, which must not care where a tensor is.
void rocemu_borrow(const char* name, c10::DispatchKey from, c10::DispatchKey to) {
  library().impl(name, to, torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Borrowed>(from)));
}

void rocemu_set_gpus(int count) {
  gpus = count;
  if (current >= count) current = 0;
  if (!count) std::ranges::fill(streams, 0), torch::utils::set_requires_device_init(kCUDA, true);
}

void rocemu_start_autograd() try { Engine::start_threads(); } catch (const c10::Error&) {
  // In a forked child, where backward() raises the same.
}

int rocemu_device() { return current; }
int rocemu_exchange_device(int index) { return std::exchange(current, index); }
int64_t rocemu_stream(int index) { return streams[index]; }
void rocemu_set_stream(int index, int64_t id) { streams[index] = id; }

void* rocemu_take_garbage() {
  std::lock_guard guard(memory_lock);
  if (garbage.empty()) return nullptr;
  void* address = garbage.back();
  garbage.pop_back();
  return address;
}

void rocemu_swap_bytes(c10::StorageImpl* first, c10::StorageImpl* second) {
  size_t size = first->nbytes();
  first->set_nbytes(second->nbytes()), second->set_nbytes(size);
  std::swap(first->mutable_data_ptr(), second->mutable_data_ptr());
}

// An operator that is made of others never reaches Python, but a profiler lists it.
void rocemu_record_calls() {
  auto enter = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    static std::atomic<uint64_t> calls;
    open_calls.push_back(std::to_string(++calls) + ' ' + call.name());
    return nullptr;
  };
  auto leave = [](const at::RecordFunction&, at::ObserverContext*) {
    if (!open_calls.empty()) open_calls.pop_back();
  };
  at::addGlobalCallback(at::RecordFunctionCallback(enter, leave).scopes(
      {at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION}));
}

const char* rocemu_open_call(size_t depth) {
  return depth < open_calls.size() ? open_calls[depth].c_str() : nullptr;
}

// Python gets a number where an operator was given one in place of a tensor.
void rocemu_mark_as_number(c10::TensorImpl* tensor) { tensor->set_wrapped_number(true); }
}
