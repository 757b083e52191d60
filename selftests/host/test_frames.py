#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""From the addresses in a stack to functions and lines, checked against LLVM."""

import collections
import functools
import json
import os
import random
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import check, eq, run

SOURCES = ktap.TOP / "selftests/host/lookup"
TAGS = {tag: number for path in SOURCES.iterdir()
        for number, text in enumerate(path.read_text().splitlines(), 1)
        for tag in re.findall(r"/\* @(\w+) \*/", text)}

Frame = collections.namedtuple("Frame", "function object file line inlined")
# `size` is that in the ELF file, and `reach` is the one that kallsyms gives.
Symbol = collections.namedtuple("Symbol", "name address size reach")


@functools.cache
def driver(planner="y"):
    path = ktap.scratch() / "driver"
    run("make", "-s", "-C", ktap.TOP / "userspace", f"O={ktap.BUILD}",
        f"MAIN={ktap.TOP}/selftests/host/frames/driver.c "
        "-Wl,--wrap=build_id_of_live,--wrap=live_module_is_loaded",
        f"PROGRAM={path}", f"PLANNER={planner}", "program", timeout=600)
    return path


def ask(requests, *files, planner="y"):
    done = run(driver(planner), *files, input="\n".join(requests) + "\n")
    return [[Frame(*frame) for frame in json.loads(line)]
            for line in done.stdout.splitlines()]


def bare(function, where):
    return [Frame(function, str(where), "", 0, False)]


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def running(name, path):
    return f"running {name} {build_id(path)}"


def text_section(path):
    """The index, address, file offset and size of .text."""
    found = re.search(r"\[ *(\d+)\] \.text +\w+ +(\w+) (\w+) (\w+)",
                      run("readelf", "-SW", path).stdout)
    return found[1], *(int(word, 16) for word in found.groups()[1:])


@functools.cache
def functions(path):
    """Those in .text. The last one reaches into whatever follows in memory."""
    index, start, _, length = text_section(path)
    rows = [(name, int(address, 16), int(size, 0), kind)
            for address, size, kind, name in re.findall(
                rf": (\w+) +(\w+) (FUNC|NOTYPE|OBJECT) +\w+ +\w+ +{index} (\S+)",
                run("readelf", "-sW", path).stdout)
            if not name.startswith(".L")]
    starts = sorted({row[1] for row in rows})
    ends = dict(zip(starts, starts[1:] + [start + length + 0x100]))
    return sorted({Symbol(name, address, size, ends[address] - address)
                   for name, address, size, kind in rows
                   if kind == "FUNC" and size and
                   not name.startswith(("__pfx_", "__cfi_"))})


def named(path, name):
    return [symbol for symbol in functions(path) if symbol.name == name]


def is_ambiguous(path):
    counts = collections.Counter((each.name, each.reach)
                                 for each in functions(path))
    return lambda symbol: counts[symbol.name, symbol.reach] > 1


def sample(path, count):
    """Symbols, each with an offset, spread evenly over the code."""
    dice = random.Random(1)
    symbols = functions(path)
    return [(symbol, dice.randrange(min(symbol.size, symbol.reach)))
            for symbol in dice.choices(
                symbols, [symbol.size for symbol in symbols], k=count)]


def place(where, symbol, offset, verb="at"):
    return f"{verb} {where} {symbol.name}+{offset:#x}/{symbol.reach:#x}"


def llvm(path, addresses):
    done = run("llvm-symbolizer", "--output-style=JSON", "--functions=short",
               f"--obj={path}", input="".join(f"{address:#x}\n"
                                              for address in addresses))
    return [json.loads(line)["Symbol"] for line in done.stdout.splitlines()]


