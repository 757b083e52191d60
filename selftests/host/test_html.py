#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-only
"""The HTML report, as Chromium shows it."""

import collections
import functools
import json
import os
import random
import sys

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../lib"))
import causes
import ktap
import profiles
from browser import Browser

browser = functools.cache(Browser)

HOSTILE = ("</script></style></title><img src=x onerror=alert(1)>\"'&amp;"
           "<!-- %s %n")
MS = 1000000


def edges_of(paths):
    """Edges from (count, path) pairs."""
    counts = collections.Counter()
    for count, path in paths:
        for step in zip([None, *path], [*path, None]):
            counts[step] += count
    return [{"from": a, "to": b, "count": n} for (a, b), n in counts.items()]


def function_of(paths, nr_lines):
    lines = [{"id": id, "line": 10 + id, "source": f"\tstep{id}();",
              "hits": sum(count * path.count(id) for count, path in paths)}
             for id in range(nr_lines)]
    for line in lines:
        line["total_ns"] = line["hits"] * 1000
    return {"name": "work", "object": "kernel", "file": "fs/work.c",
            "calls": sum(count for count, _ in paths), "lines": lines,
            "edges": edges_of(paths), "self_ns": 0,
            "total_ns": sum(line["total_ns"] for line in lines)}


def small_function():
    """Line 11 or, seldom, 12; then 13. Lines 14 to 19 never run."""
    function = function_of([(90, [0, 1, 3]), (10, [0, 2, 3])], 10)
    lines = function["lines"]
    for line, total_ns in zip(lines, [1 * MS, 2 * MS, 1 * MS, 4 * MS]):
        line["total_ns"] = total_ns
    lines[3].update(sleep_ns=2 * MS, runq_ns=1 * MS, callees=["step3"],
                    histogram=[{"from_ns": 1024, "count": 80},
                               {"from_ns": 2048, "count": 20}])
    function.update(total_ns=8 * MS, sleep_ns=2 * MS, runq_ns=1 * MS, slowest=[
        {"total_ns": 3 * MS, "pid": 77, "comm": "nfsd", "stack": ["caller+0x8"],
         "lines": [{"id": 0, "total_ns": MS}, {"id": 3, "total_ns": 2 * MS}]}])
    return function


def node(name, total_ns, *children):
    return {"name": name, "calls": 1, "total_ns": total_ns,
            "self_ns": total_ns - sum(c["total_ns"] for c in children),
            "children": children}


def show(*functions, flags=(), keys=None, **options):
    path = ktap.scratch() / "report.html"
    profile = {"version": 1, "functions": functions, **(keys or {})}
    path.write_text(ktap.tool("report", "--format=html", *flags, "-",
                              input=json.dumps(profile)).stdout)
    page = browser()
    page.open(path, **options)
    ktap.eq([sent["request"]["url"] for sent in
             page.seen("Network.requestWillBeSent")], [path.as_uri()], "loads")
    ktap.eq(page.value("""[...document.querySelectorAll("a")]
        .map((e) => e.getAttribute("href"))
        .filter((href) => document.querySelectorAll(href).length != 1)"""), [],
            "links that do not lead to one place")
    return page


def no_complaints():
    if browser.cache_info().currsize:
        for event in "Runtime.exceptionThrown", "Log.entryAdded":
            ktap.eq(browser().seen(event), [], event)


def widths(page, selector):
    return page.each(selector, "e.getBoundingClientRect().width")


def test_bars_show_time_work_and_waits():
    page = show(small_function())
    ktap.eq(page.each(".lines .share"), ["12.5%", "25.0%", "12.5%", "50.0%"])
    ktap.eq(page.each(".hottest code"), ["\tstep3();"])
    [whole] = widths(page, "#f0-3 .bar")
    for part, share in ("#f0-1 i", .5), ("#f0-3 .work", .25), \
                       ("#f0-3 .sleep", .5), ("#f0-3 .runq", .25):
        ktap.near(sum(widths(page, part)), whole * share, slack=1, what=part)
    ktap.eq(page.each(".legend b"), ["62.5%", "25.0%", "12.5%"], "legend")


