// Accesses that no branch guards. With AddressSanitizer, each faults just past its object.
#include "cases.h"

static volatile short squares[1000];

CASE(global_index, "\001\000\000\000") { return squares[*(uint32_t *)text() * 7 % 100003] == 1; }

CASE(copied_string, "name") {
  static char name[40];
  return *CALL(strcpy)(name, text()) == 0 && name[1];
}

CASE(printed_string, "name") {
  char line[48];
  return sprintf(line, "Hello, %s!", text()) < 0;
}

CASE(read_length, "\004AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA") {
  static char body[90];
  FILE *file = fopen(path, "rb");
  fread(body, 1, (unsigned char)getc(file), file);
  return fclose(file);
}
