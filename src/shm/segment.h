/* Memory that the ranks of a node share. One rank creates it, and the others attach by its name. */
#ifndef SHM_SEGMENT_H
#define SHM_SEGMENT_H

#include <stdbool.h>
#include <stddef.h>

enum { SEGMENT_NAME = 48, SEGMENT_WHY = 256 };

typedef struct segment {
    char *memory; /* NULL if it could not be had */
    size_t bytes;
    int file;
} segment;

/* Where one of these fails, it writes the cause and its remedy to `why`. */

/* The name is empty if no file was made. Otherwise unlink it once the others have attached. */
segment segment_create(size_t bytes, char name[SEGMENT_NAME], char why[SEGMENT_WHY]);
segment segment_attach(size_t bytes, const char *name, char why[SEGMENT_WHY]);
void segment_unlink(const char *name);

/* Backs a range with pages near this rank, now. To touch it later in a full /dev/shm would kill
 * the process. */
bool segment_reserve(const segment *s, size_t offset, size_t bytes, char why[SEGMENT_WHY]);
/* Safe on a zeroed segment. */
void segment_unmap(segment *s);

#endif
