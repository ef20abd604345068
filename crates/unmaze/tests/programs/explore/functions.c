// Functions for --entry. With FLAW at 1, those with a line that names a kind of fault have it.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct node { int key; struct node *next; };

static struct node *remove_all(struct node *head, int key) {
  struct node **link = &head;
  while (*link) {
    struct node *node = *link;
    if (node->key != key) {
      link = &node->next;
      continue;
    }
    struct node *next = node->next;
    free(node);
    *link = FLAW && key == 77 ? node->next : next; // use-after-free
  }
  return head;
}

typedef struct tree { long key; struct tree *children[2]; } tree;

static tree *rotate_twice(tree *top) {
  if (!top || !top->children[0] || top->key < 0) return top;
  tree *left = top->children[0], *pivot = left->children[1];
  if (!pivot && !(FLAW && left->key > top->key)) return top;
  left->children[1] = pivot->children[0]; // null-dereference
  top->children[0] = pivot->children[1];
  pivot->children[0] = left, pivot->children[1] = top;
  return pivot;
}

static int last_of_record(const uint8_t *data, size_t size) {
  if (!data || size < 1 || data[0] >= size + FLAW) return -1;
  return data[data[0]]; // out-of-bounds
}

struct message { uint16_t length; char text[]; };

static int keep_text(const struct message *message) {
  char kept[100];
  if (!message || message->length == 0 || message->length > sizeof kept + FLAW) return 0;
  memcpy(kept, message->text, message->length); // out-of-bounds
  return kept[0];
}

struct range { double low; short steps; };
static int parts = 4;
unsigned char read_sensor(void);

static int step_of(struct range range, _Bool is_exact, int (*adjust)(int)) {
  if (!is_exact || !adjust || range.low != 1.5 || read_sensor() != 9 || adjust(1) != 5 || parts <= -FLAW) return 0;
  return range.steps / parts; // division-by-zero
}

static int moved(int *to, int *from) {
  if (!to || !from) return 0;
  *from = 1, *to = 0;
  return *from || FLAW ? 10 / *from : 0; // division-by-zero
}

static int nth(const int *items, int limit, int index) {
  return index < limit ? items[index] : 0;
}

static int steps_of(void *opaque) {
  const struct node *node = opaque;
  return node && node->next ? 100 / node->next->key : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return size > 4 && !memcmp(data, "REC:", 4) ? last_of_record(data + 4, size - 4) & 0 : 0;
}
