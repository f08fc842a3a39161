"""Against outputs of an MI300X (gfx942).

The captures are from ROCm/rocm-systems, emulation/rocjitsu/tests. Each is a row of A, a column of
B, C and the result, all as f32 without the zeros that end them.
"""

import re

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.assembly import Machine, Snippet, assemble

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "xf32": np.float32,
    "fp8": ml_dtypes.float8_e4m3fnuz,
    "bf8": ml_dtypes.float8_e5m2fnuz,
}
CAPTURES = {
    "32x32x8_f16": """
    3e9c4 3ed32 3f694 bd542 3f116 3f168 be1a6 bc804
    bef46 3ef6a bf5c be816 3f5c8 3e93e bd13c 3f36e  bf0b5907 bf1bace5
    bc904 46878 c6cbc 4013c 3bc3e 40628 3fbc c6af6
    3885c 44abc bdcc8 c6b36 44ca2 c1424 469ec bcef  3ccc7c08 4bb5a95
    bc904 46878 c6cbc 4013c 3bc3e 40628 3fbc c6af6
    babde 454de bfa32 3c846 3a43c c05a8 417dc bb4f2  44331bb4 4c5a115c
    c48 448 bf 448 404 3f8 3f802 c04  bf802 c48 3f8 448 3f 8 3f c48  ba8 4580138
    c48 448 bf 448 404 3f8 3f802 c04  3f8 c48 bf802 bf bf802 0 3a8 c48  bf802 c97fa039
    3e992 3d45c bf15c 3f072 bf2d be5a8 bf512 bf6a
    be60a be61 bf79 bebea 3d74e 3f5e4 bdf22 bed9  bf04247a 3d1d3ad
    477fe be6e8 bf6a2 3e0b4 c77fe 3e614 3f49c 7f8
    be60a be61 bf79 bebea 3d74e 3f5e4 bdf22 bed9  7fc ffc
    477fe be6e8 bf6a2 3e0b4 c77fe 3e614 3f49c 7f8
    be8d 3e63a beb26 bf60a beb6 3f36e bf42 3d514  bcf13631 7f8""",
    "16x16x16_f16": """
    3e9c4 3ed32 3f694 bd542 befe 3d448 3c304 bf15c be408 3f2ac bf094 bebda bf692 3f22c bf37e 3f18
    bc766 beaa4 bf1b8 bf4a2 bf312 3e9fa bf186 3f7fe 3ee5e 3e01c bee42 3e484 3f6c8 3c9de 3f402 be5ac
    bec933b7 c026f0f5
    c1646 39406 413f 3d2ce 3e99e beed bd294 3fdb8 3ff6c 438a4 bd07 bc0b6 beb42 be08c 45e84 b8e0e
    46fb4 c523e 4603a c6ee2 3fc04 c0c74 bd93 bfc58 c4c1a bc32a 3c1fa b996c c12e6 44a5e bd5f2 3e0c6
    47e146a7 c8722c1f
    448 bf802 ba8 c48 ba8 3f bf4 8 bf 3f4 bf8 bf4 ba8 3a8 c48 c48
    3f8 bf4 bf8 c48 0 8 bf 3a8 ba8 3f802 bf4 bf802 3f4 3f bf4 0  bf802 49803812
    448 bf802 ba8 c48 ba8 3f bf4 8 bf 3f4 bf8 bf4 ba8 3a8 c48 c48
    3a8 3f8 8 0 bf4 8 8 c48 3f802 0 ba8 3f 3f4 c04 bf c48  bf8 49800ff
    bf504 3f7ec bec2c 3ee96 3df28 3f732 3f6e6 bc0e4 bdb1c bf55e 3f416 3ec3 bf60a 3f702 3f2f4 3edf8
    3f152 338 3e9f6 bee06 338 bf2d6 be9ac bf4ce 3e1d2 3f2cc bea56 bf50e 3e602 3f226 338 bf5bc
    be67faeb c0428d29""",
    "32x32x4_2b_f16": """
    3e9c4 3ed32 3f694 bd542  3f6a2 bf5fe bf5b4 3e45  3ed7cc17 bee69182
    c4a6c 4551e 4656a 417ea  3d396 43a1c 3de2a 42954  3e62fc5d 4984ee03
    c4a6c 4551e 4656a 417ea  437e8 bb53c c21ce bc61a  304c0206 c95668ed
    c48 404 c48 3f4  c48 3f802 448 3f802  bf802 402c
    448 3f8 3f8 bf802  c48 448 bf8 bf802  bf802 c97fc011
    bf6ac 3f2fe bea1e 3ed5a  bec08 338 bf4e2 bf674  8 3e63c62a
    bf6ac 3f2fe bea1e 3ed5a  3f04c be5cc bef9a 7fc  3f609759 ffc
    bf6ac 3f2fe bea1e 3ed5a  3d9ee ff8 338 3f67c  bf77cb96 ff8""",
    "16x16x4_4b_f16": """
    bc904 46878 c6cbc 4013c  3885c 44abc bdcc8 c6b36  3ccc7c08 4bb56dd
    bc904 46878 c6cbc 4013c  c6fca 45e4c 4659a 3a85  a620c53a cd61566d
    c48 3f802 c48 bf4  0 3a8 448 bf  ba8 c97ffffb
    c04 448 bf8 3a8  ba8 bf8 c04 3f802  448 40404""",
    "4x4x4_16b_f16": """
    c1646 39406 413f 3d2ce  4032e bd192 bc4b bed48  c1e1e23e c288968d
    3b474 41fec 3906c 3f8c4  4032e bd192 bc4b bed48  a6abbed2 bfd17fc4
    c48 8 bf802 bf4  404 c04 3f4 c04  c48 c57fe803
    3a8 c48 ba8 bf802  3f4 c04 bf c48  448 45a00802""",
    "32x32x8_bf16": """
    ce1 3587 a5cc 2294 5cc4 2562 5bbc d42f
    cf8a b92b 4af d724 4165 a8e4 c567 d122  c1c28f9f 65dcd64f
    ce1 3587 a5cc 2294 5cc4 2562 5bbc d42f
    da5a c29 2ffc c323 3795 cd35 c378 dd64  d91c35b7 721bdc1e
    c48 448 bf 448 404 3f8 3f8 c04  bf8 c48 3f8 448 3f 8 3f c48  ba8 45800b8
    c48 448 bf 448 404 3f8 3f8 c04  3f8 c48 bf8 bf bf8 0 3a8 c48  bf802 c97fa039
    7f62 be6e bf6a 3e0b ff62 3e61 3f4a 7f8
    be8d 3e64 beb2 bf61 beb6 3f37 bf42 3d51  bcf13631 7f8""",
    "16x16x16_bf16": """
    a3e4 4ac 4f3f 592d 271a a66d d9a9 37db 4df7 2c0a c387 ba0b d634 cf89 4668 b561
    c35d ce2b d7e7 c3d d429 affb 587f 2e18 bba9 4d09 2975 d003 3417 5434 34b6 c7b4  26c3acf f2a85702
    448 bf8 ba8 c48 ba8 3f bf4 8 bf 3f4 bf8 bf4 ba8 3a8 c48 c48
    404 3f 448 448 c48 448 bf8 bf 0 bf4 3f8 c04 3a8 3f8 3a8 3f  bf802 c97f4012""",
    "16x16x4_4b_bf16": """
    ce1 3587 a5cc 2294  2963 ccdb 34c7 30fc  b69e33bb c2e6fa04
    b081 a84f 3591 ccea  2753 311c 26c8 52d3  540ab45e e040de
    3f bf8 bf8 448  c04 3f8 3f8 448  bf802 497fffb7""",
    "4x4x4_16b_bf16": """
    cb9f dce5 ca51 b2f8  c80e ab29 23a7 4684  4b2e3849 5430642c
    cb9f dce5 ca51 b2f8  5afb cf24 4c04 c76e  4e79019d 6c92a084
    bf4 ba8 3a8 448  ba8 404 3f4 448  bf802 497fffef
    bf59 7f8 bdf1 bf35  3f15 0 3e9f bee  bf0d441f ffc""",
    "32x32x4_xf32": """
    3e9c41a2 3ed322db 3f4597fe 3f1a6aa  bc7654b7 beaa396c 3ee7d997 be10b675  3f693ce1 3f844a48
    28bfff7a d11063b5 c6a4d2c5 d0265d81  3d4eef5c abad0b0d 4e4ac48f d448ea53  3b858db4 65027378
    28bfff7a d11063b5 c6a4d2c5 d0265d81  5377e041 54651ffd ae5aa50e 50c57a63  c7a213ad e60165f7
    3f8 3f4 c48 448  3f802 bf4 448 3f8  c04 c97fc029
    3f8 3f4 c48 448  bf802 3f 448 3a8  bf802 c9800006""",
    "16x16x8_xf32": """
    3e9c41a2 3ed322db 3ed7cc17 3e36c081 bf157fd5 bf5e5f72 be407a6f 3f2ac957
    bc7654b7 beaa396c 3f60c4a5 3eede339 3d028c38 3e0567fe 3ee5e9cc 3e01bf8a  3f693ce1 3f8b9e2b
    266ec55 ad9cfbf5 abe765c1 b3d2921f 4c772c7a 5545c794 36e6581 c8a931b1
    bded191b bd1f2f2c d3a17d12 b09051ab 3278e8b8 cd68b1a 530380ba a54346fa  ad31470d e333b198
    0 bf c48 bf802 c04 c48 3f4 404  3a8 bf 3f8 3f802 bf4 c48 c04 ba8  3f 497fbffb
    3f bf8 bf4 3f802 0 c48 ba8 bf  448 448 448 3f4 448 404 3f 404  8 c58806""",
    "32x32x16_fp8_fp8": """
    c2c c07 c34 3fa c35 c34 4 3cd bc6 bd2 c15 3ff c18 bf 41b c0a
    43 bd5 418 bea 434 c35 be9 3e6 3f9 3e8 bf1 be7 be8 3bc 3f4 3ce  3f5f317 c66f92b6
    3d4 3f6 3d7 3cf 42c 414 bf8 c2b bf1 3c1 41f 413 4 432 3f9 426
    bd9 bcf 422 414 bd8 bf8 bd7 c24 c18 3cf c1f 3fc 3df 3e9 bc9 c14  b549d188 4529370a
    bd7 3b4 c04 bf9 be7 c23 c0a c0a c2f 41d c0d 41b 426 ba8 bc6 be5
    414 c18 3dc bf4 bc c36 bcd c03 405 3eb bd4 3f 0 c05 bfd bf5  bea211b9 46146f3a
    c2b 3e9 7fc ba8 40f c1 404 434 3e6 3f3 bee 425 c22 41c c31 c18
    c21 3b4 be9 c1b c25 41d 3c6 3f1 c18 c2 c0e c25 beb c05 43 c36  bd442de7 ffc""",
    "32x32x16_bf8_bf8": """
    c6 c16 c7 3fc c72 c7 408 3a2 b94 bac c32 406 c38 be8 43e c1c
    468 bb2 438 bdc 47 c72 bda 3d4 3fa 3d8 bea bd6 bd8 384 3f 3a4  3f5f317 cd07fff4
    3b 3f4 3b6 3a6 46 43 bf8 c5e bea 38a 446 42e 408 46c 3fa 454
    c5a c7 38e c1a 3d6 45 c44 442 3d8 baa b9e 38e 398 454 c6e 45a  5270fb67 5271101b
    3b 3f4 3b6 3a6 46 43 bf8 c5e bea 38a 446 42e 408 46c 3fa 454
    472 3b4 44e c5a b8a bfc 46c c12 382 bb2 458 bc2 462 c64 bc 3e6  be90d224 cd8e352e
    bb6 37c c1 bfa bd6 c4e c1c c1c c66 442 c22 43e 454 b7 b94 bd2
    3cc c4c bfa ba c0a 3ee b9a bb2 be8 432 474 bdc 44a bdc c52 394  bf294192 49fcd67f""",
    "32x32x16_fp8_bf8": """
    c2c c07 c34 3fa c35 c34 4 3cd bc6 bd2 c15 3ff c18 bf 41b c0a
    468 bb2 438 bdc 47 c72 bda 3d4 3fa 3d8 bea bd6 bd8 384 3f 3a4  3f5f317 c90bfef4
    3d4 3f6 3d7 3cf 42c 414 bf8 c2b bf1 3c1 41f 413 4 432 3f9 426
    472 3b4 44e c5a b8a bfc 46c c12 382 bb2 458 bc2 462 c64 bc 3e6  be90d224 c9e12a1a""",
    "32x32x16_bf8_fp8": """
    c6 c16 c7 3fc c72 c7 408 3a2 b94 bac c32 406 c38 be8 43e c1c
    43 bd5 418 bea 434 c35 be9 3e6 3f9 3e8 bf1 be7 be8 3bc 3f4 3ce  3f5f317 ca1ff85d
    3b 3f4 3b6 3a6 46 43 bf8 c5e bea 38a 446 42e 408 46c 3fa 454
    c19 bd7 bd4 3d7 3c5 bd2 3c3 bdd bfc bba c2e 3d9 435 3d 3e1 c37  48e99c5c c8ae3336""",
    "16x16x32_fp8_fp8": """
    c0f bb 3d6 41d 3d1 bed 3c9 bf7 42d c1e c03 3cb c37 3c9 415 bc5
    c0c 3d7 3e9 c33 bd5 3da 3f6 c07 c1f 40c c0f 3dd c1 3fd 3f4 42
    c18 c01 3c c29 43 bd5 418 bea 3f8 422 3ed 41f c2e 407 c36 c27
    3f8 42b 3de c12 bd bcf c07 3ef bc5 3c4 3c2 3df 414 bed 3ef 3e8  bf5c06fd 46b2ada5""",
    "16x16x32_bf8_fp8": """
    c26 b78 3b4 442 3aa be2 39a bf6 462 c44 c0e 39e c76 39a 432 b92
    c2 3b6 3da c6e bb2 3bc 3f4 c16 c46 42 c26 3c2 c28 402 3f 448
    c21 3b4 be9 c1b c25 41d 3c6 3f1 bff 3b4 c07 3dd ba8 c34 3fc 421
    432 bc5 bf1 be3 416 bbe c22 3ca bfc c12 41b 3e4 c03 c27 3b8 c1  3ed8633c c71a789c
    458 c02 38e bae c46 c36 bd 412 c44 c22 bfa c34 bee b8e 44c 45c
    3f4 41a 386 3ae 454 b86 bbc bd8 3d8 44e be6 c bec 44e b86 bce
    bf9 c 428 bec bb8 c2f c18 c24 436 c1b bfe 3cf 3b4 42c c24 3f9
    c19 bd7 bd4 3d7 3c5 bd2 3c3 bdd 3cc c2e 413 427 c33 3dd c29 bc4  2a58efbc c8cb7a9""",
}


