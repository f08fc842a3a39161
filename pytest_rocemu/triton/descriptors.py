"""Host-made tensor descriptors: as plain numbers, or as gfx1250's tensor copies read them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_rocemu.errors import RocemuError

# The first bit of each field. Dimensions count from the innermost, which has no stride.
_VALID, _ADDRESS, _KIND = 0, 64, 126
_ELEMENT_SIZE, _PADDED, _PAD_INTERVAL, _PAD_AMOUNT = 144, 148, 150, 153
_EXTENTS = (176, 208, 384, 416, 560)
_TILES = (240, 256, 272, 496, 592)
_STRIDES = (288, 336, 448, 512)
_IMAGE = 2


def descriptor_arguments(
    descriptor: Any, layout: Mapping[str, Any] | None, warps: int
) -> Iterator[tuple[str, Any]]:
    """The types and values that stand for it. Only a target that copies tensors gives a layout."""
    shape, strides = descriptor.shape, descriptor.strides
    if layout:
        yield "tensordesc", TensorCopy(descriptor, layout, warps)
    else:
        yield "*", descriptor.base
        yield from (("i64", number) for number in (*shape, *strides))
        yield "i1", descriptor.padding == "nan"
        if hasattr(descriptor, "round_f32_to_tf32"):  # Since 3.7.
            yield "i1", descriptor.round_f32_to_tf32
    yield from (("i32", extent) for extent in shape)
    yield from (("i64", stride) for stride in strides)


class TensorCopy:
    def __init__(self, descriptor: Any, layout: Mapping[str, Any], warps: int) -> None:
        self.base = descriptor.base
        self._descriptor = descriptor
        self._layout = layout
        self._warps = warps

    def encoded(self, address: int) -> bytes:
        shape, strides = self._descriptor.shape, self._descriptor.strides
        element_bytes = self._layout["elem_bits"] // 8
        bits = 1 << _VALID | address << _ADDRESS | _IMAGE << _KIND
        bits |= _log2(element_bytes) << _ELEMENT_SIZE
        for elements in self._layout.get("interval_padding_pairs", ()):
            interval, amount = (count * element_bytes // 4 for count in elements)
            if interval and amount:
                bits |= 1 << _PADDED | _log2(interval) - 1 << _PAD_INTERVAL
                bits |= amount - 1 << _PAD_AMOUNT
        bits |= _placed("extent", shape, _EXTENTS, 32)
        bits |= _placed("stride", strides[:-1], _STRIDES, 48)
        bits |= _placed(
            "block", _share_of_warp(self._layout["block_size"], self._warps), _TILES, 16
        )
        return bits.to_bytes(80, "little")[: 48 if len(shape) <= 2 else 80]


def _share_of_warp(block: Sequence[int], warps: int) -> list[int]:
    """The warps divide a block between them, from its outermost dimension inwards."""
    share = []
    for extent in block:
        sharers = min(warps, 1 << _log2(extent))
        share.append(-(-extent // sharers))
        warps //= sharers
    return share


def _placed(name: str, values: Sequence[int], places: Sequence[int], width: int) -> int:
    bits = 0
    for value, place in zip(reversed(values), places, strict=False):
        if not 0 <= value < 1 << width:
            raise RocemuError(
                f"A tensor descriptor's {name} has {width} bits: {value} does not fit."
            )
        bits |= int(value) << place
    return bits


def _log2(number: int) -> int:
    return number.bit_length() - 1
