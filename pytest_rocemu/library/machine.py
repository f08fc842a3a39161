"""The GPUs that a program is given, which the tools that it starts can ask about."""

import json
import os
from dataclasses import dataclass
from typing import Self

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.targets import Target

VARIABLE = "ROCEMU_MACHINE"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Machine:
    target: Target
    gpus: int = 1

    def to_text(self) -> str:
        """The value of `VARIABLE`. It holds the whole target, which may come from a user's file."""
        facts = {"version": FORMAT_VERSION, "gpus": self.gpus, "target": self.target.to_dict()}
        return json.dumps(facts, separators=(",", ":"))

    @classmethod
    def inherited(cls) -> Self | None:
        """The machine of the enclosing `rocemu run`, or of the SDK folder whose tool this is."""
        if not (text := os.environ.get(VARIABLE)):
            return None
        try:
            facts = json.loads(text)
            if facts["version"] == FORMAT_VERSION:
                return cls(Target.from_dict(facts["target"]), int(facts["gpus"]))
        except (ValueError, LookupError, TypeError):
            pass
        raise RocemuError(
            f"{VARIABLE} was not set by this version of rocemu. "
            "Unset it, or write the SDK folder again with `rocemu sdk`."
        )
