"""Arrays in device memory."""

import contextlib
import math
import operator
import time
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np
import numpy.typing as npt

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.storage import Storage

Shape = int | Sequence[int]


class Buffer:
    """A contiguous array on a device. Slices, `reshape` and `view` share its memory."""

    def __init__(
        self, storage: Storage, shape: tuple[int, ...], dtype: np.dtype, offset: int = 0
    ) -> None:
        self.storage = storage
        self.shape = shape
        self.dtype = dtype
        self._offset = offset

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def address(self) -> int:
        """The device address, for as long as this buffer is referenced."""
        return self.storage.address + self._offset

    def data_ptr(self) -> int:
        """The device address. It stays valid even if the buffer is garbage-collected."""
        self.storage.address_taken = True
        return self.address

    def numpy(self) -> np.ndarray:
        """A copy on the host."""
        return self.__array__()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("A device buffer cannot become a NumPy array without a copy.")
        start, values = time.monotonic_ns(), np.array(self._in_place(), dtype)
        self._note_copy(self, None, self.nbytes, start)
        return values

    def copy_from(self, source: npt.ArrayLike) -> "Buffer":
        """Overwrite the contents with an array or a buffer of this shape, or with a scalar."""
        start, destination = time.monotonic_ns(), self._in_place()
        values = source._in_place() if isinstance(source, Buffer) else source
        try:
            if isinstance(values, list | tuple):
                values = np.array(values, self.dtype)
            np.copyto(destination, values, casting="same_kind")
        except (TypeError, ValueError, OverflowError) as error:
            raise RocemuError(f"Cannot copy that into {self!r}: {error}") from None
        self._note_copy(source, self, self.nbytes, start)
        return self

    def free(self) -> None:
        """Release the whole allocation now. A kernel that still uses its address faults."""
        self.storage.free()

    def reshape(self, *shape: Any) -> "Buffer":
        try:
            return self._alias(self._layout().reshape(*shape))
        except (TypeError, ValueError) as error:
            raise RocemuError(f"Cannot reshape {self!r}: {error}") from None

    def view(self, dtype: npt.DTypeLike) -> "Buffer":
        """The same bytes as another type."""
        try:
            return self._alias(self._layout().view(checked_dtype(dtype)))
        except ValueError as error:
            raise RocemuError(f"Cannot view {self!r} as {dtype}: {error}") from None

    def __getitem__(self, index: Any) -> "Buffer":
        indices = index if isinstance(index, tuple) else (index,)
        whole = self._layout()
        part = whole[indices if any(i is ... for i in indices) else (*indices, ...)]
        if part.size and not (part.flags.c_contiguous and np.may_share_memory(part, whole)):
            raise RocemuError(
                f"Only contiguous parts of a buffer are buffers, and {index!r} of {self!r} is not. "
                "Index the result of .numpy() instead."
            )
        return self._alias(part, part.ctypes.data - whole.ctypes.data if part.size else 0)

    def __setitem__(self, index: Any, values: npt.ArrayLike) -> None:
        start, whole = time.monotonic_ns(), self._layout()
        with contextlib.suppress(RocemuError):  # what is scattered keeps zeros around it
            self[index]._in_place()
        try:
            whole[index] = values._in_place() if isinstance(values, Buffer) else values
        except (TypeError, ValueError, OverflowError) as error:
            raise RocemuError(f"Cannot copy that into {self!r}: {error}") from None
        if self.storage.allocator.client.is_traced:
            self._note_copy(values, self, whole[index].nbytes, start)

    # By identity, `assert out[0] != 0` would hold whatever the kernel had written.

    def __eq__(self, other: object) -> Any:
        return self._in_place() == other if isinstance(other, Number) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self._in_place() != other if isinstance(other, Number) else NotImplemented

    def __bool__(self) -> bool:
        if self.size != 1:
            raise RocemuError(f"{self!r} has no one truth value. Use .numpy().any() or .all().")
        return bool(self._in_place())

    __hash__ = object.__hash__

    # torch's names, for Triton: its launch code, tensor descriptors and autotuner use them.

    def numel(self) -> int:
        return self.size

    def element_size(self) -> int:
        return self.dtype.itemsize

    def stride(self, axis: int | None = None) -> Any:
        """In elements: of one axis, or a tuple of all."""
        strides = tuple(math.prod(self.shape[after:]) for after in range(1, self.ndim + 1))
        return strides if axis is None else strides[axis]

    def clone(self) -> "Buffer":
        storage = self.storage.allocator.allocate(self.nbytes, zeroed=True)
        return Buffer(storage, self.shape, self.dtype).copy_from(self)

    def zero_(self) -> "Buffer":
        return self.copy_from(np.zeros((), self.dtype))

    copy_ = copy_from

    def __len__(self) -> int:
        return len(self._layout())

    def __repr__(self) -> str:
        return f"Buffer(shape={self.shape}, dtype={self.dtype})"

    def _note_copy(self, source: object, to: object, size: int, start: int) -> None:
        if (client := self.storage.allocator.client).is_traced:
            sides = (
                s.storage.allocator.gpu if isinstance(s, Buffer) else None for s in (source, to)
            )
            client.request("note_copy", *sides, size, start)

    def _alias(self, part: np.ndarray, offset: int = 0) -> "Buffer":
        return Buffer(self.storage, part.shape, part.dtype, self._offset + offset)

    def _in_place(self) -> np.ndarray:
        array = self._layout()
        self.storage.reach(self._offset, array.nbytes)
        return array

    def _layout(self) -> np.ndarray:
        """For its shape and its place only: its bytes may not have been reached."""
        return np.ndarray(self.shape, self.dtype, self.storage.view(), self._offset)


def checked_shape(shape: Shape) -> tuple[int, ...]:
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
        if all(extent >= 0 for extent in extents):
            return extents
    except TypeError:
        pass
    raise RocemuError(f"A shape is a whole number or a tuple of them, none negative: {shape!r}")


def checked_dtype(dtype: npt.DTypeLike) -> np.dtype:
    if isinstance(dtype, str):
        import ml_dtypes  # noqa: F401  # It teaches NumPy names such as "bfloat16".
    try:
        checked = np.dtype(dtype)
    except (TypeError, ValueError):
        raise RocemuError(f"{dtype!r} is not a NumPy dtype. Use np.float32, say.") from None
    if checked.hasobject:
        raise RocemuError("Python objects cannot go to a device. Use an array of a numeric dtype.")
    return checked.newbyteorder("=") if not checked.isnative else checked
