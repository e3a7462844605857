"""Sweeps of many runs, and the tables and figures that compare runs."""