def registers(vectors, kind):
    """A wave for each vector, whose two registers have it in every row or column."""
    words = vectors.view(np.float32).astype(TYPES[kind]).view(np.uint64)
    return np.repeat(words, 64 // words.shape[1], axis=1)


@pytest.mark.parametrize("name", CAPTURES)
def test_cdna3(name):
    m, k, blocks, kinds = re.fullmatch(r"(\d+)x\d+x(\d+)_(?:(\d+)b_)?(.*)", name).groups("1")
    k, size = int(k), int(m) ** 2 * int(blocks) // 64
    words = np.uint32([int(word.ljust(8, "0"), 16) for word in CAPTURES[name].split()])
    a, b, c, d = np.split(words.reshape(-1, 2 * k + 2), [k, 2 * k, 2 * k + 1], axis=1)
    code = f"v_mfma_f32_{name} v[4:{size + 3}], v[0:1], v[2:3], v[4:{size + 3}]"
    (program,) = assemble(Machine("gfx942", 64), [Snippet(code, vgprs=36)])
    kinds = kinds.split("_")
    sources = {0: registers(a.copy(), kinds[0]), 2: registers(b.copy(), kinds[-1])}
    results = program.run(v=sources | dict.fromkeys(range(4, 36), c)).vgprs[..., 4 : 4 + size]
    assert_array_equal(results, np.broadcast_to(d[..., None], results.shape))