def test_a_click_shows_the_histogram():
    page = show(small_function())
    ktap.eq(page.each(".histogram"), [])
    page.click("#f0-3 code")
    bars = page.each(".histogram i", "[e.title, e.offsetHeight]")
    ktap.eq([title.split()[0::6] for title, _ in bars],
            [["1.02"], ["2.05"]], "where the bars start")
    ktap.near(bars[0][1], 4 * bars[1][1], slack=4, what="height")
    page.click("#f0-3 code")
    ktap.eq(page.each(".histogram"), [])


def test_the_keyboard_is_enough():
    page = show(small_function())
    for _ in range(20):
        page.press("Tab")
        if page.each("#f0-0 :focus"):
            break
    for _ in range(3):
        page.press("ArrowDown")
    ktap.eq(page.each(":focus"), ["13"])
    for key, shown in ("Enter", 1), ("ArrowLeft", 0), ("ArrowRight", 1):
        page.press(key)
        ktap.eq(len(page.each(".histogram")), shown, key)
    ktap.eq(page.each("#f0-9"), [], "a folded line")
    page.press("ArrowDown")
    page.press("Enter")
    ktap.eq(page.each("#f0-9 .why"), ["no hits"])


def test_a_charged_line_is_never_called_not_run():
    function = small_function()
    function["lines"][6].update(reason="unprobeable", charged_to=3)
    del function["lines"][6]["hits"]
    [why] = show(function).each("#f0-6 .why")
    ktap.contains(why, "13")


def test_the_hot_path_is_heavy():
    page = show(small_function())
    edges = page.each(".edge", "[e.textContent, e.getAttribute('stroke-width')]")
    ktap.eq(sorted(count for count, width in edges if float(width) >= 3),
            ["100", "100", "90", "90"], "heavy edges")
    ktap.eq([count for count, width in edges if float(width) < 2],
            ["10", "10"], "light edges")
    page.click(".graph a[href='#f0-L13']")
    ktap.eq(page.each(":focus"), ["13"])
    ktap.eq(len(page.each(".histogram")), 1, "histograms")


def branchy_function():
    """60 lines with side paths, early exits and a loop."""
    dice, paths = random.Random(1), []
    for _ in range(40):
        path = []
        for first in range(0, 56, 7):
            side = [first + 4, first + 5, first + 6][:dice.choice([0] * 5 + [2, 3])]
            path += [first, first + 1, *side, first + 2, first + 3] * (
                3 if first == 21 else 1)
            if dice.random() < .03:
                break
        paths.append((dice.randrange(1, 500), path + [56, 57, 58, 59]))
    return function_of(paths, 60)


def test_a_long_function_starts_with_its_hottest_lines():
    function = branchy_function()
    for id, share in (40, 3), (7, 2):
        function["lines"][id]["total_ns"] = function["total_ns"] // 10 * share
    function["lines"][40]["callees"] = ["slow_callee"]
    page = show(function)
    ktap.eq(page.each(".top th a")[:2], ["50", "17"])
    ktap.contains(page.each(".top .detail")[0], "slow_callee")


def test_a_graph_of_60_lines_is_readable():
    page = show(branchy_function())
    ktap.eq(len(page.each(".graph a")), 60, "lines")
    [scale] = page.each(".graph", "e.getScreenCTM().a")
    ktap.check(scale > .9, f"shrunk to {scale}")
    ktap.eq(page.value("""{
        const all = (s) => [...document.querySelectorAll(s)];
        const blocks = all(".block").map((e) => e.getBBox());
        const boxes = blocks.concat(all(".edge text").map((e) => e.getBBox()));
        const meet = (a, b) => a !== b &&
            a.x + 1 < b.x + b.width && b.x + 1 < a.x + a.width &&
            a.y + 1 < b.y + b.height && b.y + 1 < a.y + a.height;
        for (const path of all(".edge path:not(.head)"))
            for (let at = 0; at < path.getTotalLength(); at += 10) {
                const { x, y } = path.getPointAtLength(at);
                if (blocks.some((b) => meet(b, { x, y, width: 0, height: 0 })))
                    throw "an edge crosses a block";
            }
        boxes.filter((a) => boxes.some((b) => meet(a, b))).length
    }"""), 0, "blocks and labels that overlap")


