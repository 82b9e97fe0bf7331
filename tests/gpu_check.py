"""`make gpu-check`: runs the CUDA tests and the 7B-shape benchmark, and writes one report.

It downloads only a tokenizer, and reads none of the user's projects or settings.
"""

import importlib.metadata
import importlib.util
import platform
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[1]
CUDA_TESTS = sorted(
    str(file.relative_to(ROOT))
    for file in ROOT.glob("tests/*/test_*.py")
    if "pytest.mark.cuda" in file.read_text(encoding="utf-8")
)


def facts():
    import torch

    from rest_lsp import __version__

    yield f"rest-lsp {__version__}, Python {platform.python_version()}, {platform.platform()}"
    for name in ("torch", "triton", "transformers"):
        with suppress(importlib.metadata.PackageNotFoundError):
            yield f"{name} {importlib.metadata.version(name)}"
    yield f"torch's CUDA: {torch.version.cuda}, for {' '.join(torch.cuda.get_arch_list())}"
    query = "--query-gpu=name,driver_version,compute_cap,memory.total,memory.used"
    try:
        yield subprocess.run(
            ["nvidia-smi", query, "--format=csv"], capture_output=True, text=True
        ).stdout.strip()
    except OSError:
        yield "nvidia-smi is not installed."


def commands():
    """The benchmark runs with each kind of weights that the card has room for."""
    yield ["pytest", "-m", "cuda", "-q", "--tb=short", "--color=no", *CUDA_TESTS]
    step = ["rest_lsp.bench.step", "--shape", "codellama-7b", "--device", "cuda"]
    import torch

    if torch.cuda.get_device_properties(0).total_memory > 15 * 2**30:
        yield step
    yield [*step, "--int4"]
    typing = ["rest_lsp", "bench", "typing", "--shape", "codellama-7b", "--device", "cuda"]
    yield [*typing, "--quantize", "int4", str(ROOT / "rest_lsp")]


def check(write):
    import torch

    write("\n".join(facts()) + "\n")
    if not torch.cuda.is_available():
        write("\ntorch finds no NVIDIA GPU, so nothing was checked.\n")
        return False
    passed = True
    for command in commands():
        write(f"\n$ python -m {' '.join(command)}\n")
        with subprocess.Popen(
            [sys.executable, "-X", "utf8", "-u", "-m", *command],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for line in process.stdout:
                write(line)
        passed &= process.returncode == 0
    write("\nAll passed.\n" if passed else "\nSomething failed.\n")
    return passed


def main(path="gpu-report.txt"):
    with Path(path).open("w", encoding="utf-8", buffering=1) as report:

        def write(text):
            report.write(text.replace(str(Path.home()), "~"))
            print(text, end="", flush=True)

        passed = check(write)
    print(f"\nThe report is in {path}.")
    return not passed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
