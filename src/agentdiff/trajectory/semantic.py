"""The judge of the `semantic` extra: all-MiniLM-L6-v2 on ONNX Runtime."""

import os
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from agentdiff.config.file import read_config
from agentdiff.errors import AgentdiffError
from agentdiff.trajectory.similarity import LEXICAL, Matrix, similarity

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_PACKAGES = ("huggingface_hub", "onnxruntime", "tokenizers")
_FILES = ("tokenizer.json", "onnx/model.onnx")
_TOKENS = 256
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
            tokenizer = Tokenizer.from_file(str(self._files[0]))
            session = onnxruntime.InferenceSession(str(self._files[1]), providers=["CPUExecutionProvider"])
        except Exception as error:  # Both libraries raise plain exceptions for a damaged file.
            raise AgentdiffError(f"cannot load the model in {self._files[0].parent}: {error}") from None
        tokenizer.enable_truncation(_TOKENS)
        tokenizer.enable_padding()
        return tokenizer, session


def semantic_judge(model: str | None = None, *, download: bool = True) -> Semantic:
    """The judge, from a folder or from the Hugging Face hub by name."""
    if not all(map(find_spec, _PACKAGES)):
        raise AgentdiffError(
            "semantic similarity needs the extra: in a clone of agentdiff, run pip install '.[semantic]'"
        )
    model = model or os.environ.get("AGENTDIFF_SEMANTIC_MODEL") or read_config().content.get("semantic_model")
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
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(model, name, local_files_only=not download)
        )
    except Exception as error:  # Which HTTP library's errors come through depends on the hub's version.
        cause = str(error).strip().partition("\n")[0]
        raise AgentdiffError(
            f"'{model}' is no folder, and the hub did not give its {name}: {cause}"
        ) from None
