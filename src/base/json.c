#include "src/base/json.h"

#include <stdint.h>

/* The length of the UTF-8 sequence that opens `text`, or 0 if it is not valid. */
static int sequence_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int length = __builtin_clz(~((unsigned)text[0] << 24));
    if (length < 2 || length > 4)
        return length == 0;
    uint32_t point = text[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    return point < least[length] || point > 0x10ffff || point >> 11 == 0x1b ? 0 : length;
}

void json_write_string(FILE *file, const char *text)
{
    fputc('"', file);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = sequence_length(at);
        if (length == 0 || *at < ' ' || *at == '"' || *at == '\\')
            fprintf(file, "\\u%04x", *at);
        else
            fwrite(at, 1, (size_t)length, file);
        at += length ? length : 1;
    }
    fputc('"', file);
}
