/* Runs a packer over one message, on any device.
 *
 * A packer shrinks the messages of an exact reduction, so their size depends on the data. It
 * changes no bit, unless its codec `narrows`. Its source defines these before it includes this
 * file:
 *
 *   uint32_t describe(const packing_job *, const char *values)     a block's form, in 16 bits
 *   unsigned packed_size(const packing_job *, uint32_t form)       a multiple of 4; less than raw
 *   void put(const packing_job *, uint32_t form, const char *values, uint8_t *to)
 *   void get(const packing_job *, uint32_t form, const uint8_t *from, char *values)
 *
 * A block of FORM_RAW is copied here. A message is its size, its grid, each block's form, the
 * blocks, and the values after the last whole block. One team does it all, as each block starts
 * where the one before it ends. */
#ifndef COMPRESS_PACKER_H
#define COMPRESS_PACKER_H

#include "compress/codec.h"

#include <hvd/block.h>

INLINE void copy_block(void *to, const void *from, unsigned bytes)
{
    /* By halves, which is all the alignment that a 16-bit type has. */
    for (unsigned at = 0; at < bytes; at += 2 * LANES)
        w_store16((char *)to + at, w_load16((const char *)from + at));
}

/* Turns sizes into offsets from `start` on; the one after the last block is the end. */
INLINE void lay_out(uint32_t *offsets, unsigned blocks, uint32_t start)
{
    for (unsigned b = 0; b <= blocks; b += LANES) {
        words sizes = w_load(&offsets[b]);
        w_store(&offsets[b], w_add(w_sub(w_scan(sizes), sizes), w_splat(start)));
        start += w_sum(sizes);
    }
}

/* A damaged form that would take more room than the values is read as raw. */
INLINE unsigned block_bytes(const packing_job *job, uint32_t form)
{
    unsigned raw = BLOCK * float_size(job->type);
    return form != FORM_RAW && packed_size(job, form) < raw ? packed_size(job, form) : raw;
}

INLINE void move_block(const packing_job *job, uint32_t form, char *values, uint8_t *packed)
{
    unsigned raw = BLOCK * float_size(job->type);
    if (block_bytes(job, form) == raw)
        copy_block(job->unpacks ? (void *)values : packed, job->unpacks ? (void *)packed : values,
                   raw);
    else if (job->unpacks)
        get(job, form, packed, values);
    else
        put(job, form, values, packed);
}

/* Senders may differ in their grids. A power of two is all in the high word of its float64. */
INLINE any_u32 *grid_word(const packing_job *job)
{
    return (any_u32 *)job->packed + 1;
}

INLINE void run_message(const packing_job *given, size_t index)
{
    (void)index;
    packing_job with_grid = *given;
    const packing_job *job = &with_grid;
    if (job->unpacks)
        with_grid.grid = double_of((uint64_t)*grid_word(job) << 32);
    TEAM_SHARED uint32_t offsets[PACKED_BLOCKS + LANES];
    unsigned blocks = (unsigned)(job->count / BLOCK);
    unsigned raw = BLOCK * float_size(job->type);
    char *values = (char *)job->values;
    any_u16 *forms = (any_u16 *)(grid_word(job) + 1);

    if (!job->unpacks) {
        for (unsigned b = team_warp(); b < blocks + blocks % 2; b += TEAM_WARPS)
            forms[b] = (uint16_t)(b < blocks ? describe(job, values + (size_t)b * raw) : 0);
        team_sync();
    }
    for (unsigned b = team_thread(); b < blocks + LANES; b += TEAM_THREADS)
        offsets[b] = b < blocks ? block_bytes(job, forms[b]) : 0;
    team_sync();
    if (team_warp() == 0)
        lay_out(offsets, blocks, (uint32_t)packed_header_bytes(job->count));
    team_sync();
    for (unsigned b = team_warp(); b < blocks; b += TEAM_WARPS)
        move_block(job, forms[b], values + (size_t)b * raw, job->packed + offsets[b]);

    unsigned rest = (unsigned)(job->count % BLOCK) * float_size(job->type);
    uint8_t *plain = (uint8_t *)values + (size_t)blocks * raw;
    uint8_t *packed = job->packed + offsets[blocks];
    for (unsigned i = team_thread(); i < rest; i += TEAM_THREADS)
        (job->unpacks ? plain : packed)[i] = (job->unpacks ? packed : plain)[i];
    if (!job->unpacks && team_thread() == 0) {
        *(any_u32 *)job->packed = offsets[blocks] + rest;
        *grid_word(job) = (uint32_t)(bits_of_double(job->grid) >> 32);
    }
}

EVERYWHERE size_t job_messages(const packing_job *job)
{
    return job->count > 0;
}

#define DEFINE_PACKING_KERNEL(name) DEFINE_KERNEL(name, packing_job, run_message, job_messages)

#endif