def test_edges_that_do_not_add_up_still_draw():
    function = small_function()
    function["edges"] = [{"from": a, "to": b, "count": 1}
                         for a, b in [(0, 1), (1, 0), (2, 2), (3, 4)]]
    ktap.eq(len(show(function).each(".graph a")), 5, "lines")


def test_slowest_calls_and_warnings():
    function = {**small_function(), "warnings": ["a probe was refused"]}
    page = show(function, keys={"warnings": ["the clock is unstable"]})
    ktap.eq(page.each(".warning"),
            ["the clock is unstable", "a probe was refused"])
    ktap.eq(page.each(".slowest .place a"), ["13"], "the longest line")
    page.click(".slowest button")
    ktap.contains(page.each(".slowest .detail")[0], "caller+0x8")


def test_lines_that_the_hottest_may_hide():
    page = show(*profiles.with_refused_probes()["functions"])
    ktap.eq(page.each(".warning"), [
        "The time of line 14 may be anywhere in lines 14 to 15: the kernel refused "
        "the probes of 1 of them."])


def test_rows_without_debug_information():
    function = small_function()
    for line in function["lines"]:
        del line["line"], line["source"]
        line["label"] = f"+0x{line['id']}0"
    page = show(function)
    ktap.eq(page.each(".hottest :is(button, code)"), ["+0x30", "step3"])


def test_a_call_tree_folds():
    tree = [node("main", 100 * MS, node("big", 80 * MS, node("leaf", MS)),
                 node("small", 2 * MS, node("tiny", MS)))]
    functions = [{"name": name, "calls": 1, "total_ns": ns, "self_ns": ns}
                 for name, ns in [("main", 18 * MS), ("big", 79 * MS)]]
    page = show(*functions, keys={"tree": tree})
    names = ".tree :is(button:not(:empty), code)"
    ktap.eq(page.each("#functions code"), ["big", "main"])
    ktap.eq(page.each(names), ["main", "big", "leaf", "small"])
    page.click(".tree [aria-expanded=false]")
    page.click(".tree [data-depth='2'] button")
    ktap.eq(page.each(names), ["main", "big", "small", "tiny"])
    page = show(keys={"tree": tree}, flags=["--depth=2"])
    ktap.eq(page.each(names), ["main", "big", "small"])


def test_recursion_is_not_counted_twice():
    fib = {"name": "fib", "calls": 9, "total_ns": 9 * MS, "self_ns": 2 * MS,
           "recursive_ns": 7 * MS}
    page = show(fib, keys={"collector": "hooks"})
    ktap.eq(page.each("#functions td")[2:6],
            ["2.00 ms", "2.00 ms", "9", "1.00 ms"], "self, total, calls, mean")


def test_the_table_tells_of_calls_that_did_not_return():
    work = {"name": "work", "file": "a.c", "calls": 9, "total_ns": MS,
            "self_ns": MS, "unwound": 2, "in_flight": 1, "missed": 0,
            "filtered": 0}
    page = show(work, keys={"collector": "hooks"})
    ktap.eq(page.each("#functions .note"), ["a.c", "2 unwound", "1 in flight"])


def test_the_table_is_thinned_and_has_short_paths():
    functions = [{"name": name, "file": file, "calls": 1, "total_ns": ns,
                  "self_ns": ns // 2} for name, file, ns in [
                      ("sort", "/usr/lib/../include/algo.h", 9 * MS),
                      ("parse", "src/parse.c", 2 * MS), ("tiny", "a.c", 10)]]
    page = show(*functions, keys={"collector": "hooks"},
                flags=["--min-time=1ms"])
    ktap.eq(page.each("#functions td .note"), ["algo.h", "src/parse.c"])
    ktap.contains(page.each("#functions p")[0], "1 shorter")


