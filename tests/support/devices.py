"""PyTorch's meta device as a stand-in for a GPU. It computes shapes, and has no values to give back."""

from contextlib import contextmanager

import torch


@contextmanager
def devices_used():
    """The kinds of device of every module's weights and inputs. A meta convolution would let them mix."""
    kinds = set()

    def note(module, inputs):
        kinds.update(each.device.type for each in (*inputs, *module.parameters()) if torch.is_tensor(each))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        yield kinds
