#include "src/config/table.h"

#include "src/config/parsers.h"

#define NO_STALL_CHECK "HOROVOD_STALL_CHECK_DISABLE"

enum { PER_RANK, SHARED };

const setting setting_table[] = {
    {"HVD_CODEC", parse_codec, SHARED, "none", "a codec, such as `none`, `bf16` or `q4`",
     "The codec for calls that name none.", NULL},
    {"HVD_ALGORITHM", parse_algorithm, SHARED, "auto",
     "`auto`, `ring`, `tree`, `direct` or `two-level`",
     "The schedule between nodes, for calls that name none.", NULL},
    {"HVD_SELECTIVE", parse_selective, SHARED, "on", "`on` or `off`",
     "On, a call goes exact where its codec would not pay. Off, the codec applies to every float "
     "sum and average, however small, and on a single node each rank acts as a node.",
     NULL},
    {"HVD_THRESHOLD", parse_threshold, SHARED, "auto", "`auto`, or a size, such as `64K`",
     "With a size, a codec runs on calls between nodes of that size or more, whatever the link, "
     "and nothing is measured. It counts while `HVD_SELECTIVE` is on.",
     NULL},
    {"HVD_LINK", parse_link, SHARED, "auto",
     "`auto`, or a rate and an optional latency, such as `10gbit` or `10gbit,50us`",
     "States the link between nodes, in place of measuring it.", NULL},
    {"HVD_PROFILE", parse_profile, SHARED, "auto", "`auto`, or a file name",
     "A profile that `hvd plan --save` wrote, in place of measuring one. Rank 0 reads it, and "
     "`HVD_LINK` overrides its link.",
     NULL},
    {"HVD_NODE_MAP", parse_node_map, SHARED, "auto",
     "`auto`, `rank`, or a number for each rank, such as `0,0,1`",
     "The node of each rank; `rank` gives each its own. It can only split real nodes.", NULL},
    {"HVD_FRAGMENT", parse_fragment, SHARED, "auto", "`auto`, or a size from `1K` to `512K`",
     "The size that messages between nodes aim at; a coded one is at least a group.", NULL},
    {"HVD_DEPTH", parse_depth, SHARED, "auto", "`auto`, or a whole number from `1` to `32`",
     "How many fragments are in flight at once.", NULL},
    {"HVD_SHARED_MEMORY", parse_shared_memory, SHARED, "unlimited",
     "`unlimited`, `off`, or a size, such as `64M`",
     "The most shared memory that a node may use. When it is short the depth is lowered, and at "
     "last every rank acts as its own node.",
     NULL},
    {"HVD_NCCL", parse_nccl, SHARED, "auto", "`auto`, `on` or `off`",
     "Whether GPU buffers go through NCCL inside a node. `auto` uses it only where it cannot "
     "deadlock with the program's own NCCL calls. `on` promises that there are none.",
     NULL},
    {"HVD_CUDA_IPC", parse_cuda_ipc, SHARED, "on", "`on` or `off`",
     "Whether the GPUs of a node may copy straight to one another, where NCCL is not used. "
     "Otherwise they go through host memory.",
     NULL},
    {"HVD_CUDA_AWARE", parse_cuda_aware, SHARED, "auto", "`auto`, `on` or `off`",
     "`auto` hands device memory to MPI where that cannot deadlock with NCCL, and is faster in a "
     "trial. `on` does so whenever MPI allows, and takes turns with Halved's own NCCL calls. `off` "
     "always stages through the host.",
     NULL},
    {"HVD_SIMD", parse_simd, PER_RANK, "auto", "`auto`, `scalar`, `avx2`, `avx512` or `neon`",
     "The instructions for host kernels; `auto` is the best that the CPU has, and one that it "
     "lacks is an error. It never changes a result.",
     NULL},
    {"HVD_THREADS", parse_threads, PER_RANK, "1", "`auto`, or a whole number from `1` to `32`",
     "How many threads encode a large call in host memory, and never more than the rank's "
     "affinity mask has CPUs. `auto` is the rank's share of those. It never changes a result.",
     NULL},
    {"HVD_STALL_WARNING", parse_stall_warning, SHARED, "60",
     "seconds, a time such as `30min` or `00:30:00`, or `0` for never",
     "How long a call waits before it warns, naming the ranks that are missing.",
     &(const synonym){"HOROVOD_STALL_CHECK_TIME_SECONDS", NO_STALL_CHECK}},
    {"HVD_TIMEOUT", parse_timeout, SHARED, "1800",
     "seconds, a time such as `30min` or `00:30:00`, or `0` for never",
     "How long a call waits before it fails with `HVD_ERR_TIMEOUT`.",
     &(const synonym){"HOROVOD_STALL_SHUTDOWN_TIME_SECONDS", NO_STALL_CHECK}},
    {"HVD_LOG", parse_log, PER_RANK, "off", "`off`, `info` or `debug`",
     "What this rank prints to standard error. `info` says what was detected, and `debug` also "
     "what was chosen for each call, and why.",
     NULL},
    {"HVD_TIMELINE", parse_timeline, SHARED, "off", "`off`, or a file name",
     "Where rank 0 writes a trace of its calls, which Perfetto opens. With `%r` in the name, each "
     "rank writes a file of its own.",
     &(const synonym){"HOROVOD_TIMELINE", NULL}},
    {"HVD_CALLS", parse_calls, SHARED, "sums",
     "`sums`, `all`, or any of `alltoall`, `allgather` and `bcast` with commas between",
     "The calls that the drop-in may code, besides sums.", NULL},
    {"HVD_REPORT", parse_report, SHARED, "off",
     "`off`, `on` for stderr, `-` for stdout, or a file name",
     "Where the drop-in's report goes. A name that ends in `.json` gets JSON. `%j` in it is the "
     "job's id, and with `%r` each rank writes a file of its own.",
     NULL},
    {"HVD_OBSERVE", parse_observe, SHARED, "off",
     "`off`, `on` for `" USUALLY_OBSERVED "`, or up to 8 codecs with commas between",
     "The drop-in returns MPI's own results, and reports what each codec would have done. It "
     "overrides `HVD_CODEC` and `HVD_AUDIT` there.",
     NULL},
    {"HVD_AUDIT", parse_audit, SHARED, "off", "`off`, or a whole number N",
     "The drop-in repeats every Nth coded call in MPI, and reports the error and the time saved.",
     NULL},
};
_Static_assert(sizeof setting_table == SETTINGS * sizeof(setting), "SETTINGS counts the table");

void setting_table_write(FILE *file)
{
    fputs("| setting | values | default | ranks | meaning |\n|---|---|---|---|---|\n", file);
    for (const setting *s = setting_table; s < setting_table + SETTINGS; s++) {
        fprintf(file, "| `%s` | %s | `%s` | %s | %s", s->name, s->accepts, s->initial,
                s->shared ? "agree" : "may differ", s->help);
        if (s->horovod)
            fprintf(file, " If unset, `%s` stands for it.", s->horovod->name);
        if (s->horovod && s->horovod->disabled_by)
            fprintf(file, " `%s=1` overrides that with `0`.", s->horovod->disabled_by);
        fputs(" |\n", file);
    }
}
