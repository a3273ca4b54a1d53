"""Run a masked language model, and read its hidden states at each verb."""

import hashlib
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
import transformers
from isal.isal_zlib import crc32
from safetensors import SafetensorError

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.store import compute_digest
from verbspark.senses.kinds.encoder.quantization import quantize_linear_layers
from verbspark.senses.kinds.encoder.segments import BatchShape, SegmentBatch, Segmenter

# As fractions of the network's depth.
_VECTOR_DEPTHS, _EARLY_DEPTH = (8 / 12, 10 / 12, 1.0), 5 / 12
_SUBSTITUTE_COUNT = 32
_BATCH_SHAPES = {"cpu": BatchShape(1024), "cuda": BatchShape(32_768, width_step=8)}


class VerbEncodings(NamedTuple):
    """Each array has a row for each verb."""

    vectors: np.ndarray  # float16 (verbs, hidden size)
    early_vectors: np.ndarray  # float16 (verbs, hidden size), from a lower layer
    # int32 (verbs, k): the likeliest tokens at the verb's position; -1 if it has several tokens.
    substitute_ids: np.ndarray


class _EarlyExitError(Exception):
    """Ends a forward pass after the last layer that is needed."""


class Network:
    """The model at `location`, a name or directory, on the torch `device`. Thread-safe."""

    def __init__(self, location: str, device: torch.device) -> None:
        self.tokenizer, self.model = _load_pretrained(location)
        config, self.device = self.model.config, device
        self.segmenter = Segmenter(self.tokenizer, getattr(config, "max_position_embeddings", 512))
        self.fingerprint = _compute_fingerprint(self.model)
        self.vector_layers, self.early_layers = (
            sorted({max(round(depth * config.num_hidden_layers), 1) for depth in depths})
            for depths in (_VECTOR_DEPTHS, [_EARLY_DEPTH])
        )
        self._layer_modules = max(
            (m for m in self.model.base_model.modules() if isinstance(m, torch.nn.ModuleList)),
            key=lambda modules: sum(parameter.numel() for parameter in modules.parameters()),
        )
        if device.type == "cuda":
            self.model.to(device, torch.float16)
        elif platform.machine() == "x86_64":
            quantize_linear_layers(self.model)
        self._lock = Lock()  # hooks are per model, and one pass already uses every core

    def compute_vectors(self, instances: pa.Table, *layer_groups: list[int]) -> list[np.ndarray]:
        """Return the mean state of each of `layer_groups`, as float16 (instances, hidden size).

        `instances` is as in `encode_verbs`. Layers count from 1, and higher ones are not run.
        """
        last_layer = max(map(max, layer_groups))

        def run_batch(batch: SegmentBatch) -> list[torch.Tensor]:
            with self._record_states(batch, last_layer) as states, suppress(_EarlyExitError):
                self.model.base_model(**self._build_inputs(batch))
            return [_average_layers(states, layers) for layers in layer_groups]

        return self._map_batches(instances, run_batch)

    def encode_verbs(self, instances: pa.Table) -> VerbEncodings:
        """Encode `instances`, a nonempty table with `text`, `start` and `end`."""

        def run_batch(batch: SegmentBatch) -> list[torch.Tensor]:
            rows, first, last = self._locate_verbs(batch)

            def select_verbs(_module: Any, _inputs: Any, outputs: Any) -> None:
                outputs.last_hidden_state = outputs.last_hidden_state[None, rows, first]

            with (
                self._record_states(batch) as states,
                self.model.base_model.register_forward_hook(select_verbs),
            ):
                logits = self.model(**self._build_inputs(batch)).logits[0]
            ids = logits.topk(min(_SUBSTITUTE_COUNT, logits.shape[1])).indices
            # The first piece of a split word predicts other pieces, not other verbs.
            ids = ids.masked_fill((first != last)[:, None], -1)
            vectors = (_average_layers(states, x) for x in (self.vector_layers, self.early_layers))
            return [*vectors, ids.int()]

        return VerbEncodings(*self._map_batches(instances, run_batch))

    def decode_vocabulary(self) -> list[str]:
        """Return the lower-case text of each token id."""
        token_ids = [[index] for index in range(len(self.tokenizer))]
        return [word.strip().lower() for word in self.segmenter.tokenizer.decode_batch(token_ids)]

    def _map_batches(self, instances: pa.Table, run_batch: Any) -> list[np.ndarray]:
        """Concatenate each output of `run_batch`, vectors first, in the order of `instances`."""
        segments = self.segmenter.build_segments(instances)
        batches = list(self.segmenter.iterate_batches(segments, _BATCH_SHAPES[self.device.type]))
        order = np.argsort(np.concatenate([batch.verb_indices for batch in batches]))
        with self._lock, torch.inference_mode():
            outputs = [torch.cat(parts) for parts in zip(*map(run_batch, batches), strict=True)]
            if not outputs[0].isfinite().all():
                raise VerbsparkError("the encoder's hidden states exceed the range of float16")
            return [output[self._to_tensor(order)].cpu().numpy() for output in outputs]

    @contextmanager
    def _record_states(
        self, batch: SegmentBatch, last_layer: int | None = None
    ) -> Iterator[list[torch.Tensor]]:
        """Yield a list to which each layer appends its states (verbs, hidden size)."""
        rows, first, last = self._locate_verbs(batch)
        states: list[torch.Tensor] = []

        def record_layer(_module: Any, _inputs: Any, outputs: Any) -> None:
            hidden = outputs[0] if isinstance(outputs, tuple) else outputs
            states.append((hidden[rows, first] + hidden[rows, last]) / 2)
            if len(states) == last_layer:
                raise _EarlyExitError

        with ExitStack() as hooks:
            for module in self._layer_modules:
                hooks.enter_context(module.register_forward_hook(record_layer))
            yield states

    def _build_inputs(self, batch: SegmentBatch) -> dict[str, torch.Tensor]:
        inputs = {"input_ids": batch.token_ids, "attention_mask": batch.attention_mask}
        return {name: self._to_tensor(values) for name, values in inputs.items()}

    def _locate_verbs(self, batch: SegmentBatch) -> tuple[torch.Tensor, ...]:
        return self._to_tensor(np.vstack([batch.verb_rows, batch.verb_columns.T])).unbind()

    def _to_tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(values).to(self.device, torch.int64, non_blocking=True)


