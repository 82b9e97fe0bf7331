"""Times a pass. `python -m rest_lsp.bench.step` needs only torch, transformers and numpy."""

import argparse
import sys
from pathlib import Path
from typing import Annotated

from rest_lsp.errors import UserError

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", dest="name", default="codellama-7b")
    parser.add_argument("--context", type=int, default=2000)
    parser.add_argument("--device", dest="device_name", default="auto")
    parser.add_argument("--int4", action="store_true")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    from rest_lsp.bench.support.passes import run

    try:
        run(**vars(arguments))
    except (UserError, MemoryError, OSError) as error:
        sys.exit(str(error))
else:
    from typer import Option

    from rest_lsp.bench.support.options import JsonFile, ShapeName
    from rest_lsp.cli.options import with_settings
    from rest_lsp.settings import Settings

    @with_settings("device", "quantize", "threads")
    def step(
        settings: Settings,
        shape: ShapeName = "codellama-7b",
        context: Annotated[int, Option(help="Tokens in the cache.")] = 2000,
        repeats: Annotated[int, Option(help="Timed passes for each tree size.")] = 20,
        json_file: JsonFile = None,
    ) -> None:
        """Time a model pass against tree size and the memory-bandwidth floor."""
        from rest_lsp.bench.support import cpu_passes, passes
        from rest_lsp.engine.torch.device import open_device

        if open_device(settings.device).type == "cpu":
            cpu_passes.run(shape, context, settings, repeats, json_file)
        elif settings.quantize == "int8":
            raise UserError("int8 is for CPUs. Use --device cpu, or another --quantize.")
        else:
            int4 = settings.quantize == "int4"
            passes.run(shape, context, settings.device, int4, repeats, json_file)
