"""One CSV file for each kind of record that there is. Text is quoted, and numbers are bare."""

import csv
import math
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
)
from pytest_rocemu.profiling.tracing.statistics import statistics
from pytest_rocemu.profiling.tracing.store import operation_name

Row = dict[str, Any]


def write(recording: Recording, prefix: str) -> Iterator[Path]:
    tables = {"agent_info": iter(agents(recording.target, recording.gpus))}
    tables |= {f"{table}_trace": _calls(recording, table) for table in API_TABLES}
    tables["kernel_trace"] = _kernels(recording)
    tables["memory_copy_trace"] = _copies(recording)
    tables["memory_allocation_trace"] = _memory_events(recording)
    if recording.request.counters:
        tables["counter_collection"] = _counters(recording)
    if recording.request.statistics:
        tables |= {f"{table}_stats": rows for table, rows in statistics(recording).items()}
    for name, rows in tables.items():
        if first := next(rows, None):
            path = Path(f"{prefix}_{name}.csv")
            with path.open("w", newline="", encoding="utf-8") as file:
                writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
                writer.writerows([first, first.values()])
                writer.writerows(row.values() for row in rows)
            yield path


def _agent(gpu: int) -> str:
    return f"Agent {agent_of(gpu)}"


def _times(record: Any) -> Row:
    return {"Start_Timestamp": record.start, "End_Timestamp": record.end}


def _correlated(record: Any) -> Row:
    return {"Correlation_Id": record.correlation, **_times(record)}


def _resources(recording: Recording, kernel: Dispatch) -> Row:
    used = kernel.resources
    return {
        "LDS_Block_Size": lds_bytes(kernel),
        "Scratch_Size": used.scratch_bytes,
        "VGPR_Count": arch_vgprs(kernel, recording.target),
        "Accum_VGPR_Count": used.agprs,
        "SGPR_Count": used.sgprs,
    }


def _calls(recording: Recording, table: str) -> Iterator[Row]:
    for call in recording.calls(table):
        what = {"Domain": DOMAIN_NAMES[call.domain], "Function": call.name}
        yield {**what, "Process_Id": call.pid, "Thread_Id": call.thread, **_correlated(call)}


def _kernels(recording: Recording) -> Iterator[Row]:
    for kernel in recording.kernels():
        yield {
            "Kind": DOMAIN_NAMES["kernel"],
            "Agent_Id": _agent(kernel.gpu),
            "Queue_Id": kernel.stream + 1,
            "Stream_Id": kernel.stream,
            "Thread_Id": kernel.thread,
            "Dispatch_Id": kernel.id,
            "Kernel_Id": recording.kernel_ids[kernel.symbol],
            "Kernel_Name": recording.name_of(kernel),
            **_correlated(kernel),
            **_resources(recording, kernel),
            **{f"Workgroup_Size_{axis}": n for axis, n in zip("XYZ", kernel.block, strict=True)},
            **{f"Grid_Size_{axis}": n for axis, n in zip("XYZ", work_items(kernel), strict=True)},
        }


def _copies(recording: Recording) -> Iterator[Row]:
    for copy in recording.copies():
        yield {
            "Kind": DOMAIN_NAMES["memory_copy"],
            "Direction": operation_name(copy),
            "Stream_Id": copy.stream,
            "Source_Agent_Id": _agent(copy.source),
            "Destination_Agent_Id": _agent(copy.destination),
            **_correlated(copy),
        }


def _memory_events(recording: Recording) -> Iterator[Row]:
    for event in recording.memory_events():
        yield {
            "Kind": DOMAIN_NAMES["memory_allocation"],
            "Operation": operation_name(event),
            "Agent_Id": _agent(event.gpu),
            "Allocation_Size": event.size,
            "Address": f"{event.address:#018x}",
            **_correlated(event),
        }


def _counters(recording: Recording) -> Iterator[Row]:
    for kernel, values in recording.counted():
        for name, value in values:
            yield {
                "Correlation_Id": kernel.correlation,
                "Dispatch_Id": kernel.id,
                "Agent_Id": _agent(kernel.gpu),
                "Queue_Id": kernel.stream + 1,
                "Process_Id": kernel.pid,
                "Thread_Id": kernel.thread,
                "Grid_Size": math.prod(work_items(kernel)),
                "Kernel_Id": recording.kernel_ids[kernel.symbol],
                "Kernel_Name": recording.name_of(kernel),
                "Workgroup_Size": math.prod(kernel.block),
                **_resources(recording, kernel),
                "Counter_Name": name,
                "Counter_Value": value,
                **_times(kernel),
            }
