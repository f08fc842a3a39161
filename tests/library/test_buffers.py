import ml_dtypes
import numpy as np
import pytest

from pytest_rocemu import Device, OutOfMemory, RocemuError


@pytest.fixture
def device():
    with Device("gfx950") as device:
        yield device


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=np.int16).reshape(2, 3, 4),
        np.arange(24.0).reshape(4, 6).T[::2],
        np.arange(5).astype(ml_dtypes.bfloat16),
        np.arange(5).astype(ml_dtypes.float8_e4m3fn),
        np.arange(5, dtype=">u4"),
        np.array([(1, 2.5)], "i4,f4"),
        np.array(7.5),
        np.zeros((0, 3)),
        np.array([True, False]),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_an_array_comes_back_as_it_went(device, array):
    buffer = device.to_device(array)
    assert buffer.shape == array.shape
    assert buffer.dtype.isnative
    assert buffer.numpy().tolist() == array.tolist()
    assert np.asarray(buffer).tolist() == array.tolist()


def test_results_are_copies_that_outlive_the_device():
    with Device("gfx950") as device:
        buffer = device.zeros(4, "bfloat16")
        result = buffer.numpy()
        buffer.copy_from(1)
    assert result.tolist() == [0] * 4
    with pytest.raises(RocemuError, match="closed"):
        buffer.numpy()


def test_views_share_memory(device):
    expected = np.arange(12, dtype=np.int32).reshape(3, 4)
    buffer = device.to_device(expected)
    assert buffer[1, 2:].data_ptr() == buffer.data_ptr() + 24
    buffer[1, 2:].copy_from([-1, -2])
    buffer.reshape(-1)[0].copy_from(buffer[2, 3])
    buffer.view(np.uint8)[2, :4].copy_from(255)
    expected[1, 2:], expected[0, 0], expected[2, 0] = (-1, -2), 11, -1
    np.testing.assert_array_equal(buffer, expected)


def test_elements_are_assigned_and_compared_by_value(device):
    buffer = device.to_device(np.arange(3, dtype=np.int32))
    buffer[0] = buffer[2]
    assert buffer[0] == 2
    assert (buffer != 2).tolist() == [False, True, False]
    assert buffer in {buffer}


@pytest.mark.parametrize("index", [np.s_[:, 1], np.s_[::2], np.s_[::-1], [0, 1]], ids=str)
def test_scattered_slices_are_refused(device, index):
    with pytest.raises(RocemuError, match="contiguous"):
        device.zeros((3, 4))[index]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda device: device.empty(-1), "none negative"),
        (lambda device: device.empty(2.5), "whole number"),
        (lambda device: device.empty(1, "flaot"), "not a NumPy dtype"),
        (lambda device: device.to_device([object()]), "Python objects"),
        (lambda device: device.to_device([[1], [2, 3]]), "takes an array"),
        (lambda device: device.zeros(3).copy_from(np.ones(4)), "Cannot copy"),
        (lambda device: device.zeros(3, np.int32).copy_from(np.ones(3)), "Cannot copy"),
        (lambda device: device.zeros(3).__setitem__(..., np.ones(4)), "Cannot copy"),
        (lambda device: device.zeros(3).reshape(2), "Cannot reshape"),
        (lambda device: device.empty((1 << 40, 1 << 40)), "Out of device memory"),
    ],
)
def test_misuse_is_explained(device, misuse, message):
    with pytest.raises(RocemuError, match=message):
        misuse(device)


def test_a_freed_buffer_is_refused_and_its_address_rests(device):
    buffer = device.zeros(100)
    buffer[10:].free()
    with pytest.raises(RocemuError, match="freed"):
        buffer.numpy()
    with pytest.raises(RocemuError, match="Double free"):
        buffer.free()
    assert buffer.data_ptr() not in {device.zeros(100).data_ptr() for _ in range(50)}


def test_the_memory_limit_counts_live_buffers_only():
    with Device("gfx950", memory_limit=10 << 20) as device:
        kept = device.empty(4 << 20, np.uint8).copy_from(7)
        for _ in range(10):
            assert not device.zeros(4 << 20, np.uint8).numpy().any()
            device.empty(4 << 20, np.uint8).copy_from(1).data_ptr()
        with pytest.raises(OutOfMemory, match="ROCEMU_MEMORY_LIMIT"):
            device.empty(7 << 20, np.uint8)
        assert (kept.numpy() == 7).all()


def test_freed_addresses_are_reused_in_the_end_without_overlap():
    with Device("gfx950", memory_limit=8 << 30) as device:
        kept = device.to_device(np.arange(10))
        for _ in range(100):
            large = device.empty(3 << 30, np.uint8)
            assert not large.address <= kept.address < large.address + large.nbytes
            large.free()
        assert kept.numpy().tolist() == list(range(10))
