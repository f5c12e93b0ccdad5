/* An order tells a summation server which fragment of which pass a channel is about to send it. It
 * comes from the first worker node, on the channel's own tag. */
#ifndef ENGINE_ORDER_H
#define ENGINE_ORDER_H

#include "src/engine/pass.h"

typedef struct server_order {
    size_t count, piece_elements, fragment, fragments;
    hvd_type type;
    hvd_op op;
    overflow_risk risk;
    int divisor;
    int coder, packer; /* as codec_number gives them; -1 for none */
    bool narrow_inputs, on_grid;
    double postscale, grid;
    hvd_parameters parameters;
    size_t group_blocks;
    uint64_t seed, use;
} server_order;

/* A codec's place among the registered ones. For NULL, how many there are. */
int codec_number(const codec *c);

/* For the first fragment of a served pass. */
void order_write(server_order *o, const pass *p);

/* Makes a server's pass, which has its route already, run the fragment. */
void order_read(const server_order *o, pass *p);

#endif
