"""An SQLite database with the tables of rocpd, schema version 3, and its most used views."""

import contextlib
import functools
import os
import shlex
import sqlite3
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_rocemu.profiling.launches import arch_vgprs, lds_bytes, work_items
from pytest_rocemu.profiling.tracing.agents import agents
from pytest_rocemu.profiling.tracing.recording import (
    API_TABLES,
    DOMAIN_NAMES,
    Recording,
    agent_of,
    described_arguments,
)
from pytest_rocemu.profiling.tracing.store import operation_name

_SIZES = " ".join(f"{what}_size_{axis}" for what in ("workgroup", "grid") for axis in "xyz")
# Each table also has an id and the run's guid.
_COLUMNS = {
    "metadata": "tag value",
    "string": "string",
    "info_node": "hash machine_id system_name hostname release version hardware_name domain_name",
    "info_process": "nid ppid pid init fini start end command environment extdata",
    "info_thread": "nid ppid pid tid name start end extdata",
    "info_agent": "nid pid type absolute_index logical_index type_index uuid name model_name "
    "vendor_name product_name user_name extdata",
    "info_queue": "nid pid name extdata",
    "info_stream": "nid pid name extdata",
    "info_pmc": "nid pid agent_id target_arch event_code instance_id name symbol description "
    "long_description component units value_type block expression is_constant is_derived extdata",
    "info_code_object": "nid pid agent_id uri load_base load_size load_delta storage_type extdata",
    "info_kernel_symbol": "nid pid code_object_id kernel_name display_name kernel_object "
    "kernarg_segment_size kernarg_segment_alignment group_segment_size private_segment_size "
    "sgpr_count arch_vgpr_count accum_vgpr_count extdata",
    "track": "nid pid tid name_id extdata",
    "event": "category_id stack_id parent_stack_id correlation_id call_stack line_info extdata",
    "arg": "event_id position type name value extdata",
    "pmc_event": "event_id pmc_id value extdata",
    "region": "nid pid tid start end name_id event_id extdata",
    "sample": "track_id timestamp event_id extdata",
    "kernel_dispatch": "nid pid tid agent_id kernel_id dispatch_id queue_id stream_id start end "
    f"private_segment_size group_segment_size {_SIZES} region_name_id event_id extdata",
    "memory_copy": "nid pid tid start end name_id dst_agent_id dst_address src_agent_id "
    "src_address size queue_id stream_id region_name_id event_id extdata",
    "memory_allocate": "nid pid tid agent_id type level start end address size queue_id stream_id "
    "event_id extdata",
}
_JSON_COLUMNS = ("extdata", "environment", "call_stack", "line_info")
_SPAN = 'r.id, r.pid, r.tid, r.start, r."end", r."end" - r.start AS duration, e.stack_id'
_EVENTS = "JOIN rocpd_event e ON e.id = r.event_id JOIN rocpd_string c ON c.id = e.category_id"
_NAMED = f"{_EVENTS} JOIN rocpd_string n ON n.id = r.name_id"
_VIEWS = {
    "regions": f"{_SPAN}, c.string AS category, n.string AS name FROM rocpd_region r {_NAMED}",
    "region_args": "r.id, r.pid, a.position, a.type, a.name, a.value FROM rocpd_region r "
    "JOIN rocpd_arg a ON a.event_id = r.event_id",
    "memory_copies": f"{_SPAN}, n.string AS name, r.size, r.stream_id, r.src_agent_id AS "
    f"src_agent_abs_index, r.dst_agent_id AS dst_agent_abs_index FROM rocpd_memory_copy r {_NAMED}",
    "kernels": f"{_SPAN}, s.display_name AS name, r.kernel_id, r.dispatch_id, r.stream_id, "
    "r.queue_id, r.agent_id AS agent_abs_index, r.event_id, r.group_segment_size AS lds_size, "
    "r.private_segment_size AS scratch_size, "
    + ", ".join(f"r.{size} AS {size.replace('_size', '')}" for size in _SIZES.split())
    + f" FROM rocpd_kernel_dispatch r {_EVENTS} "
    "JOIN rocpd_info_kernel_symbol s ON s.id = r.kernel_id",
    "counters_collection": "k.*, k.name AS kernel_name, p.name AS counter_name, v.value FROM "
    "rocpd_pmc_event v JOIN kernels k ON k.event_id = v.event_id "
    "JOIN rocpd_info_pmc p ON p.id = v.pmc_id",
}


