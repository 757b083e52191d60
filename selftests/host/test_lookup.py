#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""From a target to its function: names, files, and what is refused."""

import functools
import gzip
import itertools
import lzma
import os
import re
import shutil
import subprocess
import sys
import urllib.parse

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import check, contains, eq, lacks, run

SOURCES = ktap.TOP / "selftests/host/lookup"
TAGS = {tag: number for path in SOURCES.iterdir()
        for number, text in enumerate(path.read_text().splitlines(), 1)
        for tag in re.findall(r"/\* @(\w+) \*/", text)}
CLONES = ("-fipa-cp-clone", "--param=ipa-cp-eval-threshold=1")


@functools.cache
def module(cc="gcc", *flags, salt=1):
    path = ktap.scratch() / "my-mod.ko"
    run(cc, "-O2", "-g", "-fno-pic", "-nostdlib", "-r", "-Wl,--build-id",
        "-fno-asynchronous-unwind-tables", *(CLONES if cc == "gcc" else ()),
        *flags, f"-DSALT={salt}", "-o", path, "module.c", "twin.c", cwd=SOURCES)
    return path


@functools.cache
def program(cc="g++", *flags, salt=1):
    path = ktap.scratch() / "shop"
    run(cc, "-O2", "-g", "-Wl,--build-id", *flags, f"-DSALT={salt}", "-o", path,
        "program.cc", cwd=SOURCES)
    return path


def split(path, compression="zlib"):
    """Return a stripped copy and its debug file, each in a directory alone."""
    stripped = ktap.scratch() / path.name
    debug = ktap.scratch() / f"{path.name}.debug"
    run("objcopy", "--only-keep-debug", f"--compress-debug-sections={compression}",
        path, debug)
    run("objcopy", "--strip-debug", "--keep-file-symbols",
        f"--add-gnu-debuglink={debug}", path, stripped)
    return stripped, debug


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def plan(*args, **options):
    return ktap.tool("plan", *args, **options).stdout


def refusal(*args, **options):
    done = ktap.tool("plan", *args, status=1, **options)
    eq(done.stdout, "", "the plan")
    eq(done.stderr.count("linetimes:"), 1, "messages")
    return done.stderr


def values(text, keyword, key):
    return [urllib.parse.unquote(value) for value in
            re.findall(rf"^{keyword} (?:.* )?{key}=(\S+)", text, re.M)]


def has_line(text, tag):
    contains(values(text, "row", "line"), str(TAGS[tag]), f"rows, for {tag},")


def test_functions_at_the_start_of_their_sections():
    for name, own, other in (("first_in_text", "text", "unlikely"),
                             ("first_in_unlikely", "unlikely", "text")):
        text = plan("-k", module(), name)
        has_line(text, own)
        lacks(values(text, "row", "line"), str(TAGS[other]))
        eq(values(text, "callee", "name")[0], "step", "the imported callee")


def test_code_that_cannot_be_probed():
    for name, reason in (("first_in_init", "init code, which was freed"),
                         ("only_in_init", "init_host is init code"),
                         ("uninstrumented", "kprobes blacklist"),
                         ("listed", "kprobes blacklist")):
        contains(refusal("-k", module(), name), reason)


def test_clones_are_one_function():
    text = plan("-k", module(), "cloned")
    symbols = values(text, "code", "symbol")
    eq(sorted(symbols), ["cloned.constprop.0", "cloned.constprop.1"])
    eq(plan("-k", module(), f"my_mod:{symbols[0]}"), text, "by a clone's name")


def test_copies_are_grouped_by_origin_not_by_name():
    path = ktap.scratch() / "my-mod.ko"
    run("objcopy", "--redefine-sym", "cloned.constprop.0=cloned.llvm.123",
        "--redefine-sym", "cloned.constprop.1=unrelated", module(), path)
    eq(sorted(values(plan("-k", path, "cloned"), "code", "symbol")),
       ["cloned.llvm.123", "unrelated"])


