"""The SDK folder's `hipconfig`, which builds ask where HIP is."""

import argparse
import os
from pathlib import Path

from pytest_rocemu.hip.facts import HIP_VERSION
from pytest_rocemu.toolchain.headers import hip_version
from pytest_rocemu.toolchain.programs.compilers import SDK_VARIABLE


def main(arguments: list[str]) -> int:
    root = os.environ[SDK_VARIABLE]
    version = hip_version(Path(root, "include")) or (*HIP_VERSION, 0)
    flags = f" -D__HIP_PLATFORM_HCC__= -D__HIP_PLATFORM_AMD__= -I{root}/include"
    answers = {
        ("-v", "--version"): ".".join(map(str, version)) + "-rocemu",
        ("-p", "--path"): root,
        ("-R", "--rocmpath"): root,
        ("-l", "--hipclangpath"): f"{root}/llvm/bin",
        ("-P", "--platform"): "amd",
        ("-c", "--compiler"): "clang",
        ("-r", "--runtime"): "rocclr",
        ("-C", "--cpp_config"): flags,
    }
    parser = argparse.ArgumentParser("hipconfig", description="Say where HIP is.")
    for names, answer in answers.items():
        parser.add_argument(*names, dest="asked", action="append_const", const=answer)
    parser.add_argument("-f", "--full", action="store_true", help="print everything")
    parser.add_argument("-n", "--newline", action="store_true", help="end the line")
    options = parser.parse_args(arguments)
    if options.asked and not options.full:
        print(*options.asked, sep="\n", end="\n" * options.newline)
    else:
        for (_, name), answer in answers.items():
            print(f"HIP {name[2:]}: {answer}")
    return 0
