/* Where HVD_REPORT sends the report. */
#ifndef DROPIN_REPORT_FILE_H
#define DROPIN_REPORT_FILE_H

#include "src/dropin/report.h"

/* NULL if this rank writes no report. A file that cannot be opened gives a warning, and stderr. A
 * process that was `spawned`, or finds the file in use, adds its process id to the name. */
FILE *report_file_open(const char *name, int rank, bool spawned);

/* Writes the report, and closes the file unless it is stderr. */
void report_file_finish(FILE *file, report *r);

#endif
