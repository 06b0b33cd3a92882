"""XMP sidecars for Lightroom and darktable."""
