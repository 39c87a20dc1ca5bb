"""Every option, declared once for the command, for Python and for recipe files.

Nothing here loads NumPy, so that `--help` is instant.
"""