def test_cold_part_belongs_to_its_function():
    for path in module(), split(module())[0]:
        text = plan("-k", path, "rarely_cold")
        eq(values(text, "code", "symbol"), ["rarely_cold", "rarely_cold.cold"])
        eq(values(text, "site", "does"), ["entry"])


def test_twins():
    for path in module(), module("clang"):
        eq(refusal("-k", path, "twin").split()[-2:],
           ["my_mod:twin@module.c", "my_mod:twin@twin.c"], "the candidates")
        has_line(plan("-k", path, "twin@module.c"), "first_twin")
        has_line(plan("-k", path, f"twin@{SOURCES}/twin.c"), "second_twin")
        has_line(plan("-k", path, "twin@./lookup/twin.c"), "second_twin")
        contains(refusal("-k", path, "twin@win.c"), "my_mod:twin@twin.c")


def test_twins_without_debug_information():
    stripped, _ = split(module())
    contains(refusal("-k", stripped, "twin"), "my_mod:twin@twin.c")
    first, second = (values(plan("-k", stripped, f"twin@{file}"), "code", "delta")
                     for file in ("module.c", "twin.c"))
    check(first != second, "both files give one function")


def test_only_inlined():
    for path in module(), module("clang"), module("gcc", "-gdwarf-4"):
        text = plan("-k", path, "only_inlined")
        has_line(text, "inlined")
        eq(sorted(values(text, "code", "symbol")), ["first_host", "second_host"])
        contains(" ".join(values(text, "note", "text")), "init_host is init")
        eq(sorted(values(plan("-k", path, "in_header"), "code", "symbol")),
           ["first_host", "third_host"], "the hosts in both files")
        has_line(plan("-k", path, "abc"), "short_name")


def test_type_units_before_the_others():
    """The compiler and lld put their sections first; GNU ld puts them last."""
    path = ktap.scratch() / "my-mod.ko"
    run("gcc", "-O2", "-g", "-fno-pic", "-fdebug-types-section", "-DSALT=1", "-xc",
        "-fno-asynchronous-unwind-tables", "-c", "-o", path, "-", cwd=SOURCES,
        input='struct typed { int a; } typed;\n#include "module.c"\n')
    has_line(plan("-k", path, "only_inlined"), "inlined")


def test_every_packing_and_spelling_gives_the_same_plan():
    want = plan("-k", module(), "my_mod:first_host")
    data, work = module().read_bytes(), ktap.scratch()
    (work / "a.ko.gz").write_bytes(gzip.compress(data))
    (work / "a.ko.xz").write_bytes(lzma.compress(data))
    run("zstd", "-q", module(), "-o", work / "a.ko.zst")
    (work / "frames.ko.zst").write_bytes(b"".join(
        run("zstd", input=part, text=False).stdout
        for part in (data[:1000], data[1000:])))
    for form in "zlib", "zlib-gnu":
        run("objcopy", f"--compress-debug-sections={form}", module(),
            work / f"{form}.ko")
    inlined = plan("-k", module(), "my_mod:only_inlined")
    for path in sorted(work.iterdir()):
        eq(plan("-k", path, "my-mod:first_host"), want, path.name)
        eq(plan("-k", path, "my-mod:only_inlined"), inlined, path.name)
    for target in ("first_host", " my-mod : first_host\r", "first_host()",
                   "my-mod.ko:first_host", "first_host@module.c"):
        eq(plan("-k", module(), target), want, repr(target))


def test_separate_debug_file_of_a_module():
    want = plan("-k", module(), "first_host")
    stripped, debug = split(module())
    contains(refusal("-k", debug, "first_host"), "holds no code")
    eq(plan("-k", debug, "-k", stripped, "first_host"), want, "both named")
    debug = shutil.move(debug, stripped.parent)
    eq(plan("-k", stripped, "my-mod:first_host"), want, "the module named")
    run("xz", stripped)
    eq(plan("-k", debug, "my-mod:first_host"), want, "the debug file named")


