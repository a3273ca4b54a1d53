"""Find the input files that verbspark wrote, by the manifests of the stores that contain them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from verbspark.runtime.locations import (
    is_within,
    iterate_ancestors,
    resolve_location,
    to_local_path,
)
from verbspark.runtime.store import Store

_CORPUS_STAGE = "parse"  # its output is meant to be read as a corpus


def find_own_output(sources: Sequence[str], inputs: Sequence[str]) -> dict[str, list[str]]:
    """Return, by store, the `sources` to skip because they are its output.

    Output is read only if it is a parse, or one of `inputs` is in the store itself. Even then it
    is skipped if another of `sources` is an input of the store, which would count twice.
    """
    paths = {source: resolve_location(source) for source in sources}
    skipped_sources = {}
    for prefix, store, stages_by_name in _find_stores(paths.values()):
        stages = {
            source: stages_by_name[name]
            for source, path in paths.items()
            if (name := path.removeprefix(prefix)) in stages_by_name
        }
        other_paths = {path for source, path in paths.items() if source not in stages}
        has_shared_input = any(
            _resolve_stored_source(entry["source"]) in other_paths
            for manifest in store.read_manifests().values()
            for entry in manifest.get("inputs", [])
        )
        is_requested = any(is_within(name, prefix) for name in inputs)
        skipped_sources[str(store)] = [
            source
            for source, stage in stages.items()
            if has_shared_input or not (is_requested or stage == _CORPUS_STAGE)
        ]
    return {store: names for store, names in skipped_sources.items() if names}


def _resolve_stored_source(source: str) -> str:
    """A manifest's URIs were resolved when listed, and their filesystem may now be unreachable."""
    return source if to_local_path(source) is None else resolve_location(source)


def _find_stores(paths: Iterable[str]) -> Iterator[tuple[str, Store, dict[str, str]]]:
    """Yield (path prefix, store, its `list_output_files`) for each store above one of `paths`."""
    for prefix in sorted({prefix for path in paths for prefix in iterate_ancestors(path)}):
        with suppress(OSError):  # an ancestor of the inputs need not be readable
            if stages_by_name := (store := Store(prefix)).list_output_files():
                yield prefix, store, stages_by_name
