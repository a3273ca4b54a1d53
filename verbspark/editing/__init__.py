"""Read a file of edits, and apply edits to the induced senses and classes of a run."""