def plan_on(files, *args):
    """Plan in a mount namespace in which these paths have these contents."""
    if run("unshare", "-rm", "true", status=None).returncode:
        ktap.skip("mount namespaces are not allowed here")
    script, emptied = ["set -e"], set()
    for path, content in files.items():
        source = ktap.scratch() / "file"
        source.write_bytes(content)
        top = next((top for top in ("/boot", "/sys/kernel", "/usr/lib/debug")
                    if path.startswith(top)), None)
        if not top:
            script.append(f"mount --bind {source} {path}")
            continue
        if not os.path.isdir(top):
            ktap.skip(f"there is no {top} to mount on")
        if top not in emptied:
            script.append(f"mount -t tmpfs empty {top}")
        emptied.add(top)
        script.append(f"install -D {source} {path}")
    return run("unshare", "-rm", "sh", "-c", "\n".join(script) + '\nexec "$@"',
               "sh", ktap.TOOL, "plan", *args).stdout


@functools.cache
def kernel():
    """Where its code lies is all that makes a file a kernel."""
    path = ktap.scratch() / "vmlinux"
    run("ld", "--build-id", "-e", "0", "-Ttext-segment=0xffffffff81000000",
        "--unresolved-symbols=ignore-all", "-o", path,
        module("gcc", "-mcmodel=kernel"))
    return path


def test_packed_kernel_with_a_separate_debug_file():
    """As SUSE installs them."""
    want = plan("-k", kernel(), "kernel:first_host")
    code, debug = (path.read_bytes() for path in split(kernel()))
    notes = ktap.scratch() / "notes"
    run("objcopy", "-O", "binary", "-j", ".note.gnu.build-id", kernel(), notes)
    release = os.uname().release
    for (suffix, packer), place in itertools.product(
            (("gz", gzip), ("xz", lzma)),
            (f"boot/vmlinux-{release}", f"usr/lib/modules/{release}/vmlinux")):
        files = {f"/boot/vmlinux-{release}.{suffix}": packer.compress(code),
                 f"/usr/lib/debug/{place}.debug": debug,
                 "/sys/kernel/notes": notes.read_bytes()}
        eq(plan_on(files, "kernel:first_host"), want, f"{suffix} and {place}")

    files = {"/boot/vmlinux-other.gz": gzip.compress(code),
             "/usr/lib/debug/boot/vmlinux-other.debug": debug}
    for path in files:
        eq(plan_on(files, "-k", path, "kernel:first_host"), want, path)


def test_debug_package_of_each_distribution():
    alma = 'ID="almalinux"\nID_LIKE="rhel centos fedora"'
    for system, release, package in (
            ("ID=debian", "6.1.0-9-amd64", "linux-image-6.1.0-9-amd64-dbg"),
            ("ID_LIKE=debian\nID=ubuntu", "6.8.0-31-generic",
             "linux-image-6.8.0-31-generic-dbgsym"),
            ('ID=linuxmint\nID_LIKE="ubuntu debian"', "6.8.0-31-generic",
             "linux-image-6.8.0-31-generic-dbgsym"),
            ("ID=fedora", "6.8.5-301.fc40.x86_64",
             "kernel-debuginfo-6.8.5-301.fc40.x86_64"),
            (alma, "5.14.0-427.el9.x86_64+debug",
             "kernel-debug-debuginfo-5.14.0-427.el9.x86_64"),
            (alma, "4.18.0-553.rt7.342.el8.x86_64",
             "kernel-rt-debuginfo-4.18.0-553.rt7.342.el8.x86_64"),
            ('ID="ol"\nID_LIKE="fedora"', "5.15.0-3.el9uek.x86_64",
             "kernel-uek-debuginfo-5.15.0-3.el9uek.x86_64"),
            ("ID=debian", "4.18.0-553.el8_10.x86_64",
             "kernel-debuginfo-4.18.0-553.el8_10.x86_64"),
            ('ID="sles"\nID_LIKE="suse"', "5.14.21-150500.55.39-default",
             "kernel-default-debuginfo for 5.14.21-150500.55.39"),
            ('ID="opensuse-leap"\nID_LIKE="suse opensuse"', "6.4.0-1-azure",
             "kernel-azure-debuginfo for 6.4.0-1"),
            ("ID=arch", "6.9.1-arch1-1", "the debug package of Linux 6.9.1-arch1-1")):
        path, info = ktap.scratch() / "my-mod.ko", ktap.scratch() / "modinfo"
        info.write_text(f"name=my_mod\0intree=Y\0vermagic={release} SMP\0")
        run("objcopy", "--strip-debug", f"--update-section=.modinfo={info}",
            module(), path)
        text = plan_on({"/etc/os-release": f"{system}\n".encode()}, "-k", path,
                       "first_in_text")
        eq(values(text, "note", "text")[0].partition(": install ")[2], package)


