"""What a run asks of the machine: its device, memory and ranks, and loading torch."""
