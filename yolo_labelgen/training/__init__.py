"""What a training run uses: `Dataset`, its batches, `Augment` and `evaluate`."""
