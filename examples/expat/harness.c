// A libFuzzer harness for expat: parses each input as XML, with namespaces and an internal DTD.
#include <expat.h>
#include <stddef.h>
#include <stdint.h>

// Entities can expand without bound, so parsing stops after this many events.
enum { MAX_EVENTS = 100000 };
static int events;

static void count_event(XML_Parser parser) {
  if (++events == MAX_EVENTS) XML_StopParser(parser, XML_FALSE);
}

static void on_element(void *parser, const char *name, const char **attributes) { count_event(parser); }
static void on_text(void *parser, const char *text, int length) { count_event(parser); }
static void on_declaration(void *parser, const char *name, XML_Content *model) { XML_FreeContentModel(parser, model); }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  XML_Parser parser = XML_ParserCreateNS(NULL, '|');
  if (!parser) return 0;
  events = 0;
  // The default salt is random, and the same input should take the same path.
  XML_SetHashSalt(parser, 1);
  XML_UseParserAsHandlerArg(parser);
  XML_SetParamEntityParsing(parser, XML_PARAM_ENTITY_PARSING_ALWAYS);
  XML_SetStartElementHandler(parser, on_element);
  XML_SetCharacterDataHandler(parser, on_text);
  XML_SetElementDeclHandler(parser, on_declaration);
  XML_Parse(parser, (const char *)data, (int)size, XML_TRUE);
  XML_ParserFree(parser);
  return 0;
}