def _average_layers(states: list[torch.Tensor], layers: list[int]) -> torch.Tensor:
    return torch.stack([states[layer - 1].half().float() for layer in layers]).mean(0).half()


def _compute_fingerprint(model: Any) -> str:
    """Return a hash of a sample of `model`'s embeddings, a hyphen, and a hash of all weights."""
    embeddings = model.get_input_embeddings().weight.detach()[::16].numpy()
    # A set, since versions of transformers name, order and tie the same weights differently.
    checksums = {crc32(weight.detach().contiguous().numpy()) for weight in model.parameters()}
    embedding_digest = hashlib.sha256(embeddings.tobytes()).hexdigest()[:16]
    return f"{embedding_digest}-{compute_digest(sorted(checksums))}"


def _load_pretrained(location: str) -> tuple[Any, Any]:
    logging = transformers.utils.logging
    verbosity, has_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # it would list the checkpoint's unused weights
    logging.disable_progress_bar()
    try:
        model, report = transformers.AutoModelForMaskedLM.from_pretrained(
            location, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(location, trust_remote_code=False)
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise VerbsparkError(
            f"cannot load the encoder {location} as a masked language model: {reason}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if has_progress_bar:
            logging.enable_progress_bar()
    if missing_keys := sorted(report["missing_keys"]):
        raise VerbsparkError(
            f"the encoder {location} is not a complete masked language model: it lacks the "
            f"weights {missing_keys[0]}"
        )
    if model.config.is_encoder_decoder:
        raise VerbsparkError(f"the encoder {location} has a decoder: use a model like BERT")
    # Without its files, a tokenizer has only special tokens, and would read every word as unknown.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise VerbsparkError(f"the encoder {location} lacks a fast tokenizer (tokenizer.json)")
    return tokenizer, model.eval()
