"""Footfall's own engine: MuJoCo's soft-contact step, with one env in each SIMD lane.

`kernel/` is the physics and `backward/` its reverse, both in the language of
`footfall_env_core.lanes`. `tree` and `shapes` turn a scene into the tables of `layout`, and
`backend` runs the kernels. See docs/engines.md.
"""
