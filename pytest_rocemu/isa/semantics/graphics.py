"""ALU operations that were made for shaders: cube-map coordinates and lighting."""

from pytest_rocemu.isa.semantics.arithmetic import multiply_where_zero_wins
from pytest_rocemu.isa.semantics.floats import largest
from pytest_rocemu.isa.semantics.operation import operation
from pytest_rocemu.native import f32


def _cube_face(x: f32, y: f32, z: f32) -> tuple[f32, f32, f32, f32]:
    """The face's number, the s and t coordinates on it, and twice the major axis."""
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        return 4 + f32(z < 0), -x if z < 0 else x, -y, 2 * z
    if abs(y) >= abs(x):
        return 2 + f32(y < 0), x, -z if y < 0 else z, 2 * y
    return f32(x < 0), z if x < 0 else -z, -y, 2 * x


@operation("v_cubeid_f32", part=0)
@operation("v_cubesc_f32", part=1)
@operation("v_cubetc_f32", part=2)
@operation("v_cubema_f32", part=3)
def cube(x: f32, y: f32, z: f32, *, part: int) -> f32:
    return _cube_face(x, y, z)[part]


@operation("v_mullit_f32", rounds=True)
def multiply_for_lighting(a: f32, b: f32, c: f32) -> f32:
    lowest = f32(-largest(f32))
    return multiply_where_zero_wins(a, b) if b > lowest and c > 0 else lowest
