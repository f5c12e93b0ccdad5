#include "src/engine/order.h"

#include "src/engine/payload.h"

#include <string.h>

int codec_number(const codec *c)
{
    int number = 0;
    while (codec_at((size_t)number) && codec_at((size_t)number) != c)
        number++;
    return number;
}

void order_write(server_order *o, const pass *p)
{
    memset(o, 0, sizeof *o); /* its padding travels too */
    o->count = p->what.count;
    o->piece_elements = p->shape.piece_elements;
    o->fragment = p->shape.next_fragment;
    o->fragments = p->shape.end_fragment;
    o->type = p->what.type;
    o->op = p->what.op;
    o->risk = p->coding.risk;
    o->divisor = p->what.divisor;
    o->coder = p->coding.format.codec ? codec_number(p->coding.format.codec) : -1;
    o->packer = p->coding.packer ? codec_number(p->coding.packer) : -1;
    o->narrow_inputs = inputs_travel_narrow(p);
    o->on_grid = p->coding.on_grid;
    o->postscale = p->what.postscale;
    o->grid = p->coding.grid;
    o->parameters = p->coding.format.parameters;
    o->group_blocks = p->coding.format.group_blocks;
    o->seed = p->coding.seed;
    o->use = p->coding.use;
}

static const codec *numbered(int number)
{
    return number < 0 ? NULL : codec_at((size_t)number);
}

void order_read(const server_order *o, pass *p)
{
    p->what = (reduction){NULL, NULL, o->count, o->type, o->op, 1, o->postscale, o->divisor};
    p->coding.risk = o->risk;
    p->shape.piece_elements = o->piece_elements;
    p->shape.next_fragment = o->fragment;
    p->shape.end_fragment = o->fragments;
    p->coding.format = (codec_format){numbered(o->coder), o->parameters, o->group_blocks, false};
    p->coding.packer = numbered(o->packer);
    p->serving.narrow_inputs = o->narrow_inputs;
    p->coding.on_grid = o->on_grid;
    p->coding.grid = o->grid;
    p->coding.seed = o->seed;
    p->coding.use = o->use;
}
