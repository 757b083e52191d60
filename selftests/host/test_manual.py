#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The man page, the bash completion and the packaging agree with the tool."""

import os
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

PAGE = ktap.TOP / "Documentation/linetimes.1"

# What bash does on a Tab at the end of the words, which it has already split.
PRESS_TAB = r"""
. /usr/share/bash-completion/bash_completion
. "$0"
COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
_linetimes "$2"
printf '%s\n' "${COMPREPLY[@]}"
"""


def commands():
    listing = ktap.tool("--help").stdout.split("Commands:\n")[1]
    return re.findall(r"^  (\w+)", listing.split("\n\n")[0], re.M)


def options(text):
    """Each option that heads an entry, as "-d, --duration" or "--own"."""
    return set(re.findall(r"^ {2,7}((?:-\w, )?--[a-z][a-z-]*)", text, re.M))


def rendered_page():
    done = ktap.run("groff", "-ww", "-man", "-Tascii", "-P-cbou",
                    "-rLL=1000n", PAGE)
    ktap.eq(done.stderr, "", "groff's warnings")
    return done.stdout


def test_the_page_has_every_command():
    section = rendered_page().split("\nCOMMANDS\n")[1].split("\nOPTIONS\n")[0]
    ktap.eq(sorted(re.findall(r"^ {7}(\w+)", section, re.M)),
            sorted(commands()), "commands")


def test_the_page_has_every_option_and_no_other():
    real = {"-V, --version"}.union(*(
        options(ktap.tool(command, "--help").stdout) for command in commands()))
    listed = options(rendered_page())
    ktap.eq(real - listed, set(), f"missing from {PAGE.name}")
    ktap.eq(listed - real, set(), f"only in {PAGE.name}")


def test_the_page_has_every_format():
    entry = re.search(r"--format FORMAT\n(.*)", rendered_page())[1]
    for name in ktap.tool("complete", "formats").stdout.split():
        ktap.contains(entry, name, "the list of formats")


def test_the_version_is_the_files():
    ktap.eq(ktap.tool("--version").stdout,
            f"linetimes {(ktap.TOP / 'VERSION').read_text()}")


def test_the_packages_need_what_the_build_needs():
    needed = ktap.run("make", "--no-print-directory", "print-packages",
                      cwd=ktap.TOP).stdout
    control = (ktap.TOP / "debian/control").read_text()
    # Debian takes the first three for granted; only installing needs kmod.
    for package in set(needed.split()) - {"gcc", "make", "libc6-dev", "kmod"}:
        ktap.contains(control, f"\n {package},\n", "Build-Depends")


def complete(line, cwd=None):
    words = [ktap.TOOL, *re.findall(r"[:=]|[^ :=]+|(?<= )$", line)]
    return sorted(ktap.run("bash", "-c", PRESS_TAB,
                           ktap.TOP / "userspace/completion.bash",
                           f"{ktap.TOOL} {line}", *words,
                           cwd=cwd).stdout.split())


def test_completes_commands_options_and_formats():
    ktap.eq(complete("re"), ["record", "report", "reset"])
    ktap.eq(complete("record --sl"), ["--slower-than"])
    ktap.eq(complete("stop --"), ["--help"])
    ktap.eq(complete("report --format=ht"), ["html"])
    ktap.eq(complete("report --format js"), ["json"])
    ktap.eq(complete("diff --format="), ["json", "text"])
    ktap.eq(complete("record -d "), [])
    ktap.eq(complete("record --lines "), ["none"])
    ktap.eq(complete("list --li"), ["--lines"])


def test_completes_files_and_functions():
    work = ktap.scratch()
    (work / "app.c").write_text(
        "void parse_head(void) {} static void parse_body(void) {}"
        "int parse_count; int main(void) { parse_body(); }")
    ktap.run("cc", "-g", "-o", "server", "app.c", cwd=work)
    ktap.eq(complete("record --plan ap", work), ["app.c"])
    ktap.eq(complete("record ./se", work), ["./server"])
    ktap.eq(complete("record sysca", work)[:1], ["syscall:"])
    for line in ("record ./server:par", "plan --within ./server:par",
                 "list --lines ./server:par", "list -k server par"):
        ktap.eq(complete(line, work), ["parse_body", "parse_head"], line)


ktap.main()
