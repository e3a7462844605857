"""FastTD3: a deterministic actor, twin categorical critics, and a noise level for each env."""
