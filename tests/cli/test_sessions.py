"""Ranks, and watching a run from another command."""

import re
import subprocess

import pytest

from pytest_rocemu.workloads.programs import PROGRAMS, source
from tests.support.commands import ROCEMU, output, run

RUN = [*ROCEMU, "run", "--target", "gfx942"]


def test_each_rank_knows_its_place():
    script = 'echo "$RANK $LOCAL_RANK $WORLD_SIZE $MASTER_ADDR"'
    printed = output(*RUN, "--nproc-per-node", 3, "--", "sh", "-c", script)
    assert sorted(printed.splitlines()) == [f"{rank} {rank} 3 127.0.0.1" for rank in range(3)]


def test_a_rank_that_fails_stops_the_others():
    script = '[ "$RANK" = 1 ] && exit 7; exec sleep 1000'
    assert run(*RUN, "--nproc-per-node", 2, "--", "sh", "-c", script).returncode == 7


@pytest.mark.plat_cdna3_rocm
def test_attach_shows_the_kernels_of_a_run(rocemu_hipcc):
    program = rocemu_hipcc(source("saxpy"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # No other test has seven of these, which tells its run from theirs.
    command = [*RUN, "--gpus=7", "--", "sh", "-c", 'echo ready; read go; "$0"', program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, **pipes) as running:
        assert running.stdout.readline() == "ready\n"
        (name,) = re.findall(r"(\S+) +MI300X +7 +rocemu +0", output(*ROCEMU, "session", "list"))
        assert name in run(*ROCEMU, "attach", "another").stderr
        with subprocess.Popen([*ROCEMU, "attach", name], **pipes) as attached:
            assert "attached" in attached.stderr.readline()
            assert running.communicate("\n")[0] == "passed\n"
            shown = attached.communicate()[0]
    assert len(shown.splitlines()) == PROGRAMS["saxpy"].dispatches
    assert "saxpy(float" in shown
    assert name not in output(*ROCEMU, "session", "list").split()
