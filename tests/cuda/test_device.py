"""torch's `cuda` device behaves as it does with a ROCm GPU."""

import copy
import io
import multiprocessing
from multiprocessing.reduction import ForkingPickler

import pytest

from pytest_rocemu import Device, KernelFault, RocemuError
from pytest_rocemu.plugin import require_module

require_module("torch", extra="models")

# ruff: noqa: E402
import torch
from torch import nn
from torch.testing import assert_close

from pytest_rocemu.library.gpus import Gpus
from pytest_rocemu.targets import find_target
from pytest_rocemu.torch_cuda import serving_torch

READ = "__global__ void read(float* out, float* x, int i) { *out = x[i]; }"


@pytest.mark.parametrize(
    ("target", "name", "capability", "wave"),
    [("MI300X", "gfx942:sramecc+:xnack-", (9, 4), 64), ("gfx1100", "gfx1100", (11, 0), 32)],
)
def test_it_answers_from_the_target(serve, target, name, capability, wave):
    facts = serve("host", target).target
    properties = torch.cuda.get_device_properties(1)
    assert (properties.gcnArchName, properties.warp_size) == (name, wave)
    assert properties.total_memory == facts.memory_bytes == torch.cuda.mem_get_info()[1]
    assert torch.cuda.get_device_capability() == capability
    assert torch.version.hip and not torch.version.cuda and torch.cuda.is_bf16_supported()
    assert torch.cuda.device_count() == torch.accelerator.device_count() == 2


def test_tensors_outlast_their_gpu_and_torch_forgets_it():
    with Gpus(find_target("gfx942")) as gpus, serving_torch(gpus):
        x = torch.arange(3.0, device="cuda")
    assert not torch.cuda.is_available() and not torch.version.hip
    assert (x + 1).tolist() == [1, 2, 3]
    with pytest.raises(RocemuError, match="no emulated GPU here"):
        torch.zeros(1, device="cuda")
    with Device("gfx1100") as other:
        out = other.zeros(1)
        other.compile(READ)["read"].launch(1, 1, (out, x.data_ptr(), 2))
        assert out == 2


def test_transfers_copy_only_between_devices(both_modes):
    host = torch.arange(6.0).view(2, 3)
    x = host.cuda()
    assert type(x) is torch.Tensor and x.to("cuda") is x
    others = x.cpu(), x.to("cuda:1"), x.t().to("cpu", torch.float16).t()
    x += 1
    assert [each.tolist() for each in others] == [host.tolist()] * 3
    assert (others[1] * 2).device == torch.device("cuda:1")


@pytest.mark.parametrize(
    ("error", "message", "misuse"),
    [
        (RuntimeError, "same device", lambda x: x + x.cpu()),
        (RuntimeError, "same device", lambda x: x + x.to("cuda:1")),
        (RuntimeError, "same device", lambda x: x @ x.cpu()),
        (RuntimeError, "same device", lambda x: torch.cat([x, x.cpu()])),
        (RuntimeError, "same device", lambda x: x.gather(0, torch.zeros(1, 1, dtype=int))),
        (RuntimeError, "same device", lambda x: torch.tensor(1.0).add_(x[0, 0])),
        (RuntimeError, "same device", lambda x: x.cpu()[x.long()]),
        (TypeError, "convert cuda:0 device type tensor to numpy", lambda x: x.numpy()),
        (RuntimeError, "not implemented for 'Long'", lambda x: x.long() @ x.long()),
        (RuntimeError, "'cuda' device type", lambda x: x.normal_(generator=torch.Generator())),
        (RuntimeError, "invalid device ordinal", lambda x: x.to("cuda:2")),
        (RuntimeError, "invalid device ordinal", lambda x: torch.cuda.set_device(2)),
        (RuntimeError, "single memory location", lambda x: x.view(-1)[1:].add_(x.view(-1)[:-1])),
        (RuntimeError, "can't be cast", lambda x: x.int().add_(x)),
    ],
)
def test_what_a_gpu_refuses(both_modes, error, message, misuse):
    with pytest.raises(error, match=message):
        misuse(torch.zeros(2, 2, device="cuda"))