def test_missing_source_text_is_explained():
    function = small_function()
    ktap.eq(show(function).each("p.note"), [])
    for line in function["lines"]:
        del line["source"]
    ktap.contains(show(function).each("p.note")[0], "-s DIR")


def test_a_huge_tree_says_what_it_left_out():
    leaves = [node(f"f{n}", n) for n in range(1, 6000)]
    profile = {"version": 1, "functions": [],
               "tree": [node("main", 100 * MS, *leaves)]}
    text = ktap.tool("report", "--format=html", "-",
                     input=json.dumps(profile)).stdout
    ktap.check(">f1001<" in text and ">f1000<" not in text, "wrong rows")
    ktap.check("1,000 shorter" in text, "no word of the rest")


def test_light_and_dark():
    def is_dark():
        [color] = page.each("body", "getComputedStyle(e).backgroundColor")
        return int(color.split(",")[1]) < 128

    for scheme in "light", "dark":
        page = show(small_function(), scheme=scheme)
        ktap.eq(is_dark(), scheme == "dark", scheme)
        page.click("#theme")
        ktap.eq(is_dark(), scheme != "dark", f"{scheme}, switched")


def test_it_reads_without_scripts_and_on_a_phone():
    page = show(small_function(), scripts=False, size=(400, 700))
    ktap.eq(len(page.each(".lines code")), 10, "lines")
    ktap.check(page.value("document.documentElement.scrollWidth") <= 400,
               "the page scrolls sideways")


def caller_and_callee(**options):
    caller = branchy_function()
    caller.update(name="outer")
    caller["lines"][0].update(callees=["work"])
    callee = small_function()
    callee["slowest"][0]["stack"] = ["outer+0x8"]
    callee.update(self_ns=8 * MS)
    callee["lines"][3]["sleep_ns"] = 3 * MS
    tree = [node("outer", 20 * MS, node("work", 8 * MS), node("other", MS))]
    return show(caller, callee, keys={"tree": tree, "collector": "probes"}, **options)


def address(page):
    return page.value("location.hash")


def links(page, selector):
    return page.each(f"{selector} a", "e.textContent + ' ' + e.hash")


def in_view(page, selector):
    """Whether it is on the screen, with nothing on top of it."""
    return page.each(selector, """{ const box = e.getClientRects()[0];
        return e.contains(document.elementFromPoint(
            box.x + box.width / 2, box.y + box.height / 2)) }""") == [True]


def test_callers_and_callees_link_to_each_other():
    page = caller_and_callee()
    page.click("#f1 .slowest button")
    for selector, want in (("#f0-0 a", ["#f1"]), ("#f1 .callers a", ["#f0-L10"]),
                           ("#f1 .slowest dd a", ["#f0-L10"]),
                           (".tree code a", ["#f0", "#f1"])):
        ktap.eq(page.each(selector, "e.hash"), want, selector)
    page.click("#tree-1 a")
    ktap.check(in_view(page, "#f1 h2"), "the callee is not in view")
    ktap.check(not in_view(page, "#f0 h2"), "the caller's name is still on top")
    page.click("#f1 .back > a")
    ktap.eq(page.each("#tree-1 :focus"), ["work"], "back in the tree")


def measured(name, first_line, **keys):
    return profiles.straight([("a();", MS), ("b();", MS)], first_line=first_line,
                             name=name, **keys)["functions"][0]


def drilled(**options):
    """work sleeps below down_write, until ext4_file_write_iter wakes it."""
    [work] = causes.lock()["functions"]
    [files] = causes.files()["functions"]
    work.update({key: files[key] for key in ("by", "groups", "errors")})
    work["lines"][0].update(source="\tif (check() || ops->go(recheck))",
                            callees=["check"], indirect=True,
                            targets=[{"name": "go_fast", "count": 100}])
    return show(work, measured("down_write", 1573, file="fs/ext4/file.c"),
                measured("ext4_file_write_iter", 700, file="fs/ext4/file.c"),
                measured("check", 1), measured("go_fast", 1),
                measured("down_write", 1573, object="other_module"),
                keys={"drill": [{"function": 0, "id": 1}, {"function": 1, "id": 1}]},
                **options)


