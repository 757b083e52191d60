#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The runner takes a built kernel tree, or says what is wrong with it.

The trees are made up, and have only the files that the runner looks at.
"""

import os
import pathlib
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import check, eq

SELFTESTS = ktap.TOP / "selftests"
ENVIRONMENT = {"PATH": os.environ["PATH"], "XDG_CACHE_HOME": str(ktap.scratch())}
# Those that Kconfig adds to base.config.
IMPLIED = "X86_64", "PROC_FS", "SYSFS", "UNIX98_PTYS", "KALLSYMS", "TRACEPOINTS"
CONFIG = ((SELFTESTS / "vm/configs/base.config").read_text() +
          "".join(f"CONFIG_{option}=y\n" for option in IMPLIED))
IMAGE = "arch/x86/boot/bzImage"


def make_tree(name="linux", config=CONFIG, compiler="gcc"):
    tree = ktap.scratch() / name
    files = {".config": config, "include/config/auto.conf": config,
             "include/config/kernel.release": "6.99.0\n",
             "init/.main.o.cmd": f"savedcmd_init/main.o := {compiler} -O2 -c\n",
             "Module.symvers": "", "System.map": "", "modules.order": "",
             "modules.builtin": "", "vmlinux": "first", IMAGE: "first"}
    for path, text in files.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)
    return tree


def prepare(*args, **options):
    done = ktap.run(SELFTESTS / "vm/kernel", *args, env=ENVIRONMENT, **options)
    return pathlib.Path(done.stdout.strip())


def refused(tree, *words):
    done = ktap.run(SELFTESTS / "vm/kernel", tree, env=ENVIRONMENT, status=1)
    eq((done.stdout, done.stderr.count("\n")), ("", 1), done.stderr)
    for word in words:
        ktap.contains(done.stderr, word, "the message")


def test_no_such_directory():
    refused("/no/such/linux", "/no/such/linux is not a directory")


def test_source_of_a_build_with_o():
    refused(ktap.scratch(), "no .config", "O=")


def test_path_with_a_space():
    refused(make_tree("my linux"), "space", "my linux")


def test_not_built():
    for path in "vmlinux", IMAGE, "Module.symvers":
        tree = make_tree()
        (tree / path).unlink()
        refused(tree, "is not built", path)


def test_module_that_is_not_built():
    tree = make_tree()
    (tree / "modules.order").write_text("fs/nfsd/nfsd.o\n")
    refused(tree, "is not built", "fs/nfsd/nfsd.ko")


def test_configured_again_but_not_built():
    tree = make_tree()
    os.utime(tree / "include/config/auto.conf", (0, 0))
    refused(tree, ".config has changed")


def test_each_missing_option_is_named():
    config = CONFIG.replace("CONFIG_VIRTIO_FS=y", "").replace("UARTS=4", "UARTS=2")
    refused(make_tree(config=config), "CONFIG_VIRTIO_FS", "NR_UARTS=4")


def test_enforced_signatures():
    refused(make_tree(config=CONFIG + "CONFIG_MODULE_SIG_FORCE=y\n"), "not signed")


def test_missing_compiler():
    refused(make_tree(compiler="gcc-99"), "gcc-99", "not installed")


def test_each_script_passes_on_the_refusal():
    tree = make_tree()
    (tree / "Module.symvers").unlink()
    for script, *args in (("run", "--kernel", "linux", "counts"),
                          ("vm/run", "--kernel", "linux", "--", "true"),
                          ("vm/build", "linux"), ("vm/kmake", "linux", "help")):
        done = ktap.run(SELFTESTS / script, *args, cwd=tree.parent,
                        env=ENVIRONMENT, status=None)
        check(done.returncode and not done.stdout, f"{script} went on: {done}")
        ktap.contains(done.stderr, f"{tree} is not built", script)


def test_compiler_is_that_of_the_tree():
    lld = CONFIG + "CONFIG_CC_IS_CLANG=y\nCONFIG_LD_IS_LLD=y\n"
    for config, compiler, want in ((CONFIG, "ccache gcc", "CC=gcc"),
                                   (lld, "clang", "CC=clang LLVM=1"),
                                   (lld, "clang-19", "CC=clang-19 LLVM=-19")):
        kernel = prepare("--headers", make_tree(config=config, compiler=compiler))
        eq((kernel / "make-args").read_text().strip(), want, "make's arguments")


def test_spellings_of_a_path():
    tree = make_tree()
    (tree.parent / "a link").symlink_to(tree)
    eq({prepare(path, cwd=tree.parent) for path in ("linux", "./linux//", "a link")},
       {prepare(tree)}, "directories")
    check(prepare(make_tree()) != prepare(tree), "two trees share a directory")


def test_tree_is_copied_again_only_when_rebuilt():
    tree = make_tree()
    image = prepare(tree) / "vmlinuz"
    copied = image.stat().st_mtime_ns
    prepare(tree)
    eq(image.stat().st_mtime_ns, copied, "the copy's time")
    (tree / IMAGE).write_text("second")
    prepare(tree)
    eq(image.read_text(), "second", "the copy")


def test_tree_is_left_alone():
    def state():
        return {path: path.stat().st_ctime_ns for path in (tree, *tree.rglob("*"))}

    tree = make_tree()
    before = state()
    prepare(tree)
    eq(state(), before, "the tree")


ktap.main()
