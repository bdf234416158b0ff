import torch

from cases import Array, Case, uniform


def with_torch(image: Array, weight: Array, bias: Array) -> Array:
    # Both permuted views are channels-last, so nothing is copied on the way in or out.
    x = torch.from_numpy(image).permute(0, 3, 1, 2)
    w = torch.from_numpy(weight).permute(0, 3, 1, 2)
    result: Array = torch.nn.functional.conv2d(x, w, torch.from_numpy(bias), padding=1).permute(0, 2, 3, 1).numpy()
    return result


def case() -> Case:
    batch, side, channels = 4, 28, 128  # the second stage of a ResNet
    image = uniform(batch, side, side, channels, low=0)
    weight = uniform(channels, 3, 3, channels, low=-0.05, high=0.05)
    return Case([image, weight, uniform(channels)], {"torch": with_torch})
