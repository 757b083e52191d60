#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""--show, --if and --by as far as the plan, checked against real runs."""

import functools
import os
import pathlib
import re
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from placement import program, replay
from values import reader

HERE = pathlib.Path(__file__).parent / "values"
GCC, CLANG, NEW_CLANG = "gcc -O2 -fipa-cp-clone", "clang -O2", "clang-19 -O2"
UNOPTIMIZED = "gcc -O0", "clang -O0"
COMPILERS = (GCC, CLANG, *UNOPTIMIZED, "gcc -Os -gdwarf-2",
             "clang -O1 -gdwarf-4", "clang -O2 -fcf-protection", NEW_CLANG)


@functools.cache
def build(compiler, source="cases.c"):
    path = ktap.scratch() / "program"
    program.need(compiler.split()[0])
    debug = [] if "-g" in compiler else ["-g"]
    ktap.run(*compiler.split(), *debug, "-Wl,-z,now", "-o", path, HERE / source,
             HERE / "other.c", HERE / "third.c", "-lstdc++")
    return path


def shows(expressions):
    return [word for expression in expressions for word in ("--show", expression)]


def plan_text(compiler, names, *options, source="cases.c", status=0):
    done = ktap.tool("plan", *options, *(f"{build(compiler, source)}:{name}"
                                         for name in names.split()), status=status)
    return done.stderr if status else done.stdout


def plan(compiler, name, *options, **how):
    return replay.read_plan(plan_text(compiler, name, *options, **how))[0]


def check(name, want, compilers=COMPILERS, source="cases.c"):
    """`want` has each expression's value, or a list of them for several calls."""
    columns = [value if isinstance(value, list) else [value]
               for value in want.values()]
    for compiler in compilers:
        function = plan(compiler, name, *shows(want), source=source)
        ktap.eq(reader.read_calls(build(compiler, source), function),
                [dict(zip(want, row)) for row in zip(*columns)],
                f"{name} by {compiler}")


def refused(name, options, words, compiler=GCC, status=1, **how):
    message = plan_text(compiler, name, *options, status=status, **how)
    ktap.contains(message, words, f"the refusal of {options} by {compiler}")


def symbols(compiler, name):
    return " ".join(code["symbol"] for code in plan(compiler, name).codes)


def results(function):
    return ["result" in reader.site_lines(function, site)[0]
            for site in function.sites if "leave" in site.does]


def test_members_and_strings():
    check("members", {"node->name": "first one", "node->next->name": "second",
                      "node->tag": "abcd", "node->tag[1]": 98, "label": "label",
                      "node->port": 65000, "node->next": "pointer",
                      "node->next->next": None})
    check("members", {"node->whole": 0xfe03, "node->high": -2, "node->flag": 1,
                      "node->wide": 100000, "node->narrow": -3, "node->color": -2,
                      "node->ready": 1, "node->grid[1][2]": -6})
    check("members", {"node -> ids [1] . val": 8, "*position": 4096,
                      "position[1]": -9, "node[0].port": 65000, "$2": "label",
                      "node.next.whole": 50})


def test_registers_and_stack():
    check("scalars", {"c": -3, "s": 65535, "i": -70000, "l": 2**64 - 1, "b": 1,
                      "color": 5, "seventh": -7, "eighth": 2**40})


def test_structures_passed_and_returned_by_value():
    check("by_value", {"m.count": 33, "big.c": 6, "user.val": 1000, "last": 77})
    check("by_value", {"h.low": -1, "h.high": 2}, [GCC, *UNOPTIMIZED])
    refused("by_value", ["--show", "$return.a"], "result register")


def test_argument_is_read_before_it_is_assigned_or_stored():
    check("assigned", {"n": 1})
    check("assigned", {"m": 2}, [GCC, *UNOPTIMIZED])
    check("swapped", {"a": 1, "b": 2}, [GCC, *UNOPTIMIZED])
    refused("swapped", ["--show", "a"], "assigned", CLANG)
    check("addressed", {"n": 12})
    check("ignoring", {"n": 14})


def test_argument_that_callers_do_not_pass_is_refused():
    check("ignoring", {"unused": 13}, [GCC, *UNOPTIMIZED])
    refused("ignoring", ["--show", "unused"], "optimised it out", CLANG)
    check("overwriting", {"n": 17}, [GCC, *UNOPTIMIZED])
    refused("overwriting", ["--show", "n"], "assigned", CLANG)


