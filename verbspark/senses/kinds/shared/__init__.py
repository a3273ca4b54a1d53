"""Topics shared by all verbs (Peterson & Palmer 2018)."""
