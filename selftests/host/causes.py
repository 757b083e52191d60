# SPDX-License-Identifier: GPL-2.0-only
"""Made-up profiles with stacks, values, groups and errors."""

from profiles import MS, START_NS, straight, times


def frames(text, object="kernel"):
    """From "outer:12 inlined*:30 inner"; a star marks an inlined function."""
    result = []
    for word in reversed(text.split()):
        name, _, line = word.partition(":")
        frame = {"function": name.rstrip("*"), "object": object}
        if line:
            frame.update(file="fs/ext4/file.c", line=int(line))
        if name.endswith("*"):
            frame["inlined"] = True
        result.append(frame)
    return result


def stack(state, text, ms, count=100, **keys):
    if state == "work":
        keys["estimated"] = True
    return {"state": state, "frames": frames(text), "count": count,
            "total_ns": round(ms * MS), **keys}


def waker(comm, pid, text):
    return {"comm": comm, "pid": pid, "frames": frames(text)}


def group(value, calls, ms):
    """Of calls that each took this long."""
    name = {"value": value} if value else {"other": True}
    return {**name, "calls": calls, **times({round(ms * MS): calls})}


def explained(source, stacks, **measures):
    """100 calls. Line 12 has these stacks, and line 11 takes 10 ms in all."""
    def total(*states):
        return sum(s["total_ns"] for s in stacks if s["state"] in states)

    ns = total("sleep", "runq", "work") + measures.get("irq_ns", 0)
    profile = straight([("check();", MS // 10), (source, ns // 100)])
    function, = profile["functions"]
    absent = dict.fromkeys(["irq_ns", "softirq_ns", "spin_ns", "iowait_ns",
                            "throttled_ns"], 0)
    for owner in function, function["lines"][1]:
        owner.update(absent, sleep_ns=total("sleep"), runq_ns=total("runq"),
                     **measures)
    function["lines"][0].update(absent, stacks=[stack("work", "", 10, 10)])
    function["lines"][1]["stacks"] = stacks
    return profile


SCHEDULE = " schedule:6600 __schedule:6500 context_switch*:5200"
TTWU = " try_to_wake_up:4100"
SYSCALL = "entry_SYSCALL_64 do_syscall_64:80 ksys_write:637 vfs_write:584 "
LOCK = ("inode_lock*:758 down_write:1574 __down_write*:1315 "
        "rwsem_down_write_slowpath:1180 schedule_preempt_disabled:6660" +
        SCHEDULE)
UNLOCK = (" inode_unlock*:763 up_write:1626 __up_write*:1370 "
          "rwsem_wake.isra.0:1220 wake_up_q:1029 wake_up_process*:4350" + TTWU)


def lock():
    """A writer waits for a lock that backup releases in two places."""
    def woken(line):
        return waker("backup", 134, SYSCALL + "ext4_file_write_iter:700 "
                     f"ext4_dio_write_iter*:{line}" + UNLOCK)

    profile = explained("inode_lock(inode);", [
        stack("sleep", LOCK, 600, 60, waker=woken(590)),
        stack("sleep", LOCK, 370, 37, waker=woken(540)),
        stack("work", "inode_lock*:758 down_write:1574 osq_lock:140", 15, 15),
        stack("runq", LOCK, 5, 97)], spin_ns=15 * MS)
    profile["functions"][0]["slowest"] = [{
        "total_ns": 40 * MS, "sleep_ns": 39 * MS, "runq_ns": 0,
        "start_ns": START_NS, "pid": 7, "tid": 7, "comm": "writer", "cpu": 1,
        "values": {"iocb->ki_pos": "4096", "$return": "-28 (ENOSPC)"},
        "lines": [{"id": 1, "total_ns": 40 * MS}],
        "stacks": [stack("sleep", LOCK, 39, 1, id=1, waker=woken(590))]}]
    return profile


def fsync():
    """One line waits for its data, and then for the journal."""
    data = ("ext4_sync_file:151 file_write_and_wait_range:780 "
            "__filemap_fdatawait_range:524 wait_on_page_writeback:24 "
            "folio_wait_writeback:3040 folio_wait_bit:1450 "
            "folio_wait_bit_common:1300 io_schedule:8750" + SCHEDULE)
    journal = ("ext4_sync_file:170 ext4_fsync_journal*:120 "
               "jbd2_complete_transaction:800 jbd2_log_wait_commit:709" +
               SCHEDULE)
    wake = (" __wake_up:160 __wake_up_common_lock:138 __wake_up_common:107 "
            "autoremove_wake_function:420" + TTWU)
    end_io = ("__do_softirq:571 blk_complete_reqs:1100 scsi_end_request:540 "
              "blk_update_request:900 bio_endio:1560 ext4_end_bio:370 "
              "ext4_finish_bio:140 end_page_writeback:18 "
              "folio_end_writeback:1620 folio_wake_bit:1170 "
              "__wake_up_common:107 wake_page_function:1130" + TTWU)
    return explained("err = vfs_fsync(file, 0);", [
        stack("sleep", journal, 560, waker=waker(
            "jbd2/vda-8", 201, "ret_from_fork kthread:376 kjournald2:210 "
            "jbd2_journal_commit_transaction:1180" + wake)),
        stack("sleep", data, 400, waker=waker("softirq", 0, end_io)),
        stack("work", "ext4_sync_file:151 do_writepages:2490", 20, 20),
        stack("sleep", "", 10, 3, other=True)], iowait_ns=400 * MS)


def inlined():
    """Of a line's 22 inlined callees, the 17th has the time."""
    return explained("parse(buffer);", [
        stack("work", f"parse*:{100 + n} step{n}*:{200 + n}",
              780 if n == 17 else 10, 780 if n == 17 else 10)
        for n in range(1, 23)])


def files():
    """100 writes to three files, of which one is slow; 15 fail."""
    return straight(
        [("check();", MS // 10), ("write();", 99 * MS // 10)],
        by="file->name", conditions=["count >= 4096"],
        groups=[group("slow.log", 10, 91), group("a.log", 50, 1),
                group("b.log", 30, 1), group(None, 10, 1)],
        errors=[group("-28 (ENOSPC)", 10, 2), group("-5 (EIO)", 5, 1)])


def every_kind():
    return [lock(), fsync(), inlined(), files()]
