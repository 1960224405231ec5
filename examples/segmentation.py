"""Mean IoU of a small segmentation model: python examples/segmentation.py"""

import torch

import streameval as se


def batch(number):
    """Four noisy images whose brightest channel tells each pixel's class. The top row is void."""
    masks = torch.randint(3, (4, 4, 6)).repeat_interleave(8, 1).repeat_interleave(8, 2)
    images = torch.eye(3)[masks].movedim(-1, 1) + 0.25 * torch.randn(4, 3, 32, 48)
    masks[:, 0] = 255
    return images, masks, [f"image-{4 * number + at}" for at in range(4)]


torch.manual_seed(0)
model = torch.nn.Conv2d(3, 3, 3, padding=1)
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
for images, masks, _ in map(batch, range(20)):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), masks, ignore_index=255).backward()
    optimizer.step()

batches = map(batch, range(3))
total = se.Confusion({0: "sky", 1: "road", 2: "car"}, ignore=255)
per_image = se.Grouped(total)
for images, masks, names in batches:
    logits = model(images)  # (batch, classes, height, width)
    total.update(masks, y_score=logits, class_axis=1)
    per_image.update(masks, y_score=logits, class_axis=1, group=names)
result = total.compute()
print(f"mean IoU {result.macro.iou:.3f}", result.to_dict(["macro_iou", "iou/car"]))
print(per_image.compute().to_dict(["macro_iou/image-0"]))
