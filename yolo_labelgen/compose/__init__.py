"""Makes the samples from checked sources: joins them, chooses classes, splits, and cuts tiles."""
