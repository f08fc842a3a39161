"""The device on its own, as a kernel driver would use it: no ELF file, and no runtime.

Packets, signals and the queue are laid out here by the offsets of HSA's and ROCm's headers.
"""

import struct
import threading

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.device.backing import BackingStore
from pytest_rocemu.device.dispatcher import Dispatcher, Host
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.queues import Queue
from pytest_rocemu.targets import find_target

BASE, SIZE = 0x1234_5000_0000, 1 << 16
QUEUE, RING, SIGNALS, DESCRIPTOR, CODE, KERNARG, OUT = range(BASE, BASE + 7 * 4096, 4096)
WRITE_INDEX, READ_INDEX, SLOTS = QUEUE + 56, QUEUE + 128, 2

# As `llvm-mc -triple=amdgcn -mcpu=gfx942 -show-encoding` gives them.
STORE_IDS = bytes.fromhex(
    "000006c0 00000000"  # s_load_dwordx2 s[0:1], s[0:1], 0x0
    "82000224"  # v_lshlrev_b32 v1, 2, v0
    "7fc08cbf"  # s_waitcnt lgkmcnt(0)
    "008070dc 01000000"  # global_store_dword v1, v0, s[0:1]
    "000081bf"  # s_endpgm
)
TRAP = bytes.fromhex("020092bf")  # s_trap 2


class Board:
    def __init__(self):
        self.store, self.gpu, self.events = BackingStore(4 << 20), Gpu(find_target("gfx942")), []
        self.block = self.store.take(8192, SIZE)
        self.gpu.map(self.block.region(BASE, 0, SIZE))
        self.put(QUEUE + 8, "Q8xI", RING, SLOTS)
        self.put(CODE, f"{len(STORE_IDS)}s", STORE_IDS)
        # Eight VGPRs, and the arguments' address in two user SGPRs.
        self.put(DESCRIPTOR, "8xI4xq20xIIIH", 8, CODE - DESCRIPTOR, 1, 0, 2 << 1, 1 << 3)
        self.put(KERNARG, "Q", OUT)
        self.queue = Queue(Dispatcher(self.events.append), self.gpu, QUEUE)

    def put(self, address, layout, *values):
        struct.pack_into(f"<{layout}", self.store.view, 8192 + address - BASE, *values)

    def get(self, address, layout="q"):
        return struct.unpack_from(f"<{layout}", self.store.view, 8192 + address - BASE)

    def submit(self, layout, *values):
        (index,) = self.get(WRITE_INDEX)
        self.put(RING + index % SLOTS * 64, layout, *values)
        self.put(WRITE_INDEX, "Q", index + 1)

    def dispatch(self, block=64, lds=0, descriptor=DESCRIPTOR, signal=SIGNALS, kind=2):
        sizes = block, 1, 1, block, 1, 1, 0, lds
        self.submit("HH3H2x5IQQ8xQ", kind, 1, *sizes, descriptor, KERNARG, signal)


@pytest.fixture
def board():
    board = Board()
    yield board
    board.store.close()


def test_raw_code_runs_at_an_address_that_the_host_chose(board):
    board.put(SIGNALS + 8, "q", 10)
    for block in 3, 64, 100:  # The ring wraps.
        board.dispatch(block)
        board.queue.process(Host())
        assert board.get(OUT, f"{block + 1}I") == (*range(block), 0)
    assert board.get(SIGNALS + 8) == (7,) and board.get(READ_INDEX) == (3,)
    assert board.get(RING, "B") == board.get(RING + 64, "B") == (1,), "a used packet is invalid"
    start, end = board.get(SIGNALS + 32, "QQ")
    *_, last = board.events
    assert 0 < start <= last.start <= last.end <= end
    assert (last.kernel, last.block, last.instructions) == (
        f"kernel_{DESCRIPTOR:#x}",
        (100, 1, 1),
        10,
    )


def test_new_code_at_the_same_address_runs_once_it_is_mapped_again(board):
    board.dispatch()
    board.queue.process(Host())
    board.gpu.unmap(BASE)
    board.put(CODE, "4s", TRAP)
    board.gpu.map(board.block.region(BASE, 0, SIZE))
    board.dispatch()
    board.queue.process(Host())
    _, dispatch, finding = board.events
    assert (finding.check, finding.report) == ("trap", dispatch.fault)
    assert f"s_trap 2  at offset {CODE - BASE:#x}" in finding.report


def test_mappings_may_not_overlap(board):
    for address in BASE - 1, BASE + SIZE - 1:
        with pytest.raises(RocemuError, match="overlaps"):
            board.gpu.map(board.block.region(address, 0, 2))
    board.gpu.map(board.block.region(BASE + SIZE, 0, 2))
    assert board.gpu.memory.region_at(BASE + SIZE + 1).size == 2


@pytest.mark.parametrize(("kind", "needed"), [(3, 2), (5, 1)], ids=["and", "or"])
def test_a_barrier_holds_the_queue(board, kind, needed):
    first, second = SIGNALS + 64, SIGNALS + 128
    for signal in first, second:
        board.put(signal + 8, "q", 1)
    board.submit("H6x5Q16x", kind, first, 0, second, 0, 0)
    board.dispatch()
    working = threading.Thread(target=board.queue.process, args=[Host()], daemon=True)
    working.start()
    for signal in (first, second)[:needed]:
        working.join(0.05)
        assert board.get(READ_INDEX) == (0,)
        board.put(signal + 8, "q", 0)
    working.join(60)
    assert board.get(READ_INDEX) == (2,) and board.get(OUT + 4, "I") == (1,)


@pytest.mark.parametrize(
    ("packet", "message"),
    [
        ({"kind": 4}, "type 4 are not supported"),
        ({"block": 0}, "at least 1"),
        ({"block": 1025}, "allows 1024"),
        ({"lds": 1 << 20}, "bytes of LDS"),
        ({"descriptor": 64}, "descriptor at 0x40 is not mapped"),
        ({"signal": BASE + SIZE - 8}, "signal or descriptor at 0x.* is not mapped"),
    ],
)
def test_a_bad_packet_is_refused_and_runs_nothing(board, packet, message):
    board.dispatch(**packet)
    with pytest.raises(RocemuError, match=message):
        board.queue.process(Host())
    assert board.events == [] and board.get(READ_INDEX) == (0,)
