"""A pretend accelerator. Its sums are done on the CPU, but like a GPU it refuses to mix with the CPU's tensors."""

import functools

import torch
from torch.utils import _pytree, backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing

from patchgen.models import devices

aten = torch.ops.aten
NAME = "pretend"
FACTORIES = "empty empty_strided zeros ones full eye arange linspace rand randn randint randperm scalar_tensor"
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        remote = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=f"{NAME}:0"
        )
        remote.held = values
        return remote

    def __repr__(self):
        return f"Remote({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        packet = operation.overloadpacket
        checked = () if packet is aten.copy_ else (args[0], args[2:]) if packet in INDEXING else (args, kwargs)
        if any(type(each) is not Remote and getattr(each, "ndim", 0) for each in _pytree.tree_leaves(checked)):
            raise RuntimeError(f"Expected all tensors to be on the same device in {operation}")
        return return_and_correct_aliasing(operation, args, kwargs, on_cpu(operation, *args, **kwargs))


def on_cpu(operation, *args, **kwargs):
    stays = (kwargs.get("device") or torch.device(NAME)).type == NAME
    if kwargs.get("generator") is not None:
        raise RuntimeError("Expected a generator on the tensor's device")
    args, kwargs = _pytree.tree_map_only(Remote, lambda remote: remote.held, (args, kwargs))
    if kwargs.get("device"):
        kwargs["device"] = torch.device("cpu")
    result = operation(*args, **kwargs)
    return _pytree.tree_map_only(torch.Tensor, Remote, result) if stays else result


@functools.cache
def install():
    """The result must be kept alive."""
    backend_registration._setup_privateuseone_for_python_backend(NAME)
    library = torch.library.Library("aten", "IMPL")
    for packet in (getattr(aten, name) for name in FACTORIES.split()):
        for operation in (getattr(packet, overload) for overload in packet.overloads()):
            if any(each.name == "device" for each in operation._schema.arguments):
                library.impl(operation, functools.partial(on_cpu, operation), "PrivateUse1")
    library.impl("_copy_from", lambda source, target, _=False: (target.held.copy_(source), target)[1], "PrivateUse1")
    return library


def as_the_best_device():
    """It cannot be undone, so it is for a process of its own."""
    install()
    choose = devices.choose_device
    devices.choose_device = lambda name="auto": choose(NAME if name == "auto" else name)
