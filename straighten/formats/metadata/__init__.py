"""EXIF, XMP and embedded previews, whatever the container."""
