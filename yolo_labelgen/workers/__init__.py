"""Runs tasks on threads, on processes or on a Dask cluster. Nothing here knows of images."""
