"""What Footfall needs of the operating system: threads, processes, files and signals."""
