"""python -m benchmarks.rates [part ...] [--runs N]"""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

modules = {
    name: importlib.import_module(f"{__package__}.{name}")
    for _, name, _ in pkgutil.iter_modules([str(Path(__file__).parent)])
    if not name.startswith("_")
}
parts = {name: module.main for name, module in modules.items() if hasattr(module, "main")}

parser = argparse.ArgumentParser(description="False-positive rates, miss rates and power.")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
parser.add_argument("--runs", type=int, default=400, help="data sets for each figure")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(parts):
    parser.error(f"there is no part {min(unknown)!r}")
if arguments.runs < 2:
    parser.error("a standard error needs 2 runs or more")

rates = [rate for name in arguments.parts or parts for rate in parts[name](arguments.runs)]
n_over = sum(rate.is_over for rate in rates)
print(f"\n{n_over} of {len(rates)} rates are over nominal by three standard errors.")
sys.exit(n_over > 0)
