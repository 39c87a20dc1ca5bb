"""Boxes to label tensors and back: which slot, which channels, which anchors."""
