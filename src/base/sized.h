/* Public structs open with their own size, so that programs and libraries of different ages mix. */
#ifndef BASE_SIZED_H
#define BASE_SIZED_H

#include "src/base/error.h"

#include <hvd_codec.h>

/* The last field that each had in the first release. New fields go after it. */
#define FIRST_END_hvd_options process_set
#define FIRST_END_hvd_statistics predicted_seconds
#define FIRST_END_hvd_codec_info needs_name
#define FIRST_END_hvd_coding seed
#define FIRST_END_hvd_codec extras

typedef struct sized_type {
    const char *name;
    size_t first_size, size;
} sized_type;

#define SIZED_TYPE(type)                                                 \
    ((sized_type){#type,                                                 \
                  offsetof(type, FIRST_END_##type) +                     \
                      sizeof(__typeof__(((type *)0)->FIRST_END_##type)), \
                  sizeof(type)})

/* Both refuse a struct that is too short to be any version, and zero the fields that only the
 * destination has. Reading also refuses one that sets a field that this version lacks. */
#define SIZED_READ(type, ours, theirs) sized_read(SIZED_TYPE(type), ours, theirs)
#define SIZED_WRITE(type, theirs, ours) sized_write(SIZED_TYPE(type), theirs, ours)

hvd_status sized_read(sized_type type, void *ours, const void *theirs);
hvd_status sized_write(sized_type type, void *theirs, const void *ours);

#endif
