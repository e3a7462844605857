"""What benchmarks share. Importing it loads no engine, no torch and no RL library."""
