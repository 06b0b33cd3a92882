"""The published methods that `--method` offers for comparison."""
