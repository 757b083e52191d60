# SPDX-License-Identifier: GPL-2.0-only
"""A little of everything, on both CPUs, with results that can be checked."""

import mmap
import os
import select
import signal
import socket
import time
import traceback

DATA = bytes(range(256)) * 64


def files(folder):
    os.mkdir(folder)
    for name in "ab":
        with open(f"{folder}/{name}", "wb") as file:
            file.write(DATA)
            os.fsync(file.fileno())
    os.rename(f"{folder}/b", f"{folder}/c")
    os.symlink("a", f"{folder}/link")
    os.chmod(f"{folder}/a", 0o600)
    assert sorted(os.listdir(folder)) == ["a", "c", "link"]
    for name in "link", "c", "a":
        with open(f"{folder}/{name}", "rb") as file:
            assert file.read() == DATA
        os.unlink(f"{folder}/{name}")
    os.rmdir(folder)


def network():
    with socket.create_server(("127.0.0.1", 0)) as server, \
         socket.socket() as client:
        client.connect(server.getsockname())
        with server.accept()[0] as peer, select.epoll() as poll:
            poll.register(peer, select.EPOLLIN)
            client.sendall(DATA)
            assert poll.poll()
            assert peer.recv(len(DATA), socket.MSG_WAITALL) == DATA
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.sendto(DATA[:999], udp.getsockname())
        assert udp.recv(9999) == DATA[:999]


def memory():
    with mmap.mmap(-1, 16 * len(DATA), mmap.MAP_PRIVATE) as area:
        area.write(16 * DATA)
        area.madvise(mmap.MADV_DONTNEED, 0, len(DATA))
        assert area[:] == bytes(len(DATA)) + 15 * DATA


def timers():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, 0.002)
    assert signal.sigwait([signal.SIGALRM]) == signal.SIGALRM
    time.sleep(0.01)


def work(cpu):
    os.sched_setaffinity(0, [cpu])
    files(f"/tmp/load{cpu}")
    files(f"/mnt/nfs/load{cpu}")
    network()
    os.sched_setaffinity(0, [0, 1])
    memory()
    timers()


def run():
    """Returns whether every result was right."""
    children = []
    for cpu in 0, 1:
        children.append(os.fork())
        if not children[-1]:
            try:
                work(cpu)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
    return [os.waitpid(child, 0)[1] for child in children] == [0, 0]
