"""Step 2: cluster senses into verb classes."""
