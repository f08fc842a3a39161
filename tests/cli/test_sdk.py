"""The SDK folder, used as scripts for ROCm, rocjitsu and mirage use it."""

import json
import os
import re

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.cli import main
from pytest_rocemu.cli.rocjitsu_config import STANDARD_FILES, read_rocjitsu_config
from pytest_rocemu.cli.sdk_tools import TOOLS
from pytest_rocemu.targets import find_target
from pytest_rocemu.toolchain.programs.compilers import installed_rocms
from pytest_rocemu.workloads.programs import source
from tests.support.commands import DESCRIBE_GPUS, output, run
from tests.support.editing import contents, edit


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    root = tmp_path_factory.mktemp("sdk") / "it's a $folder"
    assert main(["sdk", str(root), "--target", "gfx1201", "--gpus", "2"]) == 0
    return root


def config(sdk, name):
    return sdk / f"share/rocjitsu/configs/{name}.json"


def test_every_tool_says_that_it_is_ours(sdk):
    assert re.fullmatch(r"7\.\d+\.\d+-rocemu", output(sdk / "bin/hipconfig", "--version"))
    for name in TOOLS.keys() - {"hipconfig"}:  # Builds read its version as a number.
        assert output(sdk / "bin" / name, "--version").startswith(f"{name} from rocemu ")


def test_rocminfo_and_the_enumerators_describe_the_gpus(sdk):
    described = output(sdk / "bin/rocminfo", env={})
    assert re.findall(r"^  Name: +(gfx\w+)$", described, re.MULTILINE) == ["gfx1201"] * 2
    assert re.search(r"Wavefront Size: +32\(0x20\)", described)
    assert output(sdk / "bin/rocm_agent_enumerator", "-t", "GPU") == "gfx1201\n" * 2
    assert output(sdk / "bin/amdgpu-arch", env={"ROCR_VISIBLE_DEVICES": "1"}) == "gfx1201\n"


def test_rocjitsus_command_line_and_the_tools_under_it_agree(sdk):
    printed = output(
        *(sdk / "bin/rocjitsu", "--config", config(sdk, "gfx942_cdna3"), "--"),
        *("sh", "-c", '"$0"; "$@"', sdk / "bin/amdgpu-arch", *DESCRIBE_GPUS),
    )
    assert printed == "gfx942\ngfx942\n2 AMD Instinct MI300X\n"


def test_mirages_command_line(sdk, tmp_path):
    libraries = sdk / "lib"
    assert (libraries / "libamdhip64.so").is_file()
    printed = output(
        *(sdk / "bin/mirage", "run", "--in-process", "--config", config(sdk, "gfx1100_w7900")),
        *("--workdir", tmp_path, "--env", f"IREE_HIP_DYLIB_PATH={libraries}"),
        *("--env", f"LD_LIBRARY_PATH={libraries}", "--", *DESCRIBE_GPUS),
    )
    assert printed == "2 AMD Radeon Pro W7900\n"
    assert "has no `profile`" in run(sdk / "bin/mirage", "profile", "list").stderr


@pytest.mark.postsubmit
@pytest.mark.parametrize("compiler", ["hipcc", "clang"])
@pytest.mark.usefixtures("needs_clang")
def test_a_program_is_built_and_run_with_the_folder_alone(sdk, tmp_path, compiler):
    command = {
        "hipcc": [sdk / "bin/hipcc"],
        "clang": [
            "clang++-22",
            f"--rocm-path={sdk}",
            f"-isystem{sdk}/include",
            "--offload-arch=gfx1201",
        ],
    }[compiler]
    environment = os.environ | {"ROCM_PATH": str(sdk), "PATH": f"{sdk}/bin:{os.environ['PATH']}"}
    output(*command, source("saxpy"), cwd=tmp_path, env=environment)
    assert output("rocjitsu", "--", "./a.out", cwd=tmp_path, env=environment) == "passed\n"


def test_the_folder_is_not_mistaken_for_rocm(sdk, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(sdk))
    assert sdk / "bin/hipcc" not in [rocm.program for rocm in installed_rocms()]


