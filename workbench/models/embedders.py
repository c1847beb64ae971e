"""Texts as unit vectors, from a local ONNX model or an OpenAI-compatible endpoint."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from workbench.caches import fingerprint
from workbench.errors import UsageError, WorkbenchError
from workbench.extras import require_extra
from workbench.models.billing import Billing, Usage
from workbench.models.providers import Provider, ProviderError
from workbench.models.waiting import waited_for

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # The first is twice as quick.
_BATCH_TOKENS = 512  # Larger batches leave the processor's cache.
_REMOTE_BATCH = 32


class Embedder:
    name: str
    identity: str  # Two with the same one give the same vectors,
    may_change = False  # unless a server has put another model behind the name.

    @property
    def model_id(self) -> str:
        """Its identity, as a part of a name."""
        return fingerprint(self.identity)[:16]

    def embed(self, texts: Sequence[str]) -> Vectors:
        vectors = self._vectors(texts) if texts else np.empty((0, 1), np.float32)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if len(vectors) != len(texts) or not np.isfinite(lengths).all():
            raise ProviderError(f"{self.name} did not give one vector of plain numbers for each text.")
        return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)

    def _vectors(self, texts: Sequence[str]) -> Vectors:
        raise NotImplementedError


class LocalEmbedder(Embedder):
    """A model whose vector is the mean over its tokens, as sentence-transformers' are."""

    def __init__(self, name: str, models: Path) -> None:
        """`name` is a folder, or a model on the Hugging Face hub, which is kept under `models`."""
        require_extra("semantic")
        self.name, self._is_of_hub = name, bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name))
        self.folder = models / name if self._is_of_hub else Path(name).expanduser()

    @property
    def weights(self) -> Path | None:
        found = (self.folder / name for name in _WEIGHTS if (self.folder / name).is_file())
        return next(found, None) if (self.folder / "tokenizer.json").is_file() else None

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        return xxhash.xxh3_64_hexdigest(self._required().read_bytes())

    def download(self) -> None:
        if not self._is_of_hub:
            raise UsageError(f"{self.folder} lacks tokenizer.json or model.onnx. A hub's model is named OWNER/NAME.")
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download, list_repo_files

        try:
            files = list_repo_files(self.name)
            if not (weights := next((name for name in _WEIGHTS if name in files), None)):
                raise UsageError(f"{self.name} has no ONNX weights. Its copy under Xenova/ may have.")
            for name in (weights, "tokenizer.json"):
                hf_hub_download(self.name, name, local_dir=self.folder)
        except WorkbenchError:
            raise
        except Exception as error:  # Those of the hub's HTTP client too.
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise WorkbenchError(f"Cannot download {self.name}: {cause}") from None

    @cached_property
    def engine(self) -> tuple[Any, Any]:
        """The tokenizer, and the session that runs the model."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        from tokenizers import Tokenizer

        weights = self._required()
        try:
            tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
            options = onnxruntime.SessionOptions()
            # A thread that spins between texts takes a core from the search that follows.
            options.add_session_config_entry("session.force_spinning_stop", "1")
            session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a class for them.
            raise WorkbenchError(f"Cannot load the model in {self.folder}: {error}") from None
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        return tokenizer, session

    def _vectors(self, texts: Sequence[str]) -> Vectors:
        """Texts of like length go together, so that little of a batch is padding."""
        tokens = [one.ids for one in self.engine[0].encode_batch_fast(list(texts))]
        order, batches, start = np.argsort([-len(one) for one in tokens], kind="stable"), [], 0
        while start < len(order):
            end = start + max(_BATCH_TOKENS // max(len(tokens[order[start]]), 1), 1)
            batches.append(self._pooled([tokens[index] for index in order[start:end]]))
            start = end
        return np.concatenate(batches)[np.argsort(order)]

    def _pooled(self, tokens: list[list[int]]) -> Vectors:
        ids, mask = np.zeros((2, len(tokens), len(tokens[0])), np.int64)
        for row, one in enumerate(tokens):
            ids[row, : len(one)], mask[row, : len(one)] = one, 1
        session, given = self.engine[1], {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        states = session.run(None, {one.name: given[one.name] for one in session.get_inputs()})[0]
        pooled: Vectors = np.einsum("btd,bt->bd", states, mask.astype(np.float32)) if states.ndim == 3 else states
        return pooled

    def _required(self) -> Path:
        if not (weights := self.weights):
            raise WorkbenchError(f"There is no model for meaning yet. `workbench embed` fetches {self.name}.")
        return weights


class RemoteEmbedder(Embedder):
    may_change = True

    def __init__(self, provider: Provider, model: str, billing: Billing) -> None:
        if provider.settings.kind != "openai":
            raise UsageError(f"Embeddings need an OpenAI-compatible provider, and {provider.name} is none.")
        self.name, self.identity = f"{provider.name}:{model}", f"{provider.settings.url} {model}"
        self._provider, self._model, self._billing = provider, model, billing

    def _vectors(self, texts: Sequence[str]) -> Vectors:
        async def gather() -> Vectors:
            rows = []
            async with self._provider.client() as client:
                for start in range(0, len(texts), _REMOTE_BATCH):
                    batch = list(texts[start : start + _REMOTE_BATCH])
                    reply = await client.embeddings.create(model=self._model, input=batch)
                    used = Usage(reply.usage.prompt_tokens if reply.usage else 0)
                    self._billing.log("embeddings", self._model, self._provider.region_for(self._model), used)
                    # Gemini leaves out an index of 0.
                    rows += [one.embedding for one in sorted(reply.data, key=lambda one: one.index or 0)]
            return np.array(rows, np.float32).reshape(len(rows), -1)

        with self._provider.explaining():
            return waited_for(gather)
