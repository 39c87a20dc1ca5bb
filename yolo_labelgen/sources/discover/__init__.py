"""Finds what belongs together in a source: images and label files, paths and files, and splits."""
