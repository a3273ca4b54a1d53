"""Read a corpus across the tasks of an engine, and write its instances."""
