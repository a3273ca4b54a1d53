"""Senses as clusters of a pretrained masked language model's contextual vectors."""
