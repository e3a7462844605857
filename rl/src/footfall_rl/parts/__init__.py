"""The pieces that algorithms are built from."""