def test_source_stacks_and_wakers_link_to_lines_and_back():
    page = drilled(flags=["--all"])
    ktap.eq(links(page, "#f0-0"), ["check #f3", "go_fast #f4"])
    ktap.eq(page.each("#f0-0 code"), ["\tif (check() || ops->go(recheck))"])
    ktap.eq(set(links(page, "#f0 > .stacks code")), {"down_write #f1-L1574"})
    ktap.eq(links(page, "#f0 > .stacks p"), ["ext4_file_write_iter #f2-L700"])
    ktap.eq(page.each(".callers"), ["Reached from work:12", "Wakes work:12",
                                    "Called by work:11", "Called by work:11"])
    page.click("#f0 > .stacks code a")
    ktap.check(in_view(page, "#f1-1 + .detail figcaption"), "the frame's line")
    page.click("#f1 .callers a")
    ktap.eq(page.each("#f0-1 :focus"), ["12"])


def test_a_frame_that_a_row_leaves_out_still_has_a_link():
    [work] = causes.explained("a();", [causes.stack(
        "sleep", "a b c d e f", 900, waker=causes.waker("wake", 9, "run wake"))
    ])["functions"]
    page = show(work, measured("b", 1), measured("f", 1), measured("wake", 1))
    ktap.eq(page.each(".stacks code .note"), ["see b"])
    ktap.eq(links(page, ".stacks code"), ["f #f2", "b #f1"])
    ktap.eq(links(page, ".cause"), ["12 #f0-L12", "f #f2", "wake #f3"])
    ktap.eq(page.each(".stacks p a", "e.previousSibling.data"),
            ["woken by wake (pid 9) from "], "the function, and not the task")


def test_the_path_has_links_causes_and_other_branches():
    page = drilled()
    ktap.eq(links(page, "#path-1"), ["work #f0", "12 #f0-L12"])
    ktap.contains(page.each("#path-1")[0], "until backup (pid 134) woke it")
    ktap.eq(links(page, ".branch"), ["1573 #f1-L1573"])
    page.click("#f1 .back > a")
    page.press("ArrowUp")
    ktap.eq(page.each("#path-1 :focus"), ["work"])


def test_without_lines_the_table_and_the_tree_link_to_each_other():
    profile = profiles.with_tree()
    profile["tree"][0]["total_ns"] *= 100
    page = show(*profile.pop("functions"), keys=profile)
    ktap.eq(page.each(".tree code"), ["main", "parse", "emit"])
    page.click("#f3 a")
    ktap.eq(page.each(".chosen td")[2], "500 us", "the longer path, unfolded")
    page.click(".chosen a")
    ktap.eq(page.each("#functions :focus"), ["copy"])


def test_the_address_follows_the_chosen_line():
    function = small_function()
    del function["lines"][0]["line"]
    page = show(function)
    page.click(".graph a[href='#f0-L11']")
    for row, want in (("#f0-3 code", "#f0-L13"), ("#f0-0 code", "#f0-0"),
                      (".slowest button", "#f0-call1"), ("#f0-4 code", "#f0-L14")):
        page.click(row)
        ktap.eq(address(page), want)
        ktap.eq(page.each(".chosen", f"e.contains(document.querySelector('{row}'))"),
                [True], "the mark")
    page.press("ArrowUp")
    page.press("ArrowRight")
    ktap.eq(address(page), "#f0-L13", "by keyboard")


