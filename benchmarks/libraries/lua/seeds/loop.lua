local t = {1, 2.5, name = "x"}
for i = 1, 3 do t[i] = i * 2 end
return t.name .. #t
