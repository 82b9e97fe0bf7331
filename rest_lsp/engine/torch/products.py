"""Picks the product for each form of weights: the fastest that is right on this very device."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import torch

from rest_lsp.engine.shape import Shape
from rest_lsp.engine.torch.device import GraphRecorder, first_line, release, running, wait
from rest_lsp.engine.torch.linear import Fused, Linear, Tiles, TorchInt4, Unpacking
from rest_lsp.engine.torch.packed import Form, Packed

TILES = (Tiles(64, 128, 2), Tiles(64, 64, 4), Tiles(32, 128, 4), Tiles(128, 64, 2))
_CHECKED_ROWS, _TIMED_ROWS = (1, 16, 32, 65), (1, 16)
_REPEATS = 10


class Product(NamedTuple):
    name: str
    make: Callable[[Packed], Linear]
    bytes_each: float = 0  # of a weight, if it keeps them in another form


UNPACKING = Product("unpacking", Unpacking)


def candidates(form: Form, device: torch.device, dtype: torch.dtype, triton: bool) -> list[Product]:
    found = []
    if device.type == "cuda" and triton:
        processors = torch.cuda.get_device_properties(device).multi_processor_count
        for tiles in TILES:
            make = partial(Fused, tiles=tiles, processors=processors)
            found.append(Product(f"Triton {tiles.outputs}×{tiles.depth}", make))
    if device.type != "cpu" and form.bits == 4 and dtype == torch.bfloat16:
        found.append(Product("torch's", partial(TorchInt4, dtype=dtype), TorchInt4.BYTES_EACH))
    return found


class Products:
    def __init__(
        self, shape: Shape, device: torch.device, dtype: torch.dtype, triton: bool = True
    ) -> None:
        self._device, self._dtype, self._triton = device, dtype, triton
        stacks = ([*parts.values()] for parts in shape.layer_weights(0).values())
        self._sizes = [(sum(it[0] for it in own), own[0][1]) for own in stacks if own[0][1:]]
        self.failures: dict[Form, list[str]] = {}
        self.best = cache(self._best)

    def _best(self, form: Form) -> Product:
        """Tried on a layer of random weights, so that the memory plan can count on the choice."""
        times: dict[Product, float] = {}
        for product in candidates(form, self._device, self._dtype, self._triton):
            try:
                times[product] = self._trial(product, form)
            except Exception as error:  # Drivers and compilers fail in more ways than one can list.
                self.failures.setdefault(form, []).append(f"{product.name}: {first_line(error)}")
        release(self._device)
        return min(times, key=times.__getitem__, default=UNPACKING)

    @running()
    def _trial(self, product: Product, form: Form) -> float:
        sizes = [it for it in self._sizes if it[1] % (form.group * 8 // form.bits) == 0]
        layer = [random_packed(form, *size, self._device) for size in sizes]
        linears = [*map(product.make, layer)]
        for linear, packed in zip(linears, layer, strict=True):
            self._check(linear, packed)
        return self._seconds(linears, layer)

    def _check(self, linear: Linear, packed: Packed) -> None:
        for rows in _CHECKED_ROWS:
            x = torch.randn(rows, packed.shape[1], dtype=self._dtype, device=self._device)
            expected = Unpacking(packed)(x.float())
            linear.add_to(twice := linear(x), x)
            if not (twice.float() / 2 - expected).abs().max() < 0.1 * expected.std():
                raise ArithmeticError(f"{rows} rows differ from the plain product")

    def _seconds(self, linears: list[Linear], layer: list[Packed]) -> float:
        """As a graph, for launching from Python takes longer than the kernels do."""
        inputs = [
            (linear, torch.ones(rows, packed.shape[1], dtype=self._dtype, device=self._device))
            for rows in _TIMED_ROWS
            for linear, packed in zip(linears, layer, strict=True)
        ]

        def work() -> object:
            return [linear(x) for linear, x in inputs]

        run = GraphRecorder()(work) if self._device.type == "cuda" else work
        times = []
        for _ in range(_REPEATS):
            began = time.perf_counter()
            run()
            wait(self._device)
            times.append(time.perf_counter() - began)
        return min(times)


def random_packed(form: Form, rows: int, columns: int, device: torch.device) -> Packed:
    size, most = (rows, columns * form.bits // 8), 2 * form.zero if form.bits == 8 else 0
    codes = torch.randint(most or 256, size, dtype=torch.uint8, device=device)
    scales = (torch.rand(rows, columns // form.group, device=device) + 0.5) / 256
    factors = [scales] if form.zero else [scales, scales * (1 - 2**form.bits) / 2]
    return Packed(form, codes, torch.stack(factors).half())
