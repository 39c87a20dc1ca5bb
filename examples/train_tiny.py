"""From a source to a scored model and a drawn prediction, on a CPU.

    python examples/train_tiny.py my-dataset.zip

It needs torch and the `eval` extra. It converts into `tiny-data`, holds a fifth of the images out,
trains a network of nine convolutions on the rest, and draws `prediction.png`.
"""

import argparse
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import interpolate

from yolo_labelgen import Augment, Dataset, convert, draw, evaluate

BATCH = 8
HAS_BFLOAT16 = getattr(torch.cpu, "get_capabilities", dict)().get("avx512_bf16", False)


def layer(before, after, stride=1):
    convolution = nn.Conv2d(before, after, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


class Tiny(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.stages = nn.ModuleList([
            nn.Sequential(layer(3, 16, 2), layer(16, 24, 2), layer(24, 48, 2)),
            nn.Sequential(layer(48, 48, 2), layer(48, 48)),
            nn.Sequential(layer(48, 48, 2)),
        ])  # fmt: skip
        self.necks = nn.ModuleList(layer(48, 48) for _ in range(3))
        self.heads = nn.ModuleList(nn.Conv2d(48, 3 * (5 + classes), 1) for _ in range(3))
        for head in self.heads:  # Most slots hold no object.
            nn.init.constant_(head.bias[4 :: 5 + classes], -5)

    def forward(self, images):
        """Return a (batch, rows, columns, anchors, 5 + C) tensor a stride, the largest first."""
        levels, outputs = [torch.from_numpy(images).permute(0, 3, 1, 2) / 255], []
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        features = None
        for level, neck, head in zip(levels[:0:-1], self.necks, self.heads, strict=True):
            features = neck(level + interpolate(features, scale_factor=2) if outputs else level)
            outputs.append(head(features).permute(0, 2, 3, 1).unflatten(3, (3, -1)))
        return outputs


def loss_of(output, label):
    """best-anchor's channels are dx, dy, tw, th, objectness (1, 0 or -1), and one-hot."""
    output, label = output.float(), torch.from_numpy(label)
    taken, counted = label[..., 4] == 1, label[..., 4] >= 0
    found, wanted = output[taken], label[taken]
    return (
        cross_entropy(output[..., 4][counted], label[..., 4][counted], reduction="sum")
        + cross_entropy(found[:, :2], wanted[:, :2], reduction="sum")
        + (found[:, 2:4] - wanted[:, 2:4]).abs().sum()
        + cross_entropy(found[:, 5:], wanted[:, 5:], reduction="sum")
    )


def train(dataset, epochs, seed=0):
    torch.manual_seed(seed)
    network = Tiny(len(dataset.classes)).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    steps = epochs * len(dataset.batches(BATCH))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for epoch in range(epochs):
        # On a CPU, the network needs every core. With a GPU, leave `workers` out.
        for images, labels in dataset.batches(BATCH, seed=1000 * seed + epoch, workers=0):
            optimiser.zero_grad()
            with torch.autocast("cpu", enabled=HAS_BFLOAT16):
                outputs = network(images)
            sum(map(loss_of, outputs, labels)).backward()
            optimiser.step()
            schedule.step()
    return network.eval().requires_grad_(False)


def score(network, dataset):
    batches = dataset.batches(BATCH, shuffle=False)
    found = (dataset.encoder.detect(network(images), threshold=0.01) for images, _ in batches)
    return evaluate(dataset, [detections for batch in found for detections in batch])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("source", nargs="?", default=Path(__file__).parents[1] / "sample_data")
    parser.add_argument("--epochs", type=int, default=120)
    parser.add_argument("--size", type=int, default=256)
    arguments = parser.parse_args()

    options = {"size": arguments.size, "targets": "best-anchor", "replace": True}
    convert(arguments.source, "tiny-data", split="train=0.8,val=0.2", stratify=True, **options)
    gentle = Augment(mosaic=0, scale=0.15, colour=0.3)  # A tiny network has no room for more.
    network = train(Dataset("tiny-data", "train", transform=gentle), arguments.epochs)

    held_out = Dataset("tiny-data", "val")
    scores = score(network, held_out)
    print(f"AP50 {scores.ap50:.3f}, AP {scores.ap:.3f} on {len(held_out)} held-out images")
    for name, own in scores.classes.items():
        print(f"  {own.ap50:.3f}  {name}")

    image = held_out.sample(0).image  # For a photo: image, fit = held_out.canvas.prepare(file)
    detections = held_out.encoder.detect(network(image[None]))[0]
    draw(image, detections, names=held_out.classes).save("prediction.png")


if __name__ == "__main__":
    main()
