/* JSON must be UTF-8, but the names and paths that users give may be any bytes. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stddef.h>

enum { UTF8_MAX_BYTES = 4 };

/* Copies the character that opens `*text` to `out`, moves `*text` past it, and returns the bytes
 * written. A byte that opens no valid character is read as Latin-1, and so becomes two bytes. */
size_t utf8_take_character(const char **text, char *out);

#endif
