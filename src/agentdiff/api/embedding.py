"""Semantic similarity, from the `semantic` extra: all-MiniLM-L6-v2 on ONNX Runtime."""

import json
import os
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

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


class Semantic:
    """Rates texts by their meaning, and embeds each text once."""

    def __init__(self, name: str, tokenizer: Path, network: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.name = f"semantic ({name})"
        self._known: dict[str, Matrix] = {}
        onnxruntime.disable_telemetry_events()
        try:
            # Padding and truncation go in by the file's own format, which outlasts the library's API.
            loaded = Tokenizer.from_str(json.dumps(json.loads(tokenizer.read_bytes()) | _LENGTHS))
            self._session = onnxruntime.InferenceSession(str(network), providers=["CPUExecutionProvider"])
        except Exception as error:  # Both libraries raise plain exceptions for a damaged file.
            raise AgentdiffError(f"cannot load the model in {tokenizer.parent}: {error}") from None
        # From version 1 on, only a compiled tokenizer encodes.
        self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded

    def __call__(self, a: str, b: str) -> float:
        return similarity(a, b, self)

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
        session = self._session
        encoded = self._tokenizer.encode_batch([text.encode(errors="replace").decode() for text in texts])
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        given = {
            name: np.array([getattr(one, field) for one in encoded], np.int64)
            for name, field in fields.items()
        }
        tokens = session.run(None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()})[0]
        pooled = (tokens * given["attention_mask"][:, :, None]).sum(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


def semantic_similarity(asked: str | None = None, model: str | None = None) -> Semantic | None:
    """The semantic measure if the user asks for it, and otherwise None, whatever is installed or cached.

    `model` is a folder or a name on the Hugging Face hub. Both arguments default to the project's settings.
    """
    asked = asked or _setting("similarity") or "lexical"
    if asked == "lexical":
        return None
    if asked != "semantic":
        raise AgentdiffError(f"similarity must be 'lexical' or 'semantic', not {asked!r}")
    if not all(map(find_spec, _PACKAGES)):
        raise AgentdiffError(
            "semantic similarity needs the extra: in a clone of agentdiff, run pip install '.[semantic]'"
        )
    return _load(str(model or _setting("semantic_model") or DEFAULT_MODEL))


def _setting(key: str) -> str | None:
    return os.environ.get(f"AGENTDIFF_{key.upper()}") or current_project().config.content.get(key)


@cache
def _load(model: str) -> Semantic:
    folder = Path(model).expanduser()
    if not folder.is_dir() and (folder.is_absolute() or model.startswith(".")):
        raise AgentdiffError(f"the model's folder {folder} does not exist")
    if not folder.is_dir():
        return Semantic(model, *(_from_hub(model, name) for name in _FILES))
    tokenizer, network = (folder / name for name in _FILES)
    network = network if network.is_file() else folder / network.name
    if not (tokenizer.is_file() and network.is_file()):
        raise AgentdiffError(
            f"{folder} is not a model: it needs tokenizer.json and model.onnx or onnx/model.onnx"
        )
    return Semantic(folder.resolve().name, tokenizer, network)


def _from_hub(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # Asking the cache first spares each comparison a request to the hub.
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except Exception as error:  # Which HTTP library's errors come through depends on the hub's version.
        cause = str(error).strip().partition("\n")[0]
        raise AgentdiffError(
            f"'{model}' is not a folder, and its {name} could not be downloaded: {cause}"
        ) from None
