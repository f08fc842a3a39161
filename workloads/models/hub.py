"""Where pretrained models come from: a folder that the user names, or the Hugging Face hub."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_rocemu.cache import cache_folder
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.progress import step

OPT = "facebook/opt-125m"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
GPT2 = "openai-community/gpt2"
MODELS = (OPT, SMOLLM2, GPT2)


class Unavailable(RocemuError):
    """The hub refuses a model, or cannot be reached."""


@dataclass(frozen=True)
class Source:
    name: str
    folder: Path | None = None

    def load(self, dtype: Any) -> tuple[Any, Any]:
        """The model, with eager attention, and its tokenizer."""
        from transformers import AutoModelForCausalLM, AutoTokenizer

        if reason := self.refusal():
            raise Unavailable(f"{reason}; pass --rocemu-weights {self.name}=FOLDER")
        place, downloads = self.folder or self.name, download_folder()
        with step(f"Loading {place}"):
            model = AutoModelForCausalLM.from_pretrained(
                place, cache_dir=downloads, dtype=dtype, attn_implementation="eager"
            )
            return model.eval(), AutoTokenizer.from_pretrained(place, cache_dir=downloads)

    def refusal(self) -> str | None:
        """Why the model cannot be had. This asks the hub, once."""
        return None if self.folder else _refusal(self.name)


def download_folder() -> Path | None:
    """Beside the compiled code if the user chose a place for that, and none for the hub's files."""
    chosen = {name for name, value in os.environ.items() if value}
    if "ROCEMU_CACHE_DIR" in chosen and chosen.isdisjoint({"HF_HOME", "HF_HUB_CACHE"}):
        return cache_folder() / "hub"
    return None


@functools.cache
def _refusal(name: str) -> str | None:
    from huggingface_hub import hf_hub_download

    try:
        with step(f"Asking the hub for {name}"):
            hf_hub_download(name, "config.json", cache_dir=download_folder())
    except Exception as error:  # Each version of the hub's client has its own HTTP library.
        return f"the hub does not serve {name} ({type(error).__name__})"
    return None
