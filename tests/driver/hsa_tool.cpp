// A tool for HSA_TOOLS_LIB, which does what a tracer does. It prints a line for each event.
#define AMD_INTERNAL_BUILD  // The header then finds its siblings beside it.
#include <hsa/hsa_api_trace.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

#define HSA(call) ((call) == HSA_STATUS_SUCCESS ? void() : (puts(#call " failed"), abort()))

static CoreApiTable core;
static AmdExtTable amd;
static std::mutex lock;
static std::map<uint64_t, std::string> names;

struct Dispatch {
  hsa_agent_t agent;
  hsa_kernel_dispatch_packet_t packet;
  hsa_signal_t ours;
};

static hsa_status_t on_symbol(hsa_executable_t, hsa_executable_symbol_t symbol, void*) {
  auto get = core.hsa_executable_symbol_get_info_fn;
  hsa_symbol_kind_t kind;
  HSA(get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind));
  if (kind != HSA_SYMBOL_KIND_KERNEL) return HSA_STATUS_SUCCESS;
  uint32_t length;
  uint64_t object;
  HSA(get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length));
  HSA(get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
  std::lock_guard<std::mutex> held(lock);
  names[object].resize(length);
  return get(symbol, HSA_EXECUTABLE_SYMBOL_INFO_NAME, &names[object][0]);
}

static hsa_status_t on_code(hsa_executable_t, hsa_loaded_code_object_t code, void* table) {
  auto get = static_cast<hsa_ven_amd_loader_1_01_pfn_t*>(table)
                 ->hsa_ven_amd_loader_loaded_code_object_get_info;
  uint64_t base;
  HSA(get(code, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &base));
  char start[4];  // of the code, as it lies on the GPU
  HSA(core.hsa_memory_copy_fn(start, reinterpret_cast<void*>(base), sizeof start));
  printf("code %.3s\n", start + 1);
  return HSA_STATUS_SUCCESS;
}

static hsa_status_t freeze(hsa_executable_t executable, const char* options) {
  HSA(core.hsa_executable_freeze_fn(executable, options));
  hsa_ven_amd_loader_1_01_pfn_t loader;
  HSA(core.hsa_system_get_major_extension_table_fn(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader,
                                                   &loader));
  HSA(loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(executable, on_code,
                                                                       &loader));
  return core.hsa_executable_iterate_symbols_fn(executable, on_symbol, nullptr);
}

static bool on_end(hsa_signal_value_t, void* data) {
  auto* dispatch = static_cast<Dispatch*>(data);
  hsa_amd_profiling_dispatch_time_t time;
  HSA(amd.hsa_amd_profiling_get_dispatch_time_fn(dispatch->agent, dispatch->ours, &time));
  uint64_t now, hertz;
  HSA(core.hsa_system_get_info_fn(HSA_SYSTEM_INFO_TIMESTAMP, &now));
  HSA(core.hsa_system_get_info_fn(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &hertz));
  {
    std::lock_guard<std::mutex> held(lock);
    printf("kernel %s %u %.9f %.9f %.9f\n", names[dispatch->packet.kernel_object].c_str(),
           dispatch->packet.grid_size_x, double(time.start) / hertz, double(time.end) / hertz,
           double(now) / hertz);
  }
  if (dispatch->packet.completion_signal.handle)
    core.hsa_signal_subtract_screlease_fn(dispatch->packet.completion_signal, 1);
  return false;
}

// Each kernel gets a signal of ours, and a barrier holds the queue until we have seen it end.
static void on_packets(const void* packets, uint64_t count, uint64_t, void* agent,
                       hsa_amd_queue_intercept_packet_writer write) {
  for (uint64_t i = 0; i < count; i++) {
    auto packet = static_cast<const hsa_kernel_dispatch_packet_t*>(packets)[i];
    if ((packet.header & 0xFF) != HSA_PACKET_TYPE_KERNEL_DISPATCH) {
      write(&packet, 1);
      continue;
    }
    auto* dispatch = new Dispatch{{reinterpret_cast<uint64_t>(agent)}, packet, {}};
    HSA(core.hsa_signal_create_fn(1, 0, nullptr, &dispatch->ours));
    if (!packet.completion_signal.handle)
      HSA(core.hsa_signal_create_fn(1, 0, nullptr, &dispatch->packet.completion_signal));
    hsa_barrier_and_packet_t barrier = {HSA_PACKET_TYPE_BARRIER_AND};
    barrier.dep_signal[0] = dispatch->packet.completion_signal;
    packet.completion_signal = dispatch->ours;
    HSA(amd.hsa_amd_signal_async_handler_fn(dispatch->ours, HSA_SIGNAL_CONDITION_LT, 1, on_end,
                                            dispatch));
    write(&packet, 1);
    write(&barrier, 1);
  }
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                                 void (*on_error)(hsa_status_t, hsa_queue_t*, void*), void* data,
                                 uint32_t scratch, uint32_t lds, hsa_queue_t** queue) {
  HSA(amd.hsa_amd_queue_intercept_create_fn(agent, size, type, on_error, data, scratch, lds,
                                            queue));
  HSA(amd.hsa_amd_profiling_set_profiler_enabled_fn(*queue, 1));
  return amd.hsa_amd_queue_intercept_register_fn(*queue, on_packets,
                                                 reinterpret_cast<void*>(agent.handle));
}

extern "C" bool OnLoad(HsaApiTable* table, uint64_t, uint64_t, const char* const*) {
  core = *table->core_, amd = *table->amd_ext_;
  table->core_->hsa_executable_freeze_fn = freeze;
  table->core_->hsa_queue_create_fn = create_queue;
  return true;
}
