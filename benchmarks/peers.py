"""The jobs that we are compared with: `python peers.py JOB LABELS OUT`, in the peers' environment.

LABELS is a line file with absolute paths that hold no spaces.
"""

import math
import os
import random
import sys
import time
from multiprocessing import Pool

SIZE = 416
WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
ANCHORS = {
    32: [(116, 90), (156, 198), (373, 326)],
    16: [(30, 61), (62, 45), (59, 119)],
    8: [(10, 13), (16, 30), (33, 23)],
}
CLASSES = 80


def read_rows(labels):
    with open(labels) as file:
        rows = [line.split() for line in file]
    return [
        (path, [[float(v) for v in rest[at : at + 5]] for at in range(0, len(rest), 5)])
        for path, *rest in rows
    ]


def decode_only(path):
    if path.endswith(".png"):
        import cv2

        cv2.imread(path)
    else:
        import simplejpeg

        with open(path, "rb") as file:
            simplejpeg.decode_jpeg(file.read(), strict=False)


def floor(labels, out):
    with open(labels) as file:
        paths = [line.split(None, 1)[0] for line in file]
    with Pool(WORKERS) as pool:
        pool.map(decode_only, paths, chunksize=max(1, min(16, len(paths) // 64)))


def loop_labels(boxes, classes=CLASSES):
    """all-anchors, the way people write it: a loop over boxes, grids and anchors."""
    import numpy as np

    labels = []
    for stride, anchors in ANCHORS.items():
        label = np.zeros((SIZE // stride, SIZE // stride, 3, 5 + classes), np.float32)
        for class_id, cx, cy, w, h in boxes:
            (dx, column), (dy, row) = math.modf(cx / stride), math.modf(cy / stride)
            for number, (anchor_w, anchor_h) in enumerate(anchors):
                ratio = min(w * h, anchor_w * anchor_h) / max(w * h, anchor_w * anchor_h)
                slot = label[int(row), int(column), number]
                slot[:5] = ratio, dx, dy, math.log(w / anchor_w), math.log(h / anchor_h)
                slot[5 + int(class_id)] = 1
        labels.append(label)
    return labels


def usual_sample(row):
    import numpy as np
    from PIL import Image

    image = Image.open(row[0]).convert("RGB")
    scale = SIZE / max(image.size)
    width, height = round(image.width * scale), round(image.height * scale)
    left, top = (SIZE - width) // 2, (SIZE - height) // 2
    canvas = Image.new("RGB", (SIZE, SIZE), (128, 128, 128))
    canvas.paste(image.resize((width, height), Image.BICUBIC), (left, top))
    boxes = [
        (c, min(x * scale + left, SIZE - 1), min(y * scale + top, SIZE - 1), w * scale, h * scale)
        for c, x, y, w, h in row[1]
    ]
    return [np.asarray(canvas), *loop_labels(boxes)]


def usual_part(job):
    import h5py

    rows, path = job
    with h5py.File(path, "w") as file:
        for index, row in enumerate(rows):
            for name, array in enumerate(usual_sample(row)):
                if index == 0:
                    packing = {"compression": "gzip", "compression_opts": 1} if name else {}
                    shape, chunks = (len(rows), *array.shape), (1, *array.shape)
                    file.create_dataset(str(name), shape, array.dtype, chunks=chunks, **packing)
                file[str(name)][index] = array


def usual(labels, out):
    """A pool, Pillow's bicubic, per-box loops, and h5py with gzip 1 on the labels."""
    rows = read_rows(labels)
    os.makedirs(out)
    with Pool(WORKERS) as pool:
        pool.map(usual_part, [(rows[n::WORKERS], f"{out}/{n}.h5") for n in range(WORKERS)])


def litdata_sample(row):
    import cv2
    import numpy as np

    cv2.setNumThreads(1)
    image = cv2.imread(row[0])
    scale = SIZE / max(image.shape[:2])
    width, height = round(image.shape[1] * scale), round(image.shape[0] * scale)
    left, top = (SIZE - width) // 2, (SIZE - height) // 2
    canvas = np.full((SIZE, SIZE, 3), 128, np.uint8)
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    canvas[top : top + height, left : left + width] = cv2.cvtColor(resized, cv2.COLOR_BGR2RGB)
    boxes = np.array(row[1], np.float32).reshape(-1, 5) * [1, scale, scale, scale, scale]
    return {"image": canvas, "boxes": (boxes + np.array([0, left, top, 0, 0])).astype(np.float32)}


def litdata(labels, out):
    from litdata import optimize

    optimize(
        litdata_sample, read_rows(labels), output_dir=out, num_workers=WORKERS, chunk_bytes="128MB"
    )


def img2dataset(labels, out):
    from img2dataset import download

    rows = read_rows(labels)
    with open(f"{out}.txt", "w") as file:
        file.writelines(f"file://{path}\n" for path, _ in rows)
    download(
        f"{out}.txt", image_size=SIZE, output_folder=out, resize_mode="border",
        output_format="webdataset", processes_count=WORKERS, thread_count=2, compute_hash=None,
        extract_exif=False, number_sample_per_shard=max(1, min(256, len(rows) // WORKERS)),
    )  # fmt: skip


def print_time_each(read, count):
    """Seconds for one shuffled read, once warm."""
    order = random.Random(0).sample(range(count), min(count, 1024))
    for _ in range(2):
        began = time.perf_counter()
        for index in order:
            read(index)
    print((time.perf_counter() - began) / len(order))


def read_on_the_fly(labels, out):
    rows = read_rows(labels)[:256]
    print_time_each(lambda index: usual_sample(rows[index]), len(rows))


def read_usual(labels, out):
    import h5py

    with h5py.File(f"{out}/0.h5") as file:
        datasets = list(file.values())
        print_time_each(lambda index: [d[index] for d in datasets], min(len(datasets[0]), 256))


def read_litdata(labels, out):
    from litdata import StreamingDataset

    dataset = StreamingDataset(out, shuffle=True)  # its own shuffle: by index it is far slower
    for _ in range(2):
        began = time.perf_counter()
        count = sum(1 for _ in dataset)
    print((time.perf_counter() - began) / count)


def parse_globox(labels, format):
    from globox import AnnotationSet

    images = os.path.join(os.path.dirname(labels), "images")
    began = time.perf_counter()
    if format == "csv":
        AnnotationSet.from_openimage(labels, image_folder=images)
    else:
        getattr(AnnotationSet, "from_" + format.replace("voc", "pascal_voc"))(labels)
    print(time.perf_counter() - began)


def sahi(labels, out):
    from sahi.slicing import slice_coco

    slice_coco(
        labels, os.path.join(os.path.dirname(labels), "images"), "tiles", out,
        slice_height=SIZE, slice_width=SIZE, min_area_ratio=0.25, out_ext=".jpg",
    )  # fmt: skip


def feed_ultralytics(images, out):
    """Its loader only asks for torchvision's version, so it runs without torchvision."""
    from importlib import metadata

    version = metadata.version
    metadata.version = lambda name: "0.28.0" if name == "torchvision" else version(name)
    from ultralytics.cfg import get_cfg
    from ultralytics.data.build import build_dataloader, build_yolo_dataset

    settings = get_cfg(overrides={"imgsz": SIZE, "cache": "ram"})
    data = {"names": dict(enumerate(map(str, range(CLASSES)))), "nc": CLASSES, "channels": 3}
    dataset = build_yolo_dataset(settings, images, 16, data)
    loader = build_dataloader(dataset, 16, WORKERS)
    for _ in range(2):
        began = time.perf_counter()
        count = sum(len(batch["img"]) for batch in loader)
    print((time.perf_counter() - began) / count)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
