# SPDX-License-Identifier: GPL-2.0-only
"""Lets the guest tests run with ENGINE=bpf, which has "record" but no "start".

A "record" in the background stands in for a session. Whatever only the module can do,
such as a report while it measures, skips its case.
"""

import atexit
import os
import signal
import subprocess

import ktap

real_run = ktap.run
saved = None
recording = None


def need_module(what="this"):
    ktap.skip(f"{what} needs the module")


class ModuleFile:
    def __getattr__(self, name):
        need_module("debugfs")

    def __str__(self):
        need_module("debugfs")


def start(args, status=0, input="", **options):
    global recording, saved

    if recording and recording.poll() is None:
        need_module("refusing a second session")
    check_status = status is not None
    saved = ktap.scratch() / "session.json"
    output = [] if "user" in options else ["-o", saved]
    recording = subprocess.Popen([ktap.TOOL, "record", *output, *args], text=True,
                                 stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                                 stderr=subprocess.PIPE, **options)
    recording.stdin.write(input)
    recording.stdin.close()
    said, code = "", 0
    for line in recording.stderr:
        said += line
        if line.startswith("linetimes: measuring"):
            break
    else:
        code, recording = recording.wait(), None
    if "a program needs -p PID or a command" in said:
        need_module("measuring a program in every process")
    ktap.check(not check_status or code == status, f"record {args}: status {code}\n{said}")
    return subprocess.CompletedProcess(args, code, "", said)


@atexit.register
def stop():
    global recording

    tool, recording = recording, None
    if tool:
        tool.send_signal(signal.SIGINT)
        said = tool.stderr.read()
        ktap.eq(tool.wait(), 0, f"the status of record, which said {said!r}")


def run(*argv, **options):
    words = [str(word) for word in argv]
    if words[0] in ("insmod", "modprobe") and "linetimes" in map(
            lambda word: os.path.basename(word).removesuffix(".ko"), words):
        need_module()
    command = words[1] if words[0] == str(ktap.TOOL) and words[1:] else None
    if command == "start":
        return start(words[2:], **options)
    if command == "stop":
        return stop()
    if command == "reset" or (command == "report" and "--clear" in words):
        need_module(command)
    if command == "report" and not any(map(os.path.isfile, words[2:])):
        if not saved or (recording and recording.poll() is None):
            need_module("a report on a running session")
        words.append(saved)
    return real_run(*words, **options)
