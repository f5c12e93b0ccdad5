/* Double binary tree: each of two parts is summed up its own tree, and broadcast back down it.
 *
 * A tree's places are numbered 1 .. size from left to right, so a place's lowest set bit gives its
 * height and the odd places are the leaves. The second tree seats everyone one place further on.
 * So no member is interior in both, and the busiest sends four halves of the data. */
#include "collectives/schedule.h"

enum { TREES = 2, MAX_STEPS = 6 };

typedef struct family {
    int parent;
    int children;
    int child[2]; /* the shallower first: it is ready sooner, and can wait longer for the result */
    int child_terms[2]; /* the members in its subtree */
} family;

static int height(int size)
{
    int levels = 0;
    while (size >>= 1)
        levels++;
    return levels;
}

/* The parent of a place in an endless tree. */
static int above(int place)
{
    int bit = place & -place;
    return (place - bit) | (2 * bit);
}

static int member_at(int tree, int size, int place)
{
    return (place - 1 + size - tree) % size;
}

static family family_of(int tree, int size, int member)
{
    int place = (member + tree) % size + 1;
    family found = {.parent = NOBODY};

    /* Places beyond the last are skipped, both on the way up and on the way down. */
    if (place != 1 << height(size)) {
        int parent = above(place);
        while (parent > size)
            parent = above(parent);
        found.parent = member_at(tree, size, parent);
    }
    int left = (place & -place) / 2, right = left;
    while (place + right > size)
        right /= 2;

    const int children[] = {place + right, place - left};
    for (int i = 0; i < 2; i++) {
        if (children[i] == place)
            continue;
        int bit = children[i] & -children[i];
        int last = children[i] + bit - 1 < size ? children[i] + bit - 1 : size;
        found.child_terms[found.children] = last - (children[i] - bit);
        found.child[found.children++] = member_at(tree, size, children[i]);
    }
    return found;
}

/* Appends an interior member's steps for one tree, and returns the new end. */
static step *interior_steps(step *next, int part, int size, const family *f)
{
    int deeper = f->child[f->children - 1];
    for (int i = 0; i < f->children; i++)
        *next++ =
            (step){STEP_REDUCE, part, f->child[i], NOBODY, i == 0, .from_terms = f->child_terms[i]};
    if (f->parent == NOBODY) {
        next[-1].kind = STEP_FINISH;
        next[-1].to = deeper;
    } else {
        next[-1].to = f->parent;
        *next++ = (step){STEP_RELAY, part, f->parent, deeper, .from_terms = size};
    }
    if (f->children == 2)
        *next++ = (step){STEP_REPEAT, part, NOBODY, f->child[0], .adds_input = false};
    return next;
}

/* A leaf's send waits for nobody, so it comes first, and nobody waits for its receive, so that
 * comes last: neither tree ever holds up the other. */
static int list_steps(int member, int size, step list[MAX_STEPS])
{
    if (size == 1) {
        list[0] = (step){STEP_FINISH, 0, NOBODY, NOBODY, .adds_input = true};
        return 1;
    }
    const family in[TREES] = {family_of(0, size, member), family_of(1, size, member)};
    step *next = list;
    for (int tree = 0; tree < TREES; tree++)
        if (in[tree].children == 0)
            *next++ = (step){STEP_REDUCE, tree, NOBODY, in[tree].parent, .adds_input = true};
    for (int tree = 0; tree < TREES; tree++)
        if (in[tree].children > 0)
            next = interior_steps(next, tree, size, &in[tree]);
    for (int tree = 0; tree < TREES; tree++)
        if (in[tree].children == 0)
            *next++ = (step){STEP_RELAY, tree, in[tree].parent, NOBODY, .from_terms = size};
    return (int)(next - list);
}

static int tree_parts(int size)
{
    return size > 1 ? TREES : 1;
}

static int tree_steps(int member, int size)
{
    step list[MAX_STEPS];
    return list_steps(member, size, list);
}

static step tree_step(int member, int size, int index)
{
    step list[MAX_STEPS];
    list_steps(member, size, list);
    return list[index];
}

static int tree_encodings(int size)
{
    return size > 1 ? height(size) + 1 : 0;
}

const schedule schedule_tree = {"tree", tree_parts, tree_steps, tree_step,
                                .encodings = tree_encodings};
