// Opens a font, walks its character map, and hints and draws its first glyphs at 16 pixels.
#include "sink.h"
#include <ft2build.h>
#include FT_FREETYPE_H

enum { MAX_CHARACTERS = 32, MAX_GLYPHS = 8, MAX_PIXELS = 256 };

static void draw(FT_Face face, FT_UInt glyph) {
  char name[32];
  if (!FT_Get_Glyph_Name(face, glyph, name, sizeof name)) sink_str(name);
  if (FT_Load_Glyph(face, glyph, FT_LOAD_DEFAULT)) return;
  FT_Bitmap *bitmap = &face->glyph->bitmap;
  if (bitmap->width > MAX_PIXELS || bitmap->rows > MAX_PIXELS) return;
  if (!FT_Render_Glyph(face->glyph, FT_RENDER_MODE_NORMAL)) sink_str("ok");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FT_Library library;
  FT_Face face;
  if (FT_Init_FreeType(&library)) return 0;
  if (!FT_New_Memory_Face(library, data, (FT_Long)size, 0, &face)) {
    sink_str(FT_Get_Postscript_Name(face));
    FT_UInt glyph;
    FT_ULong character = FT_Get_First_Char(face, &glyph);
    for (int count = 0; glyph && count < MAX_CHARACTERS; count++) character = FT_Get_Next_Char(face, character, &glyph);
    if (!FT_Set_Pixel_Sizes(face, 0, 16)) {
      FT_Vector kerning;
      FT_Get_Kerning(face, 1, FT_Get_Char_Index(face, 'B'), FT_KERNING_DEFAULT, &kerning);
      for (glyph = 0; glyph < face->num_glyphs && glyph < MAX_GLYPHS; glyph++) draw(face, glyph);
    }
  }
  FT_Done_FreeType(library);
  return 0;
}
