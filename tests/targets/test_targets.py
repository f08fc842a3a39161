import json
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin import require_program
from pytest_rocemu.targets import (
    KNOWN_FEATURES,
    Target,
    all_architectures,
    all_products,
    find_target,
    select_targets,
)

DEFAULT_PRODUCTS = {
    "gfx908": "MI100",
    "gfx90a": "MI210",
    "gfx942": "MI300X",
    "gfx950": "MI355X",
    "gfx1100": "W7900",
    "gfx1151": "Strix Halo",
    "gfx1201": "R9700",
    "gfx1250": "MI455X",
}


@pytest.fixture
def config(tmp_path):
    def write(text, name="mine.toml"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def names(targets):
    return [target.name for target in targets]


def test_an_architecture_means_its_default_product():
    assert {t.name: t.product for t in select_targets("all")} == DEFAULT_PRODUCTS
    assert names(all_architectures()) == list(DEFAULT_PRODUCTS)


@pytest.mark.parametrize(
    ("spelling", "name", "product"),
    [
        ("GFX90A", "gfx90a", "MI210"),
        ("mi300a", "MI300A", "MI300A"),
        (" Strix Halo ", "StrixHalo", "Strix Halo"),
        ("strix-halo", "StrixHalo", "Strix Halo"),
        ("AMD Instinct MI250X", "MI250X", "MI250X"),
        ("MI200", "MI210", "MI210"),
        ("MI300X_A1", "MI300X", "MI300X"),
        ("MI350", "MI350X", "MI350X"),
        ("RDNA35_HALO", "StrixHalo", "Strix Halo"),
        ("gfx942:sramecc+:xnack-", "gfx942", "MI300X"),
        ("gfx942:XNACK+", "gfx942:xnack+", "MI300X"),
        ("gfx1100:xnack-", "gfx1100", "W7900"),
    ],
)
def test_spellings(spelling, name, product):
    target = find_target(spelling)
    assert (target.name, target.product) == (name, product)
    assert find_target(target.name) == target


def test_switches_show_in_the_target_id():
    assert find_target("gfx90a:xnack+").target_id == "gfx90a:sramecc+:xnack+"
    assert find_target("gfx90a").isa_version == (9, 0, 10)
    with pytest.raises(RocemuError, match="gfx1100 has no xnack"):
        find_target("gfx1100:xnack+")


def test_lists_keep_their_order_and_drop_repeats():
    selected = select_targets(["gfx950, Strix Halo MI300X;gfx950", "MI355X,", find_target("R9700")])
    assert names(selected) == ["gfx950", "StrixHalo", "MI300X", "R9700"]


@pytest.mark.parametrize("name", ["gfx999", "", "gfx942:turbo+"])
def test_an_unknown_target_lists_the_known_ones(name):
    with pytest.raises(RocemuError, match=r"Unknown target.*gfx1250.*MI250X"):
        find_target(name)


@pytest.mark.parametrize(
    ("product", "facts"),
    [  # rocprof-compute's sysinfo.csv from real machines
        ("MI100", (120, 8, 40, 1502, 32, 64, 1)),
        ("MI210", (104, 8, 32, 1700, 32, 56, 1)),
        ("MI300A", (228, 24, 32, 2100, 96, 120, 6)),
        ("MI300X", (304, 32, 32, 2100, 128, 160, 8)),
    ],
)
def test_facts_match_real_machines(product, facts):
    keys = "compute_units shader_engines max_waves_per_cu clock_mhz l2_channels scalar_caches xcds"
    assert tuple(getattr(find_target(product), key) for key in keys.split()) == facts


def test_every_product_travels_as_json():
    products = all_products()
    assert len(products) == 11
    for target in products:
        assert Target.from_dict(json.loads(json.dumps(target.to_dict()))) == target
    assert frozenset().union(*(target.features for target in products)) == KNOWN_FEATURES


def test_the_manual_explains_every_fact_and_feature():
    manual = (Path(__file__).parents[2] / "docs" / "targets.md").read_text()
    words = {field.name for field in fields(Target)} | KNOWN_FEATURES
    assert words <= set(re.findall(r"`(\w+)`", manual))


@pytest.mark.parametrize("arch", DEFAULT_PRODUCTS)
def test_occupancy_by_registers_agrees_with_llvm(arch):
    require_program("clang-22")
    target = find_target(arch)
    counts = (8, 41, 65, 97, 129, 200, 256)
    source = "".join(
        "__attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(1, 64)))"
        f'void k{count}() {{ __asm__ volatile("" ::: "v{count - 1}"); }}'
        for count in counts
    )
    command = f"clang-22 -x c - -target amdgcn-amd-amdhsa -mcpu={arch} -nogpulib -O2 -S -o -"
    listing = subprocess.check_output(command.split(), input=source, text=True)
    ours = [
        target.resident_workgroups_per_cu(threads=target.wave_size, vgprs=count) for count in counts
    ]
    per_simd = map(int, re.findall(r"; Occupancy: (\d+)", listing))
    assert ours == [waves * target.simds_per_cu for waves in per_simd]


def test_occupancy_by_lds_and_size():
    resident = find_target("MI300X").resident_workgroups_per_cu
    assert resident(threads=1024) == 2
    assert resident(threads=64, lds_bytes=20_000) == 3
    assert resident(threads=64, lds_bytes=65_537) == 0
    assert resident(threads=1024, vgprs=256) == 0
    assert find_target("W7900").resident_workgroups_per_cu(threads=1024, vgprs=128) == 1


def test_a_users_file_overrides_its_base(config):
    path = config('base = "MI300X"\ncompute_units = 38\nmemory_bytes = "24 GiB"', "my part.toml")
    target = find_target(path)
    assert (target.name, target.arch, target.clock_mhz) == ("mypart", "gfx942", 2100)
    assert (target.compute_units, target.memory_bytes) == (38, 24 << 30)
    assert select_targets(f"{path},gfx950")[0] == target


def test_numbers_may_be_quoted(config):
    target = find_target(config('base = "MI100"\nxcds = "2"\nmemory_gb_per_s = "665.6"'))
    assert (target.xcds, target.memory_gb_per_s) == (2, 665.6)


def test_a_folder_of_files_adds_and_hides_products(config, tmp_path, monkeypatch):
    config('arch = "gfx1100"\nproduct = "RX 7900"\naliases = ["xtx"]\ncompute_units = 84')
    config('base = "MI300X"\ncompute_units = 8', "MI300X.toml")
    config('base = "mine.toml"\nclock_mhz = 1', "slow.toml")
    monkeypatch.setenv("ROCEMU_CONFIG_PATH", str(tmp_path))
    assert names(select_targets("xtx, rx 7900 slow")) == ["RX7900", "slow"]
    assert find_target("slow").compute_units == 84
    assert find_target("MI300X").compute_units == 8
    assert len(all_products()) == 13


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows(config, encoding):
    text = '# café\r\nBase = "mi100"\r\nCompute-Units = 7\r\n'
    assert find_target(config(text.encode(encoding))).compute_units == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("compute_units = 3", "must say what it starts from"),
        ('base = "MI999"', "unknown target 'MI999'.*MI300X"),
        ('base = "mine.toml"', "loops"),
        ('version = 2\nbase = "MI100"', "version = 2"),
        ('base = "MI100"\ncompute_unit = 3', "Did you mean compute_units"),
        ('base = "MI100"\ncompute_units = 0', "from 1 to"),
        ('base = "MI100"\ncompute_units = true', "a whole number"),
        ('base = "MI100"\nlds_bytes = "lots"', "a size such as"),
        ('base = "MI100"\nfeatures = ["warp"]', "unknown features warp"),
        ('base = "MI100"\narch = "gfx950"', "cannot be changed"),
        ('base = "W7900"\nxnack = true', "gfx1100 has no xnack"),
        ("base = MI100", "not valid TOML.*line 1"),
        ("a = " + "[" * 30_000, "not valid TOML"),
        ("#" * 70_000, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_explained(config, text, message):
    with pytest.raises(RocemuError, match=f"(?=.*mine.toml).*{message}"):
        find_target(config(text))


def test_a_missing_file_or_folder_is_named(tmp_path, monkeypatch):
    with pytest.raises(RocemuError, match="Cannot read the target file"):
        find_target("absent.toml")
    with pytest.raises(RocemuError, match="Cannot read the target file"):
        find_target("~no-such-user/absent.toml")
    monkeypatch.setenv("ROCEMU_CONFIG_PATH", str(tmp_path / "absent"))
    with pytest.raises(RocemuError, match="ROCEMU_CONFIG_PATH"):
        find_target("MI100")


def test_only_the_standard_library_is_imported():
    script = (
        "import sys; before = set(sys.modules);"
        "from pytest_rocemu.targets import all_products; all_products();"
        "print({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "{'pytest_rocemu'}"
