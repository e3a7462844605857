"""Footfall's own engine: MuJoCo's soft-contact step, with one env in each SIMD lane.

`kernel/` is the physics, written in the small language of `simd/`. `tree` and `shapes` turn a scene
into the tables of `layout`, `build` compiles the kernel, and `backend` runs it.
See docs/lockstep.md.
"""
