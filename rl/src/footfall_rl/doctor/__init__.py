"""What `footfall doctor --gpu` checks. Each subject runs in a process of its own.

The report has the results, the versions, the CUDA and OpenMP variables, and the last output of any
process with a failed check. The exit status is 1 if a check failed, as one does without a usable
GPU, or if time ran out. With `--device cpu` the same checks run with gloo ranks, except for graphs,
NVML and the published sizes.
"""
