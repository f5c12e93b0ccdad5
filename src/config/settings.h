/* The HVD_ environment variables, parsed. One table in table.c defines them all. */
#ifndef CONFIG_SETTINGS_H
#define CONFIG_SETTINGS_H

#include "compress/codec.h"
#include "src/net/net.h"

#include <hvd.h>
#include <stdbool.h>

typedef enum log_level { LOG_OFF, LOG_INFO, LOG_DEBUG } log_level;
typedef enum choice { CHOICE_AUTO, CHOICE_OFF, CHOICE_ON } choice;

/* The collectives that the drop-in codes or leaves together. */
typedef enum collective_group {
    SUMS,
    ALLTOALLS,
    ALLGATHERS,
    BROADCASTS,
    CALL_GROUPS
} collective_group;
extern const char *const collective_group_names[CALL_GROUPS];

enum { MAX_OBSERVED = 8, MAX_THREADS = 32 };
#define REPORT_TO_STDERR "stderr"
#define REPORT_TO_STDOUT "-"
#define THRESHOLD_AUTO (SIZE_MAX - 1)

typedef struct settings {
    codec_choice codec;
    hvd_algorithm algorithm; /* never HVD_ALGORITHM_DEFAULT */
    bool selective;
    size_t threshold; /* bytes from which a codec runs, or THRESHOLD_AUTO */
    struct {
        double bytes_per_second, seconds; /* 0 if not stated */
    } link;
    const char *profile;   /* a path; NULL if not stated */
    char *node_map;        /* "rank", or a list such as "0,0,1"; NULL if not stated */
    size_t fragment_bytes; /* 0 is automatic */
    int depth;             /* 0 is automatic */
    size_t shared_memory;  /* the most that a node may use, in bytes; SIZE_MAX is any */
    choice nccl, cuda_aware;
    bool cuda_ipc;
    lane_set simd;                 /* one that this CPU has */
    int threads;                   /* 0 is automatic */
    double stall_warning, timeout; /* seconds; 0 is never */
    log_level log;
    const char *timeline;    /* a path; NULL if off */
    const char *report;      /* REPORT_TO_STDERR, REPORT_TO_STDOUT or a path; NULL if off */
    bool calls[CALL_GROUPS]; /* which the drop-in may code */
    struct {
        int count; /* 0 if off */
        codec_choice codecs[MAX_OBSERVED];
    } observe;
    uint64_t audit;               /* 0 is off */
    bool stateless;               /* not a setting: the drop-in keeps no codec state */
    struct setting_value *values; /* the same as text, for reports: see values.h */
} settings;

/* Whether they leave the cost model no say in whether a codec runs. */
static inline bool settings_decide_coding(const settings *s)
{
    return !s->selective || s->threshold != THRESHOLD_AUTO;
}

/* Collective and blocking; fails on all ranks or none. Reads the environment, and gives a shared
 * setting that is unset here the value that it has elsewhere. */
hvd_status settings_load(net_comm comm, settings *out);
/* Refuses a codec that the drop-in cannot run. */
hvd_status settings_check_stateless(const codec_choice *wanted);
/* Safe on zeroed settings, which is how a failed load leaves them. */
void settings_free(settings *loaded);

#endif
