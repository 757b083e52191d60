# SPDX-License-Identifier: GPL-2.0-only
"""Step through a program, and read the values of a plan as the module would."""

import ctypes
import os
import re
import struct
import subprocess
import urllib.parse

import ktap
from placement import replay

PTRACE_SINGLESTEP, PTRACE_GETREGS = 9, 12
USER_REGS = ("r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi "
             "orig_rax rip cs eflags rsp").split()
MASK = 2**64 - 1
libc = ctypes.CDLL(None)


def lines(function, keyword):
    """The fields of each line of a function that starts with the keyword."""
    return [{key: urllib.parse.unquote(value) for key, value in
             (word.split("=", 1) for word in line.split()[1:])}
            for line in function.text if line.startswith(keyword + " ")]


def site_lines(function, site):
    """The site's own line, and then those of its first place."""
    start = next(number for number, line in enumerate(function.text)
                 if line.startswith(f"site id={site.id} "))
    found = [function.text[start]]
    for line in function.text[start + 2:]:
        if not line.startswith("source "):
            break
        found.append(line)
    return [dict(word.split("=") for word in line.split()[1:]) for line in found]


def _steps(path):
    """Yield the file offset, the registers and the memory at each instruction."""
    child = subprocess.Popen([path])
    if not os.WIFSTOPPED(os.waitpid(child.pid, 0)[1]):
        ktap.skip("ptrace is not allowed here")
    try:
        with open(f"/proc/{child.pid}/maps") as maps:
            start, offset = (int(word, 16) for word in re.search(
                r"(\w+)-\w+ r-xp (\w+)", maps.read()).groups())
        with open(f"/proc/{child.pid}/mem", "rb", 0) as memory:
            buffer = ctypes.create_string_buffer(256)
            while True:
                libc.ptrace(PTRACE_SINGLESTEP, child.pid, None, None)
                if not os.WIFSTOPPED(os.waitpid(child.pid, 0)[1]):
                    return
                libc.ptrace(PTRACE_GETREGS, child.pid, None, buffer)
                registers = dict(zip(USER_REGS, struct.unpack_from("20Q", buffer)))
                yield registers["rip"] - start + offset, registers, memory.fileno()
    finally:
        child.kill()
        child.wait()


def _load(memory, address, size=8):
    return int.from_bytes(os.pread(memory, size, address & MASK), "little")


def _start(source, registers, memory):
    if "constant" in source:
        return int(source["constant"], 0)
    word = registers[source["register"]] + int(source.get("offset", 0))
    return _load(memory, word) if "load" in source else word


def _follow(value, word, memory):
    size = int(value["size"])
    if "reads" in value:
        *pointers, last = map(int, value["reads"].split(","))
        for offset in pointers:
            word = _load(memory, word + offset)
        if value["type"] == "string":
            return os.pread(memory, size, word + last).split(b"\0")[0].decode()
        word = _load(memory, word + last, size)
    bits = int(value.get("bits", 8 * size))
    word = (word & 2**(8 * size) - 1) >> int(value.get("shift", 0)) & 2**bits - 1
    if value["type"] == "pointer":
        return "pointer" if word else None
    return word - 2**bits if value["type"] == "signed" and word >> bits - 1 else word


def read_calls(path, function):
    """For each call, a dictionary from each expression to its value."""
    values, sites = lines(function, "value"), replay.addresses(function)
    calls, is_open, handed = [], False, False
    for offset, registers, memory in _steps(path):
        if offset not in sites:
            continue
        does = sites[offset].does
        site, *sources = site_lines(function, sites[offset])
        if (does & replay.STARTS and not ("part" in does and handed) and
                not ("open" in does and is_open)):
            is_open = True
            calls.append({})
            for source in sources:
                value = values[int(source["value"])]
                calls[-1][value["text"]] = _follow(
                    value, _start(source, registers, memory), memory)
        handed = "handoff" in does
        is_open &= "leave" not in does
        for value in values:
            if "result" in site and "return" in value:
                calls[-1][value["text"]] = _follow(value, registers["rax"], memory)
    return calls
