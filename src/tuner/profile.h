/* A profile is what the cost model knows about a cluster and its codecs. It is measured, described
 * or read from a file. It holds no pointers, so it can be copied and sent as it is. */
#ifndef TUNER_PROFILE_H
#define TUNER_PROFILE_H

#include "collectives/cost.h"
#include "compress/codec.h"
#include "src/base/error.h"
#include "src/net/net.h"

#include <stdio.h>

enum { PROFILE_CODECS = 32, PROFILE_MAX_NODES = 16384, PROFILE_MAX_RANKS = 4096 };
#define PROFILE_GPU_RATE 200e9 /* assumed for every kernel on a GPU */
#define PROFILE_ASSUMED_ADDING 8e9

typedef struct profile_codec {
    char name[CODEC_NAME]; /* canonical */
    cost_codec cost;
} profile_codec;

typedef struct profile {
    cost_cluster cluster;
    bool on_gpus; /* the ranks' buffers are, and so the codecs run there */
    int codec_count;
    profile_codec codecs[PROFILE_CODECS];
} profile;

/* ---- Described (describe.c) ---------------------------------------------------------------- */

/* Typical hosts, or nodes of GPUs, with no codecs and no limit on the network's bandwidth yet. */
profile profile_typical(int nodes, int ranks, bool on_gpus);

/* States the network, as HVD_LINK does. A 0 leaves that figure as it is. */
void profile_state_link(profile *p, double bytes_per_second, double seconds);

/* The same machines, in other numbers. */
void profile_resize(profile *p, int nodes, int ranks);

/* Whether the two could be measurements of one cluster, in a busy moment and in a quiet one. */
bool profile_is_like(const profile *a, const profile *b);

/* Its cluster, for buffers in either kind of memory. For the kind that the profile is not of, all
 * but the network is typical. */
cost_cluster profile_cluster(const profile *p, bool on_gpus);

/* ---- Codecs (codecs.c). Nothing here is collective. ---------------------------------------- */

/* Finds the codec that `text` names, or adds one with a name but no figures. */
hvd_status profile_enter_codec(profile *p, const char *text, profile_codec **entered);

/* The same, but runs a new one on a sample for its figures. On GPUs its speeds are assumed. */
hvd_status profile_try_codec(profile *p, const char *text, lane_set lanes, profile_codec **timed);

/* Tries the codecs that a profile usually has, and the adding. */
hvd_status profile_try_usual(profile *p, lane_set lanes);

/* Without running anything (figures.c). */
cost_codec profile_figures(const profile *p, const codec_choice *chosen, element type, bool on_gpu);
/* Those of the codec's `refined`, in proportion to its own. */
cost_codec profile_refined_figures(cost_codec figures, const codec_choice *chosen);

/* ---- As text (profile_file.c) -------------------------------------------------------------- */

void profile_write(const profile *p, FILE *to);
/* Replaces the file in one step. */
hvd_status profile_save(const profile *p, const char *path);
/* An error names `path`, the line and what it should be. */
hvd_status profile_read(FILE *from, const char *path, profile *out);
hvd_status profile_load(const char *path, profile *out);

#endif
