"""Pluralisation for messages."""


def format_count(count: int, noun: str, suffix: str = "s") -> str:
    """Return `count` followed by `noun`, with `suffix` appended unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else suffix}"
