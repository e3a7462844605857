"""NVIDIA's PhysX, which runs in a worker process under an interpreter of its own."""
