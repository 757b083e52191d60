#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""What a function is and what it is called, for each compiler and language."""

import functools
import lzma
import os
import re
import subprocess
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import ktap
from ktap import check, contains, eq, lacks, run
from placement import program, replay

WORK = "unsigned int work(int function, int line);\n"


def build(command, name, text):
    """Compile a text, whose first line is line 1."""
    program.need(command.split()[0])
    work = ktap.scratch()
    (work / name).write_text(text)
    run(*command.split(), "-g", "-o", "built", name, cwd=work)
    return work / "built"


def plan(*args):
    return replay.read_plan(ktap.tool("plan", *args).stdout)[0]


def lines(*args):
    return {row["name"] for row in plan(*args).rows}


def offered(*args):
    """The targets that a refusal suggests. Each must have a plan."""
    message = ktap.tool("plan", *args, status=1).stderr
    where = re.match(r"(\S+?:)?", args[-1])[0]
    targets = re.findall(r"^  (\S+:.*)|such as (\S+)$", message, re.M)
    targets = ["".join(groups) for groups in targets]
    if similar := re.search(r"did you mean (.*)\?", message):
        targets += [where + name for name in re.split(", | or ", similar[1])]
    check(targets, f"nothing is suggested: {message}")
    for target in targets:
        ktap.tool("plan", *args[:-1], target)
    return targets


def test_statement_in_another_file():
    text = WORK + """void drive(void) {
        work(1, 3);
#line 40 "grammar.y"
        work(1, 40);
#line 7 "generated.c"
        work(1, 7);
    }"""
    for compiler in "gcc -O0", "gcc -O2", "clang -O2":
        built = program.Program(compiler, "generated.c", text)
        eq(built.replay("drive", number=1).charged,
           {(line, line): 1 for line in (3, 40, 7)}, built)
        eq([(row["name"], row["file"]) for row in built.plan("drive").rows
            if "file" in row], [(40, "grammar.y")], built)


def test_callee_that_a_line_may_skip():
    for compiler in "gcc -O0", "gcc -O2", "clang -O2":
        path = build(compiler, "a.c", """int rand(void), getpid(void), getuid(void);
            int main(void) {
                if (rand()) getpid();
                return getuid() + 1;
            }""")
        eq(re.findall(r"callee name=(\w+) conditional=1",
                      ktap.tool("plan", f"{path}:main").stdout), ["getpid"], compiler)


def test_lto_in_another_directory():
    work = ktap.scratch()
    (work / "src").mkdir()
    (work / "obj").mkdir()
    (work / "src/a.c").write_text(
        "int rand(void);\nint main(void) {\nrand();\nrand();\nreturn rand() + 1; }")
    run("gcc", "-O2", "-g", "-flto", "-c", "a.c", cwd=work / "src")
    run("gcc", "-O2", "-g", "-flto", "../src/a.o", "-o", "p", cwd=work / "obj")
    check(lines(f"{work}/obj/p:main") >= {3, 4, 5}, "lines are missing")
    contains(ktap.tool("plan", f"{work}/obj/p:main").stdout, f" dir={work}/src ")


def test_a_section_for_each_basic_block():
    built = program.Program("clang -O2 -fbasic-block-sections=all", "a.c", WORK + """\
    __attribute__((noinline)) int route(int n) {
        if (n % 4 == 0)
            work(1, 4);
        return work(2, 5) + n;
    }
    void drive(void) { for (int i = 0; i < 8; i++) route(i); }""")
    done = built.replay("route")
    eq((done.calls, done.hits()[4], done.hits()[5]), (8, 2, 8))


def test_folded_functions():
    body = " __attribute__((noinline)) int %s(int n) {\nrand();\nreturn n + 3; }\n"
    path = build("gcc -O2 -fno-ipa-icf -ffunction-sections -fuse-ld=gold "
                 "-Wl,--icf=all", "a.c", "int rand(void);" + body % "width" +
                 body % "height" + "int main(int n) { return width(n) + height(n); }")
    for name, other, own in ("width", "height", {1, 2, 3}), ("height", "width", {4, 5, 6}):
        eq(lines(f"{path}:{name}"), own, name)
        contains(plan(f"{path}:{name}").notes[0], f"{name} and {other} share")


def test_virtual_destructor_counts_once():
    for compiler in "g++ -O0", "clang++ -O0", "g++ -O2 -fno-inline":
        built = program.Program(compiler, "a.cc", f'extern "C" {WORK}' + """\
        struct File {
            virtual ~File() {
                work(1, 4);
            }
        };
        extern "C" void drive() { for (int i = 0; i < 4; i++) delete new File; File f; }""")
        done = built.replay("File::~File", number=1)
        eq((done.calls, done.unwound, done.charged), (5, 0, {(4, 4): 5}), built)


