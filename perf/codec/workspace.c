#include "workspace.h"

#include "../common/fail.h"
#include "../common/types.h"

#include <string.h>

workspace workspace_open(const memory *place, const data *source, size_t count)
{
    size_t size = types[source->type].size;
    size_t work_bytes = count * (size > sizeof(float) ? size : sizeof(float));
    workspace space = {.place = place,
                       .type = source->type,
                       .count = count,
                       .bytes = count * size,
                       .values = place->allocate(count * size),
                       .decoded = place->allocate(work_bytes)};
    data_fill(source, 0, count, place, space.values);
    return space;
}

void workspace_close(workspace *space)
{
    space->place->release(space->values);
    space->place->release(space->decoded);
    space->place->release(space->encoded);
    space->place->release(space->merged);
}

/* Zeroed, so that padding which a kernel skips is the same everywhere. */
static void *replace(const memory *place, void *old, size_t bytes)
{
    place->release(old);
    void *buffer = place->allocate(bytes);
    set_now(place, buffer, 0, bytes);
    return buffer;
}

void workspace_use(workspace *space, const char *codec, const char *simd)
{
    space->coding = (hvd_coding){.size = sizeof(hvd_coding),
                                 .codec = codec,
                                 .count = space->count,
                                 .type = space->type,
                                 .simd = simd,
                                 .stream = space->place->stream};
    require(hvd_encoded_bytes(&space->coding, &space->encoded_bytes));
    space->encoded = replace(space->place, space->encoded, space->encoded_bytes);
    space->merged = replace(space->place, space->merged, space->encoded_bytes);
}

void workspace_run(const workspace *space, kernel which)
{
    const hvd_coding *coding = &space->coding;
    switch (which) {
    case ENCODE: require(hvd_encode(coding, space->values, space->encoded)); break;
    case DECODE: require(hvd_decode(coding, space->encoded, space->decoded)); break;
    case MERGE:
        require(hvd_merge(coding, space->encoded, space->values, space->decoded, space->merged));
        break;
    default: space->place->copy(space->decoded, space->values, space->bytes);
    }
}

static void fetch_floats(const workspace *space, const void *buffer, size_t first, double *values)
{
    static chunk elements;
    size_t size = types[space->type].size, length = chunk_length(first, space->count);
    copy_now(space->place, &elements, (const char *)buffer + first * size, length * size);
    widen(space->type, &elements, length, values);
}

double workspace_nmse(const workspace *space)
{
    static double values[CHUNK], decoded[CHUNK];
    double error = 0, energy = 0;
    for (size_t first = 0; first < space->count; first += CHUNK) {
        fetch_floats(space, space->values, first, values);
        fetch_floats(space, space->decoded, first, decoded);
        for (size_t i = 0; i < chunk_length(first, space->count); i++) {
            error += (decoded[i] - values[i]) * (decoded[i] - values[i]);
            energy += values[i] * values[i];
        }
    }
    return error == 0 ? 0 : error / energy;
}

static bool same_bytes(const memory *place_a, const char *a, const memory *place_b, const char *b,
                       size_t bytes)
{
    enum { PIECE = 1 << 20 };
    static char piece_a[PIECE], piece_b[PIECE];
    for (size_t at = 0; at < bytes; at += PIECE) {
        size_t length = bytes - at < PIECE ? bytes - at : PIECE;
        copy_now(place_a, piece_a, a + at, length);
        copy_now(place_b, piece_b, b + at, length);
        if (memcmp(piece_a, piece_b, length) != 0)
            return false;
    }
    return true;
}

const char *workspace_difference(const workspace *a, const workspace *b)
{
    if (a->encoded_bytes != b->encoded_bytes ||
        !same_bytes(a->place, a->encoded, b->place, b->encoded, a->encoded_bytes))
        return "encoded";
    if (!same_bytes(a->place, a->decoded, b->place, b->decoded, a->bytes))
        return "decoded";
    if (!same_bytes(a->place, a->merged, b->place, b->merged, a->encoded_bytes))
        return "merged";
    return NULL;
}
