"""Looks at a dataset: selects samples, draws pictures and plots, makes the page, and verifies."""
