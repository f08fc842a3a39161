"""`ncclResult_t`, and the exception that carries one."""

import enum

from pytest_rocemu.errors import RocemuError


class Result(enum.IntEnum):
    SUCCESS = 0
    HIP_ERROR = 1
    SYSTEM_ERROR = 2
    INTERNAL_ERROR = 3
    INVALID_ARGUMENT = 4
    INVALID_USAGE = 5
    REMOTE_ERROR = 6
    IN_PROGRESS = 7

    @property
    def c_name(self) -> str:
        name = "UNHANDLED_CUDA_ERROR" if self is Result.HIP_ERROR else self.name
        return "nccl" + name.title().replace("_", "")


MEANINGS: dict[int, str] = {
    Result.SUCCESS: "no error",
    Result.HIP_ERROR: "unhandled HIP error",
    Result.SYSTEM_ERROR: "unhandled system error",
    Result.INTERNAL_ERROR: "internal error",
    Result.INVALID_ARGUMENT: "invalid argument",
    Result.INVALID_USAGE: "invalid usage",
    Result.REMOTE_ERROR: "a remote rank has ended, or never arrived",
    Result.IN_PROGRESS: "operation in progress",
}


class RcclError(RocemuError):
    def __init__(self, message: str, result: Result = Result.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.result = result


class Unsupported(RcclError):
    def __init__(self) -> None:
        super().__init__("This call is not supported by the emulator.", Result.INVALID_USAGE)
