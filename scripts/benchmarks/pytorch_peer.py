"""The same networks in PyTorch, for dcn.py to time."""

import numpy as np
import torch
from torch import nn

from hipposim.dcn import vgg16
from hipposim.dcn.task import Task


def torch_trial(task: Task, use_context: bool, epochs: int, threads: int, foreach: bool) -> float:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)

    def tensors(split):
        codes = np.eye(task.contexts, dtype=np.float32)[split.contexts]
        x = np.hstack([split.x, codes]) if use_context else split.x
        return torch.tensor(x), torch.tensor(split.labels)

    (x, labels), (test_x, test_labels) = tensors(task.train), tensors(task.test)
    first, last = nn.Linear(x.shape[1], 256, bias=not use_context), nn.Linear(256, task.classes)
    nn.init.xavier_uniform_(first.weight)
    nn.init.xavier_uniform_(last.weight)
    network = nn.Sequential(first, nn.ELU(), nn.Dropout(0.5), last)
    optimiser = torch.optim.Adadelta(network.parameters(), 1, 0.95, 1e-8, foreach=foreach)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(128):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(x.index_select(0, rows)), labels[rows]).backward()
            optimiser.step()
    return (network.eval()(test_x).argmax(1) == test_labels).float().mean().item()


def torch_features(images: np.ndarray, weights: dict, batch: int) -> None:
    with torch.inference_mode():
        for start in range(0, len(images), batch):
            x = torch.tensor(vgg16.prepare(images[start : start + batch]))
            x = x.contiguous(memory_format=torch.channels_last)
            for n in vgg16.CONVOLUTIONS:
                kernel, bias = weights[f"features.{n}.weight"], weights[f"features.{n}.bias"]
                x = nn.functional.conv2d(x, kernel, bias, padding=1).relu_()
                x = nn.functional.max_pool2d(x, 2) if n in vgg16.POOLED_AFTER else x