def test_what_may_come_from_the_host(both_modes):
    x = torch.arange(3.0, device="cuda")
    assert (x * torch.tensor(2.0) % 3)[torch.tensor([2, 1])].tolist() == [1, 2]


@pytest.mark.parametrize("count", [100, 1 << 27])
def test_an_empty_tensor_holds_poison(serve, count):
    device, x = serve("host").device(0), torch.empty(count, device="cuda")
    out = device.zeros(1)
    device.compile(READ)["read"].launch(1, 1, (out, x.data_ptr(), count - 1))
    assert torch.from_numpy(out.numpy()).isnan().all() and x[:9].isnan().all()
    x[50] = 1
    assert x[49:52].nan_to_num(7).tolist() == [7, 1, 7]


def test_each_tensor_is_an_allocation(serve):
    device = serve("host").device(0)
    read, out = device.compile(READ)["read"], device.zeros(1)
    x, elsewhere = torch.ones(3, device="cuda"), torch.ones(3, device="cuda:1")
    with pytest.raises(KernelFault, match="0 bytes past the end"):
        read.launch(1, 1, (out, address := x.data_ptr(), 3))
    with pytest.raises(KernelFault, match="no peer access"):
        read.launch(1, 1, (out, elsewhere.data_ptr(), 0))
    del x
    with pytest.raises(KernelFault, match="was freed"):
        read.launch(1, 1, (out, address, 0))


def test_pinned_memory_is_for_kernels_too(serve):
    device, x = serve("host").device(1), torch.arange(3.0).pin_memory()
    assert x[1:].is_pinned() and not x.clone().is_pinned() and x.is_cpu
    out = device.zeros(1)
    device.compile(READ)["read"].launch(1, 1, (out, x.data_ptr(), 2))
    assert out == 2


def test_memory_statistics_and_the_limit(serve):
    serve("host", memory_limit="1G")
    before = torch.cuda.memory_allocated(1)
    torch.cuda.reset_peak_memory_stats(1)
    x = torch.empty(1000, dtype=torch.uint8, device="cuda:1")
    assert torch.cuda.memory_allocated(1) == before + 1024  # torch rounds up to 512.
    del x
    assert torch.cuda.max_memory_allocated(1) - 1024 == torch.cuda.memory_allocated(1) == before
    assert "Allocated memory" in torch.cuda.memory_summary(1)
    with pytest.raises(torch.OutOfMemoryError, match="ROCEMU_MEMORY_LIMIT"):
        torch.empty(1 << 30, device="cuda")


def test_tensors_that_only_a_cycle_holds_make_room(serve):
    serve("host", memory_limit=64 << 20)
    for _ in range(3):
        cycle = [torch.zeros(40 << 20, dtype=torch.uint8, device="cuda")]
        cycle.append(cycle)
        assert not cycle[0].any()
        del cycle


def test_a_tensor_for_another_process_is_refused_with_the_remedy(serve):
    serve("host")
    with pytest.raises(RocemuError, match=r"another process. Send `tensor.cpu\(\)`"):
        ForkingPickler.dumps(torch.ones(3, device="cuda"))


def test_storages_grow_and_are_saved(both_modes):
    x, out, file = torch.arange(3, device="cuda:1"), torch.empty(0, device="cuda"), io.BytesIO()
    assert x.resize_(5000)[:3].tolist() == [0, 1, 2]
    assert torch.ones(2, 3, out=out).tolist() == [[1] * 3] * 2
    torch.save(x[:3], file)
    for other in torch.load(io.BytesIO(file.getvalue())), copy.deepcopy(x)[:3]:
        assert (other.device, other.tolist()) == (x.device, [0, 1, 2])


