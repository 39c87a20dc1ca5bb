"""Annotation files of five formats to one table. Nothing here decodes an image."""
