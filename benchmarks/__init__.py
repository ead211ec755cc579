"""Speed, memory and quality, measured. Run `python -m benchmarks --help`."""
