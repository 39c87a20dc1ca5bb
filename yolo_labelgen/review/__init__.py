"""Ways to look at a converted dataset: pictures, plots and verification."""
