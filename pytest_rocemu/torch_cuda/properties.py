"""What `torch.cuda.get_device_properties` gives, from the facts that HIP has."""

import uuid
from types import SimpleNamespace

from pytest_rocemu.hip.facts import device_facts
from pytest_rocemu.targets import Target

_HIP_NAMES = {
    "major": "major",
    "minor": "minor",
    "total_memory": "totalGlobalMem",
    "multi_processor_count": "multiProcessorCount",
    "L2_cache_size": "l2CacheSize",
    "warp_size": "warpSize",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_threads_per_multi_processor": "maxThreadsPerMultiProcessor",
    "regs_per_multiprocessor": "regsPerMultiprocessor",
    "shared_memory_per_block": "sharedMemPerBlock",
    "shared_memory_per_multiprocessor": "sharedMemPerMultiprocessor",
    "clock_rate": "clockRate",
    "memory_clock_rate": "memoryClockRate",
    "memory_bus_width": "memoryBusWidth",
    "is_integrated": "integrated",
    "pci_bus_id": "pciBusID",
}


class DeviceProperties(SimpleNamespace):
    @classmethod
    def of(cls, target: Target, index: int) -> "DeviceProperties":
        facts = device_facts(target, index)
        return cls(
            name=facts["name"].decode(),
            gcnArchName=facts["gcnArchName"].decode(),
            **{name: facts[hip_name] for name, hip_name in _HIP_NAMES.items()},
            **dict.fromkeys(("pci_device_id", "pci_domain_id", "is_multi_gpu_board"), 0),
            uuid=uuid.UUID(bytes=facts["uuid"]),
        )
