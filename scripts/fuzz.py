"""Feeds each of ptrjax's readers with mutated files, under a memory cap.

    python scripts/fuzz.py [READER...] [--minutes 10] [--seed 0]

Anything but a result or a ValueError within the time limit is a fault. The first input of each kind of fault is kept,
and its path printed. The same seed gives the same inputs, and the exit status is 1 if there is a fault. It needs Linux.
"""

import argparse
import collections
import faulthandler
import logging
import multiprocessing
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from fuzz_samples import READERS, Sample

MEMORY_CAP = 4 * 2**30
TIME_LIMIT = 5  # CPU seconds for one input
ODD_WORDS = [
    *b"0 -1 1 2 0.5 1,5 1.200 1e308 1e-320 1e999 nan inf -inf 4294967296 9223372036854775808 25:61 8:00-7:00".split(),
    *b"""" ' , ; | : # = - . ( ) [ ] { } < > \\ /* */ @ null true [] {} [[]] \"\"\" <s> </s> &#0; \\ud800""".split(),
    *(text.encode() for text in ("", " ", "\t", "\n", "\r", "\0", "\ufeff", "\u2028", "²", "٣", "İ", "\u2212")),
    *(b"\xff", b"9" * 400, b"9" * 5000, b"[" * 3000, b"(" * 3000, b" " * 5000, b"a" * 5000),
]
WORDS, LINES = re.compile(rb"([\w.]+|.)", re.DOTALL), re.compile(rb".*\n|.+")


class TooSlow(BaseException):
    """No `except Exception` in a reader hides it."""


def mutated(data: bytes, other: bytes, chance: random.Random) -> bytes:
    """Changes a few words or lines. `other` is another sample, to borrow from."""
    for _ in range(chance.choice([1, 1, 1, 2, 3, 6])):
        pattern = chance.choice([WORDS, WORDS, LINES])
        parts = pattern.findall(data) or [b""]
        values = [i for i, part in enumerate(parts) if part[:1].isalnum()]
        at = chance.choice(values) if values and chance.random() < 0.7 else chance.randrange(len(parts))
        new = chance.choice([chance.choice(ODD_WORDS), chance.choice(parts), chance.choice(pattern.findall(other))])
        match chance.choice(["replace"] * 5 + ["insert", "insert", "delete", "delete", "all", "repeat", "cut"]):
            case "replace":
                parts[at] = new
            case "insert":
                parts.insert(at, new)
            case "delete":
                del parts[at : at + chance.choice([1, 1, 2, 5])]
            case "all":
                parts = [new if part == parts[at] else part for part in parts]
            case "repeat":
                parts[at] *= chance.choice([2, 2, 3, 30, 1000])
            case "cut":
                del parts[at:]
        data = b"".join(parts)[: 2**18]
    return data


def outcome(sample: Sample, files: dict[str, bytes], folder: Path) -> str:
    """Gives "read", "refused", or the kind and the place of a fault."""
    sample.write(files, folder)
    signal.setitimer(signal.ITIMER_PROF, TIME_LIMIT)
    faulthandler.dump_traceback_later(60 * TIME_LIMIT, exit=True)  # compiled code takes no signal
    try:
        sample.read(folder)
    except ValueError:
        return "refused"
    except (Exception, TooSlow) as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [x for x in frames if "ptrjax" in Path(x.filename).parts[-3:]] or frames
        return f"{type(error).__name__} at {Path(place[-1].filename).name} {place[-1].lineno}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read"


def fuzz(reader: str, minutes: float, seed: int, out: Path) -> None:
    """Runs in a process of its own. After a crash, the input is left in the folder `last`."""

    def interrupt(*_: object) -> None:
        raise TooSlow

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGPROF, interrupt)
    logging.disable(logging.WARNING)
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's would reach the user
    samples, chance, last = READERS[reader](), random.Random(seed), out / reader / "last"
    last.mkdir(parents=True)
    for sample in samples:
        sample.write(sample.files, last)
        sample.read(last)  # or its mutants would tell little
    counts, started = collections.Counter(), time.process_time()
    while time.process_time() - started < 60 * minutes:
        sample, other = chance.choices(samples, k=2)
        name, donor = chance.choice(list(sample.files)), chance.choice(list(other.files.values()))
        found = outcome(sample, sample.files | {name: mutated(sample.files[name], donor, chance)}, last)
        if found not in ("read", "refused", *counts):
            kept = shutil.copytree(last, last.with_name(found.replace(" ", "-")))
            print(f"{reader}: {found}, with {sample.options}: {kept}", flush=True)
        counts[found] += 1
    shutil.rmtree(last)
    read, refused = counts.pop("read", 0), counts.pop("refused", 0)
    seconds = time.process_time() - started
    print(f"{reader}: {seconds:.0f} CPU seconds, {read:,} read, {refused:,} refused, {counts.total():,} faults")
    sys.exit(bool(counts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("readers", nargs="*", choices=list(READERS), help="by default, all")
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time, for each reader")
    parser.add_argument("--seed", type=int, default=0)
    arguments, statuses = parser.parse_args(), []
    # In memory, since thousands of files a second would swamp a disk.
    out = Path(tempfile.mkdtemp(prefix="fuzz-", dir="/dev/shm"))
    for reader in arguments.readers or READERS:
        process = multiprocessing.Process(target=fuzz, args=(reader, arguments.minutes, arguments.seed, out))
        process.start()
        process.join()
        statuses.append(process.exitcode)
        if (last := out / reader / "last").exists():
            print(f"{reader}: the process ended with status {process.exitcode}: {last}", flush=True)
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
