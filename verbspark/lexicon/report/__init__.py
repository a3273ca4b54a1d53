"""The data and assets of the report, a static site. `stages.report` writes it."""