def test_debug_file_of_another_build():
    stripped, _ = split(module())
    _, other = split(module(salt=2))
    messages = [refusal("-k", stripped, "-k", other, "first_host")]
    shutil.move(other, stripped.parent)
    messages.append(refusal("-k", stripped, "first_host"))
    for message in messages:
        contains(message, build_id(module()))
        contains(message, build_id(module(salt=2)))

    stripped, _ = split(program())
    message = refusal("-k", program(salt=2), f"{stripped}:plain")
    contains(message, build_id(program()))
    contains(message, build_id(program(salt=2)))


def test_file_that_no_target_uses():
    other = ktap.scratch() / "other.ko"
    other.write_bytes(re.sub(rb"name=my.mod", b"name=second",
                             module(salt=2).read_bytes()))
    both = "-k", module(), "-k", other
    contains(refusal(*both, "my_mod:first_host"),
             f"-k {other} is the file of module second")
    eq(values(plan(*both, "my_mod:first_host", "second:third_host"),
              "function", "object"), ["my_mod", "second"])
    contains(refusal("-k", other, f"{program()}:plain"), "module second")
    contains(refusal("-k", program(salt=2), f"{program()}:plain"),
             build_id(program(salt=2)))
    stripped, debug = split(program())
    has_line(plan("-k", debug, f"{stripped}:plain"), "plain")
    has_line(plan("-k", program(), "plain"), "plain")


def test_unknown_compression():
    path = ktap.scratch() / "my-mod.ko"
    run("objcopy", "--compress-debug-sections", module(), path)
    data = bytearray(path.read_bytes())
    for offset in re.findall(r" \.debug_(?:info|str) +PROGBITS +\w+ (\w+) .*C",
                             run("readelf", "-SW", path).stdout):
        data[int(offset, 16)] = 99  # ch_type
    path.write_bytes(data)
    contains(values(plan("-k", path, "first_host"), "note", "text")[0],
             "unknown compression")
    contains(refusal("-k", path, "only_inlined"), "unknown compression")


def test_line_table_that_libdw_rejects():
    path, table = ktap.scratch() / "my-mod.ko", ktap.scratch() / "table"
    table.write_bytes(b"\xff" * module().stat().st_size)
    run("objcopy", f"--update-section=.debug_line={table}", module(), path)
    text = plan("-k", path, "first_in_text")
    eq(values(text, "callee", "name"), ["step", "step"])
    for message in (values(text, "note", "text")[0],
                    refusal("-k", path, "only_inlined")):
        contains(message, "line table of my_mod cannot be read")


def test_one_rejected_line_table_among_good_ones():
    work = ktap.scratch()
    (work / "table").write_bytes(b"\xff" * 4096)
    (work / "bare.c").write_text("int bare(int x) { return x + 1; }")
    run("gcc", "-O2", "-c", "bare.c", cwd=work)
    run("gcc", "-O2", "-g", "-fno-pic", "-DSALT=1", "-c", SOURCES / "module.c",
        SOURCES / "twin.c", cwd=work)
    run("objcopy", "--update-section=.debug_line=table", "twin.o", cwd=work)
    for objects in "module.o twin.o", "twin.o module.o":
        run("ld", "-r", "--build-id", "-o", "m.ko", *objects.split(), "bare.o", cwd=work)
        for target in "in_header", "in_header@shared.h":
            contains(refusal("-k", work / "m.ko", target), "cannot be read")
    notes = values(plan("-k", work / "m.ko", "third_host", "bare"), "note", "text")
    contains(notes[0], "cannot be read")
    contains(notes[1], "without -g")


