/* A checkpoint on disk: replaced in one step, and read from start to end. */
#ifndef STATE_FILE_H
#define STATE_FILE_H

#include <hvd.h>
#include <stdio.h>

/* A zeroed one is closed. */
typedef struct state_file {
    const char *path; /* as the caller gave it */
    FILE *stream;
    char *target, *temporary; /* while writing */
} state_file;

/* Starts a temporary file beside the one that it is to replace. */
hvd_status state_file_create(state_file *f, const char *path);
hvd_status state_file_write(void *file, const void *data, size_t bytes);
/* Gets it onto the disk, and only then gives it its name. */
hvd_status state_file_commit(state_file *f);

hvd_status state_file_open(state_file *f, const char *path, uint64_t *bytes);
hvd_status state_file_read(state_file *f, void *data, size_t bytes);

/* Follows both, whatever they returned. Removes a temporary file that was not committed. */
void state_file_close(state_file *f);

#endif
