import argparse
import random
import signal
import sys
import time
import traceback
from collections import Counter

from tools.fuzz import NAMES, start
from tools.fuzz.bystander import EmulatorHarmed

HANG_SECONDS = 300


def _give_up(*_: object) -> None:
    raise EmulatorHarmed(f"one case took over {HANG_SECONDS} s")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.fuzz")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--cases", type=int, default=sys.maxsize)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    generator, seen, findings = random.Random(options.seed), Counter[str](), set()
    signal.signal(signal.SIGALRM, _give_up)
    with start(options.name) as step:
        deadline = time.monotonic() + options.seconds
        try:
            while seen.total() < options.cases and time.monotonic() < deadline:
                signal.alarm(HANG_SECONDS)
                try:
                    seen[step(generator)] += 1
                except EmulatorHarmed:
                    raise
                except Exception as error:
                    seen["FINDING"] += 1
                    if (gist := str(error).strip()[-60:]) not in findings:
                        findings.add(gist)
                        print(f"Case {seen.total()}:", traceback.format_exc(), flush=True)
        finally:
            print(f"{seen.total():,} cases: {dict(seen.most_common())}", flush=True)
    return bool(findings)


sys.exit(main())