def test_no_debug_information():
    text = plan("-k", split(module())[0], "first_in_text")
    eq(values(text, "function", "nodebug"), ["1"])
    eq(values(text, "callee", "name"), ["step", "step"])
    contains(values(text, "note", "text")[0], "lines are missing")
    text = plan(f"{split(program())[0]}:plain")
    eq(values(text, "callee", "name"), ["puts"], "the callee through the PLT")
    contains(values(text, "note", "text")[0], "package")


def test_callees_through_the_got():
    for cc in "g++", "clang++":
        text = plan(f"{program(cc, '-fno-plt')}:plain")
        eq(values(text, "callee", "name"), ["puts"], cc)


def test_offset_of_a_member_is_no_address():
    path = ktap.scratch() / "members"

    def build(offset):
        run("gcc", "-O2", "-g", "-pie", "-fPIE", "-xc", "-", "-o", path, input=f"""
            struct ops {{ char before[{offset}]; int (*call)(void); }};
            int calls(struct ops *ops) {{ return ops->call() + 1; }}
            int jumps(struct ops *ops) {{ return ops->call(); }}
            int rand(void);
            int main(void) {{ return rand(); }}""")
        return re.search(r"^(\w+) .* rand@", run("readelf", "-rW", path).stdout,
                         re.M)[1]

    slot = build(4096)
    eq(build(f"0x{slot}"), slot, "the slot of rand()")
    for name in "calls", "jumps":
        eq(values(plan(f"{path}:{name}"), "callee", "name"), ["(indirect)"], name)


def test_unknown_names():
    contains(refusal("-k", module(), "frist_host"), "did you mean first_host")
    contains(refusal("-k", module(), "step"), "only calls it")
    contains(refusal("-k", module(), "blacklist"), "is data")
    contains(refusal(f"{program()}:totl"), "did you mean shop::Cart::total")
    contains(refusal("no-such-module:f"), "no_such_module is not loaded")
    contains(refusal("m" * 5000 + ":f"), "is not loaded")


def test_bad_targets():
    for target, cause in (("my_mod:", "names no function"),
                          (":f", "nothing before its colon"),
                          ("f@", "no file"),
                          ("first_host:12", "names a line"),
                          ("./shop", "./shop:FUNCTION"),
                          ("f" * 10000, "limit")):
        done = ktap.tool("plan", "-k", module(), target, status=None)
        check(done.returncode in (1, 2), f"status {done.returncode}")
        contains(done.stderr, cause)