def test_bit_field_without_a_name_takes_a_register():
    check("after_gap", {"n": 19}, [GCC])
    refused("after_gap", ["--show", "n"], "prologue", UNOPTIMIZED[0])


def test_other_calling_convention():
    check("foreign", {"first": 15, "second": 16}, [GCC])
    for compiler in UNOPTIMIZED:
        refused("foreign", ["--show", "first"], "prologue", compiler)


def test_structure_defined_in_another_unit():
    check("declared", {"h->secret": 42, "no": None})
    refused("declared", ["--show", "no->x"], "does not define")
    refused("declared", ["--show", "two->value"], "several different definitions")


def test_clones():
    ktap.contains(symbols(GCC, "cloned"), "cloned.constprop")
    check("cloned", {"n": [21, 22]})
    check("cloned", {"constant": [3, 3], "$return": [66, 69]}, [GCC, *UNOPTIMIZED])
    refused("cloned", ["--show", "constant"], "assigned", CLANG)
    ktap.contains(symbols(GCC, "unheeded"), ".isra")
    check("unheeded", {"n": [31, 32]})
    for compiler in GCC, CLANG:
        refused("unheeded", ["--show", "unused"], "cannot read unused", compiler)
    refused("unheeded", ["--show", "h->high"], "in unheeded.")


def test_part_that_an_inlined_head_calls():
    ktap.contains(symbols(GCC, "split"), "split.part")
    check("split", {"n": [1, -1, -2], "size": [10, 20, 30],
                    "$return": [0, -28, -28]}, [GCC, *UNOPTIMIZED])


def test_inlined_copies():
    want = {"n": [9, 40], "node->whole": [0xfe03, 50]}
    check("copied", want, [GCC, *UNOPTIMIZED])
    refused("copied", ["--show", "node"], "inlined into host", CLANG)
    check("overwritten", {"b": [0, 1]}, [GCC])
    refused("overwritten", ["--show", "a"], "no location")
    # gcc may schedule the addition before the point at which the copy begins.
    done = ktap.tool("plan", "--show", "large->a", f"{build(GCC)}:bumped", status=None)
    if "moved a store" not in done.stderr:
        check("bumped", {"large->a": 70}, [GCC])
    check("lent", {"n": [0, 1]}, UNOPTIMIZED)
    refused("lent", ["--show", "n"], "stack slot")
    refused("copied", ["--show", "$return"], "it is inlined")
    ktap.eq(set(results(plan(GCC, "copied"))), {False})


def test_classes():
    def check_cc(name, want, compilers=COMPILERS):
        check(name, want, compilers, "cases.cc")

    check_cc("Shape::grow", {"this->left": 1, "this->right": 4, "this->shadowed": 7,
                             "this->total": 8, "by": 9, "other.both": 5})
    check_cc("make", {"seed": 10}, [GCC, CLANG])
    check_cc("twice<short>", {"n": -11})
    for expression, words in (("this->both", "more than one base"),
                              ("this->shared", "virtual base"),
                              ("this->count", "no member 'count'")):
        refused("Shape::grow", ["--show", expression], words, source="cases.cc")
    # The address for the result comes first, which takes knowing the class.
    refused("make", ["--show", "seed"], "prologue", "gcc -O0", source="cases.cc")


def test_without_debug_information():
    bare = "gcc -O2 -fipa-cp-clone -g0"
    check("scalars", {"$4": -1, "$6": 5}, [bare])
    refused("scalars", ["--show", "c"], "only $1 to $6", bare)
    refused("scalars", ["--show", "$return"], "no debug information", bare)
    refused("members", ["--show", "$1->port"], "type of $1", bare)
    refused("cloned", ["--show", "$1"], "a clone", bare)


def test_return_values():
    check("members", {"$return": 65000 + 108 + 4096 + 1})
    check("naming", {"$return": "some"})
    check("small", {"$return": 255})
    check("tail", {"$return": 17}, UNOPTIMIZED)
    refused("tail", ["--show", "$return"], "tail jump")
    for compiler in GCC, CLANG, NEW_CLANG:
        refused("unheeded", ["--show", "$return"], "dropped the result", compiler)
    for compiler in CLANG, NEW_CLANG:
        refused("steady", ["--show", "$return"], "dropped the result", compiler)
    check("private", {"$return": 24}, [GCC, NEW_CLANG])


