"""Time jaxpls beside scikit-learn, process-improve and ikpls, and print Markdown tables."""

import argparse
import shlex
import sys
import time

from . import machine, suites
from .accuracy import accuracy_suite
from .comparison import LEGEND
from .first_calls import first_suite
from .gpu import gpu_suite
from .growth import growth_suite
from .programs import programs_suite
from .race import Track
from .release import LAST_RELEASE, release_suite
from .startup import startup_suite
from .stream import stream_suite
from .survey import survey_suite
from .workers import Worker

DEFAULT_SUITES = {
    "first": first_suite,
    "cv": suites.cv_suite,
    "fit": suites.fit_suite,
    "predict": suites.predict_suite,
    "resampling": suites.resampling_suite,
    "many": suites.many_suite,
    "survey": survey_suite,
    "startup": startup_suite,
    "growth": growth_suite,
    "memory": suites.memory_suite,
    "accuracy": accuracy_suite,
}
OTHER_SUITES = {
    "release": release_suite,
    "native": suites.native_suite,
    "programs": programs_suite,
    "stream": stream_suite,
    "gpu": gpu_suite,
}
SUITES = DEFAULT_SUITES | OTHER_SUITES


def read_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<12}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog=f"suites:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", help=f"by default, all but {', '.join(OTHER_SUITES)}")
    parser.add_argument("--only", default="", metavar="TEXT", help="rows whose label has this text")
    parser.add_argument("--quick", action="store_true", help="only peers that can plausibly win")
    parser.add_argument("--tiny", action="store_true", help="tiny shapes, to check the harness")
    parser.add_argument("--seed", type=int, default=0, help="draws the shapes that vary")
    parser.add_argument(
        "--against", default=LAST_RELEASE, metavar="COMMIT", help="what release compares with"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}. Choose from {', '.join(SUITES)}.")
    return arguments


def main() -> int:
    arguments, start = read_arguments(), time.monotonic()
    print(
        f"# Benchmarks\n\nCommand: `{shlex.join(['python', '-m', 'benchmarks', *sys.argv[1:]])}`\n"
    )
    with Worker() as worker:
        print(worker.call(machine.describe))
    with Track(
        arguments.quick, arguments.tiny, arguments.only, arguments.seed, arguments.against
    ) as track:
        print(f"\nCPU: {machine.describe_rates(track.cpu_rates)}\n\n{LEGEND}", flush=True)
        for name in arguments.suites or DEFAULT_SUITES:
            SUITES[name](track)
    print(f"\nThe run took {time.monotonic() - start:.0f} s.")
    return int(track.failed)


if __name__ == "__main__":
    sys.exit(main())
