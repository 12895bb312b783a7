-- Lua's training input: text, tables, objects, closures, coroutines and arithmetic.
math.randomseed(1)
local random = math.random

local function word_frequencies()
  local syllables = { "ka", "lo", "mi", "ren", "tu", "sha", "vor", "e", "din" }
  local words = {}
  for i = 1, 60000 do
    local word = syllables[random(#syllables)]
    for _ = 1, random(0, 3) do word = word .. syllables[random(#syllables)] end
    words[i] = i % 11 == 0 and word:upper() .. "." or word
  end
  local text = table.concat(words, " ")
  local counts, distinct = {}, {}
  for word in text:lower():gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
  for word in pairs(counts) do distinct[#distinct + 1] = word end
  table.sort(distinct, function(a, b)
    if counts[a] ~= counts[b] then return counts[a] > counts[b] end
    return a < b
  end)
  local _, sentences = text:gsub("(%u+)%.", "<%1>")
  return string.format("%s %d %d", distinct[1], #distinct, sentences)
end

local function search_tree()
  local function insert(node, key)
    if not node then return { key = key } end
    if key < node.key then
      node.left = insert(node.left, key)
    elseif key > node.key then
      node.right = insert(node.right, key)
    end
    return node
  end
  local function height(node)
    return node and 1 + math.max(height(node.left), height(node.right)) or 0
  end
  local total = 0
  for _ = 1, 12 do
    local root
    for _ = 1, 6000 do root = insert(root, random(100000)) end
    total = total + height(root)
  end
  return total
end

local function bouncing_particles()
  local Vector = {}
  Vector.__index = Vector
  local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
  function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
  function Vector:scaled(factor) return vector(self.x * factor, self.y * factor) end
  function Vector:length() return math.sqrt(self.x * self.x + self.y * self.y) end
  local particles, distance = {}, 0
  for i = 1, 200 do particles[i] = { at = vector(0, 0), speed = vector(random(), random()) } end
  for _ = 1, 500 do
    for _, particle in ipairs(particles) do
      particle.at = particle.at + particle.speed:scaled(0.1)
      if particle.at:length() > 5 then particle.speed = particle.speed:scaled(-1) end
      distance = distance + particle.at:length() / 100
    end
  end
  return math.floor(distance)
end

local function primes_and_hashes()
  local composite, hash = {}, 0
  for n = 1, 500000 do composite[n] = false end
  for n = 2, #composite do
    if not composite[n] then
      for multiple = n * n, #composite, n do composite[multiple] = true end
      local digits = tostring(n)
      for i = 1, #digits do hash = ((hash << 5) ~ (hash >> 3) ~ digits:byte(i)) & 0xffffff end
    end
  end
  return hash
end

local function edit_distances()
  local function sequence()
    local items = {}
    for i = 1, 120 do items[i] = random(4) end
    return items
  end
  local mean = 0.0
  for trial = 1, 40 do
    local a, b, above = sequence(), sequence(), {}
    for j = 0, #b do above[j + 1] = j end
    for i = 1, #a do
      local row = { i }
      for j = 1, #b do
        local best = above[j] + (a[i] == b[j] and 0 or 1)
        if above[j + 1] <= best - 1 then best = above[j + 1] + 1 end
        if best - row[j] >= 2 then best = row[j] + 1 end
        row[j + 1] = best
      end
      above = row
    end
    mean = mean + (above[#above] - mean) / trial
  end
  return math.floor(mean * 10)
end

local function job_queue()
  local function worker(step)
    return coroutine.wrap(function()
      for i = 1, math.huge do coroutine.yield(i * step % 97, i // 3) end
    end)
  end
  local function check(first, ...)
    if first == 13 then error("unlucky") end
    return first + select("#", ...)
  end
  local workers, queue, done = { worker(3), worker(5), worker(11) }, {}, 0
  for i = 1, 150000 do
    local ok, value = pcall(check, workers[i % 3 + 1]())
    if ok then table.insert(queue, function() return value - i % 2 end) end
    while #queue > 8 do done = done + table.remove(queue, 1)() end
  end
  return done
end

local function generated_code()
  local sum = 0
  for i = 1, 4000 do
    local source = ("local a, t = %d, {} for i = 1, 5 do t[i] = a * i end return t[%d] + #'%s'")
    sum = sum + load(source:format(i, i % 5 + 1, ("x"):rep(i % 30):sub(2)))()
  end
  return sum
end

print(word_frequencies(), search_tree(), bouncing_particles())
print(primes_and_hashes(), edit_distances(), job_queue(), generated_code())
