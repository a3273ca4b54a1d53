"""A stored run: its directory layout, settings, model, labels and history."""
