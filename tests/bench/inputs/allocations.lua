-- Small allocations and the collector's frees, with a little arithmetic between them.
local kept, sum = {}, 0
for index = 1, 500000 do
  kept[index % 1000 + 1] = { index, function() return index end }
  for step = 1, 16 do sum = sum + (index ~ step) end
end
print(#kept, sum)
