"""PERMANOVA from counts to p, beside vegan and scikit-bio: 999 permutations under Bray–Curtis.

Usage: python benchmarks/ordination.py [SAMPLES ...] [--levels N] [--alone] [--python PATH]

vegan runs through Rscript, and scikit-bio under the Python that --python names. A peer that is not
installed is skipped. Each figure comes from a process of its own, and the memory is its peak.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import best_time, describe_machine, in_new_process

TAXA = 100
MOST_REPEATED = 5000
"""Above so many samples a call is timed once, since compiling is no part of it worth naming."""

VEGAN = """
suppressMessages(library(vegan))
table <- read.csv(commandArgs(TRUE)[1], header = FALSE)
group <- factor(table[[1]])
counts <- as.matrix(table[-1])
seconds <- system.time(found <- adonis2(counts ~ group, method = "bray"))[["elapsed"]]
cat(seconds, format(found$F[1], digits = 15))
"""

SCIKIT_BIO = """
import inspect, sys, time
import numpy as np
from skbio.diversity import beta_diversity
from skbio.stats.distance import permanova
table = np.loadtxt(sys.argv[1], int, delimiter=",")
# Where there is a choice of engines, it takes its quickest.
engine = {"engine": "fast"} if "engine" in inspect.signature(permanova).parameters else {}
permanova(beta_diversity("braycurtis", table[:50, 1:]), np.arange(50) % 2, **engine)
started = time.perf_counter()
found = permanova(beta_diversity("braycurtis", table[:, 1:]), table[:, 0], **engine)
print(time.perf_counter() - started, found["test statistic"])
"""


def community(n, levels):
    """Return groups, and counts of taxa that each thrive at their own place on a gradient."""
    random = np.random.default_rng(0)
    groups = np.arange(n) % levels
    places = random.random(n) + 0.02 * groups / levels
    return groups, random.poisson(
        25 * np.exp(-9 * (places[:, None] - np.linspace(0, 1, TAXA)) ** 2)
    )


def ours(n, levels):
    """Return the seconds of the first call, which compiles, the least of any call, and F."""
    from kernfold import permanova

    groups, counts = community(n, levels)
    started = time.perf_counter()
    found = permanova(counts, groups)
    first = time.perf_counter() - started
    least = best_time(lambda: permanova(counts, groups))[0] if n <= MOST_REPEATED else first
    return first, least, found.f[0]


def peer(command):
    """Return a peer's seconds, its F and its peak bytes."""
    seconds, f = map(float, subprocess.check_output(command, text=True).split())
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return seconds, f, peak * (1 if sys.platform == "darwin" else 1024)


def installed(name, *command):
    found = shutil.which(command[0]) and not subprocess.run(command, capture_output=True).returncode
    if not found:
        print(f"{name} is not installed, and is skipped.")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", nargs="*", type=int, default=[2000, 20_000, 100_000])
    parser.add_argument("--levels", type=int, default=3, help="of the factor")
    parser.add_argument("--alone", action="store_true", help="time no peer")
    parser.add_argument("--python", default=sys.executable, help="one that has scikit-bio")
    options = parser.parse_args()
    print(describe_machine())
    peers = []  # each with the most samples that it is given
    if not options.alone and installed("vegan", "Rscript", "-e", "library(vegan)"):
        peers.append(("vegan", 2000, ["Rscript", "-e", "; ".join(VEGAN.strip().splitlines())]))
    if not options.alone and installed("scikit-bio", options.python, "-c", "import skbio"):
        peers.append(("scikit-bio", 20_000, [options.python, "-c", SCIKIT_BIO]))

    print("\n| samples | levels | program | seconds | times ours | MB |\n|---|---|---|---|---|---|")
    for n in options.samples:
        (first, least, f), peak = in_new_process(ours, n, options.levels)
        start = f"| {n:,} | {options.levels} |"
        seconds = f"{least:.3g}" + (f" (first call {first:.3g})" if first != least else "")
        print(f"{start} kernfold | {seconds} | | {peak / 1e6:,.0f} |", flush=True)
        for name, most, command in peers:
            if n > most:
                continue
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "counts.csv")
                np.savetxt(path, np.column_stack(community(n, options.levels)), "%d", ",")
                (theirs, their_f, peak), _ = in_new_process(peer, [*command, str(path)])
            assert abs(their_f / f - 1) < 1e-6, f"{name} has F = {their_f}, and kernfold {f}"
            cells = f"{theirs:.3g} | {theirs / least:.3g} | {peak / 1e6:,.0f}"
            print(f"{start} {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