def test_errors_are_looked_for_without_any_option():
    for name, want in (("members", ("signed", "4")), ("scalars", ("signed", "8")),
                       ("naming", (None, None)), ("small", (None, None)),
                       ("nothing", (None, None))):
        function = plan(GCC, name)
        fields, = reader.lines(function, "function")
        ktap.eq((fields.get("returns"), fields.get("returns_size")), want, name)
        ktap.eq(any(results(function)), bool(want[0]), f"results of {name}")
    ktap.eq(results(plan(GCC, "tail")), [False, True], "the jump and the return site")
    ktap.eq(set(results(plan(GCC, "unheeded"))), {False})


def test_what_is_no_value_is_refused():
    for expression, words in (
            ("node->nme", "node has no member 'nme'; it has tag, name, next, port, "
                          "whole, low, high, flag,"),
            ("node->ids[0]", "whole structure; name one of its members: val"),
            ("node->grid[1]", "whole array"), ("node->grid[2][0]", "no element 2"),
            ("node->weight", "floating-point"), ("node->opaque[0]", "void"),
            ("node->port->x", "node->port is neither"),
            ("position[2000000000]", "too far"),
            ("node" + "->next" * 9, "at most 8"),
            ("nod", "no target has 'nod': members has node, label, position")):
        refused("members", ["--show", expression], words)
    refused("nothing", ["--by", "$return"], "no parameters and returns nothing")


def test_conditions():
    for condition, op, key, want in (
            ("node->port>=0x10", "ge", "number", 16),
            ("node->port = -1", "eq", "number", 65535),
            ("node->whole & 0x80000000", "and", "number", -2**31),
            ("node->whole<0644", "lt", "number", 0o644),
            (" $return == -ENOSPC ", "eq", "number", -28),
            ("$return != - ERESTARTSYS", "ne", "number", -512),
            ("node->color <= BLUE", "le", "number", -2),
            ("node->ready == true", "eq", "number", 1),
            ("label[0] > 'a'", "gt", "number", 97),
            ("node->next != NULL", "ne", "number", 0),
            ('label == "a b%\\n&&"', "eq", "string", "a b%\n&&"),
            ("label == ''", "eq", "string", ""),
            ("label != slow.log", "ne", "string", "slow.log")):
        test, = reader.lines(plan(GCC, "members", "--if", condition), "test")
        if key == "number":
            want = hex(want % 2**64) if want else "0"
        ktap.eq((test["text"], test["op"], test[key]), (condition.strip(), op, want))
    for condition, words in (
            ("label < a", "== or !="), ("label == NULL", "by its text"),
            ('label == "a', "closing quote"), ("label == " + "x" * 64, "63 bytes"),
            ("label =~ foo", "as it is"), ("label == a or label == b", "as it is"),
            ('label == "\\x41"', "backslash"), ('label == "a" "b"', "closing quote"),
            ("node->tag == abcde", "4 bytes"), ("node == 4096", "== 0 or != 0"),
            ("node->port == 65536", "16 unsigned bits"),
            ("node->narrow > 16", "5 signed bits"), ("node->port == 08", "not a number"),
            ("node->color == PINK", "enumerator")):
        refused("members", ["--if", condition], words)


def test_misuse():
    nine = [f"position[{i}]" for i in range(9)]
    for options, words in (
            (["--show", ""], "must start with"), (["--show", "$7"], "$1 to $6"),
            (["--show", "node-"], "redirection"), (["--show", "a,b"], "not one"),
            (["--show", "node->"], "must follow"), (["--show", "a[b]"], "an index"),
            (["--if", "node"], "EXPR OP VALUE"), (["--if", "node =="], "no value"),
            (["--if", "a > 1 && b > 2"], "repeat --if"),
            (["--if", 'a == "x" || a == "y"'], "repeat --if"),
            (["--by", "a", "--by", "b"], "only once"), (shows(nine), "at most 8"),
            (["--if", "a > 1"] * 9, "at most 8 times")):
        refused("members", options, words, status=2)
    ktap.contains(ktap.tool("record", "--drill=1", "--if", "$return < 0", "f",
                            status=2).stderr, "callees end first")
    for option, text in ("--show", "n"), ("--by", "n"), ("--if", "n > 1"):
        ktap.contains(ktap.tool("start", "--plan", "saved", option, text,
                                status=2).stderr, f"{option} cannot change a saved plan")


