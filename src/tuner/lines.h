/* Reading a text file that people edit. */
#ifndef TUNER_LINES_H
#define TUNER_LINES_H

#include <hvd.h>
#include <stdio.h>

/* Cuts the blanks off the end of `text`, and returns what follows those at its start. */
char *text_trim(char *text);

/* Hands `take` each line that has more than a # comment, trimmed and without that. Lines may end in
 * any system's way. It stops at the first error, and puts `path` and the line's number before it.
 */
hvd_status lines_read(FILE *from, const char *path, hvd_status (*take)(void *argument, char *line),
                      void *argument);

#endif
