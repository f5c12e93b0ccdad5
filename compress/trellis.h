/* Trellis-coded quantisation, by Marcellin and Fischer's method, on Ungerboeck's code of 8 states.
 *
 * A width of w bits has 2^(w + 1) levels, dealt in turn to four subsets. A value sends its level's
 * rank within the subset, in w - 1 bits, and one `input` bit. Its own input and the three before it
 * name the subset:
 *
 *     subset = 2 (input[t] ^ input[t - 1] ^ input[t - 3]) + input[t - 2]
 *
 * So a decoder needs no search, and the encoder finds the best inputs by Viterbi's. Each lane is a
 * sequence of its own, down the rows of up to 32 blocks. A state is the last three inputs. */
#ifndef COMPRESS_TRELLIS_H
#define COMPRESS_TRELLIS_H

#include "compress/compander.h"

#include <hvd/codes.h>

enum {
    STATES = 8,
    SUBSETS = 4,
    SPACING_BITS = 7,
    SPACING = 1 << SPACING_BITS, /* between levels, as a fixed-point position */
    /* Positions are multiples of 4, so costs leave these bits free for a path's history. */
    HISTORY = (1 << ROWS) - 1
};

#define EACH_STATE(s) UNROLLED for (unsigned s = 0; (s) < STATES; (s)++)

/* By width. The numbers minimise the squared error, which is given beside them, while a position
 * stays true enough to stand for its value in trellis_store. */
CONSTANT compander trellis_companders[MAX_WIDTH + 1] = {
    {0, 0, 0, 0, 0, 0},
    {3.16095F, 1.27463F, -0.000902885F, 0.784363F, 0.000367065F, 1.5F},    /* 0.306 */
    {4.07152F, 2.13447F, -0.053546F, 0.429395F, 0.00692201F, 3.5F},        /* 0.0891 */
    {3.94199F, 4.03881F, -0.134321F, 0.209758F, 0.00184441F, 7.5F},        /* 0.0246 */
    {3.73133F, 7.87981F, -0.298953F, 0.102098F, 0.000324687F, 15.5F},      /* 0.00666 */
    {3.47872F, 15.1023F, -0.596301F, 0.0531909F, 4.79567e-5F, 31.5F},      /* 0.0018 */
    {3.68685F, 27.1042F, -0.873556F, 0.0313351F, 6.00843e-6F, 63.5F},      /* 0.0005 */
    {3.92307F, 50.7921F, -1.46269F, 0.0167416F, 8.21452e-7F, 127.5F},      /* 0.000136 */
    {4.15737F, 94.1098F, -2.34592F, 0.00922057F, 1.05315e-7F, 255.5F},     /* 3.8e-5 */
    {4.37856F, 172.238F, -3.4738F, 0.00516909F, 1.27907e-8F, 511.5F},      /* 1.08e-5 */
    {4.60111F, 316.269F, -5.17787F, 0.00288396F, 1.5276e-9F, 1023.5F},     /* 3.11e-6 */
    {4.82196F, 583.558F, -7.79441F, 0.00159513F, 1.80592e-10F, 2047.5F},   /* 9.1e-7 */
    {5.03957F, 1082.5F, -11.8638F, 0.000874023F, 2.12113e-11F, 4095.5F},   /* 2.61e-7 */
    {5.2541F, 2018.37F, -18.2499F, 0.000474794F, 2.48039e-12F, 8191.5F},   /* 6.99e-8 */
    {5.46452F, 3781.41F, -28.3414F, 0.000255958F, 2.88859e-13F, 16383.5F}, /* 1.95e-8 */
};

/* What the search keeps of one block. */
typedef struct trellis_block {
    words position[ROWS];
    words
        histories; /* 4 bits for each last state: the state before the block, and the first input */
} trellis_block;

/* The cost of the best path to each state. Over 32 blocks it stays well below 2^31. */
typedef struct trellis_costs {
    words of[STATES];
} trellis_costs;

INLINE trellis_costs trellis_start(void)
{
    trellis_costs cost;
    EACH_STATE(s)
    cost.of[s] = w_splat(s == 0 ? 0 : 1U << 29);
    return cost;
}

/* Counted from the lowest level. A step of Newton's allows a stronger curve than two cubics do. */
INLINE words trellis_position(floats y, const compander *c)
{
    floats held = f_clamp(y, c->reach);
    floats u = odd_cubic(held, c->to_1, c->to_3);
    floats slope = f_fma(f_mul(u, u), f_splat(3 * c->from_3), f_splat(c->from_1));
    u = f_add(u, f_div(f_sub(held, odd_cubic(u, c->from_1, c->from_3)), slope));
    return w_left(f_round(f_fma(u, f_splat(SPACING / 4.0F), f_splat(SPACING / 4.0F * c->middle))),
                  2);
}

/* The nearest position for which the nearest level of every subset exists. */
INLINE words trellis_inside(words position, unsigned width)
{
    return w_min(w_max(position, w_splat(SPACING)), w_splat(((2U << width) - 2) * SPACING - 4));
}

/* Counted from the middle, in levels. */
INLINE floats trellis_centred(words position, const compander *c)
{
    return f_fma(w_to_floats(position), f_splat(1.0F / SPACING), f_splat(-c->middle));
}

