"""A minimal kind of sense model, which `test_interface.py` copies into `senses/kinds`."""
