"""Reads one source into its raw annotations, with the numbers as they were written."""
