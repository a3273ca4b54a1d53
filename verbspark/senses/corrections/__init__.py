"""A sense model that wraps another, and relabels its instances by a lexicographer's edits."""
