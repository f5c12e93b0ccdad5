/* Where HVD_REPORT sends the report, and in which form. */
#ifndef DROPIN_REPORT_FILE_H
#define DROPIN_REPORT_FILE_H

#include "src/dropin/verdict.h"

#include <stdio.h>

typedef struct report_file {
    FILE *file; /* NULL if this rank writes no report, or has written it */
    bool per_rank, is_json;
} report_file;

/* A file that cannot be opened gives a warning, and stderr. A process that was `spawned`, or finds
 * the file in use, adds its process id to the name. */
report_file report_file_open(const char *name, int rank, bool spawned);

/* Sorts the report and writes it, unless there is no file. Then there is none. */
void report_file_finish(report_file *to, report *r);

void report_write_text(const report *r, const verdict *v, FILE *file);
void report_write_json(const report *r, const verdict *v, FILE *file);

#endif
