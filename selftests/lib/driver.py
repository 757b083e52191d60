# SPDX-License-Identifier: GPL-2.0-only
"""Runs selftests/host/session/driver.c, which is linked with the tool's code."""

import functools

import ktap

FIXTURES = ktap.TOP / "selftests/host/session"


@functools.cache
def program():
    return ktap.build_program(f"{FIXTURES}/driver.c", f"{FIXTURES}/encode.c")


def run(*args, **options):
    return ktap.run(program(), *args, **options)


def encode(text):
    """What the module would give as its results, for a description of them."""
    return run("encode", input=text.encode(), text=False).stdout
