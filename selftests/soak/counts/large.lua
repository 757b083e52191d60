-- Goes through most of the interpreter and its libraries, with no addresses or times.
-- Objects as keys are hashed by their addresses, so the number of calls would vary. That
-- rules out nil as a constant too, and more than one key in the table of hooks.
local seed = 1
local function random(n)
    seed = (seed * 1103515245 + 12345) % 2147483648
    return seed // 65536 % n + 1
end
local function try(...) print(pcall(...)) end

-- The compiler, and every operator on every type, with metamethods and errors.
local meta = { __name = "thing", __tostring = function() return "thing" end }
for name in ("add sub mul div mod pow unm idiv band bor bxor shl shr bnot concat len \z
              eq lt le call"):gmatch("%a+") do
    meta["__" .. name] = function() return name end
end
local operators = { "+", "-", "*", "/", "%", "^", "//", "&", "|", "~", "<<", ">>", "..",
                    "==", "~=", "<", "<=", ">", ">=", "and", "or" }
local operands = { "3", "-7", "2.5", "0", "'10'", "'x'", "none", "true", "a", "b", "t",
                   "#t", "-a", "~a", "not b", "t()", "1e100", "math.mininteger" }
for _ = 1, 3000 do
    local text = ("local a, b, t = ... return %s %s (%s %s %s)"):format(
        operands[random(#operands)], operators[random(#operators)],
        operands[random(#operands)], operators[random(#operators)],
        operands[random(#operands)])
    try(load(string.dump(load(text, "=sum"))), random(9), 0.5, setmetatable({}, meta))
end
for _, text in ipairs { "x = = 1", "goto out", "break", "x = '\\u{110000000}'", "x = [[",
                        "local x <const> = 1; x = 2", "for i = 1 do end", "x = 0x",
                        "::a:: ::a::", "return '\\300'", "f(", "goto a; local x; ::a:: x()" } do
    print(load(text, "=bad"))
end

-- Both collectors, with weak tables and finalizers.
local function tree(depth)
    return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end
local function size(t) return t[1] and 1 + size(t[1]) + size(t[2]) or 1 end
for _, mode in ipairs { "generational", "incremental" } do
    collectgarbage(mode)
    local weak, finalized, total = setmetatable({}, { __mode = "v" }), 0, 0
    for i = 1, 60 do
        weak[i] = setmetatable({}, { __gc = function() finalized = finalized + 1 end })
        total = total + size(tree(7))
    end
    collectgarbage()
    collectgarbage()
    print(mode, total, finalized, next(weak))
end

-- Yields and errors, through pcall, iterators and variables that are closed.
for round = 1, 200 do
    local co = coroutine.create(function(...)
        local guard <close> = setmetatable({}, { __close = function() io.write(".") end })
        for i = 1, 5 do pcall(coroutine.yield, i, ...) end
        error({ round })
    end)
    for _ = 1, random(7) do coroutine.resume(co, round) end
    print(coroutine.status(co), (coroutine.close(co)), coroutine.isyieldable())
end
local function deep(n) return n == 0 and error("deep") or select(2, pcall(deep, n - 1)) end
try(deep, 60)
print(xpcall(function() local t = {} t.x.y = 1 end, debug.traceback))
local lines = 0
debug.getregistry()._HOOKKEY = setmetatable({}, { __mode = "k" })
debug.sethook(function() lines = lines + 1 end, "crl")
size(tree(4))
debug.sethook()
print(lines, debug.getinfo(size, "Su").nups, debug.getlocal(size, 1), (debug.getupvalue(size, 1)))

-- The libraries.
local words = {}
for i = 1, 2000 do words[i] = string.char(96 + random(26)):rep(random(4)) .. random(999) end
table.sort(words)
local text = table.concat(table.move(words, 1, 500, 1, {}), " ")
print(text:gsub("(%a+)(%d)", "%2%1"):reverse():lower():sub(1, 300))
print(text:gsub("%f[%w]%w", string.upper):match("%b A"), text:byte(1, 5))
print(("%5d %-8s %q %a %g %x"):format(3, "a", "b\n\0", 1.5, 1e20, 255))
print(string.unpack("<i3 z s2 d", string.pack("<i3 z s2 d", -5, "one", "two", 0.25)))
for at, code in utf8.codes(utf8.char(72, 228, 8364, 128512)) do print(at, code) end
print(utf8.len(text), utf8.offset(text, 9), table.unpack(table.pack(1, nil, 3), 1, 3))
for name in ("abs ceil floor sqrt sin cos tan asin acos atan exp log modf tointeger type \z
              deg rad min max fmod ult"):gmatch("%a+") do
    try(math[name], 0.75, 2)
end
math.randomseed(42)
print(math.random(1000), os.date("!%Y-%m-%d", 86400 * 365), pcall(require, "no.such"))
local file = io.tmpfile()
file:write(12.5, " ", text, "\nend\n"):seek("set")
print(file:read("n"), #file:read("l"), file:read(2), file:read("a"), file:close())
