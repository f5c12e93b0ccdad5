/* Turns a rank's names into records, and records back into names. Neither touches MPI or a file. */
#ifndef STATE_ARCHIVE_H
#define STATE_ARCHIVE_H

#include "src/state/names.h"
#include "src/state/record.h"

/* A process set as this rank has it. Lists of them are in order of creation, and so start with the
 * set of all ranks. */
typedef struct archived_set {
    names *names;
    const pipeline *pipe;
    const int *members; /* NULL for all ranks */

    section_body section; /* from archive_identify */

    /* archive_read's. */
    names staged;
    uint32_t sections_seen, sections_due, latest_rank;
} archived_set;

typedef struct archive {
    archived_set *sets;
    size_t count;
    record *room;
    const char *only; /* the one name to write, or NULL for all */
} archive;

/* Comes first. Describes each set as a section does. */
void archive_identify(archive *a);

typedef hvd_status record_taker(void *argument, const record *r);

/* Hands over this rank's sections. Without `values`, runs have their size but no contents. */
hvd_status archive_write(const archive *a, bool values, record_taker *take, void *argument);
/* The same as a whole stream. */
hvd_status archive_export(const archive *a, record_sink *out);

/* Reads a whole stream into `staged`, in host memory, and changes nothing else. It is safe on any
 * bytes, and allocates in proportion to their number. */
hvd_status archive_read(archive *a, record_source *in, bool any_layout);
/* Follows archive_read, whatever that returned: `staged` replaces the names, or is freed. */
void archive_settle(archive *a, bool replace);

#endif