def compare(frames, wanted, what):
    what = f"{what} is {frames}, and for LLVM {wanted}"
    eq([frame.line for frame in frames], [each["Line"] for each in wanted], what)
    eq([frame.inlined for frame in frames],
       [True] * (len(frames) - 1) + [False], what)
    for frame, want in zip(frames, wanted):
        # LLVM's short names lack namespaces, and the arguments of templates vary.
        check(want["FunctionName"].split("<")[0] in frame.function, what)
        check(not frame.line or os.path.normpath(want["FileName"]).endswith(
            os.path.normpath(frame.file).lstrip("./")), what)


@functools.cache
def debug_file(kernel, pattern):
    return next((ktap.fetch("vm/kernel", kernel) / "root/usr/lib/debug")
                .glob(pattern))


def vmlinux(kernel="6.1"):
    return debug_file(kernel, "boot/vmlinux-*")


def check_kernel(path, where, places):
    ambiguous = is_ambiguous(path)
    answers = ask([running(where, path)] +
                  [place(where, *each) for each in places], path)
    wanted = llvm(path, [symbol.address + offset for symbol, offset in places])
    eq(len(answers), len(places), "answers")
    for (symbol, offset), frames, want in zip(places, answers, wanted):
        if ambiguous(symbol):
            eq(frames, bare(symbol.name, where))
        else:
            compare(frames, want, place(where, symbol, offset))
            eq({frame.object for frame in frames}, {where}, "objects")
    return answers


def test_kernel():
    answers = check_kernel(vmlinux(), "kernel", sample(vmlinux(), 400))
    check(max(map(len, answers)) >= 5, "nothing is deeply inlined")


def test_files_are_named_as_in_plans():
    frames, = check_kernel(vmlinux(), "kernel",
                           [(named(vmlinux(), "vfs_read")[0], 0)])
    ktap.contains(ktap.tool("plan", "-k", vmlinux(), "vfs_read").stdout,
                  f" file={frames[-1].file} ")


def test_cold_parts_and_clones_have_the_name_in_the_source():
    for suffix in (".cold", ".isra.0", ".part.0", ".constprop.0"):
        symbols = [symbol for symbol in functions(vmlinux())
                   if symbol.name.startswith("tcp_") and
                   symbol.name.endswith(suffix)][:3]
        check(symbols, f"no symbol ends with {suffix}")
        answers = check_kernel(vmlinux(), "kernel",
                               [(symbol, 0) for symbol in symbols])
        eq([frames[-1].function for frames in answers],
           [symbol.name.split(".")[0] for symbol in symbols])


def test_twins_in_the_kernel():
    """In 6.12 a size ends at the label of the next function's padding."""
    for path in vmlinux("6.1"), vmlinux("6.12"):
        twins = [symbol for symbol in functions(path) if symbol.name in
                 ("name_show", "type_show", "show", "m_show", "c_start")]
        answers = check_kernel(path, "kernel", [(twin, 0) for twin in twins])
        eq({bool(frames[-1].line) for frames in answers}, {True, False},
           "whether twins have lines")


@functools.cache
def module(*flags, salt=1):
    path = ktap.scratch() / "my-mod.ko"
    run("gcc", "-O2", "-g", "-fno-pic", "-nostdlib", "-r", "-Wl,--build-id",
        *flags, f"-DSALT={salt}", "-o", path, "module.c", "twin.c", cwd=SOURCES)
    return path


def ask_module(requests, *files, **options):
    return ask([running("my_mod", module()), *requests], *files, **options)


def test_module():
    """LLVM puts every section of a module at 0, so it gets a linked copy."""
    path = debug_file("6.1", "**/xfs.ko")
    linked = ktap.scratch() / "xfs"
    run("ld", "--unresolved-symbols=ignore-all", "--noinhibit-exec", "-e0",
        "--unique=.text.*", "-o", linked, path)
    shift = (named(linked, "xfs_file_fsync")[0].address -
             named(path, "xfs_file_fsync")[0].address)
    ambiguous = is_ambiguous(path)
    places = [each for each in sample(path, 400) if not ambiguous(each[0])]
    answers = ask([running("xfs", path)] +
                  [place("xfs", *each) for each in places], path)
    wanted = llvm(linked, [symbol.address + offset + shift
                           for symbol, offset in places])
    eq(len(answers), len(places), "answers")
    for each, frames, want in zip(places, answers, wanted):
        compare(frames, want, place("xfs", *each))


