"""rocprofv3's JSON. Records name their kind and operation by places in `strings.buffer_records`."""

import dataclasses
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.profiling.launches import arch_vgprs, lds_bytes, work_items
from pytest_rocemu.profiling.tracing.agents import agents
from pytest_rocemu.profiling.tracing.recording import (
    API_TABLES,
    DOMAIN_NAMES,
    Recording,
    agent_of,
    operation_name,
    truncated,
)
from pytest_rocemu.profiling.tracing.statistics import statistics
from pytest_rocemu.runtime.trace import Call, Copy, MemoryEvent

_KINDS = ("NONE", *DOMAIN_NAMES.values())
_AGENT_TYPES = {"CPU": 1, "GPU": 2}
_NEVER_RECORDED = "hsa_api scratch_memory rocdecode_api rocjpeg_api"
_NEVER_RECORDED += " pc_sample_host_trap pc_sample_stochastic"


def write(recording: Recording, prefix: str, with_statistics: bool) -> Iterator[Path]:
    processes = [_Process(recording, pid).describe(with_statistics) for pid in recording.pids]
    path = Path(f"{prefix}_results.json")
    path.write_text(json.dumps({"rocprofiler-sdk-tool": processes}))
    yield path


def _handle(number: int) -> dict[str, int]:
    return {"handle": number}


def _xyz(extents: tuple[int, int, int]) -> dict[str, int]:
    return dict(zip("xyz", extents, strict=True))


class _Process:
    def __init__(self, recording: Recording, pid: int) -> None:
        kinds = "calls", "dispatches", "copies", "memory_events"
        own: Any = {kind: [r for r in getattr(recording, kind) if r.pid == pid] for kind in kinds}
        self._recording, self._pid = dataclasses.replace(recording, **own), pid
        self._operations: dict[str, dict[str, int]] = {kind: {} for kind in _KINDS}

    def describe(self, with_statistics: bool) -> dict[str, Any]:
        recording = self._recording
        records = self._buffer_records()
        markers = [
            {"key": c.correlation, "value": c.name} for c in recording.calls_of("marker_api")
        ]
        kinds = [{"kind": kind, "operations": list(ops)} for kind, ops in self._operations.items()]
        summary = statistics(recording) if with_statistics else {}
        return {
            "metadata": {
                "pid": self._pid,
                "command": recording.command,
                "node": {"hostname": os.uname().nodename},
                "emulated_by": "rocemu",
            },
            "agents": list(map(self._agent, agents(recording.target, recording.gpus))),
            "counters": [
                {"id": _handle(number), "name": name}
                for number, name in enumerate(recording.request.counters, start=1)
            ],
            "strings": {"buffer_records": kinds, "marker_api": markers},
            "code_objects": [],
            "kernel_symbols": self._kernel_symbols(),
            "host_functions": [],
            "summary": [
                {"domain": table.upper(), "stats": rows} for table, rows in summary.items()
            ],
            "callback_records": {"counter_collection": list(self._counter_records())},
            "buffer_records": records,
        }

    def _agent(self, facts: dict[str, Any]) -> dict[str, Any]:
        identity = {"id": _handle(facts["Node_Id"]), "type": _AGENT_TYPES[facts["Agent_Type"]]}
        return identity | {name.lower(): value for name, value in facts.items()}

    def _common(self, record: Any, domain: str, operation: str) -> dict[str, Any]:
        kind = DOMAIN_NAMES[domain]
        operations = self._operations[kind]
        return {
            "kind": _KINDS.index(kind),
            "operation": operations.setdefault(operation, len(operations)),
            "thread_id": record.thread,
            "correlation_id": {"internal": record.correlation, "external": 0},
            "start_timestamp": record.start,
            "end_timestamp": record.end,
        }

    def _buffer_records(self) -> dict[str, list[Any]]:
        recording = self._recording
        records: dict[str, list[Any]] = {name: [] for name in _NEVER_RECORDED.split()}
        records |= {table: list(map(self._call, recording.calls_of(table))) for table in API_TABLES}
        records["kernel_dispatch"] = list(map(self._dispatch, recording.kernels))
        records["memory_copy"] = list(map(self._copy, recording.copies))
        records["memory_allocation"] = list(map(self._memory_event, recording.memory_events))
        return records

    def _call(self, call: Call) -> dict[str, Any]:
        """A marker's name is its message, which is among the strings."""
        marker = "roctxRangePushA" if call.end > call.start else "roctxMarkA"
        return self._common(call, call.domain, marker if call.domain == "marker" else call.name)

    def _copy(self, copy: Copy) -> dict[str, Any]:
        return self._common(copy, "memory_copy", operation_name(copy)) | {
            "src_agent_id": _handle(agent_of(copy.source)),
            "dst_agent_id": _handle(agent_of(copy.destination)),
            "bytes": copy.size,
            "stream_id": _handle(copy.stream),
        }

    def _memory_event(self, event: MemoryEvent) -> dict[str, Any]:
        return self._common(event, "memory_allocation", operation_name(event)) | {
            "agent_id": _handle(agent_of(event.gpu)),
            "address": _handle(event.address),
            "allocation_size": event.size,
        }

    def _dispatch(self, kernel: Dispatch) -> dict[str, Any]:
        facts = {
            "agent_id": _handle(agent_of(kernel.gpu)),
            "queue_id": _handle(kernel.stream + 1),
            "kernel_id": self._recording.kernel_ids[kernel.symbol],
            "dispatch_id": kernel.id,
            "private_segment_size": kernel.resources.scratch_bytes,
            "group_segment_size": lds_bytes(kernel),
            "workgroup_size": _xyz(kernel.block),
            "grid_size": _xyz(work_items(kernel)),
        }
        common = self._common(kernel, "kernel", "KERNEL_DISPATCH_COMPLETE")
        return common | {"dispatch_info": facts, "stream_id": _handle(kernel.stream)}

    def _counter_records(self) -> Iterator[dict[str, Any]]:
        for kernel in self._recording.dispatches:
            values = enumerate(self._recording.counter_values(kernel), start=1)
            if found := [{"counter_id": _handle(n), "value": value} for n, (_, value) in values]:
                described = self._dispatch(kernel)
                yield {"thread_id": kernel.thread, "dispatch_data": described, "records": found}

    def _kernel_symbols(self) -> list[dict[str, Any]]:
        """A kernel's id is its place in the list, as in rocprofv3's own files."""
        seen = {kernel.symbol: kernel for kernel in self._recording.dispatches}
        symbols: list[dict[str, Any]] = [{"kernel_id": 0, "kernel_name": ""}]
        for symbol, number in self._recording.kernel_ids.items():
            symbols.append({"kernel_id": number, "kernel_name": f"{symbol}.kd"})
            if kernel := seen.get(symbol):
                symbols[-1] |= {
                    "formatted_kernel_name": self._recording.name_of(kernel),
                    "demangled_kernel_name": kernel.kernel,
                    "truncated_kernel_name": truncated(kernel.kernel),
                    "group_segment_size": kernel.resources.lds_bytes,
                    "private_segment_size": kernel.resources.scratch_bytes,
                    "sgpr_count": kernel.resources.sgprs,
                    "arch_vgpr_count": arch_vgprs(kernel, self._recording.target),
                    "accum_vgpr_count": kernel.resources.agprs,
                }
        return symbols
