"""Load an encoder once in each process. Importing this module imports no PyTorch."""

import sys
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

from verbspark.base.errors import VerbsparkError, import_extra
from verbspark.runtime.external_files import distribute_model, fetch_local_path
from verbspark.runtime.spark.session import get_task_context

if TYPE_CHECKING:
    from verbspark.senses.kinds.encoder.network import Network

_LOAD_LOCK = Lock()


class EncoderReference(NamedTuple):
    """What a task needs to load an encoder."""

    location: str  # a Hugging Face name, or a directory's path or URI
    device: str  # auto, cpu or cuda
    fingerprint: str | None = None  # of the weights that it must have

    def __reduce__(self) -> tuple[Any, ...]:
        # Only a reference that is sent to tasks needs the model there; a query needs no download.
        distribute_model(self.location)
        return EncoderReference, tuple(self)

    def load_network(self) -> "Network":
        """Return this process's copy of the encoder."""
        with _LOAD_LOCK:
            network = _load_network(_resolve_location(self.location), _select_device(self.device))
        if self.fingerprint and not is_same_encoder(network.fingerprint, self.fingerprint):
            raise VerbsparkError(
                f"the encoder {self.location} has other weights than those that the run was "
                f"trained with (fingerprint {network.fingerprint}, expected {self.fingerprint}): "
                "give a copy of those with --encoder-path"
            )
        return network


def is_same_encoder(fingerprint: str | None, stored_fingerprint: str) -> bool:
    """Compare a network's `fingerprint` with a run's. Runs of 0.3.0 store only its first part."""
    return stored_fingerprint in (fingerprint, str(fingerprint).partition("-")[0])


@lru_cache(maxsize=1)
def _load_network(location: str, device: str) -> "Network":
    module = import_extra("verbspark.senses.kinds.encoder.network", "encoder")
    return module.Network(location, module.torch.device(device))


def _resolve_location(location: str) -> str:
    """Unless `location` is a directory, a task uses one that `--archives` shipped by that name."""
    path = Path(location := fetch_local_path(location))
    if path.is_dir():
        return location
    if get_task_context():
        shipped_path = Path(sys.modules["pyspark"].SparkFiles.get(path.name))
        if shipped_path.is_dir():
            return str(shipped_path)
    if path.is_absolute() or location.startswith(".") or path.is_file():
        raise VerbsparkError(
            f"the encoder {location} is not a directory on this machine: give a model's directory "
            f"with --encoder-path, or ship it to executors with --archives FILE#{path.name}"
        )
    return location


def _select_device(device: str) -> str:
    if device == "cpu":
        return device
    cuda = import_extra("torch", "encoder").cuda
    if not cuda.is_available():
        if device == "cuda":
            raise VerbsparkError("--device is cuda, but PyTorch finds no GPU on this machine")
        return "cpu"
    context = get_task_context()
    resource = context.resources().get("gpu") if context else None
    return f"cuda:{_find_gpu_index(cuda, resource.addresses[0]) if resource else 0}"


def _find_gpu_index(cuda: Any, address: str) -> int:
    """Return the index in `torch.cuda` of Spark's GPU `address`: a number, or a UUID's prefix."""
    # Addresses are the machine's, and a container may see only some of those GPUs.
    if (gpu_count := cuda.device_count()) == 1:
        return 0
    if address.isdecimal():
        return int(address) % gpu_count
    uuids = [f"GPU-{cuda.get_device_properties(index).uuid}" for index in range(gpu_count)]
    for index, uuid in enumerate(uuids):
        if uuid.startswith(address):
            return index
    raise VerbsparkError(
        f"Spark gave the task the GPU address {address!r}, but PyTorch finds {', '.join(uuids)}"
    )
