#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""Building for a machine or a kernel that lacks something.

The kernel is a test kernel's headers, with options taken out of their
generated configuration. soak/old_toolchain.py builds with old libraries; the
checks here are those that need none.
"""

import os
import pathlib
import re
import shutil
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap

AUTOCONF = pathlib.Path("include/generated/autoconf.h")

RHEL_8_VERSIONS = {"GLIBC": (2, 28), "LIBKMOD": (25,)}
# These are old, but took a new version number when they moved or changed.
RENUMBERED_IN_GLIBC = re.compile(
    r"__libc_start_main|dl(addr1?|close|error|info|open|sym)|[fl]?stat(at)?|"
    r"exp2?|log2?|pow|hypot|fmod|__isoc23_\w+|"
    r"sem_(destroy|init|post|timedwait|wait)|"
    r"pthread_(create|detach|join|kill|once|sigmask|key_create|[gs]etspecific|"
    r"getattr_np|attr_getstack|mutex_trylock|mutexattr_(init|setpshared|setrobust))")
# The source calls the first only if the headers declare it. The others are weak.
OPTIONAL = ["_dl_find_object", "__libc_single_threaded", "__rseq_size"]
# json-c's version numbers start at 0.14. Look a name up before adding it.
JSON_C_0_13 = """
    json_object_array_add json_object_array_get_idx json_object_array_length
    json_object_get_boolean json_object_get_double json_object_get_int64
    json_object_iter_begin json_object_iter_end json_object_iter_equal
    json_object_iter_next json_object_iter_peek_name json_object_iter_peek_value
    json_object_get_string json_object_is_type json_object_new_array
    json_object_new_int64 json_object_new_object json_object_new_string
    json_object_object_add json_object_object_get json_object_object_get_ex
    json_object_put json_object_to_json_string_ext json_tokener_error_desc
    json_tokener_free json_tokener_get_error json_tokener_new_ex
    json_tokener_parse_ex json_tokener_reset""".split()


def headers_without(options):
    real = ktap.fetch("vm/kernel", "--headers", "6.1") / "build"
    copy = ktap.scratch()
    for folder in reversed(AUTOCONF.parents):
        (copy / folder).mkdir(exist_ok=True)
        for path in (real / folder).iterdir():
            if not AUTOCONF.is_relative_to(folder / path.name):
                (copy / folder / path.name).symlink_to(path)
    text = (real / AUTOCONF).read_text()
    for option in options:
        line = f"#define CONFIG_{option} 1\n"
        ktap.check(line in text, f"the kernel has no {option} to take out")
        text = text.replace(line, "")
    (copy / AUTOCONF).write_text(text)
    return copy


def check_one_message(options, word):
    """With -k, make tries all that does not depend on the failed step."""
    tree = ktap.scratch()
    shutil.copytree(ktap.TOP / "kmod", tree / "kmod",
                    ignore=shutil.ignore_patterns("*.o", ".*"))
    for name in "Kbuild", "Makefile", "VERSION":
        shutil.copy(ktap.TOP / name, tree)
    done = ktap.run("make", "-C", tree, "-k", "-j2", "module",
                    f"KDIR={headers_without(options)}", status=2,
                    env={"PATH": os.environ["PATH"]})
    messages = re.findall(r" (?:error|warning): (.*)", done.stderr)
    ktap.eq(len(messages), 1, f"messages in\n{done.stderr[:2000]}")
    ktap.contains(messages[0], word, "the message")


def test_another_architecture():
    check_one_message(["X86_64", "X86"], "only on x86-64")


def test_tool_for_another_architecture():
    done = ktap.run("make", "-C", ktap.TOP, "tool", f"O={ktap.scratch()}",
                    "CC=clang --target=aarch64-linux-gnu", status=2,
                    env={"PATH": os.environ["PATH"]})
    ktap.contains(done.stderr.splitlines()[0], "only on x86-64")


def test_each_missing_option():
    for option in "KPROBES", "KRETPROBES", "KALLSYMS", "TRACEPOINTS", "DEBUG_FS":
        check_one_message([option], f"CONFIG_{option}")


def make_objects(*args, **options):
    """Make the named objects of the tool, or all of it, in a new directory."""
    out = ktap.scratch()
    words = [out / "obj" / arg if arg.endswith(".o") else arg for arg in args]
    return ktap.run("make", "-s", "-C", ktap.TOP / "userspace", f"O={out}",
                    "CFLAGS=-O0 -Werror", *words,
                    env={"PATH": os.environ["PATH"]}, **options)


def system_without(*names):
    """Return a root for --sysroot that lacks these headers, and its headers."""
    root = ktap.scratch()
    include = root / "usr/include"
    include.parent.mkdir()
    ktap.run("cp", "-rs", "/usr/include", include)
    ktap.run("rm", "-r", *names, cwd=include)
    return f"CPPFLAGS=--sysroot={root}", include


def test_headers_as_on_rhel_8():
    flags, include = system_without("libiberty", "linux/openat2.h")
    for path in pathlib.Path("/usr/include/libiberty").iterdir():
        (include / path.name).symlink_to(path)
    sources = ktap.run("grep", "-rlE", "--include=*.c", "demangle.h|openat2.h",
                       cwd=ktap.TOP / "userspace").stdout.split()
    ktap.check(sources, "no source includes these headers")
    make_objects(flags, *(f"{source[:-2]}.o" for source in sources))


def test_zydis_missing_or_too_old():
    flags, include = system_without("Zydis")
    for old in False, True:
        if old:
            (include / "Zydis").mkdir()
            (include / "Zydis/Zydis.h").write_text(
                "#define ZYDIS_VERSION (ZyanU64)0x0003000200010000\n"
                "#define ZYDIS_MAX_OPERAND_COUNT 10\n")
        done = make_objects(flags, "-k", "arch/x86/insn.o", status=2)
        messages = re.findall(r" (?:error|warning): (.*)", done.stderr)
        ktap.eq(len(messages), 1, f"messages in\n{done.stderr[:2000]}")
        for words in "Zydis 4", "PLANNER=n":
            ktap.contains(messages[0], words, "the message")
    make_objects(flags, "PLANNER=n", "util/intern.o")


def test_imports_exist_on_rhel_8():
    newer = []
    for path in ktap.TOOL, ktap.TOOL.with_name("liblinetimes.so"):
        imports = re.findall(r"(\w+)@+([A-Z]+)_([\d.]+)", ktap.run(
            "nm", "-D", "--undefined-only", path).stdout)
        ktap.check(imports, f"{path} has no versioned imports")
        for name, library, version in imports:
            if library == "JSONC":
                known = name in JSON_C_0_13
            else:
                known = (library not in RHEL_8_VERSIONS or name in OPTIONAL or
                         RENUMBERED_IN_GLIBC.fullmatch(name) or
                         tuple(map(int, version.split("."))) <=
                         RHEL_8_VERSIONS[library])
            if not known:
                newer.append(name)
    ktap.eq(newer, [], "imports that RHEL 8 is not known to have")


def test_deps_without_apt():
    manual = (ktap.TOP / "Documentation/install.md").read_text()
    for manager, words in (("dnf", "dnf install"), ("zypper", "zypper install"),
                           ("pacman", "counterparts of")):
        path = ktap.scratch()
        (path / "uname").symlink_to(shutil.which("uname"))
        (path / manager).symlink_to(shutil.which("false"))
        done = ktap.run(shutil.which("make"), "-C", ktap.TOP, "deps", status=2,
                        env={"PATH": str(path)})
        ktap.contains(done.stderr, words)
        ktap.contains(done.stderr, "PLANNER=n")
        packages = re.search(f"{words} (.*)", done.stderr)[1]
        ktap.contains(manual.replace(" linux-headers-$(uname -r)", ""),
                      f"`{packages}`", "install.md")


ktap.main()
