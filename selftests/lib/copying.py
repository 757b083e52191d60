# SPDX-License-Identifier: GPL-2.0-only
"""Lets the guest tests run with ENGINE=copy, by adding that option to their sessions.

A session keeps its probes if it names an engine, if it measures only programs, or if
its plan was not made for copies.
"""

import itertools
import os
import pathlib
import re
import subprocess

import ktap

OPTION = "--engine=copy"
KERNEL_OBJECT = re.compile(r"kernel|lt[-_]\w+|ext4|xfs|nfsd")


def can_copy(args):
    if any(word.startswith("--engine") for word in args):
        return False
    if "--plan" in args[:-1]:
        plan = args[args.index("--plan") + 1]
        return os.path.isfile(plan) and b"\nbody " in pathlib.Path(plan).read_bytes()
    objects = [word.partition(":")[0] for word in args if ":" in word]
    return not objects or any(map(KERNEL_OBJECT.fullmatch, objects))


class Popen(subprocess.Popen):
    def __init__(self, argv, **options):
        words = [] if isinstance(argv, str) else [str(word) for word in argv]
        for at, (tool, command) in enumerate(itertools.pairwise(words), 2):
            if tool == str(ktap.TOOL) and command in ("record", "start"):
                if can_copy(list(itertools.takewhile("--".__ne__, words[at:]))):
                    argv = [*words[:at], OPTION, *words[at:]]
                break
        super().__init__(argv, **options)
