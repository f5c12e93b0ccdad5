/* Ranks values by magnitude, and finds where the largest so many end, in linear time.
 *
 * A value's key is the bits of its magnitude, and below them a ticket that follows from its
 * position. No two keys are equal, so a threshold takes an exact number of values even from a
 * constant tensor, and threads need not agree on anything else. Tickets step by the golden ratio,
 * which spreads tied winners evenly, from a start that changes with each call. */
#ifndef COMPRESS_RANKING_H
#define COMPRESS_RANKING_H

#include "compress/team.h"

#include <hvd/block.h>

#define TICKET_STEP 0x9e3779b9U
#define TICKET_STEP_INVERSE 0x144cbc89U /* modulo 2^32 */
#define LEAST_KEY ((uint64_t)1 << 32)   /* of a value that is not zero */

enum { KEY_BITS = 63, DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS };

/* A run of a residual. */
typedef struct ranked {
    void *values;
    bool doubles;
    uint32_t ticket; /* of the first value */
} ranked;

EVERYWHERE uint32_t ticket_at(uint32_t first_ticket, size_t index)
{
    return first_ticket + (uint32_t)index * TICKET_STEP;
}

/* A float64 is ranked by its high word, and only zero ranks as zero. */
INLINE uint64_t key_at(ranked r, size_t index)
{
    uint32_t size;
    if (r.doubles) {
        uint64_t bits = ((const any_u64 *)r.values)[index];
        size = (uint32_t)(bits >> 32) & MAGNITUDE_BITS;
        size += size == 0 && (uint32_t)bits != 0;
    } else {
        size = ((const any_u32 *)r.values)[index] & MAGNITUDE_BITS;
    }
    return (uint64_t)size << 32 | ticket_at(r.ticket, index);
}

INLINE uint32_t index_of_key(ranked r, uint64_t key)
{
    return ((uint32_t)key - r.ticket) * TICKET_STEP_INVERSE;
}

/* The keys of a row of values, with the tickets offset for the lanes' signed comparisons. */
typedef struct key_row {
    words sizes, tickets;
} key_row;

INLINE key_row keys_at(ranked r, size_t index)
{
    key_row keys;
    if (r.doubles) {
        const any_u64 *values = (const any_u64 *)r.values + index;
        words low = w_load_half_of_64(values, 0);
        words low_is_set = w_right(w_or(low, w_sub(w_splat(0), low)), 31);
        keys.sizes = w_max(w_mask(w_load_half_of_64(values, 32), MAGNITUDE_BITS), low_is_set);
    } else {
        keys.sizes = w_mask(w_load((const any_u32 *)r.values + index), MAGNITUDE_BITS);
    }
    keys.tickets = w_add(w_splat(ticket_at(r.ticket, index) + SIGN_BIT),
                         w_mul(w_index(), w_splat(TICKET_STEP)));
    return keys;
}

/* A bit for each key that is at least `threshold`. */
INLINE uint32_t keys_reaching(key_row keys, uint64_t threshold)
{
    uint64_t below = threshold - 1;
    words wins_tie = w_above(keys.tickets, w_splat((uint32_t)below + SIGN_BIT));
    return w_ballot(w_above(keys.sizes, w_add(w_splat((uint32_t)(below >> 32)), wins_tie)));
}

/* The least key of a value that is not finite. */
INLINE uint64_t non_finite_key(ranked r)
{
    return (uint64_t)(r.doubles ? 0x7ff00000U : INFINITY_BITS) << 32;
}

/* Some of a run's values: those with the listed keys, or at the listed places, or else the first.
 */
typedef struct entrants {
    ranked of;
    uint32_t count;
    const uint64_t *keys;
    const uint16_t *places;
} entrants;

INLINE uint64_t entrant_key(entrants e, size_t i)
{
    return e.keys ? e.keys[i] : key_at(e.of, e.places ? e.places[i] : i);
}

/* The digit that the wanted-th largest key has, among those with the same digits above it. */
typedef struct digit_choice {
    uint32_t digit;
    uint32_t wanted; /* of the keys with this digit */
    uint32_t count;  /* how many have it */
} digit_choice;

/* `counts` starts with the largest digit's. */
INLINE digit_choice choose_digit(const uint32_t *counts, uint32_t wanted)
{
    TEAM_SHARED digit_choice chosen;
    item_run mine = team_run(DIGITS);
    uint32_t sum = 0;
    for (unsigned at = mine.first; at < mine.end; at++)
        sum += counts[at];
    uint32_t larger = team_scan(sum).before;
    for (unsigned at = mine.first; at < mine.end && larger < wanted; at++) {
        digit_choice here = {DIGITS - 1 - at, wanted - larger, counts[at]};
        larger += counts[at];
        if (larger >= wanted)
            chosen = here;
    }
    team_sync();
    return chosen;
}

/* A threshold that the `wanted` largest entrants reach, and no others: but zeros never reach it,
 * and Inf and NaN always do. The whole team calls this, for a radix selection from the top digit
 * down, which ends as soon as a digit's keys are all wanted. */
INLINE uint64_t threshold_for(entrants e, uint32_t wanted)
{
    TEAM_SHARED uint32_t counts[DIGITS];
    if (wanted >= e.count)
        return LEAST_KEY;
    if (wanted == 0)
        return non_finite_key(e.of);
    uint64_t threshold = 0;
    for (int shift = KEY_BITS - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        EACH_ITEM (at, DIGITS)
            counts[at] = 0;
        team_sync();
        EACH_ITEM (i, e.count) {
            uint64_t digit = (entrant_key(e, i) - threshold) >> shift;
            if (digit < DIGITS)
                atomic_add(&counts[DIGITS - 1 - digit], 1);
        }
        team_sync();
        digit_choice chosen = choose_digit(counts, wanted);
        threshold += (uint64_t)chosen.digit << shift;
        wanted = chosen.wanted;
        if (wanted == chosen.count || threshold + ((uint64_t)1 << shift) <= LEAST_KEY)
            break;
    }
    threshold = threshold > LEAST_KEY ? threshold : LEAST_KEY;
    return threshold < non_finite_key(e.of) ? threshold : non_finite_key(e.of);
}

#endif