def test_openmp_region():
    path = build("gcc -O1 -fopenmp", "a.c", """int pixels[4096];
        __attribute__((noinline)) void blur(void) {
        #pragma omp parallel for
            for (int i = 0; i < 4096; i++)
                pixels[i] /= 2;
        }
        int main(void) { blur(); }""")
    note, = plan(f"{path}:blur").notes
    contains(lines(note.split()[-1]), 5, "the lines of the region")


CXX = """#include <coroutine>
extern "C" int rand();
struct task { struct promise_type { task get_return_object() { return {}; } std::suspend_never initial_suspend() { return {}; } std::suspend_never final_suspend() noexcept { return {}; } void return_void() {} void unhandled_exception() {} }; };
task pump() {
    rand();
    co_await std::suspend_always{};
    rand();
}
__attribute__((target_clones("avx2", "default"))) int many(int n) {
    return rand() + n;
}
int main() {
    auto first = [] {
        rand();
    };
    auto second = [] {
        rand();
    };
    first(), second(), pump(), many(1);
}"""


@functools.cache
def cxx_builds():
    return [build(f"{cc} -std=c++20", "a.cc", CXX) for cc in ("g++", "clang++-19")]


def test_coroutine():
    for path in cxx_builds():
        function = plan(f"{path}:pump")
        called = {row["name"] for row in function.rows if "rand" in row["callees"]}
        eq(called, {5, 7}, "the lines that call rand()")
        contains(function.notes[0], "coroutine")
        lacks(str(function.codes), ".destroy")


def test_namesake_coroutines():
    work = ktap.scratch()
    for name in "a", "b":
        (work / f"{name}.cc").write_text("\n".join(CXX.splitlines()[:8]).replace(
            "task pump", "static task pump") + f" void {name}() {{ pump(); }}")
    run("g++", "-g", "-std=c++20", "-shared", "-fPIC", "a.cc", "b.cc", "-o", "so", cwd=work)
    for target in offered(f"{work}/so:pump") + [f"{work}/so:pump@b.cc"]:
        contains(lines(target), 7)


def test_helper_by_its_own_symbol():
    path = build("gcc", "a.c", 'int f(void) asm("pool.destroy");\n'
                 "int f(void) { return 0; } int main(void) { return f(); }")
    eq(lines(f"{path}:pool.destroy"), {2})


def test_target_clones():
    in_c = build("gcc", "a.c", "int rand(void);" + "\n" * 8 +
                 "\n".join(CXX.splitlines()[8:11]) + "int main() { many(1); }")
    for path in *cxx_builds(), in_c:
        eq(len(plan(f"{path}:many").codes), 2, "clones")
        contains(lines(f"{path}:many"), 10)


def test_lambda_by_its_line():
    for path in cxx_builds():
        for line in 13, 16:
            eq(lines(f"{path}:operator()@a.cc:{line}") & {14, 17}, {line + 1})
        eq(len(offered(f"{path}:operator()")), 2, "lambdas")


def test_rust():
    text = """mod index {
        pub struct Table(pub std::collections::HashMap<u32, u32>);
        impl Table {
            #[inline(never)]
            pub fn lookup(&self, key: u32) -> u32 {
                *self.0.get(&key).unwrap_or(&0)
            }
        }
    }
    fn main() { println!("{:?} {:?}", index::Table([(1, 2)].into()).lookup(1), "é"); }"""
    for flags in "", "-Csymbol-mangling-version=v0":
        path = build(f"rustc {flags}", "names.rs", text)
        for name in "Table::lookup", "index::Table::lookup", "names::index::Table::lookup":
            contains(lines(f"{path}:{name}"), 6, name)
        callees = [name for row in plan(f"{path}:names::main").rows
                   for name in row["callees"]]
        contains(callees, "names::index::Table::lookup")
        check(len(offered(f"{path}:lookup")) >= 2, "the library's lookup is missing")
        for name in "fmt", "new", "Table::lokup":
            offered(f"{path}:{name}")


