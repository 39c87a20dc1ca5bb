"""Trains a tiny YOLOv3 on the sample's shards, and gets the boxes back from its outputs.

Run it as `python examples/train_tiny.py`; it needs torch and half a minute of CPU. The network
only memorises seven photos and their mirror images. That is enough to prove that pixels, labels
and decoding agree: with x and y swapped anywhere, it would find nothing.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from yolo_labelgen import Dataset, convert

SAMPLE = Path(__file__).parents[1] / "sample_data" / "labels.txt"
EPOCHS = 300


def flip(image, boxes, classes):
    boxes[:, 0] = image.shape[1] - boxes[:, 0]
    return image[:, ::-1], boxes, classes


def flip_half(image, boxes, classes):
    return flip(image, boxes, classes) if torch.rand(()) < 0.5 else (image, boxes, classes)


def halve(before, after):
    return nn.Sequential(nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.SiLU())


class Tiny(nn.Module):
    def __init__(self, classes):
        super().__init__()
        stem = nn.Sequential(halve(3, 16), halve(16, 32), halve(32, 64))
        self.stages = nn.ModuleList([stem, halve(64, 64), halve(64, 64)])
        self.heads = nn.ModuleList(nn.Conv2d(64, 3 * (5 + classes), 3, 1, 1) for _ in range(3))

    def forward(self, images):
        """One (batch, rows, columns, anchors, 5 + C) tensor a stride, the largest first."""
        features, outputs = images.permute(0, 3, 1, 2) / 255, []
        for stage, head in zip(self.stages, self.heads, strict=True):
            features = stage(features)
            outputs.insert(0, head(features).permute(0, 2, 3, 1).unflatten(3, (3, -1)))
        return outputs


def loss_of(output, label):
    """best-anchor's channels: dx, dy, tw, th, objectness (1, 0 or -1), one-hot."""
    taken, counted = label[..., 4] == 1, label[..., 4] >= 0
    found, wanted = output[taken], label[taken]
    return (
        cross_entropy(output[counted][:, 4], label[counted][:, 4], reduction="sum")
        + cross_entropy(found[:, :2], wanted[:, :2], reduction="sum")
        + (found[:, 2:4] - wanted[:, 2:4]).abs().sum()
        + cross_entropy(found[:, 5:], wanted[:, 5:], reduction="sum")
    )


def train(dataset):
    network = Tiny(len(dataset.classes))
    loader = torch.utils.data.DataLoader(dataset, batch_size=len(dataset))
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=EPOCHS)
    for _ in range(EPOCHS):
        for images, labels in loader:
            optimiser.zero_grad()
            sum(map(loss_of, network(images), labels)).backward()
            optimiser.step()
        schedule.step()
    return network.eval()


def recovered(network, encoder, image, boxes, classes):
    """How many boxes come back with the right class, within 2 pixels and a tenth of their size."""
    with torch.no_grad():
        outputs = network(torch.from_numpy(image.copy())[None])
    found, scores, ids = encoder.decode_predictions([output[0].numpy() for output in outputs])
    found, ids = found[scores > 0.5], ids[scores > 0.5]
    return sum(
        ((np.abs(found - box) < 2 + 0.1 * np.tile(box[2:], 2)).all(axis=1) & (ids == id)).any()
        for box, id in zip(boxes, classes, strict=True)
    )


def main():
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        convert(SAMPLE, folder, size=160, targets="best-anchor")
        dataset = Dataset(folder, transform=flip_half)
        network = train(dataset)
        scenes = [dataset.sample(index)[:3] for index in range(len(dataset))]
        scenes += [flip(*dataset.sample(index)[:3]) for index in range(len(dataset))]
    hits = sum(recovered(network, dataset.encoder, *scene) for scene in scenes)
    total = sum(len(boxes) for _, boxes, _ in scenes)
    print(f"Recovered {hits} of {total} boxes")
    return hits >= 0.9 * total


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
