/* Halved: compressed allreduce for MPI programs.
 *
 *     hvd_init();
 *     hvd_allreduce(g, g, n, HVD_FLOAT32, HVD_AVERAGE, HVD_OPTIONS(.codec = "q4"));
 *     hvd_shutdown();
 *
 * Blocking calls match by order, as in MPI, so one thread at a time may make them on a process set.
 * Asynchronous calls match by name, and any thread may make them.
 * A call that fails returns a status (hvd/types.h), and hvd_last_error says why.
 *
 * A program built against one 1.x release runs with every later one. Structs that open with `size`
 * may gain fields at their end, and the others never change. Enums may gain values.
 * This header needs neither MPI nor CUDA, and works from C11 and C++11. */
#ifndef HVD_H
#define HVD_H

#include <hvd/types.h>

#define HVD_VERSION "1.0.0"

#ifdef __cplusplus
extern "C" {
#endif

/* How nodes exchange their parts of a sum. */
typedef enum hvd_algorithm {
    HVD_ALGORITHM_DEFAULT = 0,  /* as the setting HVD_ALGORITHM says */
    HVD_ALGORITHM_AUTO = 1,     /* the tuner picks */
    HVD_ALGORITHM_RING = 2,     /* the fewest bytes, between neighbours; encodes at every hop */
    HVD_ALGORITHM_TREE = 3,     /* the fewest steps */
    HVD_ALGORITHM_DIRECT = 4,   /* each part straight to its owner; a value is encoded twice */
    HVD_ALGORITHM_TWO_LEVEL = 5 /* direct within groups of nodes, then between them */
} hvd_algorithm;

typedef int hvd_process_set; /* 0 is all ranks */
typedef uint64_t hvd_handle; /* of an asynchronous call; never 0 */

/* HVD_OPTIONS presets the scales to 1, and its caller may override that. Compilers warn of an
 * overridden initialiser: GCC unless the two name different members of a union, and Clang unless
 * the warning is off where the macro is used. */
#if defined(__clang__) && !defined(__cplusplus)
#pragma clang diagnostic ignored "-Winitializer-overrides"
#endif
#if defined(__clang__) || defined(__cplusplus)
#define HVD_SCALE_(field) double field
#define HVD_PRESET_(field) .field = 1
#else
#define HVD_SCALE_(field)      \
    union {                    \
        struct {               \
            double field;      \
        };                     \
        double field##_preset; \
    }
#define HVD_PRESET_(field) .field##_preset = 1
#endif

/* Make one with HVD_OPTIONS, which gives the fields that you leave out their defaults, or pass NULL
 * for all defaults. Neither the options nor what they point to need outlive the call. */
typedef struct hvd_options {
    size_t size;             /* sizeof(hvd_options), which HVD_OPTIONS sets */
    const char *codec;       /* such as "q4" or "topk:0.01,feedback=1"; `hvd info --codecs` lists
                                them. It permits lossy float sums and averages. Default: HVD_CODEC */
    const char *name;        /* matches asynchronous calls, and keys the codec's state */
    HVD_SCALE_(prescale);    /* a double that multiplies each rank's input; floats only */
    HVD_SCALE_(postscale);   /* the same for the result */
    const size_t *shape;     /* compared between ranks; its product must be the count */
    size_t dimensions;       /* length of shape */
    hvd_algorithm algorithm; /* default: HVD_ALGORITHM */
    void *stream;            /* device buffers: the cudaStream_t whose work the call comes after */
    int priority;            /* asynchronous calls: higher goes first; the same on all ranks */
    hvd_process_set process_set; /* the ranks that take part */
    int scales_stated; /* HVD_OPTIONS sets it. Without it, a scale of 0 counts as left out */
} hvd_options;

/* Where a result goes whose size depends on the other ranks. Zero what you do not use. */
typedef struct hvd_room {
    void *data;      /* on a rank without input, it also says which memory the call is in */
    size_t capacity; /* of `data`, in elements */
    /* Asked for `count` elements if `data` is NULL or too small, once `rows` is filled in. It may
     * run on the progress thread, and must not call Halved. NULL from it fails the call. */
    void *(*allocate)(size_t count, void *argument);
    void *argument;
    size_t *rows; /* gets how many rows each rank has for this one, even if they do not fit */
} hvd_room;

/* ---- Life cycle ---------------------------------------------------------------------------- */

/* Collective over MPI_COMM_WORLD. Starts MPI unless the caller has. */
HVD_API hvd_status hvd_init(void);

/* Collective. Finalizes MPI only if hvd_init started it. After a final error it waits for no
 * other rank and does not finalize. */
HVD_API hvd_status hvd_shutdown(void);

/* In place of hvd_init and hvd_shutdown, on a spare machine: adds up a share of the other ranks'
 * sums, and returns when they shut down. They do not count it as a rank. */
HVD_API hvd_status hvd_serve(void);

/* Each gives -1 outside hvd_init .. hvd_shutdown. "Local" counts the ranks of this node, "cross"
 * the ranks that have this local rank, one on each node that is full enough. */
HVD_API int hvd_rank(void);
HVD_API int hvd_size(void);
HVD_API int hvd_local_rank(void);
HVD_API int hvd_local_size(void);
HVD_API int hvd_cross_rank(void);
HVD_API int hvd_cross_size(void);

/* The CUDA device to give this rank: near its cores, and shared as little as the node allows.
 * -1 if there is none. Not collective; starts CUDA. */
HVD_API int hvd_nearest_gpu(void);

/* ---- Collectives --------------------------------------------------------------------------- */

/* Reduces `count` elements over all ranks, and gives every rank the same bytes. The buffers are
 * the same or disjoint, and are both in host memory or both on one GPU, on all ranks alike.
 * Returns when the result is complete. */
HVD_API hvd_status hvd_allreduce(const void *input, void *output, size_t count, hvd_type type,
                                 hvd_op op, const hvd_options *options);

/* In the next four, ranks are those of the process set, and a row is one step of the shape's first
 * dimension, or without a shape one element. Only hvd_reducescatter heeds HVD_CODEC; the others are
 * exact unless the call names a codec, and then the sender too gets the decoded values. */

/* Copies the root's input to every rank's output. Other ranks' input is not read. */
HVD_API hvd_status hvd_broadcast(const void *input, void *output, size_t count, hvd_type type,
                                 int root, const hvd_options *options);

/* Gives every rank all ranks' rows, in rank order. Their numbers may differ. The input is apart
 * from the output, or is this rank's own place in it. */
HVD_API hvd_status hvd_allgather(const void *input, size_t count, hvd_type type,
                                 const hvd_room *output, const hvd_options *options);

/* Reduces `count` elements, and gives each rank its share of the rows: rows / ranks, and one more
 * to the first rows % ranks. The output is apart from the input, or is that share of it. */
HVD_API hvd_status hvd_reducescatter(const void *input, void *output, size_t count, hvd_type type,
                                     hvd_op op, const hvd_options *options);

/* Sends the first splits[0] rows to rank 0, the next splits[1] to rank 1, and so on; with NULL,
 * equally many to each. The output, apart from the input, gets what arrives in rank order. */
HVD_API hvd_status hvd_alltoall(const void *input, size_t count, hvd_type type,
                                const size_t *splits, const hvd_room *output,
                                const hvd_options *options);

/* Returns once every rank has entered. Of the options only the name and the process set count. It
 * does not wait for asynchronous calls. */
HVD_API hvd_status hvd_barrier(const hvd_options *options);

/* For a rank that has run out of data: until all ranks have joined, it adds zeros to the others'
 * sums and averages, and meets them at barriers. Their other calls fail. `last`, unless NULL, gets
 * the rank that joined last. */
HVD_API hvd_status hvd_join(const hvd_options *options, int *last);

/* ---- Asynchronous calls -------------------------------------------------------------------- */

/* Starts the call, which matches the other ranks' of the same name, in whatever order they come.
 * Calls without a name match by order. The buffers are the library's until hvd_wait, which also
 * reports bad arguments, so that they fail on all ranks. An error here means that there is no call:
 * the name is still in flight or the handle is NULL (HVD_ERR_ARGUMENT), or this rank is out of
 * memory. It may be submitted again. If a refused one is not, the other ranks' call fails with the
 * same error once this rank shuts down, or they have stalled on it. */
HVD_API hvd_status hvd_allreduce_async(const void *input, void *output, size_t count, hvd_type type,
                                       hvd_op op, const hvd_options *options, hvd_handle *handle);

/* The same for the others. The splits and the hvd_room are copied; its `rows` must last. */
HVD_API hvd_status hvd_broadcast_async(const void *input, void *output, size_t count, hvd_type type,
                                       int root, const hvd_options *options, hvd_handle *handle);
HVD_API hvd_status hvd_allgather_async(const void *input, size_t count, hvd_type type,
                                       const hvd_room *output, const hvd_options *options,
                                       hvd_handle *handle);
HVD_API hvd_status hvd_reducescatter_async(const void *input, void *output, size_t count,
                                           hvd_type type, hvd_op op, const hvd_options *options,
                                           hvd_handle *handle);
HVD_API hvd_status hvd_alltoall_async(const void *input, size_t count, hvd_type type,
                                      const size_t *splits, const hvd_room *output,
                                      const hvd_options *options, hvd_handle *handle);

/* Waits for the call, returns its status, and frees its handle and its name. */
HVD_API hvd_status hvd_wait(hvd_handle handle);

/* Sets *done to whether hvd_wait would return at once: now, or within `seconds`. hvd_poll never
 * waits for another rank. */
HVD_API hvd_status hvd_poll(hvd_handle handle, int *done);
HVD_API hvd_status hvd_poll_for(hvd_handle handle, double seconds, int *done);

/* The asynchronous calls that this thread makes between these two start together, at the end.
 * Groups may nest. */
HVD_API hvd_status hvd_group_start(void);
HVD_API hvd_status hvd_group_end(void);

/* ---- Process sets -------------------------------------------------------------------------- */

/* Both are collective over all ranks, members or not. A set numbers its members from 0, in the
 * order of their ranks, and has its own names and codec state. Removing it completes the calls that
 * all members have made. */
HVD_API hvd_status hvd_add_process_set(const int *ranks, int count, hvd_process_set *set);
HVD_API hvd_status hvd_remove_process_set(hvd_process_set set);

/* -1 if there is no such set, or for the rank, if this one is not a member. */
HVD_API int hvd_process_set_rank(hvd_process_set set);
HVD_API int hvd_process_set_size(hvd_process_set set);

/* ---- Meshes -------------------------------------------------------------------------------- */

typedef enum hvd_mesh_axis { HVD_MESH_ROWS = 0, HVD_MESH_COLUMNS = 1 } hvd_mesh_axis;

/* This rank's place in a mesh. Its rank in a set need not be its coordinate. */
typedef struct hvd_mesh_place {
    int rows, columns;
    int row, column;
    hvd_process_set row_set;    /* the `columns` ranks of this row */
    hvd_process_set column_set; /* the `rows` ranks of this column */
} hvd_mesh_place;

/* Collective over all ranks, of which there must be rows x columns. The sets of the `busier` axis
 * are kept within NUMA domains and nodes as far as they fit. */
HVD_API hvd_status hvd_mesh(int rows, int columns, hvd_mesh_axis busier, hvd_mesh_place *mesh);
/* Collective. Removes the mesh's process sets. */
HVD_API hvd_status hvd_mesh_free(hvd_mesh_place *mesh);

/* ---- Codec state --------------------------------------------------------------------------- */

/* Collective. They checkpoint every name's residual, momentum, counters and plan in one file, which
 * only rank 0 opens. Loading replaces all state; after an error nothing has changed. */
HVD_API hvd_status hvd_state_save(const char *path);
HVD_API hvd_status hvd_state_load(const char *path);
/* Also takes a file from other ranks or nodes. Each element's residuals are added up and shared
 * equally among the nodes, and so is its momentum. */
HVD_API hvd_status hvd_state_load_any_layout(const char *path);

/* This rank's own state as bytes, for a program that has checkpoints of its own: that of the name
 * in `options`, or with neither name nor process set, of all names in all sets. The buffer is in
 * host memory; with NULL, export gives the size. What one name exported, another may import.
 * Neither is collective, but all ranks must import alike, or the next calls give HVD_ERR_MISMATCH.
 */
HVD_API hvd_status hvd_state_export(void *buffer, size_t capacity, size_t *bytes,
                                    const hvd_options *options);
HVD_API hvd_status hvd_state_import(const void *buffer, size_t bytes, const hvd_options *options);
/* As hvd_state_load_any_layout. The buffer has every rank's export, one after another in the order
 * of their ranks. One name's state may also come from another process set. */
HVD_API hvd_status hvd_state_import_any_layout(const void *buffer, size_t bytes,
                                               const hvd_options *options);

/* These act on the name in `options`, or without one on all names, of the one process set in
 * `options`. They do not communicate, but all of its ranks must make them alike, or the name's
 * next call gives HVD_ERR_MISMATCH. */

/* Multiplies residual and momentum, for when the scale of the inputs changes. */
HVD_API hvd_status hvd_state_rescale(double factor, const hvd_options *options);
/* Keeps a copy, to which hvd_state_rollback returns if a step has to be skipped. */
HVD_API hvd_status hvd_state_mark(const hvd_options *options);
HVD_API hvd_status hvd_state_rollback(const hvd_options *options);
/* Forgets the name, with whatever it has not yet sent, and frees its memory. */
HVD_API hvd_status hvd_state_drop(const hvd_options *options);

/* ---- Reports ------------------------------------------------------------------------------- */

/* What this thread's latest failed call said. Valid until its next failure. */
HVD_API const char *hvd_last_error(void);

/* Writes a trace that Perfetto opens, as HVD_TIMELINE does. With "%r" in the path each rank writes
 * its own; otherwise only rank 0 writes. Not collective. */
HVD_API hvd_status hvd_start_timeline(const char *path);
HVD_API hvd_status hvd_stop_timeline(void);

/* Start from HVD_STATISTICS_INIT. Totals are this rank's, since hvd_init. */
typedef struct hvd_statistics {
    size_t size;
    uint64_t calls;         /* calls with data that succeeded */
    uint64_t raw_bytes;     /* the sizes of their inputs */
    uint64_t wire_bytes;    /* what this rank handed to MPI for them */
    uint64_t scratch_bytes; /* host memory reserved, with this rank's part of the shared memory */
    uint64_t device_bytes;  /* GPU memory reserved */
    double codec_seconds;   /* encoding, decoding and reducing; on a GPU or another thread,
                               starting them */
    double wait_seconds;    /* with nothing to do but wait for other ranks or the GPU */

    /* The plan of the latest of them. */
    char codec[HVD_CODEC_NAME_SIZE]; /* the codec that ran, or "none" */
    const char *bypassed;            /* why a permitted codec did not run, or NULL */
    const char *algorithm;   /* "ring", "tree", "direct", "two-level", "swap", "served"; "inline" if
                                it was small enough to go with the ranks' check; "node" if one node
                                did it all; "none" at first */
    const char *node_link;   /* "none", "shared memory", "cuda ipc" or "nccl" */
    const char *route;       /* where MPI finds the bytes: "host", "staged" or "cuda-aware" */
    uint64_t fragment_bytes; /* the largest message */
    int depth;               /* fragments in flight */
    int encodings;           /* the most times that a value was encoded; 0 if exact */

    uint64_t state_bytes; /* this rank's memory for residuals, momentum and codecs' own use */
    double residual_norm; /* hvd_stats_of only: the L2 norm of this rank's residual */

    /* The latest allreduce's squared error over its sum's energy, as "q:nmse=" has measured it.
     * 0 if the call was exact; NaN under other lossy codecs. */
    double estimated_nmse;
    double predicted_seconds; /* for the latest allreduce, by the tuner; 0 for other calls */
    const char *refined;      /* a codec that the tuner ran in the place of `codec`, or NULL */
} hvd_statistics;

/* For process set 0, though `state_bytes` covers all sets. Not collective. */
HVD_API hvd_status hvd_stats(hvd_statistics *statistics);

/* The same for the process set in `options`, and if they have a name, for its calls alone. */
HVD_API hvd_status hvd_stats_of(const hvd_options *options, hvd_statistics *statistics);

#ifdef __cplusplus
}
#endif

/* ---- Initialisers -------------------------------------------------------------------------- */

#ifdef __cplusplus
#include <hvd/cxx.h>
#else
#define HVD_OPTIONS(...)                         \
    (&(hvd_options){.scales_stated = 1,          \
                    HVD_PRESET_(prescale),       \
                    HVD_PRESET_(postscale),      \
                    .size = sizeof(hvd_options), \
                    __VA_ARGS__})
#define HVD_STATISTICS_INIT ((hvd_statistics){.size = sizeof(hvd_statistics)})
#endif

#endif
