"""The engines that run on Warp: MuJoCo Warp and Newton."""
