"""Programs in podman's containers. The image is empty, and the host's libraries are mounted."""

import re
import shutil
import signal
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.plugin import missing_tool
from pytest_rocemu.toolchain.programs.compilers import installed_rocms
from pytest_rocemu.workloads.programs import PROGRAMS, source
from tests.support.commands import ROCEMU, output, run

pytestmark = pytest.mark.plat_cdna2_rocm

IMAGE = "localhost/empty"
MOUNTS = ["/usr:/usr:ro", "/etc/alternatives:/etc/alternatives:ro"]
# What podman needs on a machine with no systemd, no overlay file system and no network.
PODMAN = """\
#!/bin/sh
verb=$1; shift
[ "$verb" = pull ] && { echo "this provider has no registry" >&2; exit 1; }
[ "$verb" = run ] && set -- --network=none --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 "$@"
exec podman --root "${0%/*}/images" --runroot "${0%/*}/run" --runtime runc --storage-driver vfs \\
  --cgroup-manager cgroupfs --events-backend none "$verb" "$@"
"""


@pytest.fixture(scope="module")
def provider():
    if not (shutil.which("podman") and shutil.which("runc")):
        missing_tool("no podman (apt-get install podman runc)")
    with tempfile.TemporaryDirectory() as name:  # podman refuses a long path
        folder = Path(name)
        (program := folder / "provider").write_text(PODMAN)
        program.chmod(0o755)
        with tarfile.open(folder / "image.tar", "w") as image:
            for each in ("bin", "lib", "lib64"):
                link = tarfile.TarInfo(each)
                link.type, link.linkname = tarfile.SYMTYPE, f"usr/{each}"
                image.addfile(link)
        output(program, "import", folder / "image.tar", IMAGE)
        yield str(program)


@pytest.fixture
def launcher(provider):
    mounts = [f"--mount={mount}" for mount in MOUNTS]
    yield [*ROCEMU, "run", f"--image={IMAGE}", f"--container-provider={provider}", *mounts, "--"]
    assert output(provider, "ps", "--all", "--quiet") == ""


@pytest.mark.parametrize("runtime", ["rocemu", "amd"])
def test_a_hip_program(rocemu_run, rocemu_hipcc, provider, runtime):
    rocm = next(iter(installed_rocms()), None) or missing_tool("no ROCm (apt-get install hipcc)")
    program = rocemu_hipcc(source("saxpy"), hipcc=rocm.program)
    mounts = [*MOUNTS, f"{program}:/app:ro"]
    result = rocemu_run(
        "/app", image=IMAGE, mounts=mounts, container_provider=provider, runtime=runtime, check=True
    )
    assert result.stdout == "passed\n"
    assert len(result.dispatches) == PROGRAMS["saxpy"].dispatches


@pytest.mark.parametrize("runtime", ["rocemu", "amd"])
def test_mirages_launcher_and_attach(rocemu_hipcc, provider, runtime, tmp_path):
    rocm = next(iter(installed_rocms()), None) or missing_tool("no ROCm (apt-get install hipcc)")
    program = rocemu_hipcc(source("saxpy"), hipcc=rocm.program)
    output(*ROCEMU, "sdk", tmp_path / "sdk")
    mirage, gpus = tmp_path / "sdk/bin/mirage", 5 if runtime == "amd" else 6  # They tell it apart.
    mounts = [*MOUNTS, f"{program.parent}:/mnt/fixtures:ro", f"{tmp_path}:/root/.cache/huggingface"]
    command = [
        *(mirage, "run", "--in-process", "--profile", "gfx90a", "--image", IMAGE),
        *(word for mount in mounts for word in ("--mount", mount)),
        *("--env", "GREETING=ready", "--plugin", "logging", f"--runtime={runtime}"),
        *(f"--gpus={gpus}", f"--container-provider={provider}", "--"),
        *("/bin/sh", "-c", f"echo $GREETING; read go; /mnt/fixtures/{program.name}"),
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, stdin=subprocess.PIPE, **pipes) as running:
        assert running.stdout.readline() == "ready\n"
        (name,) = re.findall(rf"(\S+) +MI210 +{gpus} ", output(mirage, "session", "list"))
        with subprocess.Popen([mirage, "attach", name], **pipes) as attached:
            assert "attached" in attached.stderr.readline()
            printed, logged = running.communicate("\n")
            shown = attached.communicate()[0]
    assert (printed, running.returncode) == ("passed\n", 0)
    assert shown.count("saxpy(float") == logged.count("saxpy(float") > 0


def test_streams_and_status_pass_through_and_the_hosts_variables_do_not(launcher, monkeypatch):
    monkeypatch.setenv("PRIVATE", "of the host")
    result = run(*launcher, "/bin/sh", "-c", 'cat; echo "[$PRIVATE]"; exit 7', input="typed\n")
    assert (result.stdout, result.returncode) == ("typed\n[]\n", 7)


def test_a_signal_reaches_the_program(launcher):
    command = [*launcher, "/bin/sh", "-c", "echo ready; exec sleep 1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
    assert process.returncode == -signal.SIGTERM


def test_a_signal_waits_for_a_container_that_is_starting(launcher, provider, tmp_path):
    (slow := tmp_path / "slow").write_text(
        f"""#!/bin/sh
        [ "$1" = run ] && {{ trap 'exit 0' TERM; echo starting; sleep 1; }}
        exec {provider} "$@"
        """
    )
    slow.chmod(0o755)
    command = [*launcher[:-1], f"--container-provider={slow}", "--", "/bin/sleep", "1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "starting\n"
        process.terminate()
    assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": "absent"}, "cannot get the image absent"),
        ({"image": IMAGE, "mounts": ["/usr:relative"]}, "with an absolute GUEST"),
        ({"image": IMAGE, "mounts": ["/no/such/folder:/data"]}, "does not exist"),
        ({"mounts": MOUNTS}, "need an image"),
    ],
)
def test_bad_input_is_refused(rocemu_run, provider, options, message):
    with pytest.raises(RocemuError, match=message):
        rocemu_run("true", container_provider=provider, **options)
