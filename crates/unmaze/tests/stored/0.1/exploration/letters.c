// Thousands of paths, which fork inside a model, and one bug.
void klee_make_symbolic(void *, unsigned long, const char *);
unsigned long strlen(const char *);
void abort(void);

int main(void) {
  char text[14];
  klee_make_symbolic(text, sizeof text, "text");
  text[13] = 0;
  int letters = 0;
  for (int at = 0; at < 12; at++)
    if (text[at] >= 'a')
      letters++;
  if (strlen(text) == 2 && letters == 1)
    abort();
  return 0;
}
