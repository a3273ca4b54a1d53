"""The settings that a run directory remembers, for later commands and for runs that continue it."""

from typing import Any, NamedTuple

from verbspark.run.ledgers import LedgerContent, read_ledger, write_ledger
from verbspark.run.settings import Settings
from verbspark.runtime.store import StageManifest, StageWriter, Store

# A ledger with the name of a stage would be tied to that stage's manifest.
_SETTINGS_LEDGER, _REPORT_LEDGER = "settings", "report-settings"
_STAGES_WITH_SETTINGS = ("extract", "senses", "classes")


class StatedSettings(NamedTuple):
    """As the fields of `Settings`. The field names are manifest keys."""

    stated: dict[str, Any]
    config_names: list[str]

    @classmethod
    def from_manifest(cls, manifest: StageManifest) -> "StatedSettings":
        return cls(manifest.get("stated", {}), manifest.get("config_names", []))


def load_stated_settings(run: Store, previous: Store | None = None) -> StatedSettings:
    """Return the settings that a job in `run` inherits: those of `previous`, or else its own."""
    stores = [previous, run] if previous else [run]
    settings = _read_stated_settings(stores[0])
    return settings._replace(stated=settings.stated | get_text_setting(*stores))


def get_text_setting(*stores: Store) -> dict[str, Any]:
    """Return `keep_text=False` if any of `stores` was last written with it, or else no setting."""
    for store in stores:
        manifest = store.read_manifest("extract") or store.read_manifest("assign") or {}
        for values in (manifest.get("settings", {}), _read_stated_settings(store).stated):
            if not values.get("keep_text", True):
                return {"keep_text": False}
    return {}


def record_settings(store: Store, settings: Settings, writer: StageWriter) -> None:
    """Remember `settings`. Call this just before the commit, so that a failed job has no effect."""
    values = StatedSettings(settings.stated, settings.config_names)._asdict()
    writer.metadata |= values
    write_ledger(store, _SETTINGS_LEDGER, LedgerContent(values))


def load_report_settings(run: Store) -> dict[str, Any]:
    """Return the last `examples`, `lines` and `slurs` given to a report of `run` or an ancestor."""
    if content := read_ledger(run, _REPORT_LEDGER):
        return dict(content.metadata)
    return dict((run.read_manifest("report") or {}).get("settings", {}))


def save_report_settings(run: Store, values: dict[str, Any]) -> None:
    """Replace those of the report settings of `run` that `values` has."""
    write_ledger(run, _REPORT_LEDGER, LedgerContent(load_report_settings(run) | values))


def _read_stated_settings(store: Store) -> StatedSettings:
    if content := read_ledger(store, _SETTINGS_LEDGER):
        return StatedSettings(**content.metadata)
    # Releases up to 0.2.0 stored them only in the manifests.
    manifests = [m for name in _STAGES_WITH_SETTINGS if (m := store.read_manifest(name))]
    return StatedSettings.from_manifest(max(manifests, key=lambda m: m["finished"], default={}))
