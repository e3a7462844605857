"""What `footfall doctor --gpu` checks. Each subject runs in a process of its own."""
