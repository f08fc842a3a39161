"""Where matrix instructions keep each element, as (lane, slot), stated apart from the product.

These go from an element to its place, as AMD's matrix instruction calculator does, one case at a
time. A slot counts elements within a lane's registers. All arguments may be arrays.
"""


def _cdna_source(op, index, k, block, depth, bits):
    lanes_of_k = op.m * op.blocks
    per_lane = depth * lanes_of_k // 64
    lane = index + op.m * block
    if per_lane * bits == 256:  # the second four registers hold the second half of k
        half, k = divmod(k, depth // 2)
        return lane + k // (per_lane // 2) * op.m, half * (per_lane // 2) + k % (per_lane // 2)
    return lane + k // per_lane * lanes_of_k, k % per_lane


def _rdna4_source(lanes, index, k, depth, bits):
    group, slot = {
        (32, 16, 16): (k // 4 % 2, k // 8 * 4 + k % 4),
        (32, 16, 32): (k // 8 % 2, k // 16 * 8 + k % 8),
        (32, 8, 16): (k // 8, k % 8),
        (32, 8, 32): (k // 16, k % 16),
        (32, 4, 16): (k // 8, k % 8),
        (32, 4, 32): (k // 16, k % 16),
        (32, 4, 64): (k // 32, k % 32),
        (64, 16, 16): (k // 4, k % 4),
        (64, 16, 32): (k // 8, k % 8),
        (64, 8, 16): (k // 4 % 2 * 2 + k // 8, k % 4),
        (64, 8, 32): (k // 8 % 2 * 2 + k // 16, k % 8),
        (64, 4, 16): (k // 8, k % 8),
        (64, 4, 32): (k // 8 % 2 * 2 + k // 16, k % 8),
        (64, 4, 64): (k // 16 % 2 * 2 + k // 32, k % 16),
    }[lanes, bits, depth]
    return index + 16 * group, slot


def _gfx1250_source(op, index, k, depth, bits):
    run = {32: 2, 16: 8, 8: 16, 6: 32, 4: 32}[bits] * depth // op.products
    slot = k // (2 * run) * run + k % run
    return index % 16 + 16 * (k // run % 2), slot + index // 16 * 64


def source(op, block, index, k, depth, bits):
    """Row `index` of A, or column `index` of B. A sparse A has half the depth."""
    if op.family == "cdna":
        return _cdna_source(op, index, k, block, depth, bits)
    if op.family == "rdna3":  # each copy of the sources counts as a block
        return index + 16 * block, k
    if op.family == "rdna4":
        return _rdna4_source(op.machine.lanes, index, k, depth, bits)
    return _gfx1250_source(op, index, k, depth, bits)


def sparsity_index(op, row, k, bits):
    if op.family == "gfx1250":
        return row + 16 * (k // (op.products // 2)), k % (op.products // 2)
    return source(op, 0, row, k, op.products, bits)


def scale(op, index, k_block):
    return (index + op.m * k_block, 0) if op.family == "cdna" else (index, k_block)


def result(op, block, i, j):
    if op.family == "rdna3":
        return j + 16 * (i % op.blocks), i // op.blocks
    if op.family != "cdna" and op.machine.lanes == 64:
        return j + 16 * (i // 8) + 32 * (i // 4 % 2), i % 4
    if op.family != "cdna":
        return j + 16 * (i // 8 % 2), i % 8 + 8 * (i // 16)
    return {
        (4, True): (j + 4 * block + 16 * i, 0),
        (16, True): (j + 16 * (i % 4), i // 4),
        (4, False): (j + 4 * block, i),
        (16, False): (j + 16 * (i // 4), 4 * block + i % 4),
        (32, False): (j + 32 * (i // 4 % 2), 16 * block + 4 * (i // 8) + i % 4),
    }[op.m, op.d == "f64"]
