"""What waves start with. Most of it is read by compiled code, so the conventions are LLVM's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import object_files
from tests.support.assembly import Snippet, assemble, device
from tests.support.opcode_matrix import on_machines

PRELUDE = """
#define KERNEL extern "C" __attribute__((global)) void
#define XYZ(name) \\
  __builtin_amdgcn_##name##_x(), __builtin_amdgcn_##name##_y(), __builtin_amdgcn_##name##_z()
#define APPEND(out, ...) { \\
  unsigned row[] = {__VA_ARGS__}, count = sizeof row / 4; \\
  unsigned first = 1 + __atomic_fetch_add(out, count, __ATOMIC_RELAXED); \\
  for (unsigned n = 0; n < count; n++) out[first + n] = row[n]; }
"""
IDS = """
KERNEL ids(unsigned* out, unsigned a, unsigned short b, unsigned long c, unsigned char d) {
  volatile unsigned on_stack[5];
  for (unsigned n = 0; n < 5; n++) on_stack[n] = a + n;
  APPEND(out, XYZ(workgroup_id), XYZ(workitem_id), XYZ(workgroup_size), XYZ(grid_size),
         on_stack[d], b, unsigned(c >> 32));
}
"""
CLUSTERS = """
KERNEL ids(unsigned* out) {
  APPEND(out, XYZ(workgroup_id), XYZ(cluster_id), XYZ(cluster_workgroup_id),
         __builtin_amdgcn_cluster_workgroup_flat_id(), XYZ(cluster_workgroup_max_id),
         __builtin_amdgcn_cluster_workgroup_max_flat_id());
}
KERNEL rotate(volatile unsigned* values, unsigned rounds) {
  unsigned group = __builtin_amdgcn_workgroup_id_x(), item = __builtin_amdgcn_workitem_id_x();
  for (unsigned round = 0; round < rounds; round++) {
    unsigned next = values[(group / 4 * 4 + (group + 1) % 4) * 96 + item];
    __builtin_amdgcn_s_cluster_barrier();
    values[group * 96 + item] = next;
    __builtin_amdgcn_s_cluster_barrier();
  }
}
"""
GRID, BLOCK = (3, 2, 2), (5, 7, 3)


def sorted_rows(gpu, kernel, width, *args, **shape):
    count = np.prod(shape["grid"]) * np.prod(shape["block"])
    out = gpu.zeros(1 + count * width, np.uint32)
    kernel.launch(args=(out, *args), **shape)
    return sorted(out.numpy()[1:].reshape(count, width).tolist())


def check_ids(gpu, module):
    arguments = np.uint32(40), np.uint16(600), np.uint64(9 << 32), np.uint8(2)
    rows = sorted_rows(gpu, module["ids"], 15, *arguments, grid=GRID, block=BLOCK)
    items = np.multiply(GRID, BLOCK).tolist()
    assert rows == [[*ids, *BLOCK, *items, 42, 600, 9] for ids in np.ndindex(*GRID, *BLOCK)]


@on_machines(presubmit=("gfx908-wave64", "gfx1201-wave64"))
@pytest.mark.parametrize("optimize", ["0", "3"])
def test_ids_sizes_and_arguments(machine, optimize):
    gpu = device(machine.target)
    check_ids(gpu, gpu.compile(PRELUDE + IDS, wave_size=machine.lanes, optimize=optimize))


@on_machines("gfx90a|gfx94|gfx95|gfx1250")
@pytest.mark.parametrize("count", [2, 5])
def test_preloaded_arguments(machine, count):
    options = f"-mllvm -amdgpu-kernarg-preload-count={count}"
    gpu = device(machine.target)
    check_ids(gpu, gpu.load(object_files.code_object(machine.target, options, PRELUDE + IDS)))


@on_machines("gfx94|gfx95|gfx11|gfx1201", presubmit=["gfx1151-wave32"])
def test_code_for_a_generic_target(machine):
    gpu = device(machine.target)
    options = "-mcode-object-version=6" + " -mwavefrontsize64" * (machine.lanes == 64)
    code = object_files.code_object(gpu.target.generic_arch, options, PRELUDE + IDS)
    check_ids(gpu, gpu.load(code))


@on_machines()
def test_a_wave_knows_its_place_in_the_workgroup(machine):
    """With one pointer and the workgroup's x before it, the workgroup's information is in s3."""
    code = "v_mov_b32 v0, s3" + "\nv_mov_b32 v1, ttmp8" * (machine.generation == 12)
    directives = {"system_sgpr_workgroup_info": 1}
    (program,) = assemble(
        machine, [Snippet(code, sgprs=0, waves_per_group=3, descriptor=directives)]
    )
    after = program.run(waves=6)
    information, places = after.v(0)[:, 0], [0, 1, 2] * 2
    assert_array_equal(information & 63, 3)
    assert_array_equal(information >> 31, np.equal(places, 0))
    if machine.generation == 11:
        assert_array_equal(information >> 20 & 31, places)
    if machine.generation == 12:
        assert_array_equal(after.v(1)[:, 0] >> 25 & 31, places)


@pytest.mark.parametrize("cluster", [(1, 1, 1), (2, 3, 2), (4, 1, 1)])
def test_cluster_ids(cluster):
    gpu, grid = device("gfx1250"), (4, 6, 4)
    kernel = gpu.compile(PRELUDE + CLUSTERS)["ids"]
    expected = []
    for group in np.ndindex(grid):
        outer, inner = np.divmod(group, cluster)
        flat = np.ravel_multi_index(inner, cluster, order="F")
        expected.append(
            [*group, *outer, *inner, flat, *np.subtract(cluster, 1), np.prod(cluster) - 1]
        )
    assert sorted_rows(gpu, kernel, 14, grid=grid, block=1, cluster=cluster) == expected


def test_cluster_barriers():
    gpu, values = device("gfx1250"), np.arange(8 * 96, dtype=np.uint32).reshape(2, 4, 96)
    buffer = gpu.to_device(values)
    gpu.compile(PRELUDE + CLUSTERS)["rotate"].launch(grid=8, block=96, args=(buffer, 7), cluster=4)
    assert_array_equal(buffer.numpy(), np.roll(values, -7, axis=1))