def test_autograd_and_autocast(both_modes):
    reference = nn.Sequential(nn.Linear(8, 4), nn.LayerNorm(4), nn.GELU())
    model, x = copy.deepcopy(reference).to("cuda:1"), torch.randn(3, 8)
    for each, inputs in (reference, x), (model, x.to("cuda:1")):
        each(inputs).square().sum().backward()
    gradients = [[p.grad.cpu() for p in each.parameters()] for each in (model, reference)]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)
    with torch.autocast("cuda"):
        hidden = model[0](x.to("cuda:1"))
        assert (hidden.dtype, hidden.softmax(1).dtype) == (torch.float16, torch.float32)


def test_a_custom_operator_for_cuda_alone(both_modes):
    @torch.library.custom_op("tests::double", mutates_args=(), device_types="cuda")
    def double(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    assert double(torch.ones(1, device="cuda")).item() == 2
    with pytest.raises(NotImplementedError):
        double(torch.ones(1))


def test_an_override_may_fall_back_to_torchs_own_copy(both_modes):
    copies, shared = [], torch.DispatchKeySet(torch.DispatchKey.CompositeExplicitAutograd)

    def copy_(to, source, *rest):
        copies.append(source.device.type)
        return torch.ops.aten.copy_.default.redispatch(shared, to, source, *rest)

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("copy_", copy_, "CUDA")
        x = torch.tensor([1, 2], device="cuda")
    assert (x.tolist(), copies) == ([1, 2], ["cpu"])


def test_generators(both_modes):
    def draw(**options):
        return torch.rand(4, device="cuda", **options).tolist()

    torch.manual_seed(3)
    on_the_host, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = draw(), draw()
    assert first != second and torch.equal(on_the_host, torch.get_rng_state())
    assert draw(generator=torch.Generator("cuda").manual_seed(3)) == first
    torch.cuda.set_rng_state(state)
    assert draw() == first
    seed, offset = torch.cuda.get_rng_state().view(torch.int64).tolist()
    assert seed == 3 and offset > 0 and offset % 4 == 0


def test_streams_and_events(serve):
    serve("host")
    side, start, end = torch.cuda.Stream(1), *(torch.cuda.Event(True) for _ in range(2))
    with pytest.raises(ValueError, match="must be recorded"):
        start.elapsed_time(end)
    with torch.cuda.stream(side):
        assert (torch.cuda.current_stream(), torch.cuda.current_device()) == (side, 1)
        start.record()
    assert torch.cuda.current_stream() == torch.cuda.default_stream(0) != side
    torch.cuda.current_stream().wait_stream(side)
    assert start.elapsed_time(side.record_event(end)) >= 0 and end.query() and side.query()


def test_a_graph_computes_only_on_replay(both_modes):
    x, total, graph = torch.ones(3, device="cuda"), torch.zeros(3).cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        doubled, noise = x * 2, torch.rand(3, device="cuda")
        total += doubled.sum()
    assert total.tolist() == [0] * 3 and doubled.isnan().all()
    graph.replay()
    first = noise.clone()
    x.fill_(2)
    graph.replay()
    assert (doubled.tolist(), total.tolist()) == ([4] * 3, [18] * 3)
    assert not torch.equal(first, noise)


@pytest.mark.parametrize(
    "wait", [torch.Tensor.item, torch.Tensor.cpu, torch.nonzero, lambda x: torch.cuda.synchronize()]
)
def test_a_capture_cannot_wait_for_the_gpu(serve, wait):
    serve("host")
    x, graph = torch.ones(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        with pytest.raises(RuntimeError, match="not permitted when stream is capturing"):
            wait(x)
        with pytest.raises(RuntimeError, match="previous error during capture"):
            graph.capture_end()


def test_a_fork_cannot_use_or_harm_the_gpu(serve):
    serve("host")
    tensors = [torch.ones(5000, device="cuda")]

    def child():
        tensors.clear()
        torch.cuda.empty_cache()
        with pytest.raises(RuntimeError, match="'spawn' start method"):
            torch.ones(1, device="cuda")

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert (process.exitcode, tensors[0].sum()) == (0, 5000)
