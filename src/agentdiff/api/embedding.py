"""The judge of the `semantic` extra: all-MiniLM-L6-v2 on ONNX Runtime."""

import json
import os
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from agentdiff.diff.align.similarity import LEXICAL, Matrix, similarity
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.config import current_project

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_PACKAGES = ("huggingface_hub", "onnxruntime", "tokenizers")
_FILES = ("tokenizer.json", "onnx/model.onnx")
_LENGTHS = {
    "truncation": {"max_length": 256, "strategy": "LongestFirst", "direction": "Right", "stride": 0},
    "padding": {
        "strategy": "BatchLongest",
        "direction": "Right",
        "pad_id": 0,
        "pad_type_id": 0,
        "pad_token": "[PAD]",
        "pad_to_multiple_of": None,
    },
}
_BATCH = 16
_DAMAGED = "lexical, since the semantic model cannot be loaded"


class Semantic:
    """Loads its model when it is first asked, and embeds each text once."""

    def __init__(self, name: str, tokenizer: Path, network: Path) -> None:
        self.name = f"semantic ({name})"
        self._files = tokenizer, network
        self._known: dict[str, Matrix] = {}

    def __call__(self, a: str, b: str) -> float:
        """For cohorts, whose comparison a damaged model must not stop. `name` then says what judged."""
        if self.name != _DAMAGED:
            try:
                return similarity(a, b, self)
            except AgentdiffError:
                self.name = _DAMAGED
        return similarity(a, b)

    def wording(self, a: str, b: str) -> float:
        first, second = self._vectors([a, b])
        return max(float(first @ second), LEXICAL.wording(a, b))

    def table(self, left: Sequence[str], right: Sequence[str]) -> Matrix:
        meaning = np.clip(self._vectors(left) @ self._vectors(right).T, 0, 1)
        return np.asarray(np.maximum(meaning, LEXICAL.table(left, right)), np.float32)

    def _vectors(self, texts: Sequence[str]) -> Matrix:
        # Texts of like length go together, since a batch is padded to its longest.
        new = sorted(set(texts) - self._known.keys(), key=lambda text: (len(text), text))
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            self._known.update(zip(batch, self._embed(batch), strict=True))
        return np.stack([self._known[text] for text in texts])

    def _embed(self, texts: list[str]) -> Matrix:
        tokenizer, session = self._model
        encoded = tokenizer.encode_batch([text.encode(errors="replace").decode() for text in texts])
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        given = {
            name: np.array([getattr(one, field) for one in encoded], np.int64)
            for name, field in fields.items()
        }
        tokens = session.run(None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()})[0]
        pooled = (tokens * given["attention_mask"][:, :, None]).sum(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        try:
            # Padding and truncation go in by the file's own format, which outlasts the library's API.
            spec = json.loads(self._files[0].read_bytes())
            tokenizer = Tokenizer.from_str(json.dumps(spec | _LENGTHS))
            session = onnxruntime.InferenceSession(str(self._files[1]), providers=["CPUExecutionProvider"])
        except Exception as error:  # Both libraries raise plain exceptions for a damaged file.
            raise AgentdiffError(f"cannot load the model in {self._files[0].parent}: {error}") from None
        # From version 1 on, only a compiled tokenizer encodes.
        return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer, session


def semantic_judge(model: str | None = None, *, download: bool = True) -> Semantic:
    """The judge, from a folder or from the Hugging Face hub by name."""
    if not all(map(find_spec, _PACKAGES)):
        raise AgentdiffError(
            "semantic similarity needs the extra: in a clone of agentdiff, run pip install '.[semantic]'"
        )
    model = (
        model
        or os.environ.get("AGENTDIFF_SEMANTIC_MODEL")
        or current_project().config.content.get("semantic_model")
    )
    return _judge(str(model or DEFAULT_MODEL), download)


def semantic_similarity(model: str | None = None) -> Semantic | None:
    """The judge, if the extra is installed and its model is on this machine. It never downloads or fails."""
    try:
        return semantic_judge(model, download=False)
    except AgentdiffError:
        return None


@cache
def _judge(model: str, download: bool) -> Semantic:
    folder = Path(model).expanduser()
    if not folder.is_dir() and (folder.is_absolute() or model.startswith(".")):
        raise AgentdiffError(f"the model's folder {folder} does not exist")
    if not folder.is_dir():
        return Semantic(model, *(_from_hub(model, name, download) for name in _FILES))
    tokenizer, network = (folder / name for name in _FILES)
    network = network if network.is_file() else folder / network.name
    if not (tokenizer.is_file() and network.is_file()):
        raise AgentdiffError(
            f"{folder} is no model: it needs tokenizer.json and model.onnx or onnx/model.onnx"
        )
    return Semantic(folder.resolve().name, tokenizer, network)


def _from_hub(model: str, name: str, download: bool) -> Path:
    # The hub's client takes half a second to import, which every cohort comparison would pay.
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots")
    if cached := sorted(snapshots.glob(f"*/{name}")):
        return cached[0]
    if not download:
        raise AgentdiffError(f"the model {model} has not been downloaded")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except Exception as error:  # Which HTTP library's errors come through depends on the hub's version.
        cause = str(error).strip().partition("\n")[0]
        raise AgentdiffError(
            f"'{model}' is no folder, and the hub did not give its {name}: {cause}"
        ) from None
