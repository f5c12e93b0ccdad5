/* nccl-tests' environment variables. A launcher may forward them to only some nodes, so all ranks
 * take the value of the first that has one. A bad value ends the program. */
#ifndef PERF_ENVIRONMENT_H
#define PERF_ENVIRONMENT_H

typedef struct environment {
    int group;            /* this rank's, by NCCL_TESTS_SPLIT_MASK or NCCL_TESTS_SPLIT; else 0 */
    int device;           /* NCCL_TESTS_DEVICE, or -1 */
    double min_bandwidth; /* NCCL_TESTS_MIN_BW in GB/s, or -1 */
} environment;

/* Collective over the whole job. */
environment environment_read(void);

#endif
