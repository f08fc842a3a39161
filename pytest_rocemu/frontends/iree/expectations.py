"""What each operation of IREE's `check` dialect demands. They return what is wrong, or None."""

import numpy as np

SHOWN_ELEMENTS = 8


def expect_all_true(values: np.ndarray) -> str | None:
    return report("are zero", values.astype(bool), values)


def expect_eq(actual: np.ndarray, expected: np.ndarray) -> str | None:
    """Bit for bit, as in `iree-check-module`: the two zeros differ, and a NaN equals itself."""
    if mismatch := _compare_types(actual, expected):
        return mismatch
    bits = f"V{actual.itemsize}"
    return report("differ", actual.view(bits) == expected.view(bits), actual, expected)


def expect_almost_eq(
    actual: np.ndarray, expected: np.ndarray, atol: float, rtol: float
) -> str | None:
    if mismatch := _compare_types(actual, expected):
        return mismatch
    wide = np.result_type(actual.dtype if actual.itemsize > 4 else np.float32)
    close = np.isclose(actual.astype(wide), expected.astype(wide), rtol, atol, equal_nan=True)
    return report(f"differ by more than atol={atol:.3g}, rtol={rtol:.3g}", close, actual, expected)


def _compare_types(actual: np.ndarray, expected: np.ndarray) -> str | None:
    if (actual.shape, actual.dtype) == (expected.shape, expected.dtype):
        return None
    return f"got {actual.dtype} {actual.shape}, expected {expected.dtype} {expected.shape}"


def report(
    fault: str, good: np.ndarray, actual: np.ndarray, expected: np.ndarray | None = None
) -> str | None:
    wrong = np.argwhere(~good)
    if not len(wrong):
        return None
    lines = [f"{len(wrong)} of {actual.size} elements {fault}"]
    for index in map(tuple, wrong[:SHOWN_ELEMENTS].tolist()):
        wanted = "" if expected is None else f", expected {expected[index]!s}"
        lines.append(f"  {list(index)}: got {actual[index]!s}{wanted}")
    return "\n".join(lines)
