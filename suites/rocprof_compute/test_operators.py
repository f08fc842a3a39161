"""Listing and filtering PyTorch and Triton operators."""

from pathlib import Path
from typing import NamedTuple

import pytest

from pytest_rocemu.plugin import require_module, selected_targets
from pytest_rocemu.suites.rocprof_compute.matrix import target_for
from pytest_rocemu.suites.rocprof_compute.recordings import recording
from pytest_rocemu.workloads.profiling import command

ARCH = "MI300X_A1"
"""The cases run once: here, or else on the first target selected."""

# The program, its option, and the packages that it needs with their extras.
TORCH, TRITON = {"torch": "models"}, {"triton": "triton"}
WORKLOADS = {
    "torch_trace": ("simple_net", "--torch-trace", TORCH),
    "triton_trace": ("feed_forward", "--triton-trace", TRITON),
    "ml_api_trace": ("compiled_run", "--ml-api-trace", TORCH | TRITON),
}


class Case(NamedTuple):
    workload: str
    name: str
    options: tuple[str, ...]
    calls: dict[str, int]
    """The operators that launch kernels, by the ends of their paths, and how often they ran."""


def torch_case(name: str, *globs: str, **calls: int) -> Case:
    options = ("--torch-operator", *globs) if globs else ("--list-torch-operators",)
    ends = {SUMS.get(operator, f"aten::{operator}"): count for operator, count in calls.items()}
    return Case("torch_trace", name, options, ends)


def triton_case(name: str, *globs: str, **calls: int) -> Case:
    options = ("--triton-operator", *globs) if globs else ("--list-triton-operators",)
    return Case("triton_trace", name, options, {f".{op}_kernel": n for op, n in calls.items()})


RELU_PATH = "*nn.Module.SimpleNet.forward/torch.nn.functional.relu/aten::relu*"
SUMS = {"sum": "torch.Tensor.sum/aten::sum", "sum_for_bias": "AddmmBackward0/aten::sum"}
# In two steps. The first layer's input needs no gradient, and the second step adds to the first.
BACKWARD = {"ones_like": 2, "mm": 6, "sum_for_bias": 4, "threshold_backward": 2, "add_": 4}
NOISE, FUSED = {"aten::randn": 1}, {"fused/triton.JITFunction.triton_poi_fused_add_mul_relu_0": 1}
CASES = [
    torch_case("list", linear=4, relu=2, sum=2, **BACKWARD),
    torch_case("one_glob", "*relu*", relu=2),
    torch_case("two_globs", "*relu*", "*ones_like*", ones_like=2, relu=2),
    torch_case("no_match", "*conv2d*"),
    torch_case("path", RELU_PATH, relu=2),
    torch_case("tensor_method", "*torch.Tensor.sum*", sum=2),
    triton_case("list", matmul=2, rmsnorm=1, silu=1),
    triton_case("one_glob", "*matmul*", matmul=2),
    triton_case("two_globs", "*rmsnorm*", "*silu*", rmsnorm=1, silu=1),
    triton_case("no_match", "*softmax*"),
    Case("ml_api_trace", "list_torch", ("--list-torch-operators",), NOISE),
    Case("ml_api_trace", "list_triton", ("--list-triton-operators",), FUSED),
    Case("ml_api_trace", "all_triton", ("--triton-operator", "all"), FUSED),
    Case("ml_api_trace", "randn", ("--torch-operator", "*randn*"), NOISE),
]

_folders: dict[str, Path] = {}


def pytest_generate_tests(metafunc):
    selected = selected_targets(metafunc.config)
    target = target_for(ARCH, selected) or selected[0]
    cases = [
        pytest.param(
            case,
            target,
            id=f"arch={target.profiler_model}-workload={case.workload}-case={case.name}-exit=0",
            marks=pytest.mark.presubmit
            if case.workload == "triton_trace"
            else pytest.mark.postsubmit,
        )
        for case in CASES
    ]
    metafunc.definition.add_marker(pytest.mark.parametrize("case,rocemu_target", cases))


def test_operators(case, rocemu_target, rocemu_profile, rocemu_analyze, pytestconfig):
    recorded = recording(pytestconfig, case.workload, rocemu_target.profiler_model)
    if not recorded and case.workload not in _folders:
        program, option, packages = WORKLOADS[case.workload]
        for package, extra in packages.items():
            require_module(package, extra=extra)
        _folders[case.workload] = rocemu_profile(command(program), option)

    analysis = rocemu_analyze(recorded or _folders[case.workload], "--experimental", *case.options)

    assert analysis.returncode == 0, analysis.stdout
    option, *globs = case.options
    label = "PyTorch" if "torch" in option else "Triton"
    if not case.calls:
        assert f"No {label} operators matched" in analysis.stdout
        assert not analysis.rows
        return
    heading = f"Matched {label} Operators: " if globs else f"{label} Operator Call Tree: "
    assert heading in analysis.stdout
    if globs:
        assert analysis.metric("7.1", "Grid Size") > 0
    if recorded:  # Those are of other programs, with other operators.
        return
    operators = {row["Operator"].replace(" ", ""): row for row in analysis.rows if row.get("Calls")}
    found = {
        end: row for path, row in operators.items() for end in case.calls if path.endswith(end)
    }
    assert {end: int(row["Calls"]) for end, row in found.items()} == case.calls
    assert sum(float(row["% Total"]) for row in found.values()) == pytest.approx(100, abs=0.1)
    if globs:
        assert len(analysis.dispatch_ids) == sum(int(row["Dispatches"]) for row in found.values())
