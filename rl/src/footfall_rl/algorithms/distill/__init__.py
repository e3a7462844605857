"""Distillation: a student acts, and learns to match what a teacher would have done."""
