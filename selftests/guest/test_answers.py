#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""One "linetimes why" finds the function, the line and the cause."""

import contextlib
import json
import mmap
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import time

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import guest
import ktap
from guest import stack_ns
from ktap import check, contains, eq

BUSY = ktap.BUILD / "programs/busy"


class Answer(dict):
    def __init__(self, done, saved):
        text = saved.read_text()
        self.profile = json.loads(text)
        super().__init__(self.profile["answer"])
        self.report = done.stdout
        self.words = " ".join(self.report.split())
        self.check(len(self.report.splitlines()) <= 40, "it is too long")
        self.check(not re.search("ffff[0-9a-f]{12}", text), "it has an address")
        eq(ktap.tool("report", saved).stdout, self.report, "the saved answer")

    def check(self, condition, what):
        check(condition, f"{what}:\n{self.report}")

    def says(self, pattern):
        self.check(re.search(pattern, self.words), f"it does not say {pattern!r}")

    def line(self, function, callee=None):
        """The blamed line of that function, or the one with that callee below it."""
        for finding in self["findings"]:
            for line in finding["lines"]:
                below = {frame["function"] for stack in line["stacks"]
                         for frame in stack["frames"]}
                if re.fullmatch(function, line["function"]) and callee in {None, *below}:
                    self.says(f"{re.escape(line['file'])}:{line['line']} takes")
                    return line
        self.check(False, f"no line of {function} with {callee} is blamed")

    def check_wait(self, function, callee, *waker):
        line = self.line(function, callee)
        self.check(stack_ns(line["stacks"], "sleep", callee, waker=waker) >
                   line["total_ns"] / 2, f"{callee} is not mostly woken by {waker}")
        return line

    def paste(self, **variables):
        """Runs its last line in a shell, and returns the function that is measured."""
        guest.need_probes_after_returns()
        command = self.report.splitlines()[-1].replace(
            " record ", f" record {' '.join(guest.OPTIONS)} --format=json ", 1)
        done = ktap.run("sh", "-c", f"exec {command}", env={**os.environ, **variables})
        function, = guest.Profile(done.stdout).functions
        return function


def why(*args, before=(), **options):
    directory = ktap.scratch()
    directory.chmod(0o777)
    saved = directory / "why.json"
    return Answer(ktap.run(*before, ktap.TOOL, "why", "-o", saved, *args, **options), saved)


