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
    page.click(".graph a[href='#f0-3']")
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
    names = ".tree :is(button, code)"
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


def settle(page):
    page.value("new Promise(done => setTimeout(done, 300))")


def test_callers_and_callees_link_to_each_other():
    page = caller_and_callee()
    page.click("#f1 .slowest button")
    for selector, want in (("#f0-0 a", "#f1"), ("#f1 .callers a", "#f0-0"),
                           ("#f1 .slowest dd a", "#f0"), (".tree code a", "#f1")):
        ktap.eq(page.each(selector, "e.hash"), [want], selector)


def test_the_address_follows_the_chosen_line():
    page = show(small_function())
    page.click("#f0-3 code")
    ktap.eq(page.value("location.hash"), "#f0-L13")
    page.value("location.hash = '#f0-L11'")
    settle(page)
    ktap.eq(len(page.each("#f0-1 + .detail")), 1, "the details of line 11")
    page.value("location.hash = '#f0-L18'")
    settle(page)
    ktap.eq(page.each("#f0-8 .why"), ["no hits"], "a folded line")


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
    ktap.near(widths(page, "#functions .sleep")[0],
              widths(page, "#functions .bar")[0] / 4, slack=1, what="asleep")
    ktap.eq(page.each("#f1-3 .verdict"), ["mostly asleep"])


def test_name_and_headings_stay_in_view():
    page = caller_and_callee(size=(1280, 400))
    page.value("document.getElementById('f0-50').scrollIntoView({block: 'end'})")
    for selector in "#f0 h2", "#f0 .lines:not(.top) thead":
        [top] = page.each(selector, "e.getBoundingClientRect().top")
        ktap.check(0 < top < 120, f"{selector} is at {top}")


def test_arrows_move_the_focus_in_every_table():
    page = caller_and_callee()
    page.value("document.querySelector('.tree button').focus()")
    for want in "work", "other":
        page.press("ArrowDown")
        ktap.eq(page.each(":focus"), [want], "a leaf of the tree")
    first, second = page.each("#f0 .top th a")[:2]
    page.click("#f0 .top th a")
    page.value("history.back()")
    settle(page)
    ktap.eq(page.each("#f0 .top :focus"), [first], "after Back")
    page.press("ArrowDown")
    ktap.eq(page.each("#f0 .top :focus"), [second])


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
