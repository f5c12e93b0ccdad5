/* The format of saved state, which docs/formats.md describes: records, and their framing. */
#ifndef STATE_RECORD_H
#define STATE_RECORD_H

#include "src/base/error.h"

#include <stdbool.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are written as they lie");

enum { STATE_FORMAT = 1, RECORD_BODY = 1 << 20 };

typedef enum record_kind {
    RECORD_FORMAT = 1,
    RECORD_SECTION = 2,
    RECORD_NAME = 3,
    RECORD_RESIDUAL = 4,
    RECORD_MOMENTUM = 5,
    RECORD_KEPT = 6,
    RECORD_END = 7
} record_kind;

/* Opens one rank's share of one process set. */
typedef struct section_body {
    uint64_t members;    /* their checksum, made odd; 0 for the set of all ranks */
    uint64_t layout;     /* the checksum of its slices and nodes */
    uint32_t occurrence; /* how many older sets have the same members */
    uint32_t ranks, nodes;
    uint32_t rank; /* among all ranks */
    uint64_t unnamed_uses, unlisted_uses;
} section_body;

typedef struct name_body {
    uint64_t uses, count, value_bytes;
    double residual_carry, momentum_carry;
    uint64_t kept_for, kept_bytes;
    char texts[RECORD_BODY - 56]; /* the name, the codec and the algorithm, each with its NUL */
} name_body;

/* A run of the latest name's residual or momentum, by element, or of what is kept, by byte. */
typedef struct run_body {
    uint64_t first;
    union {
        unsigned char bytes[RECORD_BODY - 8];
        float floats[RECORD_BODY / 4 - 2];
        double doubles[RECORD_BODY / 8 - 1];
    };
} run_body;

typedef struct record {
    uint32_t kind, bytes; /* of the body */
    union {
        section_body section;
        name_body name;
        run_body run;
    };
} record;

enum { RECORD_HEAD = offsetof(record, section) };

_Static_assert(sizeof(section_body) == 48 && sizeof(record) == 8 + RECORD_BODY, "no padding");

/* Where bytes go. With no `write` they are only counted, and their bodies never read. */
typedef struct record_sink {
    hvd_status (*write)(void *to, const void *data, size_t bytes);
    void *to;
    uint64_t bytes, checksum; /* so far */
} record_sink;

hvd_status records_begin(record_sink *out);
hvd_status records_put(void *sink, const record *r);
hvd_status records_end(record_sink *out);

/* Where they come from. `read` is never asked for more than is left. */
typedef struct record_source {
    hvd_status (*read)(void *from, void *data, size_t bytes);
    void *from;
    const char *what; /* for messages */
    uint64_t bytes;   /* in all */
    bool several;     /* streams may follow one another */
    uint64_t at, checksum;
} record_source;

/* Reads the opening, and refuses other files and formats. */
hvd_status records_open(record_source *in, record *room);
/* Gives a record only once its checksum is right, and RECORD_END only if nothing follows that
 * should not. */
hvd_status records_get(record_source *in, record *r);

hvd_status records_cut_short(const record_source *in);
hvd_status records_damaged(const record_source *in, const char *how);

#endif
