"""Holds one source's annotations against its images, chooses their reading, and repairs slips."""