@contextlib.contextmanager
def slow(case, *modules):
    """Keeps a case of slow-case going, and yields its pids by name."""
    for name in modules:
        if ktap.run("modprobe", "--dry-run", name, status=None).returncode:
            ktap.skip(f"this kernel lacks {name}")
    with subprocess.Popen(["slow-case", case, "sh", "-c", "echo $(env); cat"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as task:
        yield dict(re.findall(r"(\w+)_PID=(\d+)", task.stdout.readline()))


@contextlib.contextmanager
def started(*argv):
    """A task that has said that it is ready."""
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as task:
        try:
            task.stderr.readline()
            yield task
        finally:
            task.kill()


def why_meanwhile(action, *args):
    """Does something once the tool has begun to watch."""
    saved = ktap.scratch() / "why.json"
    with subprocess.Popen([ktap.TOOL, "why", "-o", saved, *map(str, args)], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as tool:
        contains(tool.stderr.readline(), "measuring")
        action(tool)
        report, errors = tool.communicate(timeout=120)
    eq(tool.returncode, 0, f"status, after {errors}")
    return Answer(subprocess.CompletedProcess([], 0, report), saved)


def test_fsync_on_ext4_and_the_command_that_follows():
    with slow("fsync-ext4", "null_blk", "ext4") as pids:
        answer = why("-d", "1", "-p", pids["DATABASE"])
        journal = answer.check_wait("ext4_sync_file", "jbd2_log_wait_commit",
                                    "jbd2/nullb0-8", "jbd2_journal_commit_transaction")
        answer.check_wait("ext4_sync_file", "file_write_and_wait_range", "ext4_finish_bio")
        answer.says(r"Path to it __x64_sys_fsync ")
        answer.says("asleep in jbd2_log_wait_commit until jbd2/nullb0-8")
        measured = answer.paste()
    hottest = max(measured["lines"], key=lambda row: row.get("total_ns", 0))
    eq(hottest["line"], journal["line"], "the line that record finds")


def test_fsync_on_xfs():
    with slow("fsync-xfs", "null_blk", "xfs") as pids:
        answer = why("-d", "1", "-p", pids["DATABASE"])
        check(answer.paste()["calls"], "the command finds no calls in the module")
    answer.check_wait("xfs_file_fsync", "xlog_wait_on_iclog", "xlog_ioend_work")
    answer.check_wait("xfs_file_fsync", "file_write_and_wait_range", "xfs_end_io")


def test_writer_behind_an_inode_lock():
    with slow("inode-lock", "null_blk", "ext4") as pids:
        answer = why("-d", "1", "-p", pids["APP"])
    line = answer.check_wait("ext4_buffered_write_iter", "inode_lock", "backup")
    eq(line["callee"], "inode_lock")
    answer.says(rf"until backup \(pid {pids['BACKUP']}\) woke it from ext4_dio_write_iter")


def test_softirq_of_the_loopback():
    with slow("loopback"):
        answer = why("-d", "1", "--comm", "sender")
    # Receiving sends acknowledgements the same way, and takes nearly as long.
    finding = answer["findings"][0]
    line = finding["lines"][0]
    answer.check("__tcp_transmit_skb" in [step["function"] for step in finding["path"]] or
                 stack_ns(line["stacks"], "work", "__tcp_transmit_skb") > line["total_ns"] / 2,
                 "transmitting is not blamed")
    answer.says("The time: .* __x64_sys_sendto")
    answer.says(r"of the line is in softirqs \(estimate\)")
    ktap.near(sum(stack["total_ns"] for stack in answer["stacks"] + answer["idle"]),
              answer.profile["duration_ns"], percent=5, what="the time of the one task")


def test_slow_file_among_eight():
    with slow("eight-files", "null_blk", "ext4") as pids:
        answer = why("-d", "1", "-p", pids["APP"])
    answer.check_wait("ext4_sync_file", "file_write_and_wait_range", "interrupt")
    answer.says("Path to it __x64_sys_pwrite64 .* generic_write_sync ")


def test_writer_that_is_stuck_already():
    with slow("frozen", "null_blk", "ext4") as pids:
        answer = why("-d", "0.3", "-p", pids["WRITER"])
    eq(answer.line("vfs_write")["callee"], "file_start_write")
    answer.says(rf"100.0% of the time, .* in writer \(pid {pids['WRITER']}\).* asleep in "
                ".* It is stuck")


def check_cruncher(answer):
    line = answer.line("churn")
    eq((line["line"], answer["findings"][0]["task"]["comm"]),
       (guest.tags()["busy_churn"], "cruncher"))
    answer.says("sink = sink")


def test_hot_line_in_a_child_of_a_command():
    answer = why("-k", BUSY, "-k", BUSY.with_name("fexit"), "--", "sh", "-c",
                 f"'{BUSY}' 0 100; true")
    contains(answer["record"], f" -k {BUSY} {BUSY}:churn@")
    check_cruncher(answer)
    answer.says("Left out: .* for a child")
    # Under probes, each turn of the loop is a trap.
    eq(answer.paste(TURNS="2")["calls"], 100,
       "calls of the inlined function, not of its namesake")


def watch_idlers(count):
    with started(BUSY, str(count), str(100 + count)) as task:
        answer = why_meanwhile(lambda _: task.stdin.close(), "-d", "100", "-p", task.pid)
    check_cruncher(answer)
    eq(answer["tasks"], count + 2, "tasks")
    answer.says(r"Left out: .* waiting for work, \d+% on a futex, \d+% in poll")
    answer.says("The process ended after")
    whole = answer.profile["duration_ns"]
    answer.check(whole < 60e9, "it did not stop with the process")
    return answer


def test_idle_threads_a_new_thread_and_a_process_that_ends():
    watch_idlers(6)


def test_more_threads_than_get_events_of_their_own():
    watch_idlers(260)


def test_cgroup_with_a_task_that_joins_later():
    group = pathlib.Path("/sys/fs/cgroup/why/inner")
    # Cgroups get the perf_event controller along with the first other one.
    (group.parents[1] / "cgroup.subtree_control").write_text("+pids")
    group.mkdir(parents=True)

    def join_and_stop(tool):
        ktap.run("sh", "-c", f"echo $$ >{group}/cgroup.procs; exec {BUSY} 0 100")
        tool.send_signal(signal.SIGINT)

    try:
        with started(BUSY, "2", "0") as waiting, started(BUSY, "2", "0"):
            (group / "cgroup.procs").write_text(str(waiting.pid))
            answer = why_meanwhile(join_and_stop, "-d", "100", "-G", "why")
    finally:
        group.rmdir()
        group.parent.rmdir()
    if not guest.kernel_has("CGROUP_PERF"):
        answer.says("lacks the perf_event controller")
        eq(answer["tasks"], 3, "tasks")
        return
    check_cruncher(answer)
    eq(answer["tasks"], 3 + 2, "tasks")
    contains(answer["record"], " -G why ")


def test_nothing_slow():
    answer = why("--", "sh", "-c", "sleep 2; exit 3", status=3)
    eq(answer["findings"], [], "findings")
    answer.says("Nothing slow was found.* Left out: .* (on a timer.* for a child|"
                "for a child.* on a timer)")
    ktap.near(stack_ns(answer["idle"], "sleep", "do_nanosleep"), 2e9, percent=10,
              what="the time of the sleep")


def test_lost_events_are_counted():
    """Each mapping of code is an event with the file's path, so a long one fills a ring."""
    path = ktap.scratch().joinpath(*["d" * 250] * 15)
    path.parent.mkdir(parents=True)
    path.write_bytes(bytes(4096))
    cpus = os.sched_getaffinity(0)

    def overflow(tool):
        tool.send_signal(signal.SIGSTOP)
        os.sched_setaffinity(0, {min(cpus)})
        with open(path) as file:
            for _ in range(2000):
                mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()
        tool.send_signal(signal.SIGCONT)
        time.sleep(1)
        os.sched_setaffinity(0, cpus)
        tool.send_signal(signal.SIGINT)

    answer = why_meanwhile(overflow, "-d", "100", "-p", os.getpid())
    answer.check(answer["lost_events"] > 800, "too few events were lost")
    answer.says("events came too fast and got lost")


def test_without_root():
    paranoid = pathlib.Path("/proc/sys/kernel/perf_event_paranoid")
    usual = paranoid.read_text()
    program = shutil.copy(BUSY, "/tmp/busy")
    nobody = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
    paranoid.write_text("2")
    try:
        answer = why("--", program, "0", "100", before=nobody)
        refusal = ktap.run(*nobody, ktap.TOOL, "why", "-p", "1", status=1).stderr
    finally:
        paranoid.write_text(usual)
    check_cruncher(answer)
    answer.says("Only the programs' own code could be seen")
    contains(refusal, "run it as root")


def test_without_tracefs_and_debug_files():
    hide = ("mount -t tmpfs none /sys/kernel/debug; mount -t tmpfs none /usr/lib/debug; "
            'exec "$@"')
    with slow("inode-lock", "null_blk", "ext4") as pids:
        answer = why("-d", "1", "-p", pids["APP"],
                     before=["unshare", "-m", "sh", "-c", hide, "sh"])
    answer.says("Wakers are not known, because tracefs")
    if "line" not in answer["findings"][0]["lines"][0]:
        answer.says("its call of (rwsem_)?down_write.* The line is not known, because")
    answer.says("ext4_buffered_write_iter .* takes")


def test_subjects_that_are_not_there():
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        guest.refused("why", "-p", zombie.pid, words=[f"{zombie.pid} has ended already"])
    guest.refused("why", "-p", zombie.pid, status=2, words=["there is no process"])
    guest.refused("why", "--comm", "nobody", words=["no task is named nobody"])
    guest.refused("why", "--", "/missing", status=127, words=["cannot run /missing"])


guest.main()
