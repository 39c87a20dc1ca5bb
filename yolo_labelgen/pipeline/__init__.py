"""The runs themselves: `convert`, which plans, packs and commits, and those that write nothing."""
