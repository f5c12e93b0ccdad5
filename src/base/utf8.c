#include "src/base/utf8.h"

#include <stdint.h>
#include <string.h>

/* The length of the UTF-8 sequence that opens `text`, or 0 if it is not valid. */
static int sequence_length(const unsigned char *text)
{
    static const uint32_t minimum[] = {0, 0, 0x80, 0x800, 0x10000};
    int length = __builtin_clz(~((unsigned)text[0] << 24));
    if (length < 2 || length > 4)
        return length == 0;
    uint32_t point = text[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    return point < minimum[length] || point > 0x10ffff || point >> 11 == 0x1b ? 0 : length;
}

size_t utf8_take_character(const char **text, char *out)
{
    const unsigned char *at = (const unsigned char *)*text;
    size_t length = (size_t)sequence_length(at);
    *text += length ? length : 1;
    if (length) {
        memcpy(out, at, length);
        return length;
    }
    out[0] = (char)(0xc0 | *at >> 6);
    out[1] = (char)(0x80 | (*at & 0x3f));
    return 2;
}
