"""Benchmarks for Footfall."""