def test_an_address_always_opens_its_line():
    page = show(small_function(), fragment="#f0-3", size=(1280, 400))
    ktap.eq(address(page), "#f0-L13", "a link by id")
    ktap.eq(page.each(":focus"), ["13"])
    page.click("#f0-3 + .detail a")
    ktap.eq(address(page), "#f0-L11")
    for _ in "another line", "the same again":
        page.click("#f0-3 code")
        ktap.eq(page.each("#f0-3 + .detail"), [])
        page.type_fragment("#f0-L13")
        ktap.check(in_view(page, "#f0-3 + .detail figcaption"), "not open")
    page.type_fragment("#f0-L18")
    ktap.check(in_view(page, "#f0-8 .why"), "a folded line")
    page = show(small_function(), fragment="#f0-L13", scripts=False)
    ktap.eq(len(page.each(".histogram")), 1, "without scripts")


def test_a_loop():
    """Lines 11 and 12 run 50 times a call, and 13 spins 9 times."""
    page = show(function_of([(10, [0, *[1, 2] * 50, *[3] * 9, 4])], 5))
    ktap.eq(page.each(".lines .opens td:nth-of-type(4)"),
            ["10", "500", "500", "90", "10"], "hits")
    ktap.eq(sorted(page.each(".edge", """{
        const path = e.querySelector("path");
        const ends = [0, path.getTotalLength()].map((at) => path.getPointAtLength(at).y);
        return ends[1] < ends[0] ? e.textContent : "" }"""))[-3:],
            ["", "490", "80"], "the arrows that lead back up")
    page.click("#f0-2 code")
    ktap.contains(page.each("#f0-2 + .detail")[0], "goes to11 (490), 13 (10)")
    page.click("#f0-2 + .detail .rest div:last-child a")
    ktap.eq(page.each("#f0-1 :focus"), ["11"], "the top of the loop")


