/* Reading a text file that people edit. */
#ifndef TUNER_LINES_H
#define TUNER_LINES_H

#include <hvd.h>
#include <stdio.h>

/* Cuts the blanks off the end of `text`, and returns what follows those at its start. */
char *text_trim(char *text);

typedef hvd_status line_taker(void *argument, char *line);

/* Hands `take` each line that has more than a # comment, trimmed and without that. Lines may end in
 * any system's way, and have up to `longest` bytes before their comment. It stops at the first
 * error, and puts `path` and the line's number before it. */
hvd_status lines_read(FILE *from, const char *path, size_t longest, line_taker *take,
                      void *argument);

#endif
