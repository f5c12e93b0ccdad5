/* Collects what is written to stdout or stderr. */
#ifndef TESTS_MPI_CAPTURE_H
#define TESTS_MPI_CAPTURE_H

#include <stdio.h>

typedef struct capture {
    FILE *stream, *file;
    int original;
    char text[4096];
} capture;

void capture_begin(capture *out, FILE *stream);
/* Restores the stream, and returns the start of what it was given. */
const char *capture_end(capture *begun);

#endif
