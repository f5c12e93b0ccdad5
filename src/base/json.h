/* Text as JSON has it. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <stdio.h>

/* With its quotes. A byte that is not part of any UTF-8 character is taken for Latin-1. */
void json_write_string(FILE *file, const char *text);

#endif