def test_bad_files():
    work = ktap.scratch()
    data = module().read_bytes()
    (work / "text").write_text("This is no ELF file. " * 10)
    (work / "short").write_bytes(data[:len(data) // 2])
    (work / "short.gz").write_bytes(gzip.compress(data)[:500])
    (work / "short.zst").write_bytes(
        run("zstd", input=data, text=False).stdout[:500])
    (work / "arm").write_bytes(data[:18] + b"\xb7" + data[19:])
    os.mkfifo(work / "fifo")
    for name, cause in (("missing", "No such file"), ("text", "not an ELF"),
                        ("short", "truncated"), ("short.gz", "short.gz"),
                        ("short.zst", "short.zst"),
                        ("arm", "not for x86-64"), ("fifo", "regular file")):
        contains(refusal("-k", work / name, "first_host"), cause)
    contains(refusal(f"{module()}:first_host"), "name it with -k")
    (work / "shop.gz").write_bytes(gzip.compress(program().read_bytes()))
    contains(refusal(f"{work}/shop.gz:plain"), "unpack it")


def test_cxx_names():
    for path in program(), program("clang++", "-no-pie", "-fno-pic"):
        for name, tag in (("plain", "plain"), ("parse", "parse"),
                          ("::parse", "parse"), ("shop::parse", "shop_parse"),
                          ("_ZN4shop5parseEi", "shop_parse"),
                          ("Cart::Cart", "constructor"),
                          ("add(int)", "add_int"),
                          ("shop::Cart::add(char const *)", "add_text"),
                          ("shop::Cart::total()", "total"),
                          ("shop::Cart::total() const", "total_const"),
                          ("Cart::operator<", "less"), ("hidden", "hidden"),
                          ("Cart::show", "method_inlined"),
                          ("hidden_inlined", "hidden_inlined")):
            has_line(plan(f"{path}:{name}"), tag)


def test_overloads_are_listed_as_targets():
    message = refusal(f"{program()}:add")
    first, second = (plan(line) for line in message.splitlines()[1:])
    has_line(first + second, "add_int")
    has_line(first + second, "add_text")


def test_templates():
    def entries(name):
        return values(plan(f"{program()}:{name}"), "site", "does").count("entry")

    eq(entries("twice"), 2)
    eq(entries("twice<double>"), 1)


def test_file_offsets():
    for path in (program(), program("clang++", "-no-pie", "-fno-pic"),
                 program("g++", "-shared", "-fPIC")):
        want = re.search(r"<plain> \(File Offset: (\w+)\):",
                         run("objdump", "-dF", path).stdout)[1]
        text = plan("./shop:plain", cwd=path.parent)
        eq(values(text, "code", "file_offset")[0], want)
        eq(values(text, "function", "object"), [str(path)])


def test_every_unit_of_a_program():
    path = ktap.scratch() / "units"
    for version in 4, 5:
        run("gcc", "-O2", f"-gdwarf-{version}", "-DSALT=1", "-shared", "-fPIC",
            "-o", path, "module.c", "twin.c", cwd=SOURCES)
        has_line(plan(f"{path}:twin@module.c"), "first_twin")
        has_line(plan(f"{path}:twin@twin.c"), "second_twin")


def test_code_that_the_linker_has_dropped():
    path = ktap.scratch() / "collected"
    kept = "int main(void) { return rand() + 1; }\n"

    def build(calls, first):
        dropped = "void dropped(void) {" + " rand();" * calls + " }\n"
        run("gcc", "-g", "-pie", "-fPIE", "-ffunction-sections", "-include",
            "stdlib.h", "-Wl,--gc-sections", "-xc", "-", "-o", path,
            input=dropped + kept if first else kept + dropped)

    for first in True, False:
        build(10, first)
        eq(values(plan(f"{path}:main"), "row", "line"), [str(1 + first)])
        build(2000, first)  # from address 0 to beyond main()
        contains(refusal(f"{path}:main"), "link without --gc-sections")


def test_debug_link():
    for compression, *flags in (["zlib"], ["zlib-gnu", "-Wl,--build-id=none"],
                                ["zlib", "-Wl,--build-id=none"]):
        stripped, debug = split(program("g++", *flags), compression)
        (stripped.parent / ".debug").mkdir()
        debug = shutil.move(debug, stripped.parent / ".debug")
        has_line(plan(f"{stripped}:plain"), "plain")
    with open(debug, "ab") as file:
        file.write(b"the checksum no longer fits")
    contains(plan(f"{stripped}:plain"), "nodebug=1")


def test_leftover_strings_are_no_debug_information():
    _, debug = split(program())
    path = debug.with_suffix("")
    run("objcopy", "--remove-section=.debug_info", program(), path)
    has_line(plan(f"{path}:plain"), "plain")


def test_split_dwarf():
    for cc, version in itertools.product(("g++", "clang++"), (4, 5)):
        work = ktap.scratch()
        run(cc, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-DSALT=1", "-c",
            SOURCES / "program.cc", cwd=work)
        run(cc, "-o", "shop", "program.o", cwd=work)
        text = plan(f"{work}/shop:add(int)")
        has_line(text, "add_int")
        eq(values(text, "function", "dir"), [str(work)], f"{cc} {version}")
        has_line(plan(f"{work}/shop:Cart::show"), "method_inlined")
        (work / "program.dwo").unlink()
        contains(values(plan(f"{work}/shop:plain"), "note", "text")[0], ".dwo")
        contains(refusal(f"{work}/shop:Cart::show"), ".dwo")


def test_versioned_symbol_means_the_current_version():
    work = ktap.scratch()
    (work / "versions").write_text("V1 {}; V2 {};")
    run("gcc", "-g", "-shared", "-fPIC", "-Wl,--version-script=versions", "-xc",
        "-", "-o", "lib.so", cwd=work, input="""
        int rand(void), getpid(void);
        __attribute__((symver("f@V1"))) int old(void) { return getpid(); }
        __attribute__((symver("f@@V2"))) int new(void) { return rand(); }""")
    run("strip", "-o", "stripped.so", "lib.so", cwd=work)
    for name in "lib.so", "stripped.so":
        eq(values(plan(f"{work}/{name}:f"), "callee", "name"), ["rand"], name)


def dwz(*programs):
    """Return a directory with the programs 0 and 1, and what they share."""
    work = ktap.scratch()
    for number, path in enumerate(programs):
        shutil.copy(path, work / str(number))
    run("dwz", "-m", "shared", "-r", "0", "1", cwd=work)
    return work


def test_dwz():
    work = dwz(program(), program(salt=2))
    has_line(plan(f"{work}/0:Cart::show"), "method_inlined")
    has_line(plan(f"{work}/1:add(int)"), "add_int")


def test_dwz_file_of_another_build():
    work = dwz(program(), program(salt=2))
    shared = work / "shared"
    shared.write_bytes(shared.read_bytes().replace(
        bytes.fromhex(build_id(shared)), bytes(20)))
    contains(values(plan(f"{work}/0:add(int)"), "note", "text"),
             f"lines are missing because {work}/0 needs the file shared, "
             "which is missing or of another build")
    shared.unlink()
    contains(refusal(f"{work}/0:Cart::show"), "needs the file shared")


def test_dwz_file_with_strings_alone():
    path = ktap.scratch() / "small"
    run("gcc", "-g", "-xc", "-", "-o", path, input="int main() { return 0; }")
    work = dwz(path, path)
    lacks(run("readelf", "-S", work / "shared").stdout, ".debug_info")
    eq(values(plan(f"{work}/0:main"), "row", "line"), ["1"])


def test_debuginfod():
    if "libdebuginfod.so.1" not in run("/sbin/ldconfig", "-p").stdout:
        ktap.skip("libdebuginfod is not installed")
    work, server = dwz(program(), program(salt=2)), ktap.scratch()
    stripped, debug = split(work / "0")
    for path in debug, work / "shared":
        folder = server / "buildid" / build_id(path)
        folder.mkdir(parents=True)
        shutil.move(path, folder / "debuginfo")
    has_line(plan(f"{stripped}:Cart::show", env={
        "DEBUGINFOD_URLS": f"file://{server}",
        "DEBUGINFOD_CACHE_PATH": str(ktap.scratch())}), "method_inlined")


def test_go_is_refused():
    path = ktap.scratch() / "shop"
    run("objcopy", "--add-section", f".note.go.buildid={SOURCES}/twin.c",
        program(), path)
    contains(refusal(f"{path}:plain"), "Go program")


def test_program_that_was_replaced_while_it_runs():
    path = ktap.scratch() / "waits"
    run("gcc", "-g", "-Wl,--build-id", "-xc", "-", "-o", path,
        input="#include <stdio.h>\nint main(void) { return getchar(); }\n")
    old = build_id(path)
    with subprocess.Popen([path], stdin=subprocess.PIPE) as process:
        os.replace(shutil.copy(program(), ktap.scratch()), path)
        text = plan("-p", process.pid, f"{path}:main")
    eq(values(text, "function", "build_id"), [old])
    eq(values(text, "function", "object"), [str(path)])
    eq(values(text, "function", "open"), [f"/proc/{process.pid}/exe"])


os.environ.pop("DEBUGINFOD_URLS", None)
ktap.main()
