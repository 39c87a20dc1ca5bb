"""The command line: the only part that imports click, and the only one that prints."""
