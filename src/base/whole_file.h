/* A file that is replaced in one step, and read from start to end. */
#ifndef BASE_WHOLE_FILE_H
#define BASE_WHOLE_FILE_H

#include <hvd.h>
#include <stdio.h>

/* A zeroed one is closed. */
typedef struct whole_file {
    const char *path; /* as the caller gave it */
    FILE *stream;
    char *target, *temporary; /* while writing */
} whole_file;

/* Starts a temporary file beside the one that it is to replace. */
hvd_status whole_file_create(whole_file *f, const char *path);
hvd_status whole_file_write(void *file, const void *data, size_t bytes);
/* Gets it onto the disk, and only then gives it its name. */
hvd_status whole_file_commit(whole_file *f);

hvd_status whole_file_open(whole_file *f, const char *path, uint64_t *bytes);
hvd_status whole_file_read(whole_file *f, void *data, size_t bytes);

/* Follows both, whatever they returned. Removes a temporary file that was not committed. */
void whole_file_close(whole_file *f);

#endif
