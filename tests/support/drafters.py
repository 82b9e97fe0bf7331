"""Drafters for tiny models."""

import numpy as np
import torch

from rest_lsp.glide import stored
from rest_lsp.glide.network import Network
from rest_lsp.state import private_folder


def random_weights(model, size=400, *, cross_attention=True):
    """No part is zero, as some are when training starts, so every part moves the answer."""
    torch.manual_seed(0)
    shape = stored.target_shape(model)
    network = Network(shape, torch.randperm(shape.vocab)[:size], cross_attention=cross_attention)
    with torch.no_grad():
        for name, weight in network.named_parameters():
            scale = {"embedding": 0.5, "norms": 0.2}.get(name, 1.5 * weight.shape[-1] ** -0.5)
            weight.normal_(float(name == "norms"), scale)
        if cross_attention:
            network.value_mean.normal_()
            network.value_scale.uniform_(1, 2)
    return {
        name: weight.astype(np.float16) if weight.dtype.kind == "f" else weight
        for name, weight in network.weights().items()
    }


def install(model, weights):
    private_folder("drafters")
    path = stored.drafter_path(model, cross_attention="cross_query" in weights)
    stored.save(path, model, stored.DrafterFile(weights, stored.Effort()))
    return path
