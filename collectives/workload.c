#include "collectives/workload.h"

#include "collectives/served.h"

#include <math.h>
#include <stdlib.h>

/* A full walk of 16,384 members takes seconds, and every rank makes it as it starts. */
enum { MOST_WALKED_IN_FULL = 1024 };

/* Prices under which one kind of cost rules, and the others only break ties. */
#define TIE 0x1p-20
static const cost_vector rulings[WORKLOAD_CHAINS] = {
    {{1, TIE, TIE, TIE, TIE, TIE}},
    {{TIE, 1, TIE, TIE, TIE, TIE}},
    {{TIE, TIE, 1, 1, 1, 1}},
};

/* A moment, as the longest chain that leads to it under each ruling. */
typedef struct moment {
    struct chain {
        double length;
        int paid[COST_KINDS];
    } by[WORKLOAD_CHAINS];
} moment;

typedef struct letter {
    struct letter *next;
    int from;
    moment left; /* when it began to leave */
} letter;

typedef struct walker {
    int index, steps, held_terms;
    step next;                     /* the one at `index` */
    moment now, out_free, in_free; /* its processor, and the two directions of its link */
    letter *inbox;
    cost_vector paid;
    int received;
} walker;

typedef struct walk {
    const schedule *schedule;
    int size, walked; /* member m is played by walkers[m % walked] */
    walker *walkers;
    double encoded_terms;
    bool short_of_memory;
} walk;

double cost_vector_seconds(const cost_vector *counts, const cost_vector *prices)
{
    double sum = 0;
    for (int t = 0; t < COST_KINDS; t++)
        sum += counts->of[t] * prices->of[t];
    return sum;
}

static void wait_for(moment *m, const moment *other)
{
    for (int c = 0; c < WORKLOAD_CHAINS; c++)
        if (other->by[c].length > m->by[c].length)
            m->by[c] = other->by[c];
}

static void pay(moment *m, cost_kind paid)
{
    for (int c = 0; c < WORKLOAD_CHAINS; c++) {
        m->by[c].length += rulings[c].of[paid];
        m->by[c].paid[paid]++;
    }
}

static void work(walker *me, cost_kind paid)
{
    pay(&me->now, paid);
    me->paid.of[paid]++;
}

static bool receive(walker *me, int from)
{
    letter **place = &me->inbox;
    while (*place && (*place)->from != from)
        place = &(*place)->next;
    letter *found = *place;
    if (!found)
        return false;
    pay(&found->left, COST_HOP);
    wait_for(&me->in_free, &found->left);
    pay(&me->in_free, COST_WIRE);
    wait_for(&me->now, &me->in_free);
    me->received++;
    work(me, COST_POST);
    work(me, COST_DECODE);
    *place = found->next;
    free(found);
    return true;
}

static void send(walk *w, int member, int to)
{
    walker *me = &w->walkers[member];
    work(me, COST_POST);
    wait_for(&me->out_free, &me->now);

    int player = to % w->walked;
    letter **place = &w->walkers[player].inbox;
    while (*place)
        place = &(*place)->next;
    if ((*place = malloc(sizeof **place)))
        **place = (letter){NULL, (member - to + player + w->size) % w->size, me->out_free};
    else
        w->short_of_memory = true;
    pay(&me->out_free, COST_WIRE);
    me->paid.of[COST_WIRE]++;
}

static void add_up(walk *w, walker *me, const step *s)
{
    bool finishes = s->kind == STEP_FINISH;
    int terms = (s->adds_input ? 1 : me->held_terms) + s->from_terms;
    if (s->from != NOBODY)
        work(me, COST_ADD);
    if (s->adds_sent) {
        work(me, COST_DECODE);
        return;
    }
    if (w->size == 1 || (s->to == NOBODY && !finishes)) {
        me->held_terms = terms;
        return;
    }
    work(me, COST_ENCODE);
    if (finishes) /* the owner too uses what its result decodes to */
        work(me, COST_DECODE);
    w->encoded_terms += terms;
}

