"""One subpackage for each value of `--sense-model`, discovered by `senses.registry`.

A subpackage `my_kind` is selected by `--sense-model my-kind`, and needs two modules:

- `settings` defines `SETTINGS_TYPE`, a subclass of `SenseSettings`. `--help` imports this module
  and the subpackage's `__init__`, so neither may import NumPy or PyArrow.
- `kind` defines `KIND`, which implements `senses.interface.SenseModelKind`.
"""

import pkgutil

DEFAULT_KIND = "shared"
KIND_NAMES = sorted(
    (module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if module.ispkg),
    key=lambda name: (name != DEFAULT_KIND, name),
)