/* The square of the levels' distance there, as 4 at the middle. */
INLINE words trellis_weight(words position, const compander *c)
{
    floats u = trellis_centred(position, c);
    floats distance = f_fma(f_mul(u, u), f_splat(6 * c->from_3 / c->from_1), f_splat(2));
    return f_round(f_mul(distance, distance));
}

/* One row of Viterbi's. */
INLINE trellis_costs trellis_step(trellis_costs cost, words position, unsigned width,
                                  const compander *c)
{
    words inside = trellis_inside(position, width), miss[SUBSETS];
    words beyond = w_sub(w_sub(position, inside), w_splat(2 * SPACING));
    words weight = trellis_weight(inside, c);
    UNROLLED
    for (unsigned k = 0; k < SUBSETS; k++) {
        words past = w_mask(w_add(inside, w_splat((2 - k) * SPACING)), SUBSETS * SPACING - 1);
        words distance = w_add(past, beyond);
        miss[k] = w_mul(w_mul(distance, weight), distance);
    }
    trellis_costs next;
    EACH_STATE(s)
    {
        unsigned from = s >> 1, subset = 2 * ((s ^ from) & 1) + (from >> 1);
        next.of[s] = w_min(w_add(cost.of[from], miss[subset]),
                           w_add(cost.of[from + STATES / 2], miss[subset ^ 2]));
    }
    return next;
}

/* A path's history rides in the low bits of its cost, so choosing the cheaper path is all it takes
 * to remember the choice. */
INLINE trellis_costs trellis_extend(trellis_costs cost, block y, unsigned width, const compander *c,
                                    trellis_block *kept)
{
    EACH_ROW (r)
        kept->position[r] = trellis_position(y.row[r], c);
    EACH_STATE(s)
    cost.of[s] = w_or(cost.of[s], w_splat(s << 1));
    EACH_ROW (r) {
        cost = trellis_step(cost, kept->position[r], width, c);
        EACH_STATE(s)
        cost.of[s] = r == 0 && s % 2 ? w_or(cost.of[s], w_splat(1)) : cost.of[s];
    }
    words histories = w_splat(0);
    EACH_STATE(s)
    {
        words history = w_mask(cost.of[s], HISTORY);
        histories = w_or(histories, w_left(history, ROWS * s));
        cost.of[s] = w_xor(cost.of[s], history);
    }
    kept->histories = histories;
    return cost;
}

INLINE words trellis_best_state(trellis_costs cost)
{
    words best = cost.of[0];
    EACH_STATE(s)
    best = w_min(best, w_or(cost.of[s], w_splat(s)));
    return w_mask(best, STATES - 1);
}

/* Stores a word of inputs for each row, and then the ranks. *state goes from the block's last to
 * the one before it. Returns the sum of each value times its level. */
INLINE float trellis_store(uint8_t *to, const trellis_block *kept, unsigned width,
                           const compander *c, words *state)
{
    words history = w_mask(w_right_by(kept->histories, w_left(*state, 2)), HISTORY);
    words inputs = w_or(w_left(history, 3), *state); /* the last row's is the lowest bit */
    words parities = w_xor(w_xor(inputs, w_right(inputs, 1)), w_right(inputs, 3));
    *state = w_right(history, 1);
    codes rank;
    floats overlap = f_splat(0);
    EACH_ROW (r) {
        unsigned age = ROWS - 1 - r;
        ((any_u32 *)to)[r] = f_signs(w_as_floats(w_left(inputs, 31 - age)));
        words subset =
            w_or(w_mask(w_right(w_left(parities, 1), age), 2), w_mask(w_right(inputs, age + 2), 1));
        words below = w_right(trellis_inside(kept->position[r], width), SPACING_BITS);
        rank.row[r] = w_right(w_sub(w_add(below, w_splat(2)), subset), 2);
        floats u = trellis_centred(kept->position[r], c);
        overlap = add_overlap(overlap, odd_cubic(u, c->from_1, c->from_3),
                              w_or(w_left(rank.row[r], 2), subset), c);
    }
    codes_store(to + UNIT, rank, width - 1);
    return f_sum(overlap);
}

/* `before` is where the block before it is stored, or NULL. */
INLINE block trellis_load(const uint8_t *from, const uint8_t *before, unsigned width,
                          const compander *c, float scale)
{
    uint32_t inputs[2 * ROWS];
    EACH_ROW (r) {
        inputs[r] = before ? ((const any_u32 *)before)[r] : 0;
        inputs[ROWS + r] = ((const any_u32 *)from)[r];
    }
    codes rank = codes_load(from + UNIT, width - 1);
    block y;
    EACH_ROW (r) {
        const uint32_t *input = &inputs[ROWS + r];
        floats u = f_fma(w_to_floats(rank.row[r]), f_splat(SUBSETS), f_splat(1.5F - c->middle));
        u = f_add(u, f_flip(f_splat(-1), input[0] ^ input[-1] ^ input[-3]));
        u = f_add(u, f_flip(f_splat(-0.5F), input[-2]));
        y.row[r] = odd_cubic(u, c->from_1 * scale, c->from_3 * scale);
    }
    return y;
}

#endif