def test_nothing_leaves_a_narrow_window():
    def lengthen(value, key=None):
        if isinstance(value, dict):
            return {key: lengthen(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [lengthen(item, key) for item in value]
        named = "name function comm host source value callees stack file by"
        grows = isinstance(value, str) and key in named.split()
        return value + "_long" * 12 if grows else value

    [work] = causes.lock()["functions"]
    [files] = causes.files()["functions"]
    work["slowest"][0].update(host="host", stack=["caller"])
    work["oldest"] = [{"age_ns": MS, "pid": 4000000, "comm": "stuck", "id": 1}]
    tree = node("leaf", MS)
    for _ in range(30):
        tree = node("work", MS, tree)
    keys = {"drill": [{"function": 0, "id": 1}], "tree": [tree], "host": "host"}
    page = show(*lengthen([work, files, small_function()]), keys=lengthen(keys),
                flags=["--all"], size=(400, 700))
    page.value("""for (const e of document.querySelectorAll(".detail, details"))
        e.open = !(e.hidden = false)""")
    ktap.eq(page.value("""[...document.querySelectorAll("html, h2, td, th")]
        .filter((e) => e.scrollWidth > e.clientWidth + 1)
        .map((e) => e.outerHTML.slice(0, 100))"""), [], "boxes that overflow")


def test_names_and_details_fit_a_narrow_window():
    page = caller_and_callee(size=(400, 700))
    for selector in "#f1-3 button", "#f1 .slowest button":
        page.click(selector)
    edges = page.each("table :is(code, dd, .note)", "e.getBoundingClientRect().right")
    ktap.check(max(edges) <= 400, f"text reaches {max(edges)}")
    labels = page.each("#f1-3 + .detail small", "e.getBoundingClientRect().toJSON()")
    ktap.check(all(a["right"] <= b["left"] for a, b in zip(labels, labels[1:])),
               "the histogram's labels collide")


def test_waits_are_in_the_table_of_functions_and_in_words():
    page = caller_and_callee()
    ktap.near(widths(page, "#functions .bar .sleep")[0],
              widths(page, "#functions .bar")[0] / 4, slack=1, what="asleep")
    ktap.eq(page.each("#f1-3 .verdict"), ["mostly asleep"])
    ktap.eq(page.each("#functions .legend span"),
            ["working", "asleep", "waiting for a CPU"])
    ktap.eq(page.each(".tree .work"), [], "the tree does not know what is work")


def test_every_sleeping_line_and_call_says_so():
    function = small_function()
    function["lines"][0].update(total_ns=1000, sleep_ns=900, runq_ns=0)
    function["lines"][1].update(total_ns=1000, sleep_ns=0, runq_ns=0)
    function["slowest"][0].update(sleep_ns=2 * MS, runq_ns=0)
    page = show(function, size=(400, 700))
    ktap.eq(page.each(".verdict"), [
        "mostly asleep", "50.0% asleep, 25.0% waiting for a CPU", "mostly asleep"])
    ktap.near(widths(page, "#f0-3 .sleep")[0], widths(page, "#f0-3")[0] / 2, slack=1)


def test_name_and_headings_stay_in_view():
    for width in 1280, 400:
        function = {**branchy_function(), "name": "long_name_" * 5}
        page = show(function, size=(width, 400), fragment="#f0-L69")
        for _ in range(15):
            page.press("ArrowUp")
        for selector in "h2 code", ".lines:not(.top) thead th:first-child", ":focus":
            ktap.check(in_view(page, selector), f"{selector} is hidden at {width}")
    page = show(*causes.inlined()["functions"], flags=["--all"], size=(1280, 300))
    page.value("document.querySelectorAll('.stacks li')[20].scrollIntoView()")
    ktap.check(in_view(page, ".stacks li:first-child"), "the headings of stacks")


def test_arrows_move_the_focus_in_every_table():
    page = caller_and_callee()
    page.value("document.querySelector('.tree button').focus()")
    for want in "work", "other":
        page.press("ArrowDown")
        ktap.eq(page.each(":focus"), [want], "a leaf of the tree")
    first, second = page.each("#f0 .top th a")[:2]
    page.click("#f0 .top th a")
    page.go(-1)
    ktap.eq(page.each("#f0 .top :focus"), [first], "after Back")
    page.press("ArrowDown")
    ktap.eq(page.each("#f0 .top :focus"), [second])
    page.go(1)
    ktap.eq(page.each("#f0 .opens :focus"), [first], "after Forward")
    page.go(-1)
    ktap.eq(page.each("#f0 .top :focus"), [first], "after Back again")
    for _ in range(2):
        page.click("#f0 .top th a")
        ktap.eq(page.each("#f0 .opens :focus"), [first], "the same link twice")


def test_arrows_go_on_from_a_click():
    page = drilled(flags=["--all"])
    for clicked, want in (("#f0-0 .share", "#f0-1 button"),
                          (".groups .share", ".groups tr + tr"),
                          (".stacks li + li > span + span", ".stacks li + li + li")):
        page.click(clicked)
        page.press("ArrowDown")
        ktap.check(page.value(f"document.querySelector('{want}')"
                              ".contains(document.activeElement)"), clicked)


def test_hostile_text_stays_text():
    def shape(text):
        function = small_function()
        function.update(name=text, object=text, file=text, build_id=text,
                        warnings=[text], context=[{"line": 9, "source": text}])
        function["lines"][3].update(source=text, callees=[text], label=text,
                                    targets=[{"name": text, "count": 1}])
        del function["lines"][3]["line"]
        function["slowest"][0].update(comm=text, host=text, stack=[text])
        page = show(function, function, keys={
            "host": text, "release": text, "command": text, "clock": text,
            "warnings": [text], "filters": {"comms": text},
            "tree": [{**node(text, MS, node(text, 1)), "file": text}]})
        return page.value("""[[...document.all].map((e) => e.outerHTML
            .slice(0, e.outerHTML.indexOf(">"))), document.body.textContent]""")

    (plain_tags, plain), (tags, words) = shape("x" * 60), shape(HOSTILE)
    ktap.eq(tags, plain_tags, "elements")
    ktap.eq(words.count(HOSTILE), plain.count("x" * 60), "copies of the text")
    ktap.eq(browser().value("document.title"), f"{HOSTILE} - linetimes")


if __name__ == "__main__":
    ktap.main(no_complaints)
