"""Step 1: verb sense induction. `interface` defines a sense model; `kinds` has one package each."""
