"""The one resampling."""