def test_an_expression_is_read_once():
    function = plan(GCC, "members", "--if", "node -> port > 1", "--by", "node->port",
                    "--show", "node.port", "--if", "node->port < 9")
    value, = reader.lines(function, "value")
    ktap.eq((value["text"], value["show"], value["by"]), ("node->port", "1", "1"))
    ktap.eq([test["value"] for test in reader.lines(function, "test")], ["0", "0"])


def test_expression_applies_to_the_targets_that_have_its_name():
    text = plan_text("gcc -O0", "members addressed nothing",
                     "--within", f"{build('gcc -O0')}:host", "--if", "n > 1",
                     "--show", "label", "--show", "$return")
    ktap.eq([[value["text"] for value in reader.lines(function, "value")]
             for function in replay.read_plan(text)],
            [["label", "$return"], ["n", "$return"], [], ["n"]])


SAVED = (HERE / "values.plan").read_text()


def test_saved_plan_is_written_as_it_was_read():
    table = ktap.tool("table", "--plan", "-", input=SAVED.encode(), text=False).stdout
    ktap.contains(table.decode("latin-1"), SAVED[SAVED.index("linetimes-plan"):])


def test_damaged_plan_is_refused():
    for old, new, words in (
            ("test text=n%20>%20-1 value=0", "test text=x value=5", "not defined"),
            ("source value=1 register=rsi", "source value=9 register=rsi", "not defined"),
            ("source value=1 register=rsi", "source value=0 register=rsi", "order"),
            ("source value=1 register=rsi", "source value=3 register=rsi", "no source"),
            ("source value=1 register=rsi\n", "", "lacks a 'source'"),
            ("register=rsi", "register=xmm0", "unknown word"),
            ("size=4 shift=3", "size=9 shift=3", "do not fit"),
            ("shift=3", "shift=30", "do not fit"), (" reads=8,-16,0", "", "do not fit"),
            ("reads=8,-16,0", "reads=" + "0," * 8 + "0", "more than 8"),
            ("op=ne", "op=lt", "only equal"), ("a%20b\n", "x" * 64 + "\n", "63 bytes"),
            ("return=1", "by=1", "only one"), ("returns_size=4", "returns_size=2", "error"),
            ("bytes=c3\n", "bytes=c3\nsource value=0 constant=1\n", "starts calls")):
        ktap.contains(SAVED, old)
        done = ktap.tool("table", "--plan", "-", input=SAVED.replace(old, new), status=1,
                         errors="replace")
        ktap.contains(done.stderr, words, new)


@functools.cache
def vmlinux():
    return next((ktap.fetch("vm/kernel", "6.1") / "root/usr/lib/debug")
                .glob("boot/vmlinux-*"))


def kernel_plan(*args):
    return replay.read_plan(ktap.tool("plan", "-k", vmlinux(), *args).stdout)


def offset_of(structure, member):
    layout = ktap.run("pahole", "-F", "dwarf", "-C", structure, vmlinux()).stdout
    return int(re.search(rf" {member};\s+/\* +(\d+)", layout)[1])


def test_file_name_in_vfs_write():
    program.need("pahole")
    want = [offset_of("file", "f_path") + offset_of("path", "dentry"),
            offset_of("dentry", "d_name") + offset_of("qstr", "name"), 0]
    function, = kernel_plan("--by", "file->f_path.dentry->d_name.name",
                            "--if", "count >= 4096", "--show", "$return", "vfs_write")
    name, count, result = reader.lines(function, "value")
    ktap.eq(name["reads"], ",".join(map(str, want)))
    ktap.eq([(value["type"], value["size"]) for value in (name, count, result)],
            [("string", "64"), ("unsigned", "8"), ("signed", "8")])
    site, *sources = reader.site_lines(function, function.sites[0])
    ktap.eq((site["does"], site["result"]), ("entry", "1"))
    ktap.eq(sources, [{"value": "0", "register": "rdi"},
                      {"value": "1", "register": "rdx"}])


def test_kernel_pointers_may_be_errors():
    ktap.eq([reader.lines(function, "function")[0].get("returns")
             for function in kernel_plan("do_filp_open", "fput")], ["pointer", None])


ktap.main()