def test_fortran_in_any_case():
    path = build("gfortran", "a.f90", """MODULE GRID
        CONTAINS
        SUBROUTINE RELAX
            CALL SLEEP(0)
        END SUBROUTINE
        END MODULE
        SUBROUTINE SOLVE
            USE GRID
            CALL RELAX
        END SUBROUTINE
        CALL SOLVE
        END""")
    for name, line in ("SOLVE", 9), ("solve", 9), ("Relax", 4), ("GRID::RELAX", 4):
        contains(lines(f"{path}:{name}"), line, name)
    contains(str(plan(f"{path}:solve").rows), "grid::relax")
    ktap.tool("plan", f"{cxx_builds()[0]}:MANY", status=1)


def test_minidebuginfo():
    path = build("gcc", "a.c", "static int inner(void) { return 1; }\n"
                 "int main(void) { return inner(); }")
    mini = path.with_name("mini")
    run("objcopy", "--only-keep-debug", path, mini)
    run("objcopy", "--strip-debug", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    run("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}", path)
    contains(lines(f"{path}:main"), "inner")


def waiting(*argv, **options):
    process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                               **options)
    process.stdout.read(1)
    return process


WAITS = '#include <unistd.h>\nint main(void) { char c; write(1, "x", 1); read(0, &c, 1); }'


def test_link_that_an_upgrade_has_repointed():
    work = ktap.scratch()
    for version, text in ("1.0", "int f(void) { return 0; }"), ("1.1", "\nint f(void) { return 1; }"):
        build("gcc -shared -fPIC", "a.c", text).rename(work / f"libf.so.{version}")
    link = work / "libf.so.1"
    link.symlink_to("libf.so.1.0")
    with waiting(build("gcc", "a.c", WAITS), env={"LD_PRELOAD": link}) as process:
        link.unlink()
        link.symlink_to("libf.so.1.1")
        function = plan("-p", process.pid, f"{link}:f")
    eq([row["name"] for row in function.rows], [1], "the old library's lines")
    contains(function.notes[0], "libf.so.1.0")


def test_link_to_a_library_that_is_not_mapped():
    work = ktap.scratch()
    for name in "libssl3.so", "libssl.so.3.0":
        build("gcc -shared -fPIC", "a.c", "int f(void) { return 0; }").rename(work / name)
    (work / "libssl.so.3").symlink_to("libssl.so.3.0")
    with waiting(build("gcc", "a.c", WAITS), env={"LD_PRELOAD": work / "libssl3.so"}) as process:
        contains(ktap.tool("plan", "-p", process.pid, f"{work}/libssl.so.3:f").stdout,
                 f"object={work}/libssl.so.3.0 ")


def test_old_and_new_program_together():
    path = build("gcc", "a.c", WAITS)
    with waiting(path) as process:
        build("gcc", "a.c", "\n" + WAITS).replace(path)
        text = ktap.tool("plan", f"/proc/{process.pid}/exe:main", f"{path}:main").stdout
    eq([function.rows[0]["name"] for function in replay.read_plan(text)], [2, 3])


def test_program_that_no_path_leads_to():
    memory = os.memfd_create("waits")
    path = build("gcc", "a.c", WAITS)
    os.write(memory, path.read_bytes())
    with waiting(path) as deleted, \
         waiting(f"/proc/self/fd/{memory}", pass_fds=[memory]) as anonymous:
        path.unlink()
        for process in deleted, anonymous:
            for options in [], ["-p", process.pid]:
                eq(lines(*options, f"/proc/{process.pid}/exe:main"), {2})


def test_program_without_its_path():
    path = build("gcc", "a.c", WAITS)
    path = path.rename(path.with_name("my-server"))
    contains(ktap.tool("plan", "my-server:main", status=1,
                       env={"PATH": path.parent}).stderr, f"\n  {path}:main")


@functools.cache
def vmlinux():
    return next((ktap.fetch("vm/kernel", "6.1") / "root/usr/lib/debug")
                .glob("boot/vmlinux-*"))


def test_every_suggestion_in_the_kernel_works():
    eq(offered("-k", vmlinux(), "sys_fsync")[0], "__x64_sys_fsync")
    for name in ("do_syscall_64", "bsearch", "m_start",
                 "vfs_reed", "init_once", "block:block_rq_issue"):
        offered("-k", vmlinux(), name)
    contains(ktap.tool("plan", "-k", vmlinux(), "block:block_rq_issue",
                       status=1).stderr, "is a tracepoint")


def test_cases_from_an_included_file():
    rows = [row for row in plan("-k", vmlinux(), "x64_sys_call").rows
            if "__x64_sys_fsync" in row["callees"]]
    eq([os.path.basename(row["file"]) for row in rows], ["syscalls_64.h"])


os.environ.pop("DEBUGINFOD_URLS", None)
ktap.main()
