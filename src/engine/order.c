#include "src/engine/order.h"

#include "src/engine/form.h"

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
    o->piece_count = p->piece_count;
    o->fragment = p->first_fragment;
    o->fragments = p->end_fragment;
    o->type = p->what.type;
    o->op = p->what.op;
    o->risk = p->risk;
    o->divisor = p->what.divisor;
    o->coder = p->format.codec ? codec_number(p->format.codec) : -1;
    o->packer = p->packer ? codec_number(p->packer) : -1;
    o->narrow_leaves = leaves_are_narrow(p);
    o->on_grid = p->on_grid;
    o->postscale = p->what.postscale;
    o->grid = p->grid;
    o->parameters = p->format.parameters;
    o->group_blocks = p->format.group_blocks;
    o->seed = p->seed;
    o->use = p->use;
}

static const codec *numbered(int number)
{
    return number < 0 ? NULL : codec_at((size_t)number);
}

void order_read(const server_order *o, pass *p)
{
    p->what = (reduction){NULL, NULL, o->count, o->type, o->op, 1, o->postscale, o->divisor};
    p->risk = o->risk;
    p->piece_count = o->piece_count;
    p->first_fragment = o->fragment;
    p->end_fragment = o->fragments;
    p->format = (codec_format){numbered(o->coder), o->parameters, o->group_blocks, false};
    p->packer = numbered(o->packer);
    p->at_server.narrow_leaves = o->narrow_leaves;
    p->on_grid = o->on_grid;
    p->grid = o->grid;
    p->seed = o->seed;
    p->use = o->use;
}
