#include "src/base/json.h"

#include "src/base/utf8.h"

void json_write_string(FILE *file, const char *text)
{
    fputc('"', file);
    while (*text) {
        char character[UTF8_MAX_BYTES];
        size_t length = utf8_take_character(&text, character);
        if ((unsigned char)*character < ' ' || *character == '"' || *character == '\\')
            fprintf(file, "\\u%04x", (unsigned)*character);
        else
            fwrite(character, 1, length, file);
    }
    fputc('"', file);
}