def test_return_address_stands_for_the_call():
    symbol, = named(module(), "first_host")
    offsets = range(symbol.size)
    eq(ask_module([place("my_mod", symbol, offset + 1, "returns")
                   for offset in offsets], module()),
       ask_module([place("my_mod", symbol, offset) for offset in offsets],
                  module()))
    eq(ask_module([place("my_mod", symbol, 0, "returns")], module()),
       [bare("first_host", "my_mod")])


def test_twins_of_one_size_have_no_line():
    path = module("-falign-functions=256", "-fno-toplevel-reorder")
    twins = named(path, "twin")
    eq([twin.reach for twin in twins], [256, 256], "sizes")
    eq(ask([running("my_mod", path), place("my_mod", twins[0], 1)], path),
       [bare("twin", "my_mod")])


def test_what_is_not_known_keeps_its_symbol():
    symbol, = named(module(), "first_host")
    eq(ask_module(["at my_mod nowhere.cold+0x1/0x10",
                   "at my_mod step+0x0/0x10",
                   "at my_mod first_host+0x1/0x2",
                   "at my_mod first_host+0x1/0x1000",
                   place("my_mod", symbol, symbol.reach),
                   place("unloaded", symbol, 1)], module()),
       [bare("nowhere.cold", "my_mod"), bare("step", "my_mod"),
        *[bare("first_host", "my_mod")] * 3, bare("first_host", "unloaded")])


def split(path, strip="--strip-debug"):
    """Return a stripped copy and its debug file, each in a directory alone."""
    stripped = ktap.scratch() / path.name
    debug = ktap.scratch() / f"{path.name}.debug"
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", path, debug)
    run("objcopy", strip, path, stripped)
    return stripped, debug


def test_module_needs_the_debug_file_of_its_build():
    request = [place("my_mod", named(module(), "first_in_text")[0], 0)]
    stripped, debug = split(module())
    whole = ask_module(request, module())
    eq(whole[0][0].file, "module.c")
    eq(ask_module(request, stripped, debug), whole)
    eq(ask_module(request, "/no/such/file", module(salt=2), module()), whole)
    for files in [], [stripped], [module(salt=2)]:
        eq(ask_module(request, *files), [bare("first_in_text", "my_mod")])


def test_kernel_of_another_build():
    request = place("kernel", named(vmlinux(), "vfs_read")[0], 8)
    eq(ask(["running kernel 0123abcd", request], vmlinux()),
       [bare("vfs_read", "kernel")])


@functools.cache
def program(cc="g++", *flags, salt=1):
    path = ktap.scratch() / "shop"
    run(cc, "-O2", "-g", "-Wl,--build-id", *flags, f"-DSALT={salt}", "-o", path,
        SOURCES / "program.cc", cwd=path.parent)
    return path


def every_address(path):
    return [symbol.address + offset for symbol in functions(path)
            for offset in range(symbol.size)]


def ask_program(path, addresses, *files, build=None, **options):
    _, address, offset, _ = text_section(path)
    build = build or build_id(path)
    return ask([f"program {path} {build} {each - address + offset:#x}"
                for each in addresses], *files, **options)


def check_program(path, addresses):
    answers = ask_program(path, addresses)
    eq(len(answers), len(addresses), "answers")
    for address, frames, want in zip(addresses, answers, llvm(path, addresses)):
        compare(frames, want, f"{address:#x} in {path}")
    return answers


