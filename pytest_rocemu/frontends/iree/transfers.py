"""Copies between NumPy and IREE's device, in the runner."""

import iree.runtime as rt
import numpy as np

from pytest_rocemu.frontends.iree import elements

_HOST_MEMORY = rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE
_STAGING = rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED


class Transfers:
    def __init__(self, device: rt.HalDevice) -> None:
        self._device = device

    def upload(self, array: np.ndarray, element_type: int | None = None) -> rt.HalBufferView:
        element_type = element_type or elements.element_type_of(array.dtype)
        data = elements.to_bytes(array)
        # Kernels read whole words, and IREE's HIP allocator does not round sizes up.
        if padding := -data.size % 4 or 4 * (not data.size):
            data = np.pad(data, (0, padding))
        buffer = self._device.allocator.allocate_buffer_copy(
            rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, self._device, data
        )
        return rt.HalBufferView(buffer, array.shape, element_type)

    def download(self, view: rt.HalBufferView) -> np.ndarray:
        dtype, shape = elements.dtype_of(int(view.element_type)), tuple(view.shape)
        if 0 in shape:
            return np.empty(shape, dtype)
        source = view.get_buffer()
        size = source.byte_length()
        staging = self._device.allocator.allocate_buffer(_HOST_MEMORY, _STAGING, size)
        copied = self._device.create_semaphore(0)
        self._device.queue_copy(source, staging, [], [(copied, 1)])
        copied.wait(1)
        mapping = staging.map()
        return elements.from_bytes(mapping.asarray([size], np.dtype("u1")), shape, dtype).copy()