/* Takes a member's steps up to one whose message is not there yet. Returns whether it took any. */
static bool advance(walk *w, int member)
{
    walker *me = &w->walkers[member];
    const step *s = &me->next;
    int began = me->index;
    while (me->index < me->steps && (s->from == NOBODY || receive(me, s->from))) {
        if (s->kind == STEP_REDUCE || s->kind == STEP_FINISH)
            add_up(w, me, s);
        if (s->to != NOBODY)
            send(w, member, s->to);
        if (++me->index < me->steps)
            me->next = w->schedule->step_at(member, w->size, me->index);
    }
    return me->index > began;
}

/* Returns whether every member came to its end, and moves `last` to the latest end. */
static bool walk_through(walk *w, moment *last)
{
    for (int m = 0; m < w->walked; m++) {
        w->walkers[m].steps = w->schedule->steps(m, w->size);
        w->walkers[m].next = w->schedule->step_at(m, w->size, 0);
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (int m = 0; m < w->walked; m++)
            moved |= advance(w, m);
    }
    bool finished = !w->short_of_memory;
    for (walker *each = w->walkers; each < w->walkers + w->walked; each++) {
        finished &= each->index == each->steps;
        wait_for(last, &each->now);
        for (letter *unread; (unread = each->inbox); free(unread))
            each->inbox = unread->next;
    }
    return finished;
}

static int turned(int member, int by, int size)
{
    return member == NOBODY ? NOBODY : (member + by) % size;
}

static bool mirrors_first(const schedule *s, int size, int member)
{
    int steps = s->steps(0, size);
    bool same = s->steps(member, size) == steps;
    for (int i = 0; i < steps && same; i++) {
        step a = s->step_at(0, size, i), b = s->step_at(member, size, i);
        same = a.kind == b.kind && a.adds_input == b.adds_input && a.from_terms == b.from_terms &&
               turned(a.from, member, size) == b.from && turned(a.to, member, size) == b.to;
    }
    return same;
}

static bool is_symmetric(const schedule *s, int size)
{
    return mirrors_first(s, size, 1 % size) && mirrors_first(s, size, size / 2) &&
           mirrors_first(s, size, size - 1);
}

bool workload_count(const schedule *s, int size, workload *out)
{
    *out = (workload){.schedule = s, .size = size, .parts = s->parts(size)};
    walk w = {.schedule = s, .size = size, .walked = is_symmetric(s, size) ? 1 : size};
    if (s->regular_size && size > MOST_WALKED_IN_FULL)
        w.size = s->regular_size(size, &w.walked);
    w.walkers = calloc((size_t)w.walked, sizeof *w.walkers);
    moment last = {0};
    bool finished = w.walkers && walk_through(&w, &last);
    for (int c = 0; c < WORKLOAD_CHAINS; c++)
        for (int t = 0; t < COST_KINDS; t++)
            out->chains[c].of[t] = last.by[c].paid[t];
    for (int m = 0; m < w.walked && finished; m++) {
        const walker *each = &w.walkers[m];
        for (int t = 0; t < COST_KINDS; t++) {
            out->most.of[t] = fmax(out->most.of[t], each->paid.of[t]);
            out->mean.of[t] += each->paid.of[t] / w.walked;
        }
        out->most.of[COST_WIRE] = fmax(out->most.of[COST_WIRE], each->received);
    }
    out->encoded_energy = w.encoded_terms / w.walked / out->parts;
    free(w.walkers);
    return finished;
}

bool workload_count_all(int size, workload out[WORKLOADS])
{
    static const schedule *const all[WORKLOADS] = {&schedule_direct, &schedule_ring, &schedule_tree,
                                                   &schedule_two_level};
    bool taken = true;
    for (int i = 0; i < WORKLOADS && taken; i++)
        taken = workload_count(all[i], size, &out[i]);
    return taken;
}

/* A worker sends the servers' share once, and the rest as before. The weights leave no server's
 * link busier than that. */
workload workload_served(const workload *direct, int servers)
{
    workload made = *direct;
    made.servers = servers;
    if (made.size == 1)
        return made;
    double share = served_share((service){made.size, servers});
    double left = 1 - share + share * made.size / (2.0 * (made.size - 1));
    made.most.of[COST_WIRE] *= left;
    for (cost_vector *chain = made.chains; chain < made.chains + WORKLOAD_CHAINS; chain++) {
        chain->of[COST_WIRE] *= left;
        chain->of[COST_HOP]++; /* the order that starts a server */
    }
    made.encoded_energy += share / made.size;
    return made;
}