def test_programs_and_libraries():
    for build in (["g++"], ["g++", "-no-pie", "-gdwarf-4"], ["g++", "-gdwarf-2"],
                  ["g++", "-shared", "-fPIC"], ["g++", "-flto"],
                  ["g++", "-gdwarf64"], ["g++", "-gsplit-dwarf"],
                  ["clang++"], ["clang++", "-no-pie", "-gdwarf-4"]):
        path = program(*build)
        found = {(frame.function, frame.line, frame.inlined)
                 for frames in check_program(path, every_address(path))
                 for frame in frames}
        for want in (("shop::Cart::show", TAGS["method_inlined"], True),
                     ("(anonymous namespace)::hidden", TAGS["hidden"], False),
                     ("twice<int>", TAGS["twice"], False)):
            ktap.contains(found, want, f"the frames of {build}")


def test_large_program():
    check_program(driver(), [symbol.address + offset
                             for symbol, offset in sample(driver(), 400)])


def test_code_that_the_linker_dropped_gives_no_lines():
    """Its rows start at address 0, and so overlap the code of a small PIE."""
    source = ktap.scratch() / "dropped.c"
    source.write_text("volatile int x;\nint main(void) { return x; }\n"
                      "void dropped(void) {\n" + "x++;\n" * 2000 + "}\n")
    path = source.with_suffix("")
    run("gcc", "-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections,--build-id",
        "-o", path, source.name, cwd=source.parent)
    main, = named(path, "main")
    for frames in ask_program(path, range(main.address, main.address + main.size)):
        eq(frames, [Frame("main", str(path), "dropped.c", 2, False)])
    eq(ask_program(path, [named(path, "_start")[0].address]),
       [bare("_start", path)])


def test_program_with_and_without_its_debug_file():
    address = [named(program(), "_ZN4shop5parseEi")[0].address]
    (whole,), = ask_program(program(), address)
    stripped, debug = split(program())
    eq(ask_program(stripped, address, debug),
       [[whole._replace(object=str(stripped))]])
    for files in [], [split(program(salt=2))[1]]:
        eq(ask_program(stripped, address, *files), [bare("shop::parse", stripped)])
    naked, _ = split(program(), "--strip-all")
    eq(ask_program(naked, address), [bare("(unknown)", naked)])
    eq(ask_program(program(), address, build=build_id(program(salt=2))),
       [bare("(unknown)", program())])


def test_offsets_outside_the_code():
    for planner in "yn":
        eq(ask([f"program {program()} {build_id(program())} {offset:#x}"
                for offset in (0, 1 << 30, (1 << 64) - 1)], planner=planner),
           [bare("(another file)", "")] * 3)


def test_tool_without_libdw_gives_symbols():
    eq(ask(["returns kernel vfs_read+0x8/0x100"], planner="n"),
       [bare("vfs_read", "kernel")])
    address = named(program(), "_ZN4shop5parseEi")[0].address + 1
    eq(ask_program(program(), [address], planner="n"),
       [bare("shop::parse", program())])


def test_damaged_line_tables():
    dice = random.Random(1)
    path = ktap.scratch() / "shop"
    start, size = (int(word, 16) for word in re.search(
        r"\.debug_line +\w+ +\w+ (\w+) (\w+)",
        run("readelf", "-SW", program()).stdout).groups())
    addresses = every_address(program())[::16]
    for _ in range(100):
        damaged = bytearray(program().read_bytes())
        for span in 32, size:
            damaged[start + dice.randrange(span)] = dice.choice(
                (0, 255, dice.randrange(256)))
        path.write_bytes(damaged)
        eq(len(ask_program(path, addresses)), len(addresses), "answers")


def test_time_and_memory_for_2000_addresses():
    requests = [running("kernel", vmlinux())] + [
        place("kernel", *each) for each in sample(vmlinux(), 2000)]
    done = run("/usr/bin/time", "-f", "%U %S %M", driver(), vmlinux(),
               input="\n".join(requests) + "\n")
    user, system, kilobytes = map(float, done.stderr.split())
    ktap.note(f"{user + system:.2f} s of CPU time, {kilobytes / 1024:.0f} MB")
    if b"__asan_init" not in driver().read_bytes():
        check(kilobytes < 200 << 10, f"it took {kilobytes} kB")


if __name__ == "__main__":
    ktap.main()
