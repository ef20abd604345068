local function f(n)
  if n < 2 then return n end
  return f(n - 1) + 1
end
return f(4)
