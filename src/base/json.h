/* The library writes JSON from fixed templates, in which only the strings need care. A JSON library
 * would allocate for every event of a trace, and be one more dependency wherever libhvd.so is. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <stdio.h>

/* In quotes, escaped, and as valid UTF-8 whatever bytes the text has. */
void json_write_string(FILE *file, const char *text);

#endif