class _Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._guid = connection, str(uuid.uuid4())
        self._suffix = "_" + self._guid.replace("-", "_")
        self.string = functools.lru_cache(4096)(self._string)
        self._statement = functools.cache(self._insertion)
        self.add_once = functools.lru_cache(4096)(self.add)
        for table, names in _COLUMNS.items():
            columns = [f'"{n}"' + " DEFAULT '{}'" * (n in _JSON_COLUMNS) for n in names.split()]
            columns = ["id INTEGER PRIMARY KEY", f"guid DEFAULT '{self._guid}'", *columns]
            stored = f"rocpd_{table}{self._suffix}"
            connection.execute(f"CREATE TABLE {stored} ({', '.join(columns)})")
            connection.execute(f"CREATE VIEW rocpd_{table} AS SELECT * FROM {stored}")
        connection.execute(f"CREATE UNIQUE INDEX strings ON rocpd_string{self._suffix} (string)")
        for view, query in _VIEWS.items():
            connection.execute(f"CREATE VIEW {view} AS SELECT {query}")
        for tag, value in ("schema_version", "3"), ("uuid", self._suffix), ("guid", self._guid):
            self.add("metadata", tag=tag, value=value)

    def add(self, table: str, **row: Any) -> int:
        """A row whose id is already there is left as it is."""
        return self._connection.execute(self._statement(table, *row), row).lastrowid or 0

    def _insertion(self, table: str, *columns: str) -> str:
        values = {name: f":{name}" for name in columns}
        values |= {"nid": "1"} if "nid" in _COLUMNS[table] else {}
        names, marks = ", ".join(f'"{name}"' for name in values), ", ".join(values.values())
        return f"INSERT OR IGNORE INTO rocpd_{table}{self._suffix} ({names}) VALUES ({marks})"

    def _string(self, text: str) -> int:
        self.add("string", string=text)
        query = "SELECT id FROM rocpd_string WHERE string = ?"
        return int(self._connection.execute(query, [text]).fetchone()[0])

    def add_span(self, table: str, domain: str, record: Any, **row: Any) -> int:
        """Returns the id of its event."""
        pid, number = record.pid, record.correlation
        self.add_once("info_thread", id=record.thread, pid=pid, tid=record.thread)
        if hasattr(record, "stream"):
            row |= {"stream_id": record.stream, "queue_id": record.stream + 1}
            self.add_once("info_stream", id=record.stream, pid=pid, name=f"Stream {record.stream}")
            self.add_once(
                "info_queue", id=record.stream + 1, pid=pid, name=f"Queue {record.stream + 1}"
            )
        category = self.string(DOMAIN_NAMES[domain])
        event = self.add("event", category_id=category, stack_id=number, correlation_id=number)
        times = {"start": record.start, "end": record.end}
        self.add(table, pid=pid, tid=record.thread, event_id=event, **times, **row)
        return event


def write(recording: Recording, prefix: str) -> Iterator[Path]:
    path = Path(f"{prefix}_results.db")
    try:
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            connection.execute("BEGIN")
            database = _Database(connection)
            _add_machine(database, recording)
            _add_kernels(database, recording)
            _add_the_rest(database, recording)
    except sqlite3.OperationalError as error:
        raise OSError(0, str(error), path) from None
    yield path


def _add_machine(database: _Database, recording: Recording) -> None:
    host, pid = os.uname(), recording.pids[0]
    system = {"system_name": host.sysname, "release": host.release, "hardware_name": host.machine}
    database.add("info_node", id=1, hash=1, machine_id="rocemu", hostname=host.nodename, **system)
    command = shlex.join(recording.command).encode(errors="replace").decode()
    for each in recording.pids:
        database.add("info_process", id=each, pid=each, command=command)
    for node, facts in enumerate(agents(recording.target, recording.gpus)):
        names = {key.lower(): value for key, value in facts.items() if key.endswith("Name")}
        places = {"absolute_index": node, "logical_index": node, "type_index": max(node - 1, 0)}
        database.add("info_agent", id=node, pid=pid, type=facts["Agent_Type"], **places, **names)
    for number, name in enumerate(recording.request.counters, start=1):
        database.add("info_pmc", id=number, pid=pid, name=name, symbol=name, target_arch="GPU")


def _add_kernels(database: _Database, recording: Recording) -> None:
    for kernel, values in recording.counted():
        if not values and "kernel" not in recording.request.domains:
            continue
        used, number = kernel.resources, recording.kernel_ids[kernel.symbol]
        sizes = {
            "group_segment_size": lds_bytes(kernel),
            "private_segment_size": used.scratch_bytes,
        }
        database.add_once("info_code_object", id=1, pid=kernel.pid, storage_type="MEMORY")
        database.add_once(
            "info_kernel_symbol", id=number, pid=kernel.pid, code_object_id=1, **sizes,
            kernel_name=f"{kernel.symbol}.kd", display_name=recording.name_of(kernel),
            sgpr_count=used.sgprs, accum_vgpr_count=used.agprs,
            arch_vgpr_count=arch_vgprs(kernel, recording.target),
        )  # fmt: skip
        sizes |= zip(_SIZES.split(), (*kernel.block, *work_items(kernel)), strict=True)
        ids = {"agent_id": agent_of(kernel.gpu), "kernel_id": number, "dispatch_id": kernel.id}
        event = database.add_span("kernel_dispatch", "kernel", kernel, **ids, **sizes)
        for counter, (_, value) in enumerate(values, start=1):
            database.add("pmc_event", event_id=event, pmc_id=counter, value=value)


def _add_the_rest(database: _Database, recording: Recording) -> None:
    for call in recording.calls(*API_TABLES):
        number = database.add_span("region", call.domain, call, name_id=database.string(call.name))
        for position, argument in enumerate(described_arguments(call)):
            database.add("arg", event_id=number, position=position, **argument)
    for copy in recording.copies():
        name = database.string(operation_name(copy))
        ends = {"src_agent_id": agent_of(copy.source), "dst_agent_id": agent_of(copy.destination)}
        database.add_span("memory_copy", "memory_copy", copy, name_id=name, size=copy.size, **ends)
    for event in recording.memory_events():
        kind = {"type": event.operation.removesuffix("ATE"), "level": "REAL"}
        place = {"agent_id": agent_of(event.gpu), "address": event.address, "size": event.size}
        database.add_span("memory_allocate", "memory_allocation", event, **kind, **place)
