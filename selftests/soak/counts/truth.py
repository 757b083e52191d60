# SPDX-License-Identifier: GPL-2.0-only
"""How often each function and line of a project runs, by tools not our own."""

import collections
import json
import os
import re

import ktap


def gcov(project):
    """Map (file, function) to its calls, and to the count of each line."""
    program = project.build("gcc", "-O0", "--coverage")
    for path in program.parent.glob("*.gcda"):
        path.unlink()
    project.run(program)
    calls, lines = collections.Counter(), {}
    for answer in ktap.run("gcov", "--json-format", "--stdout",
                           *program.parent.glob("*.gcda")).stdout.splitlines():
        for file in json.loads(answer)["files"]:
            name = os.path.basename(file["file"])
            for function in file["functions"]:
                calls[name, function["name"]] += function["execution_count"]
            for line in file["lines"]:
                lines.setdefault(line.get("function_name"), {})[
                    name, line["line_number"]] = line["count"]
    return +calls, lines


def callgrind(project, compiler):
    """Map each (file, line) and function to the runs of its first instruction."""
    program, work = project.build(compiler, "-O0"), ktap.scratch()
    # valgrind 3.19 cannot read clang's debug information.
    ktap.run("strip", "-g", "-o", work / program.name, program)
    project.run(work / program.name, "valgrind", "--tool=callgrind",
                "--dump-instr=yes", "--dump-line=no", "--compress-pos=no",
                "--skip-plt=no", f"--callgrind-out-file={work}/out")
    # The line after "calls=" has the cost of the callee.
    text = re.sub(r"^calls=.*\n.*", "", (work / "out").read_text(), flags=re.M)
    runs = collections.Counter()
    for address, count in re.findall(r"^(0x\w+) (\d+)$", text, re.M):
        runs[int(address, 16)] += int(count)
    table = ktap.run("readelf", "-W", "--debug-dump=decodedline", program).stdout
    counts = {}
    for file, line, address in re.findall(r"^(\S+) +(\d+) +(0x\w+)", table, re.M):
        counts.setdefault((os.path.basename(file), int(line)),
                          runs[int(address, 16)])
    for address, name in re.findall(r"^(\w+) [tT] (\w+)$",
                                    ktap.run("nm", program).stdout, re.M):
        counts[name] = runs[int(address, 16)]
    return counts
