"""Detect that a corpus has lost data since the run given to --from, before ids are retired."""

from verbspark.base.errors import VerbsparkError
from verbspark.corpus.files import get_uncompressed_name
from verbspark.corpus.settings import CorpusSettings
from verbspark.runtime.store import StageManifest

_MAX_LOST_FRACTION = 0.1
_ADVICE = "Restore the input, or pass --allow-shrink if this is intended"


def check_shrinkage(old: StageManifest, new: StageManifest, settings: CorpusSettings) -> None:
    """Compare two `extract` manifests, of which `new` was read with `settings`.

    Raise `VerbsparkError` for a compressed file that is empty only in `new`, or if more than a
    tenth of the instances are lost.
    """
    old_entries = {entry["source"]: entry for entry in old["inputs"]}
    is_filtered = settings.years or settings.document_types  # may exclude all of a file
    for entry in new["inputs"]:
        source, old_entry = entry["source"], old_entries.get(entry["source"])
        is_empty = not entry["size"] or not (entry["sentences"] or entry["rejected"] or is_filtered)
        was_empty = old_entry and not old_entry["sentences"]
        if is_empty and not was_empty and not source.endswith(get_uncompressed_name(source)):
            raise VerbsparkError(f"{source}: the compressed file is empty. {_ADVICE}")
    if old["instances"] - new["instances"] > _MAX_LOST_FRACTION * old["instances"]:
        new_counts = {entry["source"]: entry["instances"] for entry in new["inputs"]}
        source = max(old_entries, key=lambda s: old_entries[s]["instances"] - new_counts.get(s, 0))
        raise VerbsparkError(
            f"the corpus shrank from {old['instances']:,} to {new['instances']:,} instances, by "
            f"more than {_MAX_LOST_FRACTION:.0%}; {source} had {old_entries[source]['instances']:,}"
            f" and now has {new_counts.get(source, 0):,}. {_ADVICE}"
        )
