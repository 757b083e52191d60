-- Errors and yields are longjmps; sorting and gsub call back into the script.
local words = {}
for i = 1, 40 do words[i] = ("%x"):format(i * 7919 % 10007) end
table.sort(words, function(a, b) return a > b end)
local text = table.concat(words, " "):gsub("%d+", function(n) return #n end)
for first, rest in text:gmatch("(%a)(%w*)") do words[first] = rest:upper() end
print(#text, text:find("[c-e]+%s-%d"), text:match("^(.-) (%w+)"), ("ab"):rep(3, "\t\x41"))

local Point = {}
Point.__index = Point
Point.__add = function(a, b) return setmetatable({ x = a.x + b.x }, Point) end
function Point:scaled(...) return self.x * select("#", ...) / 2.5e0 end
local sum = setmetatable({ x = 0 }, Point)
local i = 0
while i < 12 do
    i = i + 1
    if i % 3 == 0 and not (i > 10 or i == 6) then goto continue end
    sum = sum + { x = i // 2 | 1 << 3 }
    ::continue::
end
repeat i = i - 5 until i <= 0
print(sum:scaled(1, nil, "x"), tonumber("0x10"), math.max(i, -7.5), [[long
string]])

--[==[ A long comment ]==]
local count = coroutine.wrap(function() for n = 1, 7 do coroutine.yield(n) end end)
for _ = 1, 7 do table.insert(words, 2, select(2, pcall(error, "no " .. count()))) end
print(table.remove(words, 3), pcall(function() return sum.y.z end))
local keys = 0
for _ in pairs(words) do keys = keys + 1 end
words = nil
collectgarbage()
print(keys, load(string.dump(load("local a <const> = 6 return a * 7")))())
