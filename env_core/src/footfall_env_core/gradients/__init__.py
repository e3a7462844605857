"""Gradients of an env: a window of steps, taken forwards and then backwards without Python.

`tracing/` turns each term into arithmetic, `pullbacks` differentiates that, and `kernel/` runs the
result. `window` joins them with the terms themselves and a `Differentiable` engine.
See docs/gradients.md.
"""
