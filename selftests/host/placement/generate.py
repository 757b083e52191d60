# SPDX-License-Identifier: GPL-2.0-only
"""Random C programs for stepper.c, whose calls say which line made them."""

import random

PLAIN = 6  # functions f0 to f5; then come the inlined ones
INLINED = 3
ANNOUNCE = 1000  # work(ANNOUNCE + n) comes before each call of function n


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = ["", "static volatile unsigned int sink;"]
        self.number = self.budget = 0
        for self.number in reversed(range(PLAIN + INLINED)):
            self._function()
        self.lines += ["void drive(void)", "{",
                       "for (unsigned int i = 0; i < 5; i++) {"]
        for callee in range(PLAIN):
            self.lines.append(f"sink = {self._call(callee, 'i')};")
        self.lines += ["}", "}"]
        names = ", ".join(f"work{line}(int, int)"
                          for line in range(len(self.lines) + 1))
        self.lines[0] = f"unsigned int {names};"
        self.text = "\n".join(self.lines) + "\n"

    def _work(self):
        line = len(self.lines) + 1
        return f"work{line}({self.number}, {line})"

    def _call(self, callee, argument):
        return (f"(work{len(self.lines) + 1}({ANNOUNCE + callee}, 0), "
                f"f{callee}({argument}))")

    def _value(self):
        constant = self.random.randrange(3, 99)
        return self.random.choice([
            self._work(), f"x + {self._work()}", f"x * {constant} + y",
            f"y ^ {constant}", "x + sink"])

    def _test(self):
        return f"({self._value()}) % {self.random.randrange(2, 5)}"

    def _function(self):
        kind = ("__attribute__((noinline))" if self.number < PLAIN else
                "static inline __attribute__((always_inline))")
        self.budget = 16 if self.number < PLAIN else 6
        self.lines += [f"{kind} unsigned int f{self.number}(unsigned int x)",
                       "{"]
        first = self.random.choice([self._work(), "x + sink"])
        self.lines.append(f"unsigned int y = {first};")
        while self.budget > 0:
            self._statement(0, False)
        self.lines.append(f"return {self._value()};")
        self.lines.append("}")

    def _block(self, head, depth, in_loop, tail="}"):
        self.lines.append(head)
        for _ in range(self.random.randrange(1, 4)):
            self._statement(depth + 1, in_loop)
        self.lines.append(tail)

    def _switch(self):
        self.lines.append(f"switch ({self._work()} % 7) {{")
        for case in range(6):
            self.lines.append(f"case {case}:")
            self._statement(3, False)
            if self.random.random() < 0.7:
                self.lines.append("break;")
        self.lines.append("}")

    def _statement(self, depth, in_loop):
        self.budget -= 1
        kinds = ["assign", "assign", "store", "leave", "inlined"]
        if depth < 2 and self.budget > 0:
            kinds += ["if", "else", "rare", "for", "do", "switch", "split"]
        kind = self.random.choice(kinds)
        if kind == "inlined" and self.number < PLAIN + INLINED - 1:
            callee = self.random.randrange(max(self.number + 1, PLAIN),
                                           PLAIN + INLINED)
            self.lines.append(f"y += {self._call(callee, 'x')};")
        elif kind == "store":
            self.lines.append(f"sink = {self._value()};")
        elif kind == "leave":
            self.lines.append(f"if (!({self._test()}))")
            self.lines.append(self.random.choice(
                [f"return {self._value()};"] + ["break;"] * in_loop))
        elif kind == "if":
            self._block(f"if ({self._test()}) {{", depth, in_loop)
        elif kind == "else":
            self._block(f"if ({self._test()}) {{", depth, in_loop)
            self._block("else {", depth, in_loop)
        elif kind == "rare":
            self._block(f"if (__builtin_expect(!({self._test()}), 0)) {{",
                        depth, in_loop)
        elif kind == "for":
            self._block(f"for (unsigned int i = {self._work()} % 3; i; i--) {{",
                        depth, True)
        elif kind == "do":
            self._block("do {", depth, True, "} while (")
            self.lines.append(f"!({self._work()} % 3));")
        elif kind == "switch":
            self._switch()
        elif kind == "split":
            self.lines.append("x = y +")
            self.lines.append(f"{self._work()};")
        else:
            self.lines.append(f"{self.random.choice('xy')} += {self._value()};")
