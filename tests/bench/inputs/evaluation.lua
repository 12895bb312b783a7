-- Lua's evaluation input: programs other than the training input's, using the same language.
math.randomseed(2)
local random = math.random

local function log_report()
  local paths, lines = { "/", "/cart", "/item/list", "/search", "/account/orders" }, {}
  for i = 1, 25000 do
    local status = random(10) == 1 and 404 or 200
    lines[i] = ("user%d GET %s %d %d"):format(random(900), paths[random(#paths)], status, i % 977)
  end
  local users, ranking = {}, {}
  for _, line in ipairs(lines) do
    local name, path, status, size = line:match("^(%w+) %u+ (%S+) (%d+) (%d+)$")
    if not users[name] then
      users[name] = { name = name, bytes = 0, pages = {} }
      table.insert(ranking, users[name])
    end
    if status == "200" and not path:find("cart", 1, true) then
      users[name].bytes = users[name].bytes + tonumber(size)
      users[name].pages[path:gsub("/", "_")] = true
    end
  end
  table.sort(ranking, function(a, b) return a.bytes > b.bytes end)
  return ranking[1].name .. ":" .. ranking[1].bytes
end

local function shortest_paths()
  local Heap = {}
  Heap.__index = Heap
  function Heap:push(item)
    local i = #self + 1
    while i > 1 and self[i // 2].cost > item.cost do self[i], i = self[i // 2], i // 2 end
    self[i] = item
  end
  function Heap:pop()
    local top, last, i = self[1], table.remove(self), 1
    while 2 * i <= #self do
      local child = 2 * i
      if child < #self and self[child + 1].cost < self[child].cost then child = child + 1 end
      if last.cost <= self[child].cost then break end
      self[i], i = self[child], child
    end
    if #self > 0 then self[i] = last end
    return top
  end
  local side, settled, heap = 150, {}, setmetatable({}, Heap)
  heap:push({ cell = 0, cost = 0 })
  while #heap > 0 do
    local item = heap:pop()
    if not settled[item.cell] then
      settled[item.cell] = item.cost
      for _, step in ipairs({ 1, -1, side, -side }) do
        local cell = item.cell + step
        if cell >= 0 and cell < side * side and not settled[cell] then
          heap:push({ cell = cell, cost = item.cost + random(9) })
        end
      end
    end
  end
  return settled[side * side - 1]
end

local function serialise(value)
  if type(value) ~= "table" then return tostring(value) end
  local parts = {}
  for key, item in pairs(value) do parts[#parts + 1] = key .. "=" .. serialise(item) end
  table.sort(parts)
  return "{" .. table.concat(parts, ",") .. "}"
end

local function round_trips()
  local function document(depth)
    if depth == 0 then return random(1000) end
    local node = {}
    for i = 1, random(4) do node[string.char(64 + i, 96 + random(26))] = document(depth - 1) end
    return node
  end
  local length = 0
  for _ = 1, 500 do
    local text = serialise(document(4))
    assert(serialise(load("return " .. text)()) == text)
    length = length + #text
  end
  return length
end

local function heat_flow()
  local rod = {}
  for i = 1, 400 do rod[i] = random() * 100 end
  for _ = 1, 1500 do
    for i = 2, #rod - 1 do rod[i] = rod[i] + (rod[i - 1] - 2 * rod[i] + rod[i + 1]) / 4 end
  end
  return math.floor(rod[200])
end

local function queens(size)
  local function place(row, columns, left, right)
    if row == size then return coroutine.yield(columns) end
    for column = 0, size - 1 do
      local bit = 1 << column
      if (columns | left | right) & bit == 0 then
        place(row + 1, columns | bit, (left | bit) << 1, (right | bit) >> 1)
      end
    end
  end
  local solutions = 0
  for _ in coroutine.wrap(function() place(0, 0, 0, 0) end) do solutions = solutions + 1 end
  return solutions
end

print(log_report(), shortest_paths(), round_trips(), heat_flow(), queens(10))