def test_only_our_own_folder_is_overwritten(tmp_path, capsys):
    for target in ("gfx908", "gfx950"):
        assert main(["sdk", str(tmp_path / "ours"), "--target", target]) == 0
    assert output(tmp_path / "ours/bin/offload-arch") == "gfx950\n"
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/hipcc").write_text("theirs")
    assert main(["sdk", str(tmp_path)]) == 1
    assert "Name a new folder" in capsys.readouterr().err
    assert (tmp_path / "bin/hipcc").read_text() == "theirs"


@pytest.mark.parametrize("name", ["share/hip/version", "share/rocemu/files.json"])
@pytest.mark.usefixtures("needs_clang")
def test_a_file_of_the_users_is_not_overwritten(tmp_path, capsys, name):
    edit(tmp_path / name, "mine")
    assert main(["sdk", str(tmp_path)]) == 1
    assert name in capsys.readouterr().err
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("link", ["lib", "share", "bin/hipcc", "share/rocemu"])
def test_nothing_is_written_through_a_link(tmp_path, link):
    root, elsewhere = tmp_path / "sdk", tmp_path / "elsewhere"
    assert main(["sdk", str(root)]) == 0
    (root / link).rename(elsewhere)
    (root / link).symlink_to(elsewhere)
    before = contents(tmp_path)
    assert main(["sdk", str(root), "--gpus", "3"]) == 1
    assert contents(tmp_path) == before and (root / link).is_symlink()


def test_a_refresh_keeps_what_the_user_added_or_edited(tmp_path, capsys):
    assert main(["sdk", str(tmp_path)]) == 0
    tool, edited = edit(tmp_path / "bin/mine", "mine"), edit(config(tmp_path, "gfx1151"), "{}")
    assert main(["sdk", str(tmp_path), "--target", "gfx908"]) == 1
    assert "gfx1151.json" in capsys.readouterr().err and edited.read_text() == "{}"
    edited.unlink()
    assert main(["sdk", str(tmp_path), "--target", "gfx908"]) == 0
    assert output(tmp_path / "bin/offload-arch") == "gfx908\n" and tool.read_text() == "mine"


def test_a_folder_of_version_1_is_refreshed_and_loses_nothing(tmp_path):
    assert main(["sdk", str(tmp_path)]) == 0
    (tmp_path / "share/rocemu/files.json").unlink()
    edit(tmp_path / "share/rocemu/version", "1\n")
    edit(config(tmp_path, "gfx1151"), "edited")
    theirs = edit(tmp_path / "bin/hipcc", "theirs")
    assert main(["sdk", str(tmp_path)]) == 1 and theirs.read_text() == "theirs"
    theirs.unlink()
    for target in ("gfx908", "gfx942"):
        assert main(["sdk", str(tmp_path), "--target", target]) == 0
        assert output(tmp_path / "bin/offload-arch") == f"{target}\n"
    assert config(tmp_path / "share/rocemu/from-version-1", "gfx1151").read_text() == "edited"


@pytest.mark.parametrize("name", STANDARD_FILES)
def test_each_configuration_file_means_its_product(sdk, name):
    product, _ = STANDARD_FILES[name]
    target = read_rocjitsu_config(config(sdk, name)).machine.target
    assert target == find_target(product)
    assert name.startswith(target.arch)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_configuration_is_honoured(tmp_path, encoding):
    device = {"gfx_target_version": 90010, "simd_count": 32, "local_mem_size": 1 << 30}
    document = {"vm": {"gpu": {"num_gpus": 4, "device": device}}, "plugins": {"logging": {}}}
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(document, indent=2), encoding, newline="\r\n")
    machine, plugins = read_rocjitsu_config(path)
    target = machine.target
    assert (target.arch, target.compute_units, target.memory_bytes) == ("gfx90a", 8, 1 << 30)
    assert (machine.gpus, plugins) == (4, ["logging"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[" * 60_000, "not valid JSON"),
        ("[]", "names no GPU"),
        ('{"vm": {"arch": "gcn3"}}', "vm.arch: Unknown target"),
        ('{"vm": {"gpu": {"device": {"gfx_target_version": 80003}}}}', "cannot be emulated"),
        ('{"vm": {"arch": "cdna3", "gpu": {"num_gpus": true}}}', "must be a whole number"),
        ('{"vm": {"arch": "cdna3", "gpu": {"device": {"lds_size_kb": -1}}}}', "must be from 1"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_configuration_is_explained(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(RocemuError, match=f"bad.json.*{message}"):
        read_rocjitsu_config(tmp_path / "bad.json")
